"""The scalers for counts and other amounts, and the default, which tells such views from the rest."""

from functools import partial
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy import sparse, stats

from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    dense,
    map_cells,
    map_values,
    nonzero_values,
    reciprocal,
    scale_rows,
    unit_rows,
)
from mvframe.numerics.summary import Summary
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler, Scaling, ScalingRule, State
from mvframe.parts.options import real, whole
from mvframe.parts.registry import name_of
from mvframe.parts.spelling import mention
from mvframe.preprocessing.scalers.plain import Mixed, Standard, some_rows

FEWEST_FOR_A_PROFILE = 10  # columns; with fewer, rows of length 1 lose too much
_USUAL_TOTAL = 10_000.0  # of a row in Seurat and scanpy; a smaller one would flatten real differences
_ABOVE_NOISE = 3  # times the typical value of a feature that is often missed
_LEVELS = 20  # of abundance, within which variances are compared, as in Seurat
_WIDE_RANGE = 20  # of the 99th percentile over the 10th; a narrower one is as good as logged already
_SKEWED = 3.0  # an exponential tail has 2, and does no harm
_LONGEST_RATING_SCALE = 10  # whole numbers up to this may be answers, not counts
_VARYING_TOTALS = 0.2  # their standard deviation over their mean; less is within the noise


def require_amounts(view: View, scaler: str) -> None:
    if view.summary.low < 0:
        raise ValueError(
            f"{mention('scaling', scaler)} is for counts and other amounts, but view {view.name!r} has "
            "negative values."
        )


def count_unit(view: View) -> float | None:
    """The smallest value, if the others are whole multiples of it, allowing for single precision."""
    unit = view.summary.least_positive
    if not view.summary.high < 1e9 * unit:
        return None
    ratios = nonzero_values(some_rows(view)) / unit
    return None if np.any(np.abs(ratios - np.rint(ratios)) > np.minimum(1e-6 * ratios, 0.01)) else unit


def log_unit(view: View) -> float:
    """What log(1 + x) should take for 1: a single count, or else the 10th percentile of the non-zero values."""
    if unit := count_unit(view):
        return unit
    values = nonzero_values(some_rows(view))
    return float(np.quantile(values, 0.1)) if values.size else view.summary.least_positive


def logarithm(block: Matrix, unit: float) -> Matrix:
    """log(1 + x / unit). A negative value, which only new data can hold, keeps its sign."""

    def of_values(values: Array) -> Array:
        logs = np.abs(values)
        logs /= unit
        logs += 1  # on most processors NumPy vectorises log, and not log1p
        return np.copysign(np.log(logs, out=logs), values, out=logs)

    return map_values(block, of_values)


@attrs.frozen(kw_only=True)
class Log:
    """log(1 + x), then z-scores. Unlike the other scalers for amounts, it keeps each row's total."""

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        require_amounts(view, "log")
        unit = log_unit(view)
        logged = attrs.evolve(view, x=view.x.map(partial(logarithm, unit=unit)))
        return {**Standard().learn(logged), "unit": unit}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        return Standard().scale(state, logarithm(block, state["unit"]))


@attrs.frozen(kw_only=True)
class LogNorm:
    """Each row is scaled to add up to ``total``, then passes through log(1 + x), as in Seurat and scanpy."""

    accepts_sparse: ClassVar[bool] = True

    total: float = attrs.field(default=_USUAL_TOTAL, validator=real(0))

    def learn(self, view: View, /) -> State:
        require_amounts(view, "lognorm")
        return {}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        return logarithm(_with_total(block, self.total), 1.0)


@attrs.frozen(kw_only=True)
class CentredLogRatio:
    """log(1 + x), less its mean over the row: for compositions, such as antibody counts or microbes."""

    def learn(self, view: View, /) -> State:
        require_amounts(view, "clr")
        return {"unit": log_unit(view)}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        logged = logarithm(block, state["unit"])
        return logged - logged.mean(axis=1, keepdims=True)


@attrs.frozen(kw_only=True)
class TfIdf:
    """Rare features weigh more, then each row is scaled to length 1.

    Counts, and other amounts that span a wide range, pass through log(1 + x) first. Counts with few zeros are
    brought to one total before that. So are deep ones, with over 10,000 in a typical sample, and their rare features
    get no more weight.

    Parameters
    ----------
    n_variable : int, optional
        Keeps only this many features, such as 2,000 genes: those that vary most for their level. The others
        become zero, which makes a sparse view faster to fit.
    """

    accepts_sparse: ClassVar[bool] = True

    n_variable: int | None = attrs.field(default=None, validator=whole(2, also=(None,)))

    def learn(self, view: View, /) -> State:
        require_amounts(view, "tfidf")
        count, total = count_unit(view), None
        unit = count or (log_unit(view) if _spans_a_wide_range(view) else None)
        idf = np.log((1 + view.n) / (1 + view.summary.nonzero)) + 1
        if count and (total := _total_if_deep(view, count)):
            unit, idf = 1.0, np.ones(view.width)
        elif count and view.summary.density >= MOSTLY_ZERO:  # or depth would bend each row's logarithms
            unit, total = 1.0, float(np.median(some_rows(view).sum(axis=1))) / count or None
        state = {"factor": idf.astype(view.dtype), "count_unit": unit, "total": total}
        if self.n_variable is None or self.n_variable >= view.width:
            return state
        scaled = Summary.of(view.x.map(partial(self.scale, state)))
        factor = np.where(_most_variable(scaled, self.n_variable), idf, 0)
        return state | {"factor": factor.astype(view.dtype)}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        if state.get("total"):  # older files have none
            block = _with_total(block, state["total"])
        if state["count_unit"] is not None:
            block = logarithm(block, state["count_unit"])
        block = map_cells(block, np.multiply, state["factor"])
        if self.n_variable and sparse.issparse(block):
            block = block.copy()  # it shares its indices with the input
            block.eliminate_zeros()
        return unit_rows(block)


def _total_if_deep(view: View, count: float) -> float | None:
    """The total to give each row, so that 1 lies above the noise of low counts; None if a single count does.

    The logarithm flattens what lies below 1. That noise reaches as high as the values of the features that
    half of the samples miss: a count or two in a bulk sample, and thousands in the amplified reads of one cell.
    """
    rows = some_rows(view)
    depth = float(np.median(rows.sum(axis=1))) / count
    if depth <= _USUAL_TOTAL:
        return None
    is_fickle = np.abs(view.summary.nonzero / view.n - 0.5) < 0.25
    fickle = nonzero_values(_with_total(rows, depth)[:, is_fickle])
    return max(depth / (_ABOVE_NOISE * float(np.median(fickle))), _USUAL_TOTAL) if fickle.size else depth


def _with_total(block: Matrix, total: float) -> Matrix:
    return scale_rows(block, total * reciprocal(abs(block).sum(axis=1)))


def _most_variable(summary: Summary, count: int) -> Array:
    """Mark the columns whose variance over their mean stands out most among columns with a similar mean."""
    varying = np.flatnonzero(summary.spread > 0)
    means = summary.mean[varying]
    dispersions = pd.Series(np.log(summary.spread[varying] ** 2 / means))
    alike = dispersions.groupby(stats.rankdata(means, "min") * _LEVELS // (len(means) + 1))
    scores = (dispersions - alike.transform("mean")) / alike.transform("std")
    return np.isin(np.arange(len(summary.mean)), varying[scores.fillna(0).nlargest(count).index])


def _spans_a_wide_range(view: View) -> bool:
    values = nonzero_values(some_rows(view))
    return bool(values.size and np.quantile(values, 0.99) > _WIDE_RANGE * np.quantile(values, 0.1))


@attrs.frozen
class Choice:
    scaler: Scaler
    reason: str


@attrs.frozen(kw_only=True)
class Auto:
    """Takes "tfidf" for counts and amounts, "mixed" for tables with categories, and "standard" for the rest.

    ``n_variable`` is passed on to "tfidf".
    """

    accepts_sparse: ClassVar[bool] = True

    n_variable: int | None = attrs.field(default=None, validator=whole(2, also=(None,)))

    def choose(self, view: View, /) -> Scaler:
        return _automatic(view, TfIdf(n_variable=self.n_variable)).scaler


@attrs.frozen(kw_only=True)
class Columnwise:
    """As "auto", but with "log" in place of "tfidf", so that a feature's value depends on no other feature."""

    accepts_sparse: ClassVar[bool] = True

    def choose(self, view: View, /) -> Scaler:
        scaler = Auto().choose(view)
        return Log() if isinstance(scaler, TfIdf) else scaler


def chosen(scaling: Scaling, view: View, has_categories: bool) -> Choice:
    """The scaler that a view gets, and why."""
    if isinstance(scaling, Auto):
        if has_categories:
            return Choice(Mixed(), "a table with categories")
        return _automatic(view, TfIdf(n_variable=scaling.n_variable))
    if isinstance(scaling, ScalingRule):
        return Choice(scaling.choose(view), f"chosen by {name_of(scaling)!r}")
    return Choice(scaling, "as asked")


def totals_vary(totals: Array) -> bool:
    return bool(totals.std() > _VARYING_TOTALS * totals.mean())


def _automatic(view: View, for_amounts: TfIdf) -> Choice:
    summary = view.summary
    if _holds_categories(view):
        return Choice(Mixed(), "its columns of 0 and 1 stand for categories")
    if summary.low < 0:
        return Choice(Standard(), "it has negative values")
    if summary.density < MOSTLY_ZERO:
        return Choice(for_amounts, f"amounts with {1 - summary.density:.1%} zeros")
    rows = _ordinary_rows(view)
    z = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    skewness = float(np.median(np.mean(z * z * z, axis=0))) if rows.size else 0.0
    is_wide = view.width >= FEWEST_FOR_A_PROFILE
    if skewness > _SKEWED:
        return Choice(
            for_amounts if is_wide else Log(), f"amounts with a long tail, of skewness {skewness:.1f}"
        )
    if is_wide and rows.size and _are_counts(view, rows) and _vary_in_depth(rows, z, skewness):
        return Choice(for_amounts, "counts whose totals vary between samples")
    return Choice(Standard(), "no sign of counts or of a long tail")


def _holds_categories(view: View) -> bool:
    """Whether this is a table in one-hot form, and not one of words or mutations that are present or absent."""
    summary = view.summary
    flags, others = summary.indicators, (summary.spread > 0) & ~summary.indicators
    if flags.sum() < max(2, others.sum()):
        return False
    if others.any():
        # Beside rare words stand words that are nearly as rare; beside categories stand measurements.
        return bool(np.median(summary.nonzero[others]) > view.n / 2)
    # A sample has one value of each category, so the flags in a row vary less in number than chance has it.
    marked = sparse.csr_array(some_rows(view))[:, flags] != 0
    shares = marked.mean(axis=0)
    return bool(marked.sum(axis=1).var() < 0.75 * np.sum(shares * (1 - shares)))


def _ordinary_rows(view: View) -> Array:
    """The varying columns of a sample, without the 1% of largest rows: a few such rows are no long tail."""
    rows = dense(some_rows(view)).astype(np.float64) / view.summary.high
    totals = rows.sum(axis=1)
    rows = rows[totals <= np.quantile(totals, 0.99)]
    return rows[:, rows.std(axis=0) > 1e-9 * rows.mean(axis=0)] * view.summary.high


def _are_counts(view: View, rows: Array) -> bool:
    counts = nonzero_values(rows) / (count_unit(view) or 1.0)
    mostly_whole = np.mean(np.abs(counts - np.rint(counts)) < 1e-3) > 0.5  # filled gaps are not
    return bool(mostly_whole and counts.max() > _LONGEST_RATING_SCALE)


def _vary_in_depth(rows: Array, z: Array, skewness: float) -> bool:
    """Whether the totals vary widely, and not just through one column in a larger unit than the others."""
    totals = rows.sum(axis=1)
    if not totals_vary(totals):
        return False
    correlations = stats.zscore(totals) @ z / len(rows)
    return bool(np.median(correlations) > 0.3 or skewness > _SKEWED / 2)
