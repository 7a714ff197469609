"""What the weighting is told of each view, apart from its cost: what it shares, and the voice that it earns."""

import warnings
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
import pandas as pd

from mvframe.numerics import agreement, earned_voices
from mvframe.plugin import Array, Data, KernelFeatures, Traits, mention
from mvframe_kmsa.moments import masked

LEADING_FEATURES = 128  # enough to measure agreement, and for a graph that only keeps variance
_SAMPLE_ROWS = 1024
_CHANCE = 3  # standard deviations


@attrs.frozen(kw_only=True, eq=False)
class Sample:
    """The kernel features of a bounded sample, which favours samples that have several views."""

    rows: Array
    features: list[Array]
    present: Array

    @classmethod
    def draw(cls, data: Data, features: Sequence[KernelFeatures]) -> Self:
        rows = np.argsort(data.rng.random(data.n) + (data.present.sum(axis=1) < 2))[:_SAMPLE_ROWS]
        present = data.present[rows]
        values = data.map_views(lambda v: masked(features[v], data.views[v].take(rows), present[:, v]))
        return cls(rows=rows, features=values, present=present)

    def support(self) -> Array:
        """Each view's best agreement with another, in standard deviations of chance."""
        _, deviations = agreement([own[:, :LEADING_FEATURES] for own in self.features], self.present)
        np.fill_diagonal(deviations, 0)
        return deviations.max(axis=1)

    def support_by(self, view: int, y: Array) -> float:
        """The same for one view's agreement with the classes."""
        classes = pd.get_dummies(y[self.rows], dtype=float).to_numpy()
        pair = [self.features[view][:, :LEADING_FEATURES], classes]
        return float(agreement(pair, self.present[:, [view, view]])[1][0, 1])


def voices(data: Data, sample: Sample) -> Array:
    """The voices that the views earn by themselves, or by telling apart the classes that their graph is given."""
    earned = earned_voices(data.views, data.present)
    for v in np.flatnonzero(earned < 1).tolist():
        if Traits.of(data.parts["kernel"][v]).precomputed:
            earned[v] = 1  # its columns are not measurements, so their agreement says nothing
        elif Traits.of(data.parts["graph"][v]).requires_y and data.y is not None and data.y.ndim == 1:
            earned[v] = np.clip(sample.support_by(v, data.y) / _CHANCE - 1, earned[v], 1)
    return earned


def warn_of_noise(names: Sequence[str], earned: Array, shares: Array) -> None:
    for v in np.flatnonzero(earned == 0).tolist():
        outcome = (
            f"yet it has weight {shares[v]:.2f}. If it is noise, {mention('weighting', 'earned')} drops it."
            if shares[v] > 0
            else f"so it has weight 0. If it is not noise, {mention('weighting', 'power')} keeps it."
        )
        warnings.warn(
            f"View {names[v]!r} shares nothing measurable with the other views or among its own columns, "
            + outcome,
            stacklevel=5,
        )
