"""A view's leading principal directions, in which the steps across samples do their work."""

from __future__ import annotations

import attrs

from mvframe.compute.arrays import Array, Matrix, scale_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import ENOUGH_ROWS, column_signs, mean_row, principal_axes
from mvframe.numerics.sampling import sample_rows


@attrs.frozen(kw_only=True, eq=False)
class Subspace:
    centre: Array
    axes: Array  # orthonormal columns

    @classmethod
    def fit(cls, rows: Rows, present: Array, n_axes: int) -> Subspace:
        sample = rows.where(sample_rows(present, ENOUGH_ROWS)).cache_if_small()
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
