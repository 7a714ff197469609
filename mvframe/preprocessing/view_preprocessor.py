"""What happens to one view's values, a block at a time: checked, filled, repaired and scaled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer

from mvframe.checks import Finding
from mvframe.checks.scales import Scale, follows_depth, require_usable_range
from mvframe.checks.survey import FEWEST_TO_JUDGE, Inspection, Ruler, is_finite, nonzero_counts
from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    dense,
    map_cells,
    pad_rows,
    reciprocal,
    scale_rows,
)
from mvframe.compute.rows import Rows
from mvframe.numerics.sampling import evenly_spaced
from mvframe.numerics.summary import Summary
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler, Scaling, State
from mvframe.parts.registry import label, name_of
from mvframe.parts.spelling import mention
from mvframe.preprocessing.scalers.amounts import CentredLogRatio, Log, LogNorm, TfIdf, chosen
from mvframe.preprocessing.scalers.plain import AsGiven, Mixed, Rank
from mvframe.views.categories import Categories, sources
from mvframe.views.conversion import cell_name

_IMPUTER_ROWS = 50_000  # fix a mean or a median well enough
_WORTH_COMPRESSING = 0.05  # below this density, sparse products beat BLAS
_IGNORE_DEPTH = (TfIdf, LogNorm, CentredLogRatio)
_FOR_AMOUNTS = (*_IGNORE_DEPTH, Log)
_LEAVE_FAR_ROWS = (*_IGNORE_DEPTH, Rank, AsGiven)  # they tame them, or must not


@attrs.frozen(eq=False)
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
            else sample.astype(self.dtype, copy=False)
        )
        rows = rows if self.fill is None else map_cells(rows, _filled, self.fill.astype(self.dtype))
        return rows if is_finite(rows) else rows[np.isfinite(rows.sum(axis=1))]

    def numbers(self, rows: Matrix) -> Matrix:
        """Some rows without the columns that stand for categories."""
        return rows[:, ~self.is_category] if self.categories else rows

    @property
    def is_category(self) -> Array:
        return np.isin(self.columns or [], list(sources(self.categories)))

    def filling(self, raw: Rows, ids: Array, strategy: str) -> Cleaner:
        """A copy that fills empty cells with their column's mean or median in these rows."""
        rows = raw.map(partial(self, allow_nan=True), ids)
        sample = rows.take(evenly_spaced(len(rows), _IMPUTER_ROWS))
        imputer = SimpleImputer(strategy=strategy, keep_empty_features=True).fit(sample)
        return attrs.evolve(self, fill=imputer.statistics_)


@attrs.frozen(kw_only=True, eq=False)
class Repair:
    """Gives a failed row the ``typical`` values, and cuts a far row back to the usual range."""

    typical: Array  # also stands in for the features that new data lacks
    zero_is_failure: bool = False
    saw_failures: bool = False
    # Only a fit that met far rows looks for them.
    ruler: Ruler | None = None
    limit: float | None = None
    usual_range: Array | None = None  # two rows; None for a scaler that far rows do not harm

    @classmethod
    def fit(
        cls,
        summary: Summary,
        inspection: Inspection,
        *,
        amounts: Matrix | None,
        alters: bool,
        cuts_back: bool,
    ) -> Repair:
        """``amounts`` holds some of the rows, if the scaler takes them as such."""
        is_filled = summary.density >= MOSTLY_ZERO  # a mostly-zero view must keep its zeros
        centre = summary.mean if is_filled else np.zeros_like(summary.mean)
        has_amounts = is_filled and amounts is not None and amounts.shape[0] > 0 and amounts.min() >= 0
        repair = cls(
            typical=_typical_amounts(dense(amounts), summary.least_positive) if has_amounts else centre,
            zero_is_failure=alters and inspection.zero_is_failure,
            saw_failures=alters and bool(inspection.failed.any()),
        )
        if not inspection.far.any():
            return repair
        usual = centre + np.outer([-2, 2], summary.spread)
        return attrs.evolve(
            repair, ruler=inspection.ruler, limit=inspection.limit, usual_range=usual if cuts_back else None
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Repair:
        """The reverse of ``attrs.asdict``."""
        repair, ruler = cls(**plain), plain.get("ruler")
        return attrs.evolve(repair, ruler=Ruler(**ruler)) if ruler else repair

    def __call__(self, rows: Matrix, given: Matrix, zero_is_data: bool) -> Matrix:
        """Repair ``rows``, which are the ``given`` ones with their gaps filled."""
        if self.ruler is not None and self.usual_range is not None:
            far = self.ruler.distances(given) > self.limit
            rows = _replaced(rows, far, np.clip(dense(rows[far]), *self.usual_range))
        if self.zero_is_failure and not zero_is_data and self.typical.any():
            failed = _zero_rows(given)
            rows = _replaced(rows, failed, np.tile(self.typical, (failed.sum(), 1)))
        return rows


@attrs.frozen(kw_only=True, eq=False)
class ViewPreprocessor:
    """Turns raw blocks of one view into scaled ones."""

    cleaner: Cleaner
    repair: Repair
    density: float
    scaler: Scaler
    scaler_state: State
    reason: str  # why it has this scaler
    scale: Scale | None = None  # of the training values, to hold new ones against
    depth_warning: str | None = None

    @classmethod
    def fit(
        cls,
        cleaner: Cleaner,
        scaling: Scaling,
        raw: View,
        ids: Array,
        inspection: Inspection,
        sound: Array,
        is_kernel: bool,
        must_alter: bool,
    ) -> ViewPreprocessor | None:
        """Learn from a view's ``sound`` rows, which ``raw`` holds. A constant view gives None."""
        survey = inspection.survey
        is_kept = sound[survey.is_drawn]
        rows = cleaner.sampled(survey.sample if is_kept.all() else survey.sample[is_kept])
        view = with_medians = _cleaned(raw, cleaner, ids)
        # The usual case needs no new pass.
        if survey.is_finite and survey.summary and survey.summary.n == raw.n:
            view = with_medians = view.knowing(survey.summary, rows if cleaner.keep_sparse else dense(rows))
        require_usable_range(view.name, view.summary)
        if not view.summary.spread.any():
            return None
        # A mean is no count and no category, and would hide what the view holds.
        if survey.gaps.any():
            with_medians = _cleaned(raw, attrs.evolve(cleaner, fill=None).filling(raw.x, ids, "median"), ids)
        choice = chosen(scaling, with_medians, has_categories=any(cleaner.categories.values()))
        scaler, are_amounts = choice.scaler, isinstance(choice.scaler, _FOR_AMOUNTS)
        fitted = cls(
            cleaner=cleaner,
            repair=Repair.fit(
                view.summary,
                inspection,
                amounts=rows if are_amounts else None,
                alters=must_alter or not isinstance(scaler, AsGiven),
                cuts_back=not isinstance(scaler, _LEAVE_FAR_ROWS),
            ),
            density=view.summary.density,
            scaler=scaler,
            scaler_state=scaler.learn(with_medians if are_amounts or isinstance(scaler, Mixed) else view),
            reason=choice.reason,
        )
        if is_kernel:
            return fitted
        if warning := follows_depth(rows, fitted._as_scaled, are_amounts):
            other = "lognorm" if isinstance(scaler, TfIdf) else "tfidf"
            warning = (
                f"View {view.name!r}: after the scaling {name_of(scaler)!r}, {warning}. If that is no biology, "
                f"drop the samples with the lowest totals, or try {mention('scaling', other)}."
            )
        scale = Scale.of(
            cleaner.numbers(rows),
            view.summary,
            fitted._numbers_scaled,
            are_amounts,
            isinstance(scaler, _IGNORE_DEPTH),
        )
        return attrs.evolve(fitted, scale=scale, depth_warning=warning)

    @property
    def is_as_given(self) -> bool:
        return isinstance(self.scaler, AsGiven)

    @property
    def description(self) -> str:
        """The scaling, and why."""
        return f"{name_of(self.scaler)} ({self.reason})"

    def __call__(self, block: Matrix, present: Array, ids: Array, zero_is_data: bool = False) -> Matrix:
        """Return all rows, scaled, with zeros in the absent ones."""
        if not present.all():
            block, ids = block[present], ids[present]
        rows = self._stored(self.cleaner(block, ids))
        if present.any():
            rows = self._scaled(self.repair(rows, block, zero_is_data))
        return pad_rows(rows, present)

    def other_scale(self, sample: Matrix, may_be_shifted: bool) -> Iterator[Finding]:
        """Refuse new rows that are clearly not on the scale of the fit."""
        if self.scale is None:
            return
        name, header = self.cleaner.name, self.cleaner.columns
        if header and self.cleaner.categories:
            header = list(compress(header, ~self.cleaner.is_category))
        rows = self.cleaner.numbers(self.cleaner.sampled(sample))
        columns = self.scale.columns_in_other_units(rows)
        difference = self.scale.difference(rows, self._numbers_scaled, may_be_shifted)
        if columns and (not difference or len(columns) <= rows.shape[1] / 4):
            j, found = next(iter(columns.items()))
            others = f", and {len(columns) - 1:,} more columns differ like that" if len(columns) > 1 else ""
            difference = f"column {header[j] if header else j!r} {found}{others}"
        if difference:
            text = (
                f"View {name!r} is on another scale than in the fit: {difference}. Give it in the same units and "
                f"with the same normalisation. For a like cohort from another platform, {mention('align_scale', True)} "
                f"maps each column onto the fit's; {mention('align_scale', False)} takes the values as they are."
            )
            yield Finding("scale", text, name, refuses=True)

    def aligned(self, array: Matrix, has: Array, ids: Array) -> Matrix:
        """A new cohort with each column's mean and spread made those of the fit. Amounts keep their zeros."""
        name, rows = self.cleaner.name, Rows.of(array)
        if self.scale is None or self.scale.moments is None or has.sum() < FEWEST_TO_JUDGE:
            raise ValueError(
                f"{mention('align_scale', True)} needs {FEWEST_TO_JUDGE} samples of view {name!r}, both here and in "
                "the fit, and a model of format 3 or later."
            )
        filler = self.cleaner.filling(rows.where(has), ids[has], "mean")
        own, (mean, spread) = Summary.of(rows.where(has).map(filler, ids[has])), self.scale.moments
        if not self.scale.are_amounts and self.density >= MOSTLY_ZERO:
            factor = spread * reciprocal(own.spread)
            shift = mean - factor * own.mean
        elif own.low >= 0:
            factor, shift = mean * reciprocal(own.mean), np.zeros_like(mean)
        else:
            raise ValueError(
                f"View {name!r} has negative values, which cannot be aligned with counts or amounts."
            )
        if self.cleaner.categories:
            factor[self.cleaner.is_category], shift[self.cleaner.is_category] = 1, 0
        moved = map_cells(rows.take(), np.multiply, factor)
        return dense(moved) + shift if shift.any() else moved

    def as_plain(self) -> dict[str, Any]:
        """Dicts in place of our records. The scaler stays a part."""
        records: dict[str, Any] = {"cleaner": self.cleaner, "repair": self.repair, "scale": self.scale}
        return attrs.asdict(self, recurse=False) | {
            name: own and attrs.asdict(own) for name, own in records.items()
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> ViewPreprocessor:
        scale = {"ignores_depth": isinstance(plain["scaler"], _IGNORE_DEPTH)}
        records: dict[str, Any] = {
            "cleaner": Cleaner(**plain["cleaner"]),
            "repair": Repair.from_plain(plain["repair"]),
            "scale": plain["scale"] and Scale(**plain["scale"] | scale),
        }
        return cls(**plain | records)

    def _as_scaled(self, sample: Matrix) -> Matrix:
        return self._scaled(self._stored(sample))

    def _numbers_scaled(self, numbers: Matrix) -> Matrix:
        """Beside categories, numbers are only z-scored, which no comparison of scales needs."""
        return numbers if self.cleaner.categories else self._as_scaled(numbers)

    def _stored(self, block: Matrix) -> Matrix:
        """The block dense or compressed, whichever suits the training values."""
        if not self.cleaner.keep_sparse or self.density >= MOSTLY_ZERO:
            return dense(block)
        return sparse.csr_array(block) if self.density < _WORTH_COMPRESSING else block

    def _scaled(self, block: Matrix) -> Matrix:
        same_storage: Callable[[Matrix], Matrix] = sparse.csr_array if sparse.issparse(block) else dense
        scaled = same_storage(self.scaler.scale(self.scaler_state, block)).astype(block.dtype, copy=False)
        if scaled.shape != block.shape or not is_finite(scaled):
            fault = "values that are not finite" if scaled.shape == block.shape else "another shape"
            raise ValueError(f"The scaler {label(self.scaler)} gives {fault} on view {self.cleaner.name!r}.")
        return scaled


def _cleaned(raw: View, cleaner: Cleaner, ids: Array) -> View:
    rows = raw.x.map(cleaner, ids)
    return attrs.evolve(raw, x=rows if cleaner.keep_sparse else rows.map(dense))


def _filled(values: Array, fill: Array) -> Array:
    return np.where(np.isnan(values), fill, values)


def _typical_amounts(rows: Array, unit: float) -> Array:
    """Each column's mean on a log scale, since a long tail drags the plain mean up. Counts stay whole."""
    typical = unit * np.expm1(np.log1p(rows / unit, dtype=np.float64).mean(axis=0))
    return np.rint(typical) if np.array_equal(rows, np.rint(rows)) else typical


def _zero_rows(block: Matrix) -> Array:
    """This runs on every pass, so the first column rules out most rows."""
    first = dense(block[:, :1])[:, 0]
    suspects = ~(np.abs(first) > 0)
    return pad_rows(nonzero_counts(block[suspects]) == 0, suspects)


def _replaced(rows: Matrix, where: Array, values: Array) -> Matrix:
    if not where.any():
        return rows
    values = values.astype(rows.dtype)
    return scale_rows(rows, ~where) + pad_rows(
        sparse.csr_array(values) if sparse.issparse(rows) else values, where
    )
