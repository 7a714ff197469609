"""Checking one view's cells, and filling the empty ones."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer

from mvframe.compute.arrays import Array, Matrix, map_cells
from mvframe.compute.rows import Rows
from mvframe.parts.spelling import mention
from mvframe.views.conversion import Categories, cell_name, sources

_IMPUTER_ROWS = 50_000


@attrs.frozen(kw_only=True, eq=False)
class Cleaner:
    """Turns raw blocks into finite floats, or names the cell that is not."""

    name: str
    columns: list[str] | None
    dtype: str
    keep_sparse: bool
    categories: Categories = attrs.Factory(dict)
    fill: Array | None = None

    def __call__(self, block: Matrix, ids: Array, allow_nan: bool = False) -> Matrix:
        if sparse.issparse(block):
            block = sparse.csr_array(block, dtype=self.dtype)
        else:
            block = np.ascontiguousarray(block, self.dtype)
        if is_finite(block):
            return block
        if self.fill is not None:
            block = map_cells(block, _filled, self.fill.astype(self.dtype))
        cells = sparse.coo_array(block)
        stray = np.flatnonzero(np.isinf(cells.data) if allow_nan else ~np.isfinite(cells.data))
        if stray.size == 0:
            return block
        place = cell_name(self.name, ids[cells.row[stray[0]]], cells.col[stray[0]], self.columns)
        if np.isinf(cells.data[stray[0]]):
            raise ValueError(f"{place} is infinite.")
        raise ValueError(
            f"{place} is empty (NaN). Only a row that is all NaN counts as a missing view. "
            f"To fill single cells, fit with {mention('impute', 'mean')} or {mention('impute', 'median')}."
        )

    def sampled(self, sample: Matrix) -> Matrix:
        """Some raw rows with their gaps filled, and without those that are still not finite."""
        rows = (
            sparse.csr_array(sample, dtype=self.dtype)
            if sparse.issparse(sample)
            else sample.astype(self.dtype)
        )
        rows = rows if self.fill is None else map_cells(rows, _filled, self.fill.astype(self.dtype))
        return rows[np.isfinite(rows.sum(axis=1))]

    def numbers(self, sample: Matrix) -> Matrix:
        """The same, without the columns that stand for categories."""
        rows = self.sampled(sample)
        return (
            rows[:, ~np.isin(self.columns or [], list(sources(self.categories)))] if self.categories else rows
        )

    def filling(self, raw: Rows, ids: Array, strategy: str) -> Cleaner:
        """A copy that fills empty cells with their column's mean or median in these rows."""
        rows = raw.map(partial(self, allow_nan=True), ids)
        sample = rows.take(np.linspace(0, len(rows) - 1, min(len(rows), _IMPUTER_ROWS)).astype(int))
        imputer = SimpleImputer(strategy=strategy, keep_empty_features=True).fit(sample)
        return attrs.evolve(self, fill=imputer.statistics_)


def is_finite(block: Matrix) -> bool:
    return bool(np.isfinite(block.data if sparse.issparse(block) else block).all())


def _filled(values: Array, fill: Array) -> Array:
    return np.where(np.isnan(values), fill, values)
