"""Leading eigenpairs of a large normalised graph."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from mvframe.compute.arrays import Array, Matrix, reciprocal, scale_rows
from mvframe.numerics.axes import top_eigenpairs
from mvframe.numerics.groups import indicators
from mvframe.numerics.products import times

_DENSE_UP_TO, _DENSE_PER_VECTOR = 600, 20  # samples, for which LAPACK is faster than iterating
_FINE_UP_TO = 3000  # samples, for which cells save no time
_CELL_SIZE = 8  # well within one neighbourhood
_FINE_DEGREE, _ROUGH_DEGREE = 60, 12  # of the filter at most; a start from cells is close already
_MAX_ROUNDS = 100  # most graphs take under ten
_TOLERANCE = 2e-3  # on the residuals, relative to the spread of the wanted eigenvalues


def sparse_top_eigenpairs(matrix: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the ``k`` largest eigenpairs, descending, of a sparse symmetric matrix with eigenvalues in [-1, 1].

    It filters a block with spare vectors through Chebyshev polynomials. Unlike Lanczos, a block finds every
    copy of a repeated eigenvalue, as a graph in several pieces has.
    """
    n, width = matrix.shape[0], _with_spares(k)
    if n <= max(min(_DENSE_UP_TO, _DENSE_PER_VECTOR * width), 3 * width):
        return top_eigenpairs(matrix.toarray(), k)
    matrix = sparse.csr_array(matrix, dtype=np.float64)
    vectors, cut = rng.standard_normal((n, width)), 0.5
    for _ in range(_MAX_ROUNDS):
        values, vectors, residuals = _refined(matrix, vectors, cut, _FINE_DEGREE)
        cut = values[-1]
        if residuals[:k].max() <= _TOLERANCE * (values[0] - values[-1]) + 1e-7:
            break
    else:
        message = f"The graph's eigenvectors have not converged (residual {residuals[:k].max():.1g})."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return values[:k], vectors[:, :k]


def rough_spectrum(affinity: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The same for an affinity normalised by its degrees; on a large one, only as exactly as clusters need.

    Leading eigenvectors change little between neighbours, so they are found among small cells of neighbours.
    One round of the filter then takes out the steps between the cells.
    """
    n = affinity.shape[0]
    if n <= max(_FINE_UP_TO, 10 * _CELL_SIZE * k) or (cells := _cells(affinity, rng)).max() > n / 2:
        return sparse_top_eigenpairs(_normalised(affinity), k, rng)
    members = indicators(cells)
    coarse = members.T @ affinity @ members
    values, vectors = rough_spectrum(coarse, _with_spares(k), rng)
    vectors = scale_rows(vectors, reciprocal(np.sqrt(coarse.sum(axis=1))))[cells]
    start = scale_rows(vectors, np.sqrt(affinity.sum(axis=1)))
    values, vectors, _ = _refined(_normalised(affinity), start, values[-1], _ROUGH_DEGREE)
    return values[:k], vectors[:, :k]


def _with_spares(k: int) -> int:
    """The last wanted vectors mix with the next ones, unless the block holds those too."""
    return k + k // 4 + 8


def _normalised(affinity: Matrix) -> Matrix:
    scale = sparse.diags_array(reciprocal(np.sqrt(affinity.sum(axis=1))))
    return sparse.csr_array(scale @ affinity @ scale, dtype=np.float64)


def _refined(matrix: Matrix, vectors: Array, cut: float, most_degree: int) -> tuple[Array, Array, Array]:
    """The best eigenpairs within the filtered block, and the lengths of their residuals."""
    basis = _orthonormal(_filtered(matrix, vectors, float(np.clip(cut, -0.9, 1 - 1e-4)), most_degree))
    image = times(matrix, basis)
    values, rotation = top_eigenpairs(basis.T @ image, basis.shape[1])
    vectors = basis @ rotation
    return values, vectors, np.linalg.norm(image @ rotation - vectors * values, axis=0)


def _cells(affinity: Matrix, rng: np.random.Generator) -> Array:
    """Each sample joins the random seed that it has the strongest link to, or stays alone."""
    n = affinity.shape[0]
    seeds = rng.permutation(n)[: n // _CELL_SIZE]
    links = sparse.coo_array(affinity[:, seeds])
    # A stable sort: the default one settles equal links differently on each kind of processor.
    order, home = np.argsort(links.data, kind="stable"), np.arange(n)
    home[links.row[order]] = seeds[links.col[order]]  # the last, and so the strongest, stays
    home[seeds] = seeds
    return np.unique(home, return_inverse=True)[1]


def _filtered(matrix: Matrix, vectors: Array, cut: float, most_degree: int) -> Array:
    """Damp the eigenvalues in [-1, cut] and amplify those above, by no more than precision can bear."""
    half_width = (cut + 1) / 2
    twice_mapped = (matrix + (1 - half_width) * sparse.eye_array(len(vectors))) * (2 / half_width)
    degree = int(np.clip(np.log(2e4) / np.arccosh(2 / half_width - 1), 2, most_degree))
    previous, current = vectors, times(twice_mapped, vectors) / 2
    for _ in range(degree - 1):
        previous, current = current, times(twice_mapped, current) - previous
    return current


def _orthonormal(x: Array) -> Array:
    """By two Cholesky steps, which on tall matrices are several times faster than Householder's."""
    for _ in range(2):
        gram = x.T @ x
        x = x @ np.linalg.inv(np.linalg.cholesky(gram + 1e-13 * np.diag(gram.diagonal()))).T
    return x
