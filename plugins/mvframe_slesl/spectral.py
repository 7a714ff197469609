"""Step 5: clusters from the affinity's leading eigenvectors."""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import ward
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import KMeans

from mvframe.numerics import reciprocal, sparse_top_eigenpairs, unit_rows
from mvframe.plugin import Array, Matrix

_WARD_ROWS = 2000
_MOST_SUGGESTED = 150


def spectral_labels(affinity: Matrix, embedding: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Labels 0, 1, ... in order of falling cluster size."""
    if n_clusters == 1:
        return np.zeros(affinity.shape[0], np.int64)
    if (pieces := connected_components(affinity, directed=False)[0]) > n_clusters:
        warnings.warn(
            f"The affinity graph falls into {pieces} pieces, more than the {n_clusters} clusters, so which pieces "
            "share a cluster is arbitrary. Raise n_neighbors or n_clusters.",
            stacklevel=2,
        )
    # Twice the usual vectors, faded out: with only c, a knot of near-duplicates can take a cluster for itself.
    values, vectors = _spectrum(affinity, 2 * n_clusters + 1, rng)
    points = unit_rows(vectors[:, :-1] * ((values[:-1] - values[-1]) ** 2 + 1e-9))
    # Ties give identical samples different neighbours, which must not put them in different clusters.
    _, first, copy_of = np.unique(embedding.round(5), axis=0, return_index=True, return_inverse=True)
    points = points[first[copy_of.ravel()]]
    chosen = rng.permutation(len(points))[: max(_WARD_ROWS, 10 * n_clusters)]
    k_means = KMeans(n_clusters, init=_ward_means(points[chosen], n_clusters), n_init=1, random_state=0)
    labels = k_means.fit_predict(points)  # warns if it finds fewer
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels]


def suggest_n_clusters(affinity: Matrix, rng: np.random.Generator) -> tuple[Array, Array]:
    """Every candidate number of clusters and the weighted eigenvalue gap after it, largest first."""
    most = max(min(affinity.shape[0] // 4, _MOST_SUGGESTED), 2)
    values, _ = _spectrum(affinity, most + 1, rng)
    # Far down the spectrum, knots of two or three samples leave wide gaps that are not between clusters.
    gaps = (-np.diff(values, append=values[-1]) * np.maximum(values, 0) ** 2)[1:most]
    order = np.argsort(-gaps, kind="stable")
    return order + 2, gaps[order]


def _spectrum(affinity: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    scale = sparse.diags_array(reciprocal(np.sqrt(affinity.sum(axis=1))))
    return sparse_top_eigenpairs(scale @ affinity @ scale, k, rng)


def _ward_means(points: Array, n_clusters: int) -> Array:
    """The means of the groups that are left after all but the last merges."""
    sums = {i: (row, 1) for i, row in enumerate(points)}
    for merged, (a, b) in enumerate(
        ward(points)[: len(points) - n_clusters, :2].astype(int), start=len(points)
    ):
        (left, n_left), (right, n_right) = sums.pop(a), sums.pop(b)
        sums[merged] = left + right, n_left + n_right
    return np.array([total / count for total, count in sums.values()])
