"""Predicting one view from the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np
from scipy import stats

from mvframe.numerics import principal_axes, rows_at_once, sample_rows
from mvframe.plugin import Array, Data, Matrix, Rows, State, Translator
from mvframe_supervised import committee, released
from mvframe_supervised.blending import by_pattern
from mvframe_supervised.committee import Committee

_MOST_COLUMNS = 200  # a wider target is predicted through this many principal components
_SKEWED = 1.0  # the skewness from which amounts are regressed as logarithms


class Translate(Translator):
    """Predicts one view from the others, in its own units.

    It blends straight and curved ridge regressions, with weights of their own for each feature. Counts and
    other skewed amounts are predicted as logarithms, and turned back so that each feature keeps its mean
    and stays within its training range.

    Examples
    --------
    >>> rna = np.random.default_rng(0).normal(size=(60, 4))
    >>> model = Translate(target="protein").fit({"rna": rna, "protein": 50 + 10 * rna[:, :1]})
    >>> model.predict({"rna": np.eye(1, 4)}).round().tolist()
    [[60.0]]
    """

    described_as: ClassVar[str] = "a stack of ridge regressions (Breiman 1996, Machine Learning 24:49)"
    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    def learn(self, data: Data, /) -> State:
        target = np.asarray(data.y)
        units = _Units.fit(target, data.rng)
        scores = units.scores(target)
        fitted = Committee.fit(self, data, np.ones(data.n, bool), scores * _is_shared(scores), None, None)
        state = fitted.state()
        left_out = by_pattern(state, fitted.trial.predictions, fitted.trial.present, lambda scores, _: scores)
        return state | {"units": attrs.asdict(units.keeping_means(left_out, target[fitted.trial.rows]))}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return (released if "trial" in state else committee).encode(state, view, block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        if "trial" in state:
            scores = released.scores(state, codes, present)
        else:
            scores = by_pattern(state, committee.predictions(state, codes), present, lambda scores, _: scores)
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
        rows = sample_rows(len(target), rows_at_once(target.shape[1], least=200), rng)
        unit = _log_unit(target[rows]) if target.min() >= 0 else None
        values = target if unit is None else np.log1p(target / unit)
        spread = values.std(axis=0, dtype=np.float64)
        # Logarithms already share one scale, on which rare counts should not be blown up.
        scale = np.where(spread > 0, spread, 1) if unit is None else np.ones(len(spread))
        centre = values.mean(axis=0, dtype=np.float64)
        units = cls(log_unit=unit, centre=centre, scale=scale, ceiling=values.max(axis=0))
        if target.shape[1] <= _MOST_COLUMNS:
            return units
        scores = Rows.of(target).map(units.scores).cache()
        # From nearly all the axes, the samples could be worked out.
        axes = principal_axes(scores, np.zeros(len(centre)), min(_MOST_COLUMNS, len(target) // 3))
        is_shared = _is_shared(scores.map(lambda block: block @ axes).take())
        return attrs.evolve(units, axes=(axes * is_shared).astype(np.float32))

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


def _is_shared(scores: Array) -> Array:
    """The columns that are not nearly all one sample's: the weights of such a column would be its row."""
    return np.max(scores**2, axis=0) <= 0.8 * np.sum(scores**2, axis=0)
