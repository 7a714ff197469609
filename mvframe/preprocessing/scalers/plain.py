"""The scalers that take any numbers, column by column."""

from typing import ClassVar

import attrs
import numpy as np

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, map_cells, reciprocal, rows_at_once
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.parts.spelling import mention

_ENOUGH_ROWS = 2000  # to show how a view's values are spread
_RUN = 5  # values whose mean stands for them, so that a model holds no sample's own


@attrs.frozen(kw_only=True)
class Standard:
    """Z-scores: each feature gets the same spread."""

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        summary = view.summary
        # Centring would fill a mostly-zero view, and changes no distance.
        centre: Array | None = None if summary.density < MOSTLY_ZERO else summary.mean.astype(view.dtype)
        return {"centre": centre, "factor": reciprocal(summary.spread).astype(view.dtype)}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        centred = block if state["centre"] is None else block - state["centre"]
        return map_cells(centred, np.multiply, state["factor"])


@attrs.frozen(kw_only=True)
class Mixed(Standard):
    """Z-scores for numbers, while columns of 0 and 1 keep their size.

    A category then weighs about as much as one number, however many values it has and however rare they are.
    """

    def learn(self, view: View, /) -> State:
        summary = view.summary
        marks = summary.mean * view.n / np.maximum(summary.nonzero, 1)
        factor = reciprocal(np.where(summary.indicators, np.abs(marks), summary.spread))
        return {**super().learn(view), "factor": factor.astype(view.dtype)}


@attrs.frozen(kw_only=True)
class AsGiven:
    """The values are used as they are."""

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        spread, limits = view.summary.spread, np.finfo(view.dtype)
        if not float(limits.tiny) < np.sum(spread**2) < float(limits.max):
            raise ValueError(
                f"View {view.name!r} varies by about {spread.max():.0e}, whose square {limits.dtype} cannot "
                f"hold. Rescale it, or use {mention('scaling', 'auto')}."
            )
        return {}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        return block


@attrs.frozen(kw_only=True)
class Rank:
    """Each value becomes its rank among the column's training values, from -0.5 to 0.5. Ties share a rank.

    It keeps the mean of every five values in a row, and interpolates between those.
    """

    def learn(self, view: View, /) -> State:
        ordered = np.sort(some_rows(view), axis=0)
        runs = np.array_split(ordered, max(len(ordered) // _RUN, 2))
        sizes = np.array([len(run) for run in runs])
        # Clipped, so that rounding cannot move the mean of a tie off its value.
        knots = [run.mean(axis=0).clip(run[0], run[-1]) for run in runs]
        return {"knots": np.transpose(knots), "ranks": (np.cumsum(sizes) - sizes / 2) / len(ordered) - 0.5}

    def scale(self, state: State, block: Array, /) -> Array:
        if "sorted_columns" in state:  # older files hold every value
            known = state["sorted_columns"]
            twice_the_ranks = [
                np.searchsorted(column, values, "left") + np.searchsorted(column, values, "right")
                for column, values in zip(known, block.T, strict=True)
            ]
            return np.column_stack(twice_the_ranks) / (2 * known.shape[1]) - 0.5
        ranks = state["ranks"]
        # From above and from below, which in a tie gives its last rank and its first.
        twice_the_ranks = [
            np.interp(values, knots, ranks) + np.interp(-values, -knots[::-1], ranks[::-1])
            for knots, values in zip(state["knots"], block.T, strict=True)
        ]
        return np.column_stack(twice_the_ranks) / 2


def some_rows(view: View) -> Matrix:
    """All the rows of a small view, and otherwise enough to show how its values are spread."""
    return view.sample(min(rows_at_once(view.width, least=50), _ENOUGH_ROWS))
