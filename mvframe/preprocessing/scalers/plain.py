"""Scalers that keep each column's shape."""

from typing import ClassVar

import attrs
import numpy as np

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, map_cells, reciprocal
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.parts.spelling import mention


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
