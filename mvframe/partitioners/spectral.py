"""Clusters from the affinity's leading eigenvectors."""

import warnings

import attrs
import numpy as np
from scipy.sparse.csgraph import connected_components

from mvframe.compute.arrays import Array, unit_rows
from mvframe.numerics.spectrum import graph_spectrum
from mvframe.partitioners.kmeans import k_means
from mvframe.parts.interfaces import PartitionProblem


@attrs.frozen(kw_only=True)
class Spectral:
    """k-means on the leading eigenvectors of the normalised affinity."""

    def partition(self, problem: PartitionProblem, /) -> Array:
        n_clusters = problem.n_clusters
        if (pieces := connected_components(problem.affinity, directed=False)[0]) > n_clusters:
            warnings.warn(
                f"The affinity graph falls into {pieces} pieces, more than the {n_clusters} clusters, so which "
                "pieces share a cluster is arbitrary. Raise n_neighbors or n_clusters.",
                stacklevel=2,
            )
        # Twice the usual vectors, faded out: with only c, a knot of near-duplicates can take a cluster for itself.
        values, vectors = graph_spectrum(problem.affinity, 2 * n_clusters + 1, problem.rng)
        points = unit_rows(vectors[:, :-1] * ((values[:-1] - values[-1]) ** 2 + 1e-9))
        # Ties give identical samples different neighbours, which must not put them in different clusters.
        _, first, copy_of = np.unique(
            problem.embedding.round(5), axis=0, return_index=True, return_inverse=True
        )
        return k_means(points[first[copy_of.ravel()]], n_clusters, problem.rng)
