"""The contract of a partitioner."""

from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from mvframe.compute.arrays import Array, Matrix, unit_rows
from mvframe.parts.interfaces import Partitioner, PartitionProblem
from mvframe.testing import samples
from mvframe.testing.contract import call_on_copies, case, require, sound_part

_NEIGHBORS = 12


def check_partitioner(partitioner: Any, /) -> None:
    """Check that a partitioner is repeatable, and finds three clear groups in any order of the rows."""
    part, x = sound_part("partitioner", partitioner), unit_rows(samples.clustered(20))
    with case(part, "three clear groups"):
        labels = _labels(part, x)
        require(adjusted_rand_score(samples.LABELS, labels) >= 0.9, "it does not find them.")
        require(
            np.array_equal(_labels(part, x), labels),
            "two runs with one seed differ. Draw random numbers only from problem.rng, and seed libraries from it.",
        )
    with case(part, "shuffled rows"):
        require(
            adjusted_rand_score(labels[samples.ORDER], _labels(part, x[samples.ORDER])) >= 0.9,
            "the clusters do not follow the rows.",
        )
    with case(part, "float32 rows"):
        _labels(part, x.astype(np.float32))
    with case(part, "identical rows and rows of zeros"):
        _labels(part, samples.awkward(x))


def _labels(part: Partitioner, x: Array) -> Array:
    def run(embedding: Array, affinity: Matrix) -> Array:
        rng = np.random.default_rng(0)
        return part.partition(
            PartitionProblem(embedding=embedding, affinity=affinity, n_clusters=samples.N_CLASSES, rng=rng)
        )

    links = samples.view_of(x).neighbors(_NEIGHBORS)
    links.data[:] = 1 / _NEIGHBORS
    labels = np.asarray(call_on_copies(run, x, ((links + links.T) / 2).tocsr()))
    require(
        labels.shape == (len(x),) and labels.dtype.kind in "iu",
        "it must return a whole number for each sample.",
    )
    return labels
