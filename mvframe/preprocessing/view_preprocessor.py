"""What happens to one view's values, a block at a time: checked, filled on request, and scaled."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, dense, map_cells, pad_rows
from mvframe.compute.rows import Rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler, Scaling, State
from mvframe.parts.registry import label
from mvframe.parts.spelling import mention
from mvframe.preprocessing.scalers.auto import chosen
from mvframe.views.conversion import cell_name

_IMPUTER_ROWS = 50_000
_WORTH_COMPRESSING = 0.05  # below this density, sparse products beat BLAS


@attrs.frozen(kw_only=True, eq=False)
class Cleaner:
    """Turns raw blocks into finite floats, or names the cell that is not."""

    name: str
    columns: list[str] | None
    dtype: str
    keep_sparse: bool
    fill: Array | None = None

    def __call__(self, block: Matrix, ids: Array, allow_nan: bool = False) -> Matrix:
        if sparse.issparse(block):
            block = sparse.csr_array(block, dtype=self.dtype)
        else:
            block = np.ascontiguousarray(block, self.dtype)
        if _is_finite(block):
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

    def filling(self, raw: Rows, ids: Array, strategy: str) -> Cleaner:
        """A copy that fills empty cells with their column's mean or median in these rows."""
        rows = raw.map(partial(self, allow_nan=True), ids)
        sample = rows.take(np.linspace(0, len(rows) - 1, min(len(rows), _IMPUTER_ROWS)).astype(int))
        imputer = SimpleImputer(strategy=strategy, keep_empty_features=True).fit(sample)
        return attrs.evolve(self, fill=imputer.statistics_)


@attrs.frozen(kw_only=True, eq=False)
class ViewPreprocessor:
    """Turns raw blocks of one view into scaled ones."""

    cleaner: Cleaner
    density: float
    scaler: Scaler
    scaler_state: State
    reason: str = "as saved"  # why it has this scaler

    @classmethod
    def fit(
        cls, cleaner: Cleaner, scaling: Scaling, raw: View, ids: Array, impute: str | None
    ) -> ViewPreprocessor | None:
        """Learn from a view's present rows. A constant view gives None."""
        if impute is not None:
            cleaner = cleaner.filling(raw.x, ids, impute)
        rows = raw.x.map(cleaner, ids)
        view = attrs.evolve(raw, x=rows if cleaner.keep_sparse else rows.map(dense))
        if not np.isfinite(view.summary.squares).all():
            raise ValueError(
                f"View {view.name!r} has values so large that their squares overflow. Rescale it."
            )
        if not view.summary.spread.any():
            return None
        choice = chosen(scaling, view)
        return cls(
            cleaner=cleaner,
            density=view.summary.density,
            scaler=choice.scaler,
            scaler_state=choice.scaler.learn(view),
            reason=choice.reason,
        )

    def __call__(self, block: Matrix, present: Array, ids: Array) -> Matrix:
        """Return all rows, scaled, with zeros in the absent ones."""
        if not present.all():
            block, ids = block[present], ids[present]
        rows = self._stored(self.cleaner(block, ids))
        if present.any():
            rows = self._scaled(rows)
        return pad_rows(rows, present)

    def _stored(self, block: Matrix) -> Matrix:
        """The block dense or compressed, whichever suits the training values."""
        if not self.cleaner.keep_sparse or self.density >= MOSTLY_ZERO:
            return dense(block)
        return sparse.csr_array(block) if self.density < _WORTH_COMPRESSING else block

    def _scaled(self, block: Matrix) -> Matrix:
        same_storage: Callable[[Matrix], Matrix] = sparse.csr_array if sparse.issparse(block) else dense
        scaled = same_storage(self.scaler.scale(self.scaler_state, block)).astype(block.dtype, copy=False)
        if scaled.shape != block.shape or not _is_finite(scaled):
            fault = "values that are not finite" if scaled.shape == block.shape else "another shape"
            raise ValueError(f"The scaler {label(self.scaler)} gives {fault} on view {self.cleaner.name!r}.")
        return scaled


def _is_finite(block: Matrix) -> bool:
    return bool(np.isfinite(block.data if sparse.issparse(block) else block).all())


def _filled(values: Array, fill: Array) -> Array:
    return np.where(np.isnan(values), fill, values)
