"""The default: a scaler chosen from each view's values."""

from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse, stats

from mvframe.compute.arrays import MOSTLY_ZERO, Array, dense
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler, Scaling, ScalingRule
from mvframe.parts.registry import name_of
from mvframe.parts.validators import whole
from mvframe.preprocessing.scalers.amounts import count_unit, nonzero_values, some_rows
from mvframe.preprocessing.scalers.logarithms import Log
from mvframe.preprocessing.scalers.plain import Mixed, Standard
from mvframe.preprocessing.scalers.tfidf import TfIdf

_SKEWED = 3.0
FEWEST_FOR_A_PROFILE = 10  # columns; with fewer, rows of length 1 lose too much
_LONGEST_RATING_SCALE = 10
_VARYING_TOTALS = 0.2  # their standard deviation over their mean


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
    skewness = float(np.median(stats.skew(rows))) if rows.size else 0.0
    is_wide = view.width >= FEWEST_FOR_A_PROFILE
    if skewness > _SKEWED:
        return Choice(
            for_amounts if is_wide else Log(), f"amounts with a long tail, of skewness {skewness:.1f}"
        )
    if is_wide and rows.size and _are_counts(view, rows) and _vary_in_depth(rows, skewness):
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


def _vary_in_depth(rows: Array, skewness: float) -> bool:
    """Whether the totals vary widely, and not just through one column in a larger unit than the others."""
    totals = rows.sum(axis=1)
    if not totals_vary(totals):
        return False
    correlations = stats.zscore(totals) @ stats.zscore(rows) / len(rows)
    return bool(np.median(correlations) > 0.3 or skewness > _SKEWED / 2)
