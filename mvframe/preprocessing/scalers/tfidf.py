"""The scaler for counts."""

from functools import partial
from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, map_cells, unit_rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.parts.spelling import mention


@attrs.frozen(kw_only=True)
class TfIdf:
    """Rare features weigh more, then each row is scaled to length 1. Counts pass through log(1 + x) first."""

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        summary = view.summary
        if summary.low < 0:
            raise ValueError(
                f"{mention('scaling', 'tfidf')} is for counts, but view {view.name!r} has negative values."
            )
        unit = summary.least_positive
        is_counts = summary.high < 1e9 * unit and view.x.map(partial(_count_fractions, unit=unit)).sum() == 0
        idf = np.log((1 + summary.n) / (1 + summary.nonzero)) + 1
        return {"factor": idf.astype(view.dtype), "count_unit": unit if is_counts else None}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        def weigh(values: Array, factor: Array) -> Array:
            if state["count_unit"] is not None:
                values = np.copysign(np.log1p(np.abs(values) / state["count_unit"]), values)
            return values * factor

        return unit_rows(map_cells(block, weigh, state["factor"]))


def _count_fractions(block: Matrix, unit: float) -> int:
    """How many values are not whole multiples of ``unit``, allowing for single precision."""
    ratios = (block.data if sparse.issparse(block) else block[block != 0]).astype(np.float64) / unit
    return int(np.count_nonzero(np.abs(ratios - np.rint(ratios)) > np.minimum(1e-6 * ratios, 0.01)))
