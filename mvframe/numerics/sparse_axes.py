"""The principal axes of a large sparse matrix, in a time that follows its stored values and not its width.

The products wait for memory. So they are in single precision, and each takes few enough rows and vectors that
these stay in the cache while the columns stream past.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, scale_rows, spans, stack
from mvframe.numerics.bases import SPARE_AXES, independent_directions, top_eigenpairs
from mvframe.numerics.panels import by_panels
from mvframe.numerics.products import filled_by_column

_PART_VALUES = 3_000_000
_FEWEST_PART_ROWS = 1024
_POWER_STEPS = 4
_START_ROWS = 4093  # a prime, so that no regular pattern among the columns shares a row


def sparse_axes(x: Matrix, centre: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """The leading right singular vectors of ``weights[:, None] * (x - centre)``, after their relative variances.

    With many values, one part of the rows does the iterating, and all of them take the last step.
    """
    if not weights.any():
        return np.zeros(0), np.zeros((x.shape[1], 0), np.float32)
    is_filled = (filled_by_column(x) > 0) | (centre != 0)
    filled, places = np.flatnonzero(is_filled), np.cumsum(is_filled, dtype=x.indices.dtype) - 1
    # Scaled to about one, which single precision holds whatever the units.
    size = max(x.data.max(initial=0), -x.data.min(initial=0)) or 1.0
    weights = (weights / weights.max()).astype(np.float32)
    last_row = sparse.csr_array(centre[None, filled] / size, dtype=np.float32)

    def part(rows: Array) -> _Part:
        own = x[rows]
        values = (own.data / size).astype(np.float32, copy=False)
        own = sparse.csr_array((values, places[own.indices], own.indptr), (own.shape[0], len(filled)))
        return _Part(rows=stack([scale_rows(own, weights[rows]), last_row]).tocsc(), weights=weights[rows])

    # Dealt at random: every other row could be a tumour, and the rest their controls.
    dealt = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    n_parts = max(min(-(-x.nnz // _PART_VALUES), len(dealt) // _FEWEST_PART_ROWS), 1)
    parts = [part(np.sort(rows)) for rows in np.array_split(dealt, n_parts)]
    # The start is the image of fixed directions among the features, so the order of the rows does not set it.
    table = np.random.default_rng(0).standard_normal((_START_ROWS, k + SPARE_AXES), np.float32)
    image = by_panels(lambda panel: parts[0].to_rows(panel[np.arange(len(filled)) % _START_ROWS]), table)
    for targets in [parts[:1]] * (_POWER_STEPS - 1) + [parts]:
        image = by_panels(partial(_onto, parts[0], targets), independent_directions(image).astype(np.float32))
    image = by_panels(partial(_to_columns, parts), independent_directions(image).astype(np.float32))

    values, rotation = top_eigenpairs((image.T @ image).astype(np.float64), k)
    keep = values > 1e-6 * values[0]
    rotation = (rotation[:, keep] / np.sqrt(values[keep])).astype(np.float32)
    axes = np.zeros((x.shape[1], keep.sum()), np.float32)
    for cut in spans(len(filled), _START_ROWS):
        axes[filled[cut]] = image[cut] @ rotation
    return values[keep], axes


@attrs.frozen(kw_only=True, eq=False)
class _Part:
    """The matrix ``rows[:-1] - outer(weights, rows[-1])``, which is never formed. The last row is the centre."""

    rows: Matrix
    weights: Array

    def to_columns(self, panel: Array) -> Array:
        return self.rows.T @ np.vstack([panel, -self.weights @ panel])

    def to_rows(self, panel: Array) -> Array:
        product = self.rows @ panel
        return product[:-1] - np.outer(self.weights, product[-1])


def _onto(source: _Part, targets: Sequence[_Part], panel: Array) -> Array:
    columns = source.to_columns(panel)
    return np.vstack([target.to_rows(columns) for target in targets])


def _to_columns(parts: Sequence[_Part], panel: Array) -> Array:
    pieces = np.split(panel, np.cumsum([len(part.weights) for part in parts[:-1]], dtype=int))
    return reduce(np.add, map(_Part.to_columns, parts, pieces))
