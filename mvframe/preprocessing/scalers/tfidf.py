"""The default scaler for counts and other amounts."""

from typing import ClassVar

import attrs
import numpy as np

from mvframe.compute.arrays import Matrix, map_cells, unit_rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.preprocessing.scalers.amounts import (
    count_unit,
    log_unit,
    logarithm,
    nonzero_values,
    require_amounts,
    some_rows,
)

_WIDE_RANGE = 20  # of the 99th percentile over the 10th; a narrower one is as good as logged already


@attrs.frozen(kw_only=True)
class TfIdf:
    """Rare features weigh more, then each row is scaled to length 1.

    Counts, and other amounts that span a wide range, pass through log(1 + x) first.
    """

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        require_amounts(view, "tfidf")
        unit = count_unit(view) or (log_unit(view) if _spans_a_wide_range(view) else None)
        idf = np.log((1 + view.n) / (1 + view.summary.nonzero)) + 1
        return {"factor": idf.astype(view.dtype), "count_unit": unit}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        if state["count_unit"] is not None:
            block = logarithm(block, state["count_unit"])
        return unit_rows(map_cells(block, np.multiply, state["factor"]))


def _spans_a_wide_range(view: View) -> bool:
    values = nonzero_values(some_rows(view))
    return bool(values.size and np.quantile(values, 0.99) > _WIDE_RANGE * np.quantile(values, 0.1))
