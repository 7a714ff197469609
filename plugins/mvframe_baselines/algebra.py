"""The eigenproblems and graphs that several methods share."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lobpcg
from sklearn.exceptions import ConvergenceWarning

from mvframe.numerics import reciprocal, top_eigenpairs
from mvframe.plugin import Array, Matrix, View

#: A symmetric matrix: an array or a ``LinearOperator``.
Operator: TypeAlias = Any

_DENSE_UP_TO = 1024
_SPARE_VECTORS = 10
_TOLERANCE = 1e-6
_MOST_STEPS = 500


def leading_vectors(matrix: Operator, k: int, start: Array | None = None) -> Array:
    """Return the eigenvectors of the ``k`` largest eigenvalues. A large problem is iterated from ``start``."""
    size = matrix.shape[0]
    if size <= max(_DENSE_UP_TO, 5 * (k + _SPARE_VECTORS)):
        return top_eigenpairs(matrix if isinstance(matrix, np.ndarray) else matrix @ np.eye(size), k)[1]
    # A block method, because Lanczos misses the repeated eigenvalues of a graph in pieces.
    block = np.random.default_rng(0).standard_normal((size, k + _SPARE_VECTORS))
    tolerance = _TOLERANCE * np.linalg.norm(matrix @ block) / np.linalg.norm(block)
    if start is not None:
        block[:, :k] = start
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it also complains of the spare vectors
        values, vectors = lobpcg(matrix, block, tol=tolerance, maxiter=_MOST_STEPS)
    values, vectors = values[:k], vectors[:, :k]
    if np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() > 100 * tolerance:
        warnings.warn(
            f"An eigenproblem of size {size:,} did not converge, so the last components may be rough.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return vectors


def whitening(scatter: Array, ridge: float, rank: int) -> Array:
    """Return R with R'(scatter + e I)R = I, where e is ``ridge`` times the mean of ``rank`` eigenvalues."""
    factor = np.linalg.cholesky(scatter + ridge * np.trace(scatter) / rank * np.eye(len(scatter)))
    return linalg.lapack.dtrtri(factor, lower=True)[0].T


def by_view(stacked: Array, sizes: Sequence[int]) -> list[Array]:
    """Cut a matrix into each view's rows."""
    return np.split(stacked, np.cumsum(sizes)[:-1])


def neighbor_count(asked: int | None, n: int) -> int:
    return asked or min(10, n - 1)


def normalized_affinity(view: View, k: int) -> tuple[Matrix, float]:
    """Return D^-1/2 S D^-1/2 and the width t, with S = exp(-distance^2 / t) between near neighbours.

    t is the mean squared distance to the ``k`` nearest.
    """
    heat = view.neighbors(k).astype(np.float64)
    width = float(heat.data.mean()) or 1.0  # the mean is zero in categorical views
    heat.data = np.exp(-heat.data / width)
    heat = heat.maximum(heat.T)
    scale = sparse.diags_array(reciprocal(np.sqrt(heat.sum(axis=1))))
    return sparse.csr_array(scale @ heat @ scale), width
