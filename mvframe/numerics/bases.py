"""Leading eigenvectors of small matrices, and orthonormal bases of tall ones."""

import numpy as np

from mvframe.compute.arrays import Array

SPARE_AXES = 20  # in an iteration, beyond those that are wanted


def top_eigenpairs(matrix: Array, k: int) -> tuple[Array, Array]:
    """Return the ``k`` largest eigenvalues of a symmetric matrix, descending, and their vectors as columns."""
    # NumPy's solver releases the GIL, and unlike LAPACK's subset drivers it never drops a repeated eigenvalue.
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])


def independent_directions(x: Array) -> Array:
    """An orthonormal basis of the columns, from their Gram matrix: on tall matrices, far faster than QR."""
    x = x.astype(np.float64, copy=False)
    for floor in (1e-15, 1e-4):  # the second round repairs the rounding of the first
        values, rotation = np.linalg.eigh(x.T @ x)
        keep = values > floor * values[-1]
        x = x @ (rotation[:, keep] / np.sqrt(values[keep]))
    return x
