"""Clusters from the affinity's leading eigenvectors."""

import warnings

import attrs
from scipy.sparse.csgraph import connected_components

from mvframe.compute.arrays import Array, unit_rows
from mvframe.numerics.spectrum import rough_spectrum
from mvframe.partitioners.kmeans import k_means
from mvframe.parts.interfaces import PartitionProblem


@attrs.frozen(kw_only=True)
class Spectral:
    """k-means on the leading eigenvectors of the normalised affinity."""

    def partition(self, problem: PartitionProblem, /) -> Array:
        return k_means(faded(*spectrum_of(problem)), problem.n_clusters, problem.rng)


def spectrum_of(problem: PartitionProblem) -> tuple[Array, Array]:
    """Twice the usual vectors: with only c, a knot of near-duplicates can take a cluster for itself."""
    if (pieces := connected_components(problem.affinity, directed=False)[0]) > problem.n_clusters:
        warnings.warn(
            f"The affinity graph falls into {pieces} pieces, more than the {problem.n_clusters} clusters, so "
            "which pieces share a cluster is arbitrary. Raise n_neighbors or n_clusters.",
            stacklevel=2,
        )
    return rough_spectrum(problem.affinity, 2 * problem.n_clusters + 1, problem.rng)


def faded(values: Array, vectors: Array) -> Array:
    """Unit rows of the eigenvectors, which count for less and less as their eigenvalues fall to the last."""
    return unit_rows(vectors * ((values - values[-1]) ** 2 + 1e-9))
