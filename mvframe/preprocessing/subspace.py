"""A view's leading principal directions, in which the steps across samples do their work."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix, scale_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import column_signs, principal_axes

ENOUGH_ROWS = 20_000  # to find the leading directions, and the groups of samples along them
_CACHED_CELLS = 2**25


@attrs.frozen(kw_only=True, eq=False)
class Subspace:
    centre: Array
    axes: Array  # orthonormal columns

    @classmethod
    def fit(cls, rows: Rows, present: Array, n_axes: int) -> Subspace:
        sample = cached_if_small(rows.where(at_most(ENOUGH_ROWS, present)))
        centre = mean_row(sample)
        axes = principal_axes(sample, centre, n_axes)
        return cls(centre=centre, axes=axes * column_signs(axes))

    def scores(self, block: Matrix, present: Array) -> Array:
        """The rows' coordinates along the axes, with zeros in absent rows."""
        offset = (self.centre @ self.axes).astype(block.dtype)
        return scale_rows(block @ self.axes.astype(block.dtype) - offset, present)

    def rows_at(self, scores: Array) -> Array:
        """The rows that have these coordinates, and nothing outside the subspace."""
        return scores @ self.axes.T.astype(scores.dtype) + self.centre.astype(scores.dtype)


def at_most(count: int, among: Array) -> Array:
    """Mark up to ``count`` of the marked rows: at random, but the same ones each time."""
    chosen = np.zeros(len(among), bool)
    chosen[np.random.default_rng(0).permutation(np.flatnonzero(among))[:count]] = True
    return chosen


def cached_if_small(rows: Rows) -> Rows:
    """Keep rows that many passes will read, if they take little memory."""
    stored_per_row = rows.take(np.arange(min(len(rows), 16))).size / min(len(rows), 16)
    return rows.cache() if len(rows) * stored_per_row <= _CACHED_CELLS else rows


def mean_row(rows: Rows) -> Array:
    return rows.map(lambda block: block.sum(axis=0, dtype=np.float64)).sum() / len(rows)
