"""Principal axes."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, scale_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.bases import SPARE_AXES, independent_directions, top_eigenpairs
from mvframe.numerics.products import inner_products
from mvframe.numerics.sparse_axes import sparse_axes

DIRECT_UP_TO = 1024  # rows or columns; a larger symmetric eigenproblem costs more than iterating
ENOUGH_ROWS = 20_000  # to find the leading directions
_POWER_STEPS = 6


def column_signs(scores: Array) -> Array:
    """Return the signs that make each column's largest entry positive, whatever the order of the rows."""
    return np.where(scores.max(axis=0) >= -scores.min(axis=0), 1.0, -1.0)


def principal_axes(rows: Rows, centre: Array, k: int, weights: Array | None = None) -> Array:
    """Return up to ``k`` leading right singular vectors of ``weights[:, None] * (rows - centre)`` as columns.

    Sparse rows are centred implicitly. The result is exact with up to 1,024 rows or columns, and comes from
    subspace iteration beyond that. Directions with no variance are left out.
    """
    weights = np.ones(len(rows)) if weights is None else weights
    if len(centre) <= min(DIRECT_UP_TO, len(rows)):
        values, axes = top_eigenpairs(rows.map(lambda x, w: _covariance(x, w, centre), weights).sum(), k)
    elif len(rows) <= DIRECT_UP_TO:
        values, axes = _from_gram(rows.take(), centre, weights, k)
    elif len(rows) <= ENOUGH_ROWS and sparse.issparse(rows.take(np.zeros(1, int))):
        values, axes = sparse_axes(rows.take(), centre, weights, k)
    else:
        values, axes = _by_blocks(rows, centre, weights, k)
    return np.ascontiguousarray(axes[:, : np.count_nonzero(values > 1e-10 * values.max(initial=0))])


def compact_coordinates(rows: Rows, max_width: int) -> Array:
    """Gather the rows, centred and dense; if they are too wide, in their leading principal directions."""
    centre = mean_row(rows)
    if len(centre) <= max_width:
        return rows.map(lambda x: dense(x) - centre.astype(x.dtype)).take()
    axes = principal_axes(_thinned(rows), centre, max_width)
    return rows.map(lambda x: x @ axes.astype(x.dtype) - (centre @ axes).astype(x.dtype)).take()


def mean_row(rows: Rows) -> Array:
    return rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum() / len(rows)


def at_most(count: int, among: Array) -> Array:
    """Mark up to ``count`` of the marked rows: at random, but the same ones each time."""
    chosen = np.zeros(len(among), bool)
    chosen[np.random.default_rng(0).permutation(np.flatnonzero(among))[:count]] = True
    return chosen


def _thinned(rows: Rows) -> Rows:
    return rows.where(at_most(ENOUGH_ROWS, np.ones(len(rows), bool))).cache_if_small()


def _covariance(block: Matrix, weights: Array, centre: Array) -> Array:
    deviations = scale_rows(dense(block) - centre.astype(block.dtype), weights)
    return (deviations.T @ deviations).astype(np.float64)


def _from_gram(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    if not sparse.issparse(x):
        x, centre = x - centre, np.zeros_like(centre)
    along = x @ centre
    gram = inner_products(x, x) - along - along[:, None] + centre @ centre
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
    image = np.random.default_rng(0).standard_normal((len(centre), k + SPARE_AXES))
    for _ in range(_POWER_STEPS):
        basis = independent_directions(image)
        image = times_covariance(basis)
    values, rotation = top_eigenpairs(basis.T @ image, k)
    return values, basis @ rotation
