"""Predicting one view from the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np
from scipy import stats

from mvframe.numerics import principal_axes
from mvframe.plugin import Array, Data, Matrix, Rows, State, Translator
from mvframe_supervised import experts
from mvframe_supervised.experts import Committee, Trial, patterns

_MOST_COLUMNS = 200  # a wider target is predicted through this many principal components
_SKEWED = 1.0
_SAMPLED_CELLS = 2**22


class Translate(Translator):
    """Predicts one view from the others, in its own units.

    It blends linear and Gaussian kernel ridge regressions, with weights of their own for each feature. Counts and
    other skewed amounts are predicted as logarithms, and turned back so that each feature keeps its mean
    and stays within its training range.
    """

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    def learn(self, data: Data, /) -> State:
        target = np.asarray(data.y)
        units = _Units.fit(target, data.rng)
        shapes: list[experts.Shape] = ["linear", "gaussian"]
        committee = Committee.fit(data, np.ones(data.n, bool), units.scores(target), (shapes, shapes), None)
        trial = committee.trial
        held_out = _blended(trial, trial.predictions, trial.present)
        units = units.keeping_means(held_out, target[committee.trial_rows])
        return {**committee.state, "units": attrs.asdict(units)}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return experts.encode(state, view, block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        scores = _blended(Trial(**state["trial"]), experts.predictions(state, codes, present), present)
        return _Units(**state["units"]).values(scores)


@attrs.frozen(kw_only=True, eq=False)
class _Units:
    """The way from the target's values to the centred scores that are regressed, and back."""

    log_unit: float | None
    centre: Array
    scale: Array
    ceiling: Array  # the largest logarithms in training: beyond them, the way back would magnify errors
    axes: Array | None = None
    factors: Array | float = 1.0

    @classmethod
    def fit(cls, target: Array, rng: np.random.Generator) -> _Units:
        enough = max(_SAMPLED_CELLS // target.shape[1], 200)
        unit = _log_unit(target[rng.permutation(len(target))[:enough]]) if target.min() >= 0 else None
        values = target if unit is None else np.log1p(target / unit)
        spread = values.std(axis=0, dtype=np.float64)
        # Logarithms already share one scale, on which rare counts should not be blown up.
        scale = np.where(spread > 0, spread, 1) if unit is None else np.ones(len(spread))
        centre = values.mean(axis=0, dtype=np.float64)
        units = cls(log_unit=unit, centre=centre, scale=scale, ceiling=values.max(axis=0))
        if target.shape[1] <= _MOST_COLUMNS:
            return units
        axes = principal_axes(Rows.of(target).map(units.scores).cache(), np.zeros(len(centre)), _MOST_COLUMNS)
        return attrs.evolve(units, axes=axes.astype(np.float32))

    def scores(self, target: Array) -> Array:
        values = target if self.log_unit is None else np.log1p(target / self.log_unit)
        scores = (values - self.centre) / self.scale
        return scores if self.axes is None else scores @ self.axes

    def values(self, scores: Array) -> Array:
        if self.log_unit is None:
            return self._unscaled(scores)
        return self.log_unit * (np.clip(self.factors * self._grown(scores), 1, np.exp(self.ceiling)) - 1)

    def keeping_means(self, held_out: Array, target: Array) -> _Units:
        """The exponential of a predicted logarithm is too low on average; find by what factor."""
        if self.log_unit is None:
            return self
        wanted = 1 + target.mean(axis=0, dtype=np.float64) / self.log_unit
        return attrs.evolve(self, factors=wanted / self._grown(held_out).mean(axis=0))

    def _unscaled(self, scores: Array) -> Array:
        return (scores if self.axes is None else scores @ self.axes.T) * self.scale + self.centre

    def _grown(self, scores: Array) -> Array:
        return np.exp(np.minimum(self._unscaled(scores), self.ceiling))


def _log_unit(rows: Array) -> float | None:
    """For amounts with a long tail, what log(1 + x) should take for 1: a count, or else a small amount."""
    rows = rows[:, np.ptp(rows, axis=0) > 0].astype(np.float64)
    if rows.size == 0 or np.isin(rows, (0, 1)).all() or np.median(stats.skew(rows)) <= _SKEWED:
        return None
    return 1.0 if (rows == np.rint(rows)).all() else float(np.quantile(rows[rows > 0], 0.1))


def _blended(trial: Trial, predictions: Array, present: Array) -> Array:
    scores = np.empty(predictions.shape[:2])
    for pattern, rows in patterns(present):
        blends = [trial.blend(pattern, slice(j, j + 1)) for j in range(predictions.shape[1])]
        scores[rows] = np.einsum("ije,je->ij", predictions[rows], blends)
    return scores
