"""The default scaler for counts and other amounts."""

from functools import partial
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy import sparse, stats

from mvframe.compute.arrays import Array, Matrix, map_cells, unit_rows
from mvframe.numerics.summary import Summary
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.parts.validators import whole
from mvframe.preprocessing.scalers.amounts import (
    count_unit,
    log_unit,
    logarithm,
    nonzero_values,
    require_amounts,
    some_rows,
)

_LEVELS = 20
_WIDE_RANGE = 20  # of the 99th percentile over the 10th; a narrower one is as good as logged already


@attrs.frozen(kw_only=True)
class TfIdf:
    """Rare features weigh more, then each row is scaled to length 1.

    Counts, and other amounts that span a wide range, pass through log(1 + x) first.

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
        unit = count_unit(view) or (log_unit(view) if _spans_a_wide_range(view) else None)
        idf = np.log((1 + view.n) / (1 + view.summary.nonzero)) + 1
        state = {"factor": idf.astype(view.dtype), "count_unit": unit}
        if self.n_variable is None or self.n_variable >= view.width:
            return state
        scaled = Summary.of(view.x.map(partial(self.scale, state)))
        factor = np.where(_most_variable(scaled, self.n_variable), idf, 0)
        return state | {"factor": factor.astype(view.dtype)}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        if state["count_unit"] is not None:
            block = logarithm(block, state["count_unit"])
        block = map_cells(block, np.multiply, state["factor"])
        if self.n_variable and sparse.issparse(block):
            block = block.copy()  # it shares its indices with the input
            block.eliminate_zeros()
        return unit_rows(block)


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
