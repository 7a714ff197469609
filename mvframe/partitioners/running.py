"""Running any partitioner."""

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Partitioner, PartitionProblem
from mvframe.parts.registry import label


def partition(partitioner: Partitioner, problem: PartitionProblem) -> Array:
    """Return the partitioner's clusters, numbered 0, 1, ... in order of falling size."""
    n = len(problem.embedding)
    if problem.n_clusters == 1:
        return np.zeros(n, np.int64)
    labels = np.asarray(partitioner.partition(problem))
    if labels.shape != (n,):
        raise ValueError(
            f"The partitioner {label(partitioner)} gave labels of shape {labels.shape} for {n} samples."
        )
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[codes]
