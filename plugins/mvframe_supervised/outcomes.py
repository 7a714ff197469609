"""Classes, numbers and survival times, each as the targets of a regression and as the meaning of its scores."""

from __future__ import annotations

from typing import Protocol

import attrs
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtri, stdtrit, xlogy

from mvframe.numerics import baseline_hazard, hazard_at
from mvframe.plugin import Array, Data, Resampling, State
from mvframe_supervised import scores

_LEVELS = np.linspace(0, 1, 201)  # at which the errors' quantiles are kept: a list of all would be by sample


class Outcome(Protocol):
    """``targets`` is centred and has a row for each ``known`` sample. ``rows`` are positions among those."""

    @property
    def known(self) -> Array: ...

    @property
    def targets(self) -> Array: ...

    @property
    def strata(self) -> Array:
        """The kinds of samples that folds should share out evenly."""

    def score(self, rows: Array, predicted: Array, resampling: Resampling) -> scores.Score: ...


@attrs.frozen(eq=False)
class Classes:
    known: Array
    classes: Array
    prior: Array

    @classmethod
    def of(cls, data: Data) -> Classes:
        classes = (every := data.classes())[every >= 0]
        return cls(every >= 0, classes, np.bincount(classes) / len(classes))

    @property
    def targets(self) -> Array:
        return np.eye(len(self.prior))[self.classes] - self.prior

    @property
    def strata(self) -> Array:
        return self.classes

    def score(self, rows: Array, predicted: Array, resampling: Resampling) -> scores.Score:
        return scores.accuracy((self.prior + predicted).argmax(axis=1) == self.classes[rows], resampling)


@attrs.frozen(eq=False)
class Numbers:
    known: Array
    targets: Array
    mean: float
    spread: float

    @classmethod
    def of(cls, data: Data) -> Numbers:
        values = (y := np.asarray(data.y, float))[known := ~np.isnan(y)]
        mean, spread = float(values.mean()), float(values.std())
        return cls(known, (values[:, None] - mean) / spread, mean, spread)

    @property
    def strata(self) -> Array:
        return self.targets[:, 0] > 0

    def score(self, rows: Array, predicted: Array, resampling: Resampling) -> scores.Score:
        return scores.r2(self.targets[rows, 0], predicted[:, 0], resampling)

    def errors(self, rows: Array, predicted: Array, resampling: Resampling) -> State:
        """What `reach` needs, from held-out predictions."""
        errors = self.targets[rows] - predicted
        quantiles = np.quantile(
            np.abs(errors if len(errors) > 1 else self.targets), _LEVELS, method="weibull"
        )
        count = scores.independent_count(errors, resampling.groups)
        return {"quantiles": self.spread * quantiles, "n": max(len(errors), 2), "count": max(count, 2)}


def reach(errors: State, level: float) -> float:
    """The error that a share ``level`` of new samples stay within.

    It is the held-out errors' quantile, widened as Student's t is when few subjects gave them. Beyond the largest
    error it grows as t does.
    """
    seen = min(level, errors["n"] / (errors["n"] + 1))
    widening = stdtrit(errors["count"] - 1, (1 + level) / 2) / ndtri((1 + seen) / 2)
    return float(np.interp(seen, _LEVELS, errors["quantiles"]) * widening)


@attrs.frozen(eq=False)
class Times:
    """The targets are the deviance residuals of a Cox model without predictors: high for an early event."""

    known: Array
    time: Array
    event: Array

    @classmethod
    def of(cls, data: Data) -> Times:
        known = ~np.isnan((y := np.asarray(data.y))[:, 0])
        return cls(known, *y[known].T)

    @property
    def targets(self) -> Array:
        expected = hazard_at(self.time, baseline_hazard(self.time, self.event, np.zeros(len(self.time))))
        surplus = self.event - expected
        residuals = np.sign(surplus) * np.sqrt(np.maximum(-2 * (surplus + xlogy(self.event, expected)), 0))
        return (residuals - residuals.mean())[:, None]

    @property
    def strata(self) -> Array:
        return self.event

    def score(self, rows: Array, predicted: Array, resampling: Resampling) -> scores.Score:
        return scores.concordance(self.time[rows], self.event[rows], predicted[:, 0], resampling)

    def cox(self, rows: Array, predicted: Array, count: float) -> tuple[float, tuple[Array, Array]]:
        """The slope that makes left-out scores log hazard ratios, and the baseline hazard that goes with it."""
        time, event, values = self.time[rows], self.event[rows], predicted[:, 0]

        def loss(slope: float) -> float:
            _, hazard = baseline_hazard(time, event, slope * values)
            ties = np.unique(time[event == 1], return_counts=True)[1]
            likelihood = slope * values @ event + ties @ np.log(np.diff(hazard, prepend=0))
            # The weak prior keeps the slope finite where the order is perfect.
            return float(slope**2 / 50 - likelihood)

        slope = float(minimize_scalar(loss, bounds=(0, 20 / max(np.abs(values).max(initial=0), 2))).x)
        slope *= scores.trust_in((loss(0) - loss(slope)) * count / max(len(rows), 1))
        return slope, baseline_hazard(time, event, slope * values)

    def offset(self, rows: Array, log_hazard: Array, baseline: tuple[Array, Array]) -> float:
        """What to add to log hazard ratios, for this baseline to expect as many events as there were."""
        expected = hazard_at(self.time[rows], baseline) @ np.exp(log_hazard)
        return float(np.log((self.event[rows].sum() + 1) / (expected + 1)))
