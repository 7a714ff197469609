"""Leading eigenvectors, and the principal axes of dense, sparse and blocked rows."""

from __future__ import annotations

import math
from functools import reduce
from operator import iadd
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import (
    Array,
    Matrix,
    chunks,
    dense,
    map_values,
    reciprocal,
    scale_rows,
    spans,
    stack,
)
from mvframe.compute.rows import Rows, row_range
from mvframe.compute.threads import parallel_map
from mvframe.numerics.products import inner_products, through_columns, times
from mvframe.numerics.sampling import sample_rows

DIRECT_UP_TO = 1024  # rows or columns; a larger symmetric eigenproblem costs more than iterating
ENOUGH_ROWS = 20_000  # to find the leading directions
_GATHERED_CHUNKS = 10  # of working memory, in single precision: 320 MiB
_POWER_STEPS = 6  # enough for the directions that stand clear of the noise
_SHIFTED_STEPS = 2  # before the last one; each does nearly as much as two plain ones
SPARE_AXES = 20  # in an iteration, beyond those that are wanted
_PART_VALUES = 3_000_000  # so few rows that their vectors stay in the cache while the columns stream past
_START_ROWS = 4093  # a prime, so that no regular pattern among the columns shares a row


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
    elif len(rows) <= ENOUGH_ROWS and sparse.issparse(rows.take(np.zeros(1, int))):
        find = _of_few_sparse_rows if len(rows) <= DIRECT_UP_TO else sparse_axes
        values, axes = find(rows.take(), centre, weights, k)
    elif len(rows) <= DIRECT_UP_TO:
        values, axes = _of_few_dense_rows(rows, centre, weights, k)
    else:
        values, axes = _by_blocks(rows, centre, weights, k)
    return np.ascontiguousarray(axes[:, : np.count_nonzero(values > 1e-10 * values.max(initial=0))])


def compact_coordinates(rows: Rows, max_width: int) -> Array:
    """Gather the rows, centred and dense; if they are too wide, in their leading principal directions."""
    centre = mean_row(rows)
    if len(centre) <= max_width:
        return rows.map(lambda x: dense(x) - centre.astype(x.dtype)).take()
    axes = principal_axes(rows.where(sample_rows(len(rows), ENOUGH_ROWS)).cache_if_small(), centre, max_width)
    return rows.map(lambda x: x @ axes.astype(x.dtype) - (centre @ axes).astype(x.dtype)).take()


def mean_row(rows: Rows) -> Array:
    """Return the mean of each column, in double precision."""
    return rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum() / len(rows)


def _covariance(block: Matrix, weights: Array, centre: Array) -> Array:
    deviations = scale_rows(dense(block) - centre.astype(block.dtype), weights)
    return (deviations.T @ deviations).astype(np.float64)


def _from_gram(gram: Array, weights: Array, k: int, rounding: float = 0.0) -> tuple[Array, Array]:
    """The variances, and the mixture of centred rows that gives each axis."""
    values, left = top_eigenpairs(gram * weights * weights[:, None], k)
    values = np.where(values > rounding * values[0], values, 0)
    return values, left * weights[:, None] * reciprocal(np.sqrt(values))


def _of_few_sparse_rows(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    along = x @ centre
    values, mixture = _from_gram(inner_products(x, x) - along - along[:, None] + centre @ centre, weights, k)
    return values, x.T @ mixture - np.outer(centre, mixture.sum(axis=0))


def _of_few_dense_rows(rows: Rows, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """Very wide rows are gathered a part at a time and in single precision, so that no whole copy is made."""
    size = len(chunks(len(rows), len(centre)))
    n_parts, dtype = math.ceil(size / _GATHERED_CHUNKS), np.float32 if size > 2 else np.float64

    def gathered(among: Rows, columns: slice = slice(None)) -> Array:
        return among.map(lambda x: (x[:, columns] - centre[columns]).astype(dtype, copy=False)).take()

    panels = (gathered(rows, cut) for cut in spans(len(centre), math.ceil(len(centre) / n_parts)))
    gram: Any = sum(map(lambda x: (x @ x.T).astype(np.float64), panels))  # noqa: C417 (a loop would hold two panels)
    values, mixture = _from_gram(gram, weights, k, 10 * np.finfo(dtype).eps)
    axes = np.zeros((len(centre), len(values)), dtype)
    for part in np.array_split(np.arange(len(rows)), n_parts):
        axes += gathered(rows.where(part)).T @ mixture[part].astype(dtype)
    return values, axes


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


def sparse_axes(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """The leading right singular vectors of ``weights[:, None] * (x - centre)``, after their relative variances.

    The time follows the stored values, not the width. With many, one part of the rows does the iterating, and all
    of them take the last step. The products wait for memory, so they are in single precision.
    """
    if not weights.any():
        return np.zeros(0), np.zeros((x.shape[1], 0), np.float32)
    # Scaled to about one, which single precision holds whatever the units.
    size = max(x.data.max(initial=0), -x.data.min(initial=0)) or 1.0
    weights = (weights / weights.max()).astype(np.float32)
    last_row = sparse.csr_array(centre[None] / size, dtype=np.float32)

    def part(rows: Array) -> _Part:
        own = x if len(rows) == x.shape[0] else x[rows]
        own = map_values(own, lambda values: (values / size).astype(np.float32, copy=False))
        return _Part(rows=stack([scale_rows(own, weights[rows]), last_row]).tocsc(), weights=weights[rows])

    # Dealt at random: every other row could be a tumour, and the rest their controls.
    dealt = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    n_parts = max(min(-(-x.nnz // _PART_VALUES), len(dealt) // DIRECT_UP_TO), 1)
    parts = parallel_map(part, map(np.sort, np.array_split(dealt, n_parts)))
    filled = np.flatnonzero(np.any([np.diff(own.rows.indptr) for own in parts], axis=0))
    first, *_ = parts = [own.within(filled) for own in parts]
    # The start is the image of fixed directions among the features, so the order of the rows does not set it.
    table = np.random.default_rng(0).standard_normal((_START_ROWS, k + SPARE_AXES), np.float32)
    steps = np.arange(len(filled) + 1, dtype=first.rows.indptr.dtype)
    folding = sparse.csc_array(
        (np.ones(len(filled), np.float32), steps[:-1] % _START_ROWS, steps), (_START_ROWS, len(filled))
    )
    basis = independent_directions(first.centred(through_columns(first.rows, folding, table)))
    for targets in [[first]] * _SHIFTED_STEPS + [parts]:
        vectors = first.with_centre(basis.astype(np.float32))
        image = np.vstack([own.centred(through_columns(own.rows, first.rows, vectors)) for own in targets])
        if len(targets) == 1:  # the unwanted eigenvalues then lie on both sides of zero
            image = image - basis * np.linalg.eigvalsh(basis.T @ image)[0] / 2
        basis = independent_directions(image)

    # A strip of columns at a time, so that only the result grows with the width.
    strips = spans(len(filled), _START_ROWS)
    pieces = np.split(
        basis.astype(np.float32), np.cumsum([len(own.weights) for own in parts[:-1]], dtype=int)
    )
    pieces = list(map(_Part.with_centre, parts, pieces))

    def loadings(cut: slice) -> Array:
        return reduce(
            iadd, (times(row_range(own.rows.T, cut), x) for own, x in zip(parts, pieces, strict=True))
        )

    def gram(cut: slice) -> Array:
        return ((own := loadings(cut)).T @ own).astype(np.float64)

    def fill(cut: slice) -> None:
        axes[filled[cut]] = loadings(cut)

    values, rotation = top_eigenpairs(np.sum(parallel_map(gram, strips), axis=0), k)
    keep = values > 1e-6 * values[0]
    pieces = [own @ (rotation[:, keep] / np.sqrt(values[keep])).astype(np.float32) for own in pieces]
    axes = np.zeros((x.shape[1], keep.sum()), np.float32)
    parallel_map(fill, strips)
    return values[keep], axes


@attrs.frozen(kw_only=True, eq=False)
class _Part:
    """The matrix ``rows[:-1] - outer(weights, rows[-1])``, which is never formed. The last row is the centre."""

    rows: Matrix
    weights: Array

    def within(self, columns: Array) -> _Part:
        """Without the other columns, which must be empty."""
        x = self.rows
        kept = x.data, x.indices, x.indptr[np.append(columns, -1)]
        return attrs.evolve(self, rows=sparse.csc_array(kept, (x.shape[0], len(columns))))

    def with_centre(self, vectors: Array) -> Array:
        """What ``rows.T`` must multiply, in place of that matrix's transpose."""
        return np.vstack([vectors, -self.weights @ vectors])

    def centred(self, product: Array) -> Array:
        """That matrix's product, from the one of ``rows``."""
        return product[:-1] - np.outer(self.weights, product[-1])
