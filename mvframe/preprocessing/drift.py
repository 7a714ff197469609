"""Whether new data is on the scale of the training data."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix, squared_norms
from mvframe.preprocessing.scalers.amounts import nonzero_values
from mvframe.preprocessing.survey import nonzero_counts

_FEWEST_ROWS = 10
_FEWEST_VALUES = 10
_NEARLY_ALL = 0.9
_MINORITY = 0.4
_ROUNDING = 0.02  # the least margin, as a share of the values: rows of proportions all have one mean


@attrs.frozen(kw_only=True, eq=False)
class Scale:
    """What the training rows looked like, before scaling.

    It holds the range over single rows, and no averages: any part of the training data, be it one row or one
    cell type, lies inside it.
    """

    n: int
    levels: Array  # the lowest and the highest mean of a row
    sizes: Array  # the same for the root mean square
    are_amounts: bool  # whether the scaler takes them as such
    whole_share: float

    @classmethod
    def of(cls, rows: Matrix, are_amounts: bool) -> Scale | None:
        rows = _telling(rows)
        if rows.shape[0] < _FEWEST_ROWS:
            return None
        levels, sizes = _levels_and_sizes(rows)
        return cls(
            n=len(levels),
            levels=np.quantile(levels, [0, 1]),
            sizes=np.quantile(sizes, [0, 1]),
            are_amounts=are_amounts,
            whole_share=_whole_share(nonzero_values(rows)),
        )

    def difference(self, rows: Matrix, may_be_shifted: bool) -> str | None:
        """How these rows differ from the training rows, if they clearly do."""
        rows = _telling(rows)
        if rows.shape[0] == 0:
            return None
        if self.are_amounts and (kind := self._other_kind(rows)):
            return kind
        # The fewer rows on either side, the further out their middle may lie by chance.
        slack = 2.0 if may_be_shifted else 0.1 + (1 + 30 / self.n) / np.sqrt(rows.shape[0])
        level, size = (float(np.median(own)) for own in _levels_and_sizes(rows))
        for what, found, known in (("mean", level, self.levels), ("root mean square", size, self.sizes)):
            if _is_outside(found, known, slack, self.sizes[1]):
                return (
                    f"a row's {what} is about {found:.3g}, where the training rows had {known[0]:.3g} to "
                    f"{known[1]:.3g}"
                )
        return None

    def _other_kind(self, rows: Matrix) -> str | None:
        values = nonzero_values(rows)
        if np.mean((rows < 0).sum(axis=1) > 0) > 0.5:
            return "it has negative values, where the training data had counts or amounts"
        beyond_one = values[values > 1]  # log2(1 + 1) is whole, and most sparse counts are 1
        telling = beyond_one if len(beyond_one) >= _FEWEST_VALUES else values
        if len(telling) < _FEWEST_VALUES:
            return None
        if self.whole_share > _NEARLY_ALL and _whole_share(telling) < _MINORITY:
            return "it has fractions, where the training data had whole counts"
        if self.whole_share < 1 - _NEARLY_ALL and _whole_share(values) == 1:
            return "it has whole counts, where the training data had fractions"
        return None


def _telling(rows: Matrix) -> Matrix:
    """A row of zeros is the same on every scale."""
    return rows[nonzero_counts(rows) > 0].astype(np.float64)


def _levels_and_sizes(rows: Matrix) -> tuple[Array, Array]:
    return rows.sum(axis=1) / rows.shape[1], np.sqrt(squared_norms(rows) / rows.shape[1])


def _whole_share(values: Array) -> float:
    return float(np.mean(values == np.rint(values)))


def _is_outside(found: float, known: Array, slack: float, size: float) -> bool:
    """Whether a value lies further outside a range than ``slack`` times its length."""
    low, high = known
    if 0 < 4 * low < high:  # such a range as 2 to 900 has room below it only as a ratio
        ratio = (high / low) ** slack
        return not low / ratio <= found <= high * ratio
    margin = max(slack * (high - low), _ROUNDING * (high if low > 0 else size))
    return not low - margin <= found <= high + margin
