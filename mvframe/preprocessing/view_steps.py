"""The one gate that all values pass: checked, filled on request and scaled, one block at a time."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, pad_rows
from mvframe.compute.rows import Rows, block_edges
from mvframe.preprocessing.scalers import MOSTLY_ZERO, SCALINGS, Scaler, Summary, fit_scaler
from mvframe.views import Views
from mvframe.views.conversion import cell_name

_SINGLE_PRECISION_FROM = 5000  # samples; with more, sampling error dwarfs rounding
_IMPUTER_ROWS = 50_000


@attrs.frozen(kw_only=True, eq=False)
class Gate:
    """Turns raw blocks of one view into scaled ones."""

    name: str
    columns: list[str] | None
    dtype: str
    keep_sparse: bool
    fill: Array | None = None
    scaler: Scaler | None = None

    def clean(self, block: Matrix, present: Array, ids: Any, allow_nan: bool = False) -> Matrix:
        """Return the present rows as finite floats."""
        if not present.all():
            block, ids = block[present], ids[present]
        if sparse.issparse(block):
            block = sparse.csr_array(block, dtype=self.dtype)
        else:
            block = np.ascontiguousarray(block, self.dtype)
        if np.isfinite(block.data if sparse.issparse(block) else block).all():
            return block
        if self.fill is not None:
            block = _filled(block, self.fill)
        cells = sparse.coo_array(block)
        stray = np.flatnonzero(np.isinf(cells.data) if allow_nan else ~np.isfinite(cells.data))
        if stray.size == 0:
            return block
        place = cell_name(self.name, ids[cells.row[stray[0]]], cells.col[stray[0]], self.columns)
        if np.isinf(cells.data[stray[0]]):
            raise ValueError(f"{place} is infinite.")
        raise ValueError(
            f"{place} is empty (NaN). Only a row that is all NaN counts as a missing view. "
            "To fill single cells, fit with impute='mean' or impute='median'."
        )

    def scaled(self, block: Matrix, present: Array, ids: Any) -> Matrix:
        """Return the present rows, scaled."""
        assert self.scaler is not None
        return self.scaler(self.clean(block, present, ids), self.keep_sparse)

    def padded(self, block: Matrix, present: Array, ids: Any) -> Matrix:
        """Return all rows, scaled, with zeros in the absent ones."""
        rows = self.scaled(block, present, ids)
        if not sparse.issparse(rows):
            return pad_rows(rows, present)
        starts = np.concatenate([[0], np.cumsum(pad_rows(np.diff(rows.indptr), present))]).astype(
            rows.indptr.dtype
        )
        return sparse.csr_array((rows.data, rows.indices, starts), (len(present), rows.shape[1]))


def working_precision(views: Views) -> type:
    """Single precision for large data that it holds exactly; otherwise double."""
    fits = all(np.can_cast(array.dtype, np.float32) for array in views.arrays)
    return np.float32 if fits and len(views) > _SINGLE_PRECISION_FROM else np.float64


def raw_rows(views: Views, keep_sparse: bool) -> list[Rows]:
    """Cut all views at the same rows, into blocks that stay small once they are dense."""

    def stays_sparse(x: Matrix) -> bool:
        return keep_sparse and sparse.issparse(x) and x.nnz < MOSTLY_ZERO * x.shape[0] * x.shape[1]

    edges = block_edges(len(views), sum(x.shape[1] for x in views.arrays if not stays_sparse(x)))
    return [Rows.of(array, edges) for array in views.arrays]


def fit_gate(
    blank: Gate, raw: Rows, present: Array, ids: Any, scaling: str, impute: str | None
) -> Gate | None:
    """Fit the imputer and the scaling on a view's present rows. A constant view gives None."""
    if scaling not in SCALINGS:
        raise ValueError(f"Unknown scaling {scaling!r}. Choose from: {', '.join(SCALINGS)}.")
    if not present.any():
        raise ValueError(f"View {blank.name!r} is missing for every sample.")

    def present_rows(clean: Callable[..., Matrix]) -> Rows:
        return raw.where(present).map(clean, present[present], ids if present.all() else ids[present])

    gate = blank
    if impute is not None:
        gate = attrs.evolve(
            gate, fill=_fill_values(present_rows(partial(gate.clean, allow_nan=True)), impute)
        )
    rows = present_rows(gate.clean)
    summary = Summary.of(rows)
    if not np.isfinite(summary.squares).all():
        raise ValueError(f"View {gate.name!r} has values so large that their squares overflow. Rescale it.")
    if not summary.spread.any():
        return None
    limits = np.finfo(gate.dtype)
    if scaling == "none" and not float(limits.tiny) < np.sum(summary.spread**2) < float(limits.max):
        raise ValueError(
            f"View {gate.name!r} varies by about {summary.spread.max():.0e}, whose square {gate.dtype} cannot "
            "hold. Rescale it, or use scaling='auto'."
        )
    return attrs.evolve(gate, scaler=fit_scaler(scaling, rows, summary, np.dtype(gate.dtype).type, gate.name))


def require_some_view(present: Array, ids: Any) -> None:
    lacking = np.flatnonzero(~present.any(axis=1))
    if lacking.size:
        raise ValueError(
            f"Sample {ids[lacking[:1]].tolist()[0]!r} has no view: all its usable rows are missing."
        )


def warn_constant(name: str) -> None:
    warnings.warn(f"View {name!r} is constant, so it is left out of the fit and has weight 0.", stacklevel=4)


def _fill_values(rows: Rows, strategy: str) -> Array:
    from sklearn.impute import SimpleImputer

    sample = rows.take(np.linspace(0, len(rows) - 1, min(len(rows), _IMPUTER_ROWS)).astype(int))
    return SimpleImputer(strategy=strategy, keep_empty_features=True).fit(sample).statistics_


def _filled(block: Matrix, fill: Array) -> Matrix:
    if not sparse.issparse(block):
        return np.where(np.isnan(block), fill.astype(block.dtype), dense(block))
    values = np.where(np.isnan(block.data), fill[block.indices].astype(block.dtype), block.data)
    return sparse.csr_array((values, block.indices, block.indptr), block.shape)
