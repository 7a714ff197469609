"""Leading eigenvectors and principal axes."""

from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, scale_rows, spans
from mvframe.compute.rows import Rows
from mvframe.numerics.panels import by_panels
from mvframe.numerics.products import filled_by_column, inner_products

_DIRECT_UP_TO = 1024  # rows or columns; a larger symmetric eigenproblem costs more than iterating
_ENOUGH_ROWS = 20_000  # to find the leading directions
_SPARE_AXES = 20
_POWER_STEPS = 6
_ITERATED_VALUES = 3_000_000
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
    return np.ascontiguousarray(axes[:, : np.count_nonzero(values > 1e-10 * values[0])])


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
    rows = rows.cache_if_small()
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
    image = np.random.default_rng(0).standard_normal((len(centre), k + _SPARE_AXES))
    for _ in range(_POWER_STEPS):
        basis = _independent_directions(image)
        image = times_covariance(basis)
    values, rotation = top_eigenpairs(basis.T @ image, k)
    return values, basis @ rotation


def _of_sparse(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Iterate among the rows, so that the time follows the stored values and not the width.

    The products wait for memory, so single precision halves their time.
    """
    is_filled = (filled_by_column(x) > 0) | (centre != 0)
    filled, places = np.flatnonzero(is_filled), np.cumsum(is_filled, dtype=x.indices.dtype) - 1
    narrowed = sparse.csr_array((x.data, places[x.indices], x.indptr), (x.shape[0], len(filled)))
    whole = _Centred.of(narrowed, centre[filled], weights)
    del narrowed
    # With many values, some of the rows do the iterating, and all of them take the last step.
    some = whole.every(min(-(-x.nnz // _ITERATED_VALUES), len(weights) // _DIRECT_UP_TO) or 1)

    # The start is the image of fixed directions among the features, as in `_by_blocks`.
    table = np.random.default_rng(0).standard_normal((_START_ROWS, k + _SPARE_AXES), np.float32)
    image = by_panels(lambda panel: some.to_rows(panel[np.arange(len(filled)) % _START_ROWS]), table)
    for target in [some] * (_POWER_STEPS - 3) + [whole]:
        image = by_panels(partial(some.onto, target), _independent_directions(image))
    image = by_panels(whole.to_columns, _independent_directions(image))
    values, rotation = top_eigenpairs((image.T @ image).astype(np.float64), k)
    keep = values > 1e-6 * values[0]
    rotation = (rotation[:, keep] / np.sqrt(values[keep])).astype(np.float32)
    axes = np.zeros((x.shape[1], keep.sum()), np.float32)
    for cut in spans(len(filled), _START_ROWS):
        axes[filled[cut]] = image[cut] @ rotation
    return values[keep], axes


@attrs.frozen(kw_only=True, eq=False)
class _Centred:
    """The matrix ``rows - outer(weights, centre)``, which is never formed."""

    rows: Matrix
    weights: Array
    centre: Array

    @classmethod
    def of(cls, x: Matrix, centre: Array, weights: Array) -> "_Centred":
        """Scaled to about one, which single precision holds whatever the units."""
        rows = scale_rows(x, weights)
        size = max(rows.data.max(initial=0), -rows.data.min(initial=0)) or 1.0
        rows.data = (rows.data / size).astype(np.float32, copy=False)
        return cls(
            rows=rows,
            weights=(weights / weights.max()).astype(np.float32),
            centre=(centre * (weights.max() / size)).astype(np.float32),
        )

    def every(self, step: int) -> "_Centred":
        """Each ``step``-th row, stored by column: few rows stay in the cache while the columns stream past."""
        return attrs.evolve(self, rows=self.rows[::step].tocsc(), weights=self.weights[::step])

    def to_columns(self, panel: Array) -> Array:
        panel = panel.astype(np.float32)
        product = self.rows.T @ panel
        product -= np.outer(self.centre, self.weights @ panel)
        return product

    def to_rows(self, panel: Array) -> Array:
        return self.rows @ panel - np.outer(self.weights, self.centre @ panel)

    def onto(self, target: "_Centred", panel: Array) -> Array:
        return target.to_rows(self.to_columns(panel))


def _independent_directions(x: Array) -> Array:
    """An orthonormal basis of the columns, from their Gram matrix: on tall matrices, far faster than QR."""
    x = x.astype(np.float64, copy=False)
    for floor in (1e-15, 1e-4):  # the second round repairs the rounding of the first
        values, rotation = np.linalg.eigh(x.T @ x)
        keep = values > floor * values[-1]
        x = x @ (rotation[:, keep] / np.sqrt(values[keep]))
    return x
