"""k-means, from a start that Ward's merging gives."""

import attrs
import numpy as np
from scipy.cluster.hierarchy import ward
from sklearn import cluster

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import PartitionProblem

_WARD_ROWS = 2000


@attrs.frozen(kw_only=True)
class KMeans:
    """k-means on the embedding, started from Ward's clusters."""

    def partition(self, problem: PartitionProblem, /) -> Array:
        return k_means(problem.embedding, problem.n_clusters, problem.rng)


def k_means(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    chosen = rng.permutation(len(points))[: max(_WARD_ROWS, 10 * n_clusters)]
    start = _ward_means(points[chosen], n_clusters)
    return cluster.KMeans(n_clusters, init=start, n_init=1, random_state=0).fit_predict(
        points
    )  # warns of fewer


def _ward_means(points: Array, n_clusters: int) -> Array:
    """The means of the groups that are left after all but the last merges."""
    sums = {i: (row, 1) for i, row in enumerate(points)}
    for merged, (a, b) in enumerate(
        ward(points)[: len(points) - n_clusters, :2].astype(int), start=len(points)
    ):
        (left, n_left), (right, n_right) = sums.pop(a), sums.pop(b)
        sums[merged] = left + right, n_left + n_right
    return np.array([total / count for total, count in sums.values()])
