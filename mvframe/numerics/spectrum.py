"""Leading eigenpairs of a large normalised graph."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from mvframe.compute.arrays import Array, Matrix, reciprocal
from mvframe.numerics.bases import top_eigenpairs
from mvframe.numerics.groups import indicators, smoothed
from mvframe.numerics.panels import by_panels

_DENSE_UP_TO = 600
_FINE_UP_TO = 3000
_CELL_SIZE = 8
_SMOOTHING_STEPS = 4
_MAX_ROUNDS = 100
_TOLERANCE = 2e-3  # on the residuals, relative to the spread of the wanted eigenvalues


def sparse_top_eigenpairs(matrix: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the ``k`` largest eigenpairs, descending, of a sparse symmetric matrix with eigenvalues in [-1, 1].

    It filters a block with spare vectors through Chebyshev polynomials. Unlike Lanczos, a block finds every
    copy of a repeated eigenvalue, as a graph in several pieces has.
    """
    n, width = matrix.shape[0], k + k // 4 + 8
    if n <= max(_DENSE_UP_TO, 3 * width):
        return top_eigenpairs(matrix.toarray(), k)
    matrix = sparse.csr_array(matrix, dtype=np.float64)
    vectors, cut = rng.standard_normal((n, width)), 0.5
    for _ in range(_MAX_ROUNDS):
        basis = _orthonormal(_filtered(matrix, vectors, cut))
        image = by_panels(matrix.dot, basis)
        values, rotation = top_eigenpairs(basis.T @ image, width)
        vectors, cut = basis @ rotation, float(np.clip(values[-1], -0.9, 1 - 1e-4))
        residuals = np.linalg.norm(image @ rotation[:, :k] - vectors[:, :k] * values[:k], axis=0)
        if residuals.max() <= _TOLERANCE * (values[0] - values[-1]) + 1e-7:
            break
    else:
        message = f"The graph's eigenvectors have not converged (residual {residuals.max():.1g})."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return values[:k], vectors[:, :k]


def graph_spectrum(affinity: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the ``k`` largest eigenpairs of a sparse symmetric affinity, normalised by its degrees."""
    scale = sparse.diags_array(reciprocal(np.sqrt(affinity.sum(axis=1))))
    return sparse_top_eigenpairs(scale @ affinity @ scale, k, rng)


def rough_spectrum(affinity: Matrix, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The same, but on a large graph only as exactly as clusters need.

    Leading eigenvectors change little between neighbours, so they are found among small cells of neighbours,
    and then smoothed over the graph itself.
    """
    n = affinity.shape[0]
    if n <= max(_FINE_UP_TO, 10 * _CELL_SIZE * k):
        return graph_spectrum(affinity, k, rng)
    cells = _cells(affinity, rng)
    if cells.max() > n / 2:
        return graph_spectrum(affinity, k, rng)
    members = indicators(cells)
    coarse = members.T @ affinity @ members
    vectors = rough_spectrum(coarse, k, rng)[1] * reciprocal(np.sqrt(coarse.sum(axis=1)))[:, None]
    roots = np.sqrt(affinity.sum(axis=1))[:, None]
    basis = _orthonormal(smoothed(affinity, vectors[cells], _SMOOTHING_STEPS) * roots)
    scaled = basis * reciprocal(roots)
    values, rotation = top_eigenpairs(scaled.T @ (affinity @ scaled), k)
    return values, basis @ rotation


def _cells(affinity: Matrix, rng: np.random.Generator) -> Array:
    """Each sample joins the random seed that it has the strongest link to, or stays alone."""
    n = affinity.shape[0]
    seeds = rng.permutation(n)[: n // _CELL_SIZE]
    links = sparse.coo_array(affinity[:, seeds])
    order, home = np.argsort(links.data), np.arange(n)
    home[links.row[order]] = seeds[links.col[order]]  # the last, and so the strongest, stays
    home[seeds] = seeds
    return np.unique(home, return_inverse=True)[1]


def _filtered(matrix: Matrix, vectors: Array, cut: float) -> Array:
    """Damp the eigenvalues in [-1, cut] and amplify those above, by no more than precision can bear."""
    half_width = (cut + 1) / 2
    twice_mapped = (matrix + (1 - half_width) * sparse.eye_array(len(vectors))) * (2 / half_width)
    degree = int(np.clip(np.log(2e4) / np.arccosh(2 / half_width - 1), 2, 60))

    def of_panel(panel: Array) -> Array:
        previous, current = panel, twice_mapped @ panel / 2
        for _ in range(degree - 1):
            previous, current = current, twice_mapped @ current - previous
        return current

    return by_panels(of_panel, vectors)


def _orthonormal(x: Array) -> Array:
    """By two Cholesky steps, which on tall matrices are several times faster than Householder's."""
    for _ in range(2):
        gram = x.T @ x
        x = x @ np.linalg.inv(np.linalg.cholesky(gram + 1e-13 * np.diag(gram.diagonal()))).T
    return x
