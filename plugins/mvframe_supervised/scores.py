"""Accuracy, R2 and concordance, each with a 95% interval for which a subject's samples count as one."""

from __future__ import annotations

import attrs
import numpy as np
from scipy.special import expit, stdtrit

from mvframe.numerics import concordant_pairs
from mvframe.plugin import Array, Resampling


@attrs.frozen(eq=False)
class Score:
    """A score, and how far each sample pulls it."""

    value: float
    pulls: Array
    resampling: Resampling
    bounds: tuple[float, float] = (-np.inf, np.inf)
    hits: Array | None = None  # of an accuracy, whose interval must not vanish at 100%

    def with_interval(self) -> list[float]:
        """The value, and the two ends of its interval."""
        if (count := self.resampling.n_groups) < 2:
            return [self.value, np.nan, np.nan]
        if self.hits is not None:
            return [self.value, *self.resampling.share_interval(self.hits)]
        error = np.sqrt(np.sum(np.bincount(self.resampling.groups, self.pulls) ** 2) * count / (count - 1))
        ends = self.value + stdtrit(count - 1, 0.975) * error * np.array([-1, 1])
        return [self.value, *np.clip(ends, *self.bounds).tolist()]


def accuracy(hits: Array, resampling: Resampling) -> Score:
    value, pulls = _ratio(hits, np.ones(len(hits)))
    return Score(value, pulls, resampling, hits=hits)


def r2(truth: Array, predicted: Array, resampling: Resampling) -> Score:
    left, pulls = _ratio((truth - predicted) ** 2, (truth - truth.sum() / max(len(truth), 1)) ** 2)
    return Score(1 - left, -pulls, resampling, (-np.inf, 1))


def concordance(time: Array, event: Array, risk: Array, resampling: Resampling) -> Score:
    value, pulls = _ratio(*concordant_pairs(time, event, risk)) if len(time) else (np.nan, time)
    return Score(value, 2 * pulls, resampling, (0, 1))  # a pair goes when either of its samples does


def added_value(clinical: Score, views: Score, both: Score) -> dict[str, list[float]]:
    """The three scores of the same samples, and what the views add."""
    added = Score(both.value - clinical.value, both.pulls - clinical.pulls, both.resampling)
    value, lower, upper = added.with_interval()
    # Two models that nearly agree still differ by the luck of their fits, which the samples' pulls do not show.
    slack = 2 / max(both.resampling.n_groups, 1)
    scores = {"clinical": clinical, "views": views, "both": both}
    return {name: own.with_interval() for name, own in scores.items()} | {
        "added": [value, lower - slack, upper + slack]
    }


def independent_count(values: Array, groups: Array) -> float:
    """How many independent samples these rows of centred values are worth: fewer, as a group's are more alike."""
    sums = [np.bincount(groups, column) for column in values.T]
    inflation = np.sum(np.square(sums)) / max(np.sum(values**2), 1e-300)
    return max(len(values) / max(inflation, 1), len(np.unique(groups)), 1)


def trust_in(gain: float) -> float:
    """The probability of a real signal, if left-out samples gain this much log likelihood under the best blend.

    Half the gain counts, since two samples that each predict the other are one piece of evidence. The odds
    beforehand are 1 to 12, for the luck of choosing among about as many experts.
    """
    return float(expit(gain / 2 - np.log(12)))


def _ratio(above: Array, below: Array) -> tuple[float, Array]:
    total = float(below.sum()) or np.nan
    value = float(above.sum()) / total
    return value, (above - value * below) / total
