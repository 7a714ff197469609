"""What four partitions agree on."""

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, reciprocal, scale_rows, unit_rows
from mvframe.numerics.axes import top_eigenpairs
from mvframe.numerics.groups import indicators
from mvframe.partitioners.boundaries import moved_to_gaps
from mvframe.partitioners.kmeans import KMeans, k_means
from mvframe.partitioners.spectral import faded, spectrum_of
from mvframe.parts.interfaces import PartitionProblem


@attrs.frozen(kw_only=True)
class Consensus:
    """The agreement of two spectral and two k-means partitions, with its boundaries then moved to gaps.

    The members go wrong in different ways, and the last step lets clusters be very unequal in size.
    """

    def partition(self, problem: PartitionProblem, /) -> Array:
        count, rng = problem.n_clusters, problem.rng
        values, vectors = spectrum_of(problem)
        classic = scale_rows(vectors[:, :count], reciprocal(np.sqrt(problem.affinity.sum(axis=1))))
        members = [
            k_means(faded(values, vectors), count, rng),
            k_means(classic, count, rng),
            KMeans().partition(problem),
            KMeans(n_steps=0).partition(problem),
        ]
        return moved_to_gaps(problem.affinity, k_means(_shared_directions(members, count), count, rng), rng)


def _shared_directions(members: list[Array], count: int) -> Array:
    """The samples along the leading axes of all the members' clusters, each cluster of length one."""
    clusters = unit_rows(sparse.vstack([indicators(labels).T for labels in members], format="csr"))
    return unit_rows(clusters.T @ top_eigenpairs((clusters @ clusters.T).toarray(), count)[1])
