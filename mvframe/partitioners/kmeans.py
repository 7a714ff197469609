"""k-means, on rows that are first averaged with their neighbours."""

import attrs
import numpy as np
from scipy.cluster.hierarchy import ward
from sklearn import cluster

from mvframe.compute.arrays import Array, unit_rows
from mvframe.numerics.groups import smoothed
from mvframe.parts.interfaces import PartitionProblem
from mvframe.parts.options import whole

_WARD_ROWS = 1000


@attrs.frozen(kw_only=True)
class KMeans:
    """k-means on the directions of the embedding's rows, started from Ward's clusters.

    Parameters
    ----------
    n_steps : int
        How often each row is first replaced by the mean of its neighbours, which averages its noise away.
    """

    n_steps: int = attrs.field(default=3, validator=whole(0))

    def partition(self, problem: PartitionProblem, /) -> Array:
        points = unit_rows(smoothed(problem.affinity, problem.embedding, self.n_steps))
        return k_means(points, problem.n_clusters, problem.rng)


def k_means(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    chosen = rng.permutation(len(points))[: max(_WARD_ROWS, 10 * n_clusters)]
    start = _ward_means(points[chosen], n_clusters)
    return cluster.KMeans(n_clusters, init=start, n_init=1, random_state=0).fit_predict(points)


def _ward_means(points: Array, n_clusters: int) -> Array:
    """The means of the groups that are left after all but the last merges."""
    sums = {i: (row, 1) for i, row in enumerate(points)}
    merges = ward(points)[: len(points) - n_clusters, :2].astype(int)
    for merged, (a, b) in enumerate(merges, start=len(points)):
        (left, n_left), (right, n_right) = sums.pop(a), sums.pop(b)
        sums[merged] = left + right, n_left + n_right
    return np.array([total / count for total, count in sums.values()])
