"""Mean-field updates of the factor model, with a spike and a slab as the prior of each loading."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.numerics import jit, parallel_map, reciprocal
from mvframe.plugin import Array, Step
from mvframe_factors.problem import FactorProblem, Loadings, Sums, varimax

_GRACE = 10  # rounds in which the factors become sparse, before any is judged
_WINDOW = 5  # rounds over which progress is judged, since the first after a restart make little
_SETTLED = 1e-3  # progress at which the factors have taken their shape
_CLEAR_GAIN = 5e-3  # of the bound; the rounds after that still add a part of this
_TINY = 1e-8  # keeps a prior that a view does not use clear of zero


@attrs.frozen(kw_only=True)
class Variational:
    """Raises a lower bound on the evidence: the loadings and their priors, the noise, and then the factors.

    A factor is dropped when the bound is higher without it. The objective is the bound's gain over pure noise,
    negated, so it never rises.
    """

    solves: ClassVar[type] = FactorProblem

    def accepts(self, fusion: object, /) -> bool:
        return fusion is None

    def steps(self, problem: FactorProblem, /) -> Iterator[Step]:
        ascent, is_tried = _ascent(problem, problem.start()), False
        while True:
            step = next(ascent)
            if step.residual < _SETTLED and not is_tried:
                is_tried = True
                # Two factors that are mixed both look dense, and then nothing draws them apart.
                goal = step.objective - _CLEAR_GAIN * abs(step.objective) - 1
                ascent, step = _rival(problem, _turned(step.state["loadings"]), goal) or (ascent, step)
                # Where few samples tie two views together, a factor that they share is found once in each.
                while (start := _merged(problem, step)) and (
                    better := _rival(problem, start, step.objective)
                ):
                    ascent, step = better
            yield step


def _rival(problem: FactorProblem, start: Sequence[Loadings], objective: float) -> Any:
    """The ascent from another start and its latest step, if a few rounds take it below ``objective``."""
    ascent = _ascent(problem, start)
    trial = next(islice(ascent, _GRACE, None))
    return (ascent, trial) if trial.objective < objective else None


def _merged(problem: FactorProblem, step: Step) -> list[Loadings]:
    """The loadings with the two most alike factors as one; none unless views are missing."""
    loadings = step.state["loadings"]
    if problem.present.all() or (k := loadings[0].mean.shape[1]) < 2:
        return []
    squares = sum(own.mean(axis=0) for own in problem.sums(loadings, uncertain=False).squares)
    scales = reciprocal(np.sqrt(np.diagonal(squares)))
    a, b = divmod(np.abs(np.triu(squares, 1) * np.outer(scales, scales)).argmax(), k)
    moves = np.eye(k)
    moves[b, a] = np.sign(np.asarray(squares)[a, b])
    moves = np.delete(moves, b, axis=1)
    return [attrs.evolve(own, mean=own.mean @ moves, variance=own.variance @ moves**2) for own in loadings]


def _ascent(problem: FactorProblem, start: Sequence[Loadings]) -> Iterator[Any]:
    n, views = len(problem.present), [_ViewModel.start(problem, v, own) for v, own in enumerate(start)]
    before, run = views, 0
    bounds = deque([-np.inf], maxlen=_WINDOW)
    for number in count():
        # The factors turn slowly towards the sparsest loadings, so those run ahead, as in Nesterov's method.
        ahead = [own.ahead_of(old, run / (run + 3)) for own, old in zip(views, before, strict=True)]
        after, bound, worth = _round(ahead, problem.sums([own.loadings for own in ahead]), n)
        if bound < bounds[-1] and run:
            run = 0
            continue
        is_spare = worth.min(initial=0) < 0
        residual = 1.0 if is_spare else min(abs(bound - bounds[0]) / (abs(bound) + n), 1.0)
        yield Step(state={"loadings": [own.loadings for own in after]}, objective=-bound, residual=residual)
        bounds.append(bound)
        before, views, run = views, after, run + 1
        if is_spare and number >= _GRACE:
            before = views = [own.without(int(worth.argmin())) for own in views]
            run = 0


def _turned(loadings: Sequence[Loadings]) -> list[Loadings]:
    rotation = varimax(np.vstack([own.mean * np.sqrt(own.precision)[:, None] for own in loadings]))
    return [attrs.evolve(own, mean=own.mean @ rotation, variance=0 * own.variance) for own in loadings]


def _round(views: Sequence[_ViewModel], sums: Sums, n: int) -> tuple[list[_ViewModel], float, Array]:
    """The updated views, the bound, and by how much it would fall without each factor."""
    # Only the product of a factor and its loadings is seen, and plain updates trade their sizes slowly.
    sizes = np.sqrt(sums.lengths / n)
    after = parallel_map(lambda v: views[v].updated(sums.cross[v], sums.squares[v], sizes), range(len(views)))
    # Each factor also pays for its fitted priors, as in the Bayesian information criterion.
    costs = sum(own.divergences for own in after) + n * np.log(sizes) + np.log(n)
    bound = sum(own.gain for own in after) - costs.sum() - sums.log_determinant / 2
    return after, float(bound), sum(own.losses for own in after) - costs - sums.log_precisions / 2


@attrs.frozen(kw_only=True, eq=False)
class _ViewModel:
    loadings: Loadings
    shares: Array  # of each factor's loadings that are not zero, a priori
    slabs: Array  # the variance of those
    counts: Array
    totals: Array
    floors: Array
    # What an update found:
    divergences: Array = np.zeros(0)  # of each factor's loadings from their prior
    gain: float = 0.0  # the expected log-likelihood, less that of pure noise
    losses: Array = np.zeros(0)  # of that, without each factor
    noise_without: Array = np.zeros(0)  # each feature's noise variance then

    @classmethod
    def start(cls, problem: FactorProblem, view: int, loadings: Loadings) -> _ViewModel:
        totals = problem.totals[view]
        power = np.mean(loadings.mean[totals > 0] ** 2, axis=0) + _TINY * totals.max() / len(problem.present)
        return cls(
            loadings=loadings,
            shares=np.full(len(power), 0.5),
            slabs=2 * power,
            counts=problem.counts[view],
            totals=totals,
            floors=problem.floors[view],
        )

    def ahead_of(self, old: _ViewModel, momentum: float) -> _ViewModel:
        mean = self.loadings.mean + momentum * (self.loadings.mean - old.loadings.mean)
        return attrs.evolve(self, loadings=attrs.evolve(self.loadings, mean=mean))

    def updated(self, cross: Array, squares: Array, sizes: Array) -> _ViewModel:
        """The next loadings, priors and noise, once the factors are divided by ``sizes``."""
        old, width = self.loadings, np.count_nonzero(self.totals)
        cross, squares = cross / sizes, squares / np.outer(sizes, sizes)
        mean, variance = old.mean * sizes, np.zeros_like(old.mean)
        odds = np.log(self.shares / (1 - self.shares))
        used, power, entropy = _update(
            mean, variance, cross, squares, old.precision, odds, self.slabs * sizes**2
        )
        shares, slabs = np.clip(used / width, _TINY, 1 - _TINY), power / used
        noise, gains = _noise(mean, variance, cross, squares, self.counts, self.totals, self.floors)
        return attrs.evolve(
            self,
            loadings=attrs.evolve(old, mean=mean, variance=variance, precision=reciprocal(noise[:, -1])),
            shares=shares,
            slabs=slabs,
            divergences=used * np.log(np.sqrt(slabs) / shares) - (width - used) * np.log1p(-shares) - entropy,
            gain=gains[-1],
            losses=gains[-1] - gains[:-1],
            noise_without=noise,
        )

    def without(self, factor: int) -> _ViewModel:
        loadings = attrs.evolve(
            self.loadings,
            mean=np.ascontiguousarray(np.delete(self.loadings.mean, factor, axis=1)),
            variance=np.delete(self.loadings.variance, factor, axis=1),
            precision=reciprocal(self.noise_without[:, factor]),
        )
        shares, slabs = np.delete(self.shares, factor), np.delete(self.slabs, factor)
        return attrs.evolve(self, loadings=loadings, shares=shares, slabs=slabs)


@jit
def _update(
    mean: Array, variance: Array, cross: Array, squares: Array, precision: Array, odds: Array, slabs: Array
) -> tuple[Array, Array, Array]:
    """Update each loading in turn, in place. Return each factor's expected count of them, power and entropy."""
    used, power, entropy = np.zeros(len(odds)), np.zeros(len(odds)), np.zeros(len(odds))
    log_slabs = np.log(slabs)
    for j in np.flatnonzero(precision):
        own, row = squares[j if len(squares) > 1 else 0], mean[j]
        for k in range(len(odds)):
            rest = cross[j, k] + own[k, k] * row[k]
            for other in range(len(odds)):
                rest -= own[k, other] * row[other]
            spread = 1 / (precision[j] * own[k, k] + 1 / slabs[k])
            value, log_spread = spread * precision[j] * rest, np.log(spread)
            logit = odds[k] + (log_spread - log_slabs[k] + value**2 / spread) / 2
            small = np.exp(-min(abs(logit), 50.0))
            unlikely = small / (1 + small)
            chance = 1 - unlikely if logit > 0 else unlikely
            row[k] = chance * value
            variance[j, k] = chance * (spread + (1 - chance) * value**2)
            used[k] += chance
            power[k] += chance * (spread + value**2)
            entropy[k] += chance * log_spread / 2 + np.log(1 + small) + abs(logit) * unlikely
    return used, power, entropy


@jit
def _noise(
    mean: Array, variance: Array, cross: Array, squares: Array, counts: Array, totals: Array, floors: Array
) -> tuple[Array, Array]:
    """Each feature's best noise variance, and the gain in log-likelihood: without each factor, and last with all."""
    k = mean.shape[1]
    noise, gains, lowered = np.zeros((len(mean), k + 1)), np.zeros(k + 1), np.zeros(k + 1)
    for j in np.flatnonzero(totals):
        own, row, residual = squares[j if len(squares) > 1 else 0], mean[j], totals[j]
        for a in range(k):
            fitted = 0.0
            for b in range(k):
                fitted += own[a, b] * row[b]
            residual -= row[a] * (2 * cross[j, a] - fitted) - own[a, a] * variance[j, a]
            lowered[a] = 2 * row[a] * (cross[j, a] - fitted) + own[a, a] * (row[a] ** 2 - variance[j, a])
        plain = max(totals[j] / counts[j], floors[j])
        for a in range(k + 1):
            left = residual + lowered[a]
            noise[j, a] = max(left / counts[j], floors[j])
            gains[a] += (counts[j] * np.log(plain / noise[j, a]) + totals[j] / plain - left / noise[j, a]) / 2
    return noise, gains
