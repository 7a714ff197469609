"""Leading eigenvectors and principal axes."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, scale_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.panels import by_panels

_DIRECT_UP_TO = 1024  # rows or columns; a larger symmetric eigenproblem costs more than iterating
_ENOUGH_ROWS = 20_000  # to find the leading directions
_SPARE_AXES = 20
_POWER_STEPS = 6
_START_ROWS = 4093  # a prime, so that no regular pattern among the columns shares a row


def top_eigenpairs(matrix: Array, k: int) -> tuple[Array, Array]:
    """Return the ``k`` largest eigenvalues of a symmetric matrix, descending, and their vectors as columns."""
    # NumPy's solver releases the GIL, and unlike LAPACK's subset drivers it never drops a repeated eigenvalue.
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])


def column_signs(scores: Array) -> Array:
    """Return the signs that make each column's largest entry positive, whatever the order of the rows."""
    return np.where(scores.max(axis=0) >= -scores.min(axis=0), 1.0, -1.0)


def principal_axes(rows: Rows, centre: Array, k: int, weights: Array | None = None) -> Array:
    """Return up to ``k`` leading right singular vectors of ``weights[:, None] * (rows - centre)`` as columns.

    Sparse rows are centred implicitly. The result is exact with up to 1,024 rows or columns, and comes from
    subspace iteration beyond that. Directions with no variance are left out.
    """
    weights = np.ones(len(rows)) if weights is None else weights
    if len(centre) <= min(_DIRECT_UP_TO, len(rows)):
        values, axes = top_eigenpairs(rows.map(lambda x, w: _covariance(x, w, centre), weights).sum(), k)
    elif len(rows) <= _DIRECT_UP_TO:
        values, axes = _from_gram(rows.take(), centre, weights, k)
    elif len(rows) <= _ENOUGH_ROWS and sparse.issparse(rows.take(np.zeros(1, int))):
        values, axes = _of_sparse(rows.take(), centre, weights, k)
    else:
        values, axes = _by_blocks(rows, centre, weights, k)
    return np.ascontiguousarray(axes[:, values > 1e-10 * values[0]])


def compact_coordinates(rows: Rows, max_width: int) -> Array:
    """Gather the rows, centred and dense; if they are too wide, in their leading principal directions."""
    centre = _mean(rows)
    if len(centre) <= max_width:
        return rows.map(lambda x: dense(x) - centre.astype(x.dtype)).take()
    axes = principal_axes(_thinned(rows), centre, max_width)
    return rows.map(lambda x: x @ axes.astype(x.dtype) - (centre @ axes).astype(x.dtype)).take()


def denoised(block: Matrix, rows: Rows, k: int) -> Matrix:
    """Rebuild ``block`` from the ``k`` leading principal directions of ``rows``, in its own storage."""
    rows = _thinned(rows)
    if sparse.issparse(block):  # small enough to keep, and slow to scale anew in every pass
        rows = rows.cache()
    centre = _mean(rows)
    axes = principal_axes(rows, centre, k)
    rebuilt = (block @ axes.astype(block.dtype) - centre @ axes).astype(block.dtype) @ axes.T.astype(
        block.dtype
    )
    rebuilt += centre
    return sparse.csr_array(rebuilt) if sparse.issparse(block) else rebuilt


def _mean(rows: Rows) -> Array:
    return rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum() / len(rows)


def _thinned(rows: Rows) -> Rows:
    return rows.where(np.arange(len(rows)) % -(-len(rows) // _ENOUGH_ROWS) == 0)


def _covariance(block: Matrix, weights: Array, centre: Array) -> Array:
    deviations = scale_rows(dense(block) - centre.astype(block.dtype), weights)
    return (deviations.T @ deviations).astype(np.float64)


def _from_gram(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    if not sparse.issparse(x):
        x, centre = x - centre, np.zeros_like(centre)
    along = x @ centre
    gram = dense(x @ x.T) - along - along[:, None] + centre @ centre
    values, left = top_eigenpairs(gram * weights * weights[:, None], k)
    left = left * weights[:, None] * reciprocal(np.sqrt(np.maximum(values, 0)))
    return values, x.T @ left - np.outer(centre, left.sum(axis=0))


def _by_blocks(rows: Rows, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    def times_covariance(basis: Array) -> Array:
        offset = centre @ basis

        def product(x: Matrix, w: Array) -> tuple[Array, Array]:
            scores = scale_rows(x @ basis.astype(x.dtype) - offset.astype(x.dtype), w**2)
            return x.T @ scores, scores.sum(axis=0)

        image, total = rows.map(product, weights).sum()
        return image - np.outer(centre, total)

    # A fixed start among the features, so that the result does not depend on the order of the rows.
    start = np.random.default_rng(0).standard_normal((len(centre), k + _SPARE_AXES))
    return _subspace_iteration(times_covariance, start, k)


def _of_sparse(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Iterate among the rows, so that the time follows the stored values and not the width."""
    is_filled = (np.bincount(x.indices, minlength=x.shape[1]) > 0) | (centre != 0)
    filled, places = np.flatnonzero(is_filled), np.cumsum(is_filled, dtype=x.indices.dtype) - 1
    narrowed = sparse.csr_array((x.data, places[x.indices], x.indptr), (x.shape[0], len(filled)))
    weighted, mean, row_weights = (
        scale_rows(narrowed, weights),
        centre[filled].astype(x.dtype),
        weights.astype(x.dtype),
    )

    def to_columns(panel: Array) -> Array:
        panel = panel.astype(x.dtype, copy=False)
        return weighted.T @ panel - np.outer(mean, row_weights @ panel)

    def to_rows(panel: Array) -> Array:
        return weighted @ panel - np.outer(row_weights, mean @ panel)

    def times_gram(basis: Array) -> Array:
        return by_panels(lambda panel: to_rows(to_columns(panel)), basis)

    # The start is the image of fixed directions among the features, as in `_by_blocks`.
    table = np.random.default_rng(0).standard_normal((_START_ROWS, k + _SPARE_AXES)).astype(x.dtype)
    start = by_panels(lambda panel: to_rows(panel[np.arange(len(filled)) % _START_ROWS]), table)
    values, left = _subspace_iteration(times_gram, start, k, _POWER_STEPS - 1)
    axes = np.zeros((x.shape[1], len(values)))
    axes[filled] = by_panels(to_columns, left * reciprocal(np.sqrt(np.maximum(values, 0))))
    return values, axes


def _subspace_iteration(
    product: Callable[[Array], Array], start: Array, k: int, steps: int = _POWER_STEPS
) -> tuple[Array, Array]:
    """The leading eigenpairs of the symmetric matrix that ``product`` multiplies by."""
    image = start
    for _ in range(steps):
        basis = _independent_directions(image.astype(np.float64, copy=False))
        image = product(basis)
    values, rotation = top_eigenpairs(basis.T @ image, k)
    return values, basis @ rotation


def _independent_directions(x: Array) -> Array:
    """An orthonormal basis of the columns, from their Gram matrix: on tall matrices, far faster than QR."""
    for floor in (1e-15, 1e-4):  # the second round repairs the rounding of the first
        values, rotation = np.linalg.eigh(x.T @ x)
        keep = values > floor * values[-1]
        x = x @ (rotation[:, keep] / np.sqrt(values[keep]))
    return x
