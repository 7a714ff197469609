"""Groups of samples on a graph."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, reciprocal, scale_rows, squared_norms
from mvframe.numerics.neighbors import neighbor_matrix


def indicators(labels: Array) -> Matrix:
    """Return the CSR array of samples by groups that has a one where a sample is in a group."""
    return neighbor_matrix(labels[:, None], np.ones(len(labels), np.float32), labels.max() + 1)


def group_links(affinity: Matrix, labels: Array) -> Array:
    """Return the summed links between each two groups, as a dense array."""
    members = indicators(labels)
    return (members.T @ affinity @ members).toarray()


def smoothed(affinity: Matrix, rows: Array, n_steps: int) -> Array:
    """Replace each row by the weighted mean of its neighbours' rows, ``n_steps`` times."""
    walk = scale_rows(sparse.csr_array(affinity, dtype=rows.dtype), reciprocal(affinity.sum(axis=1)))
    for _ in range(n_steps):
        rows = walk @ rows
    return rows


def silhouette(points: Array, labels: Array, power: float = 0.5) -> float:
    """Return the mean silhouette, with the mean squared distance to each cluster raised to ``power``.

    The clusters' sums are enough for that. For unit rows, a power of 1 gives the silhouette by cosine distance.
    """
    if not np.ptp(labels):
        return 0.0
    members, squares = indicators(labels).T, squared_norms(points)
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    totals = np.maximum(np.outer(squares, sizes) + members @ squares - 2 * points @ (members @ points).T, 0)
    within = (totals[own] / np.maximum(sizes[labels] - 1, 1)) ** power
    totals[own] = np.inf
    between = np.min(totals / np.maximum(sizes, 1), axis=1, where=sizes > 0, initial=np.inf) ** power
    return float(np.mean((between - within) * reciprocal(np.maximum(within, between)) * (sizes[labels] > 1)))


def leak(affinity: Matrix, labels: Array) -> float:
    """Return the share of a group's links that lead out of it, on average over the groups."""
    links = group_links(affinity, labels)
    return float(np.mean((links.sum(axis=1) - links.diagonal()) * reciprocal(links.sum(axis=1))))


def by_falling_size(labels: Array) -> Array:
    """Return the same groups, numbered 0, 1, ... from the largest."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[codes]
