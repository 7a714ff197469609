"""Whether values are on a usable scale, and whether new data is on that of the training data."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np
from scipy import stats
from sklearn.utils.extmath import randomized_svd

from mvframe.checks.survey import FEWEST_TO_JUDGE, nonzero_counts
from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    dense,
    nonzero_values,
    reciprocal,
    squared_norms,
)
from mvframe.numerics.products import inner_products
from mvframe.numerics.sampling import evenly_spaced
from mvframe.numerics.summary import Summary

Scaled = Callable[[Matrix], Matrix]

_LEAST_SIZE = 1e-150  # its square is about the least that double precision holds
_SINGLE_RANGE = 1e15  # from its inverse to itself, squares and their sums fit in single precision
_COMPARED_ROWS, _COMPARED_COLUMNS = 300, 200  # enough to show a view's main directions, in milliseconds
_DEPTHS = 10  # times shallower or deeper than any training row, which rows of length one still bear
_ROUNDING = 0.02  # the least margin, as a share of the values: rows of proportions all have one mean


def require_usable_range(view: str, summary: Summary) -> None:
    """Refuse a view that would pass for constant, or for infinite, only because of its size."""
    if not np.isfinite(summary.squares).all():
        raise ValueError(f"View {view!r} has values so large that their squares overflow. Rescale it.")
    size = max(summary.high, -summary.low)
    if 0 < size < _LEAST_SIZE:
        raise ValueError(
            f"View {view!r} has values so small, at most {size:.0e}, that their squares underflow. Rescale it."
        )
    deviations = np.sqrt(summary.squares / summary.n)
    # Arithmetic alone makes equal values differ in their sixteenth digit.
    if not summary.spread.any() and (deviations > 1e-15 * np.abs(summary.mean)).any():
        raise ValueError(
            f"View {view!r} varies by only {deviations.max():.0e} around values near {size:.0e}, which is too "
            "close to rounding error. Subtract its offset, or leave it out."
        )


def suits_single_precision(sample: Matrix) -> bool:
    """Whether a view with such rows can be scaled in single precision."""
    sizes = np.abs(nonzero_values(sample))
    largest = sizes.max(initial=0, where=np.isfinite(sizes))
    return bool(largest == 0 or 1 / _SINGLE_RANGE < largest < _SINGLE_RANGE)


def follows_depth(sample: Matrix, scaled: Scaled, are_amounts: bool) -> str | None:
    """Say so if one of the two leading principal components of scaled counts follows the raw rows' totals."""
    rows = sample[evenly_spaced(sample.shape[0], _COMPARED_ROWS)]
    if rows.shape[0] < 2 * FEWEST_TO_JUDGE or rows.shape[1] < FEWEST_TO_JUDGE or rows.min() < 0:
        return None
    # In other measurements, such as sizes, the total is often the very thing of interest.
    totals = rows.sum(axis=1, dtype=np.float64)
    if totals.std() <= 0.2 * totals.mean() or not (are_amounts or _whole_share(nonzero_values(rows)) == 1):
        return None
    rows = scaled(rows).astype(np.float64)
    products = inner_products(rows, rows)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    components = randomized_svd(products, 2, random_state=0)[0]
    correlations = np.abs(np.corrcoef(stats.rankdata([totals, *components.T], axis=1))[0, 1:])
    if correlations.max() < 0.9:
        return None
    return (
        f"its principal component {correlations.argmax() + 1} follows the row totals, such as sequencing depth "
        f"(rank correlation {correlations.max():.2f})"
    )


@attrs.frozen(kw_only=True, eq=False)
class Scale:
    """What the training rows looked like, before scaling.

    It holds ranges, and no averages to match: any part of the training data, be it one row or one cell type, lies
    inside it. A model file of format 2 has only the first five fields.
    """

    n: int
    levels: Array  # the lowest and the highest mean of a row
    sizes: Array  # the same for the root mean square
    are_amounts: bool  # whether the scaler takes them as such
    whole_share: float
    ignores_depth: bool = False  # whether it also divides by each row's size
    moments: Array | None = None  # each column's mean and standard deviation
    ranges: Array | None = None  # each column's usual lowest and highest value; NaN if it is mostly one value
    pattern: dict[str, Array] | None = None  # how some of the scaled columns vary together

    @classmethod
    def of(
        cls, rows: Matrix, summary: Summary, scaled: Scaled, are_amounts: bool, ignores_depth: bool
    ) -> Scale | None:
        rows = _telling(rows)
        if rows.shape[0] < FEWEST_TO_JUDGE:
            return None
        levels, sizes = _levels_and_sizes(rows)
        is_filled, some = summary.density >= MOSTLY_ZERO, rows[evenly_spaced(rows.shape[0], _COMPARED_ROWS)]
        return cls(
            n=len(levels),
            levels=np.quantile(levels, [0, 1]),
            sizes=np.quantile(sizes, [0, 1]),
            are_amounts=are_amounts,
            whole_share=_whole_share(nonzero_values(some)),
            ignores_depth=ignores_depth,
            moments=np.array([summary.mean, summary.spread]),
            ranges=_ranges(dense(some)) if is_filled and not ignores_depth else None,
            pattern=_pattern(dense(scaled(some))) if is_filled else None,
        )

    def difference(self, rows: Matrix, scaled: Scaled, may_be_shifted: bool) -> str | None:
        """How these rows as a whole differ from the training rows, if they clearly do."""
        rows = _telling(rows)
        rows = rows[evenly_spaced(rows.shape[0], _COMPARED_ROWS)]
        if rows.shape[0] == 0:
            return None
        if self.are_amounts and (kind := self._other_kind(rows)):
            return kind
        is_varied, is_shifted = (
            _as_cohort(dense(scaled(rows)), **self.pattern) if self.pattern else (False, False)
        )
        # One kind of sample may lie further out than a mixed cohort, and the middle of few rows further by chance.
        slack = (2 if may_be_shifted else 0.1 if is_varied else 1) + (1 + 30 / self.n) / np.sqrt(
            rows.shape[0]
        )
        level, size = (float(np.median(own)) for own in _levels_and_sizes(rows))
        for what, found, (low, high) in (
            ("mean", level, self.levels),
            ("root mean square", size, self.sizes),
        ):
            if self.ignores_depth:
                is_inside = low / _DEPTHS <= found <= high * _DEPTHS
            else:
                margin = max(slack * (high - low), _ROUNDING * (high if low > 0 else self.sizes[1]))
                # Such a range as 2 to 900 has room below it only as a ratio.
                is_inside = (
                    (low * (low / high) ** slack if 0 < 2 * low < high else low - margin)
                    <= found
                    <= high + margin
                )
            if not is_inside:
                return f"a row's {what} is about {found:.3g}, where the training rows had {low:.3g} to {high:.3g}"
        if is_varied and is_shifted and not may_be_shifted:
            return "all its samples are shifted alike, in a way in which the training samples never differed"
        return None

    def columns_in_other_units(self, rows: Matrix) -> dict[int, str]:
        """The columns whose values lie far from all in the fit, each with what was found."""
        rows = _telling(rows)
        if self.ranges is None or rows.shape[0] == 0:
            return {}
        (low, high), n = self.ranges, rows.shape[0]
        first, middle, third = np.quantile(
            dense(rows[evenly_spaced(n, _COMPARED_ROWS)]), [0.25, 0.5, 0.75], axis=0
        )
        margin = (high - low) * (1 + 9 / n**2 + 10 / self.n)  # one wild value is no unit
        beyond = np.maximum(low - middle, middle - high)
        with np.errstate(all="ignore"):
            ratio = np.maximum((high / low) ** (1 + 1 / n), 2)
            is_multiple = (low > 0) & (
                ((beyond > margin) & (middle > 2 * high)) | ((n > 2) & (middle > 0) & (middle < low / ratio))
            )
        odd = is_multiple | (beyond > 5 * margin) | ((n >= FEWEST_TO_JUDGE) & (third - first > 2 * margin))
        return {
            j: f"is mostly {first[j]:.3g} to {third[j]:.3g}, where the fit had {low[j]:.3g} to {high[j]:.3g}"
            for j in np.flatnonzero(odd).tolist()
        }

    def _other_kind(self, rows: Matrix) -> str | None:
        values = nonzero_values(rows)
        if np.mean((rows < 0).sum(axis=1) > 0) > 0.5:
            return "it has negative values, where the training data had counts or amounts"
        beyond_one = values[values > 1]  # log2(1 + 1) is whole, and most sparse counts are 1
        telling = beyond_one if len(beyond_one) >= FEWEST_TO_JUDGE else values
        if len(telling) < FEWEST_TO_JUDGE:
            return None
        if self.whole_share > 0.9 and _whole_share(telling) < 0.4:
            return "it has fractions, where the training data had whole counts"
        if self.whole_share < 0.1 and _whole_share(values) == 1:
            return "it has whole counts, where the training data had fractions"
        return None


def _ranges(rows: Array) -> Array:
    """The second lowest and highest values: the very extremes might all be one sample's."""
    ordered = np.sort(rows, axis=0)
    low, first, third, high = ordered[[1, len(rows) // 4, -1 - len(rows) // 4, -2]]
    return np.where(high - low < 20 * (third - first), [low, high], np.nan)


def _pattern(rows: Array) -> dict[str, Array] | None:
    varying = np.flatnonzero(np.mean(rows != rows[0], axis=0) > 0.5)
    columns = varying[evenly_spaced(len(varying), _COMPARED_COLUMNS)]
    values = rows[:, columns].astype(np.float64)
    k = min(*values.shape, 40) // 4
    if k < 2:
        return None
    moments = np.array([values.mean(axis=0), values.std(axis=0)])
    z = (values - moments[0]) * reciprocal(moments[1])
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    return {"columns": columns, "moments": moments, "axes": axes[:, -k:], "variances": variances[-k:]}


def _as_cohort(
    rows: Array, columns: Array, moments: Array, axes: Array, variances: Array
) -> tuple[bool, bool]:
    """Whether the rows vary about as the training rows did, and whether all are shifted alike.

    One kind of sample, even a new kind, is less varied; and a new kind among known ones shifts only its own rows.
    """
    if len(rows) < FEWEST_TO_JUDGE:
        return False, False
    z = (rows[:, columns] - moments[0]) * reciprocal(moments[1])
    scores = z @ axes
    outside = z - scores @ axes.T

    def shares_a_shift(values: Array, least: float) -> bool:
        shift = values.mean(axis=0)
        return bool(shift @ shift > least and np.quantile(values @ shift, 0.1) > shift @ shift / 3)

    is_varied = bool(scores[:, -2:].var(axis=0).sum() > 0.3 * variances[-2:].sum())
    is_off = shares_a_shift(outside, outside.var(axis=0).sum() + 0.1 * len(columns))
    # A part of the training data that lies this far from its mean has little of its variance left.
    is_moved = z.var(axis=0).mean() > 0.7 and shares_a_shift(z, 0.7 * len(columns))
    return is_varied, is_off or is_moved


def _telling(rows: Matrix) -> Matrix:
    """A row of zeros is the same on every scale."""
    filled = nonzero_counts(rows) > 0
    return rows if filled.all() else rows[filled]


def _levels_and_sizes(rows: Matrix) -> tuple[Array, Array]:
    rows = rows.astype(np.float64, copy=False)
    return rows.sum(axis=1) / rows.shape[1], np.sqrt(squared_norms(rows) / rows.shape[1])


def _whole_share(values: Array) -> float:
    return float(np.mean(values == np.rint(values)))
