"""Groups of samples on a graph."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, reciprocal, scale_rows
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
