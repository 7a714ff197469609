"""The scaler that trusts only the order of each column's values."""

import attrs
import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.preprocessing.scalers.amounts import some_rows


@attrs.frozen(kw_only=True)
class Rank:
    """Each value becomes its rank among the column's training values, from -0.5 to 0.5. Ties share a rank."""

    def learn(self, view: View, /) -> State:
        return {"sorted_columns": np.sort(some_rows(view).T)}

    def scale(self, state: State, block: Array, /) -> Array:
        known = state["sorted_columns"]
        twice_the_ranks = [
            np.searchsorted(column, values, "left") + np.searchsorted(column, values, "right")
            for column, values in zip(known, block.T, strict=True)
        ]
        return np.column_stack(twice_the_ranks) / (2 * known.shape[1]) - 0.5
