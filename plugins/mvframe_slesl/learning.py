"""Steps 1 to 3, repeated as the age grows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from mvframe.numerics import parallel_map, unit_rows
from mvframe.plugin import Array, Pace, Proximal, Solution, State, Traits
from mvframe_slesl.affinity import leading_axes
from mvframe_slesl.latent import Latent, LatentSpace, thin_svd
from mvframe_slesl.pacing import Losses, measured_losses, paced_weights
from mvframe_slesl.problem import SelfExpressionProblem

_HARDLY_MOVED = 0.05


@attrs.frozen(kw_only=True, eq=False)
class Pass:
    """The result of steps 1 and 2 under one set of sample weights."""

    weights: Array
    latents: list[Latent]
    basis: Array
    solution: Solution
    codes: list[Array]  # each view's columns of its graph, compressed and of unit length


@attrs.frozen(kw_only=True, eq=False)
class Learner:
    spaces: Sequence[LatentSpace]
    present: Array
    voices: Array
    n_neighbors: int
    rho: float
    gamma: float  # relative to the graphs' largest singular values
    fusion: Proximal
    solve: Callable[[SelfExpressionProblem], Solution]

    def learn(self, pace: Pace, ages: Sequence[float], seed: int) -> tuple[Pass, Array, list[Losses]]:
        """The last pass, weights and losses. Weights that have hardly moved do not call for a new pass."""
        weights = self.present.astype(float)
        latest, judged = self._pass(weights, None), None
        losses: list[Losses] = []
        for age in ages:
            if judged is not latest:
                judged, say = latest, latest.weights * self.voices
                losses = measured_losses(latest.codes, say, self.present, self.n_neighbors, seed)
            weights = paced_weights(losses, self.present, pace, age)
            if np.abs(weights - latest.weights)[self.present].mean() > _HARDLY_MOVED:
                latest = self._pass(weights, latest)
        return latest, weights, losses

    def _pass(self, weights: Array, previous: Pass | None) -> Pass:
        latents = parallel_map(lambda v: self.spaces[v].embed(weights[:, v]), range(len(self.spaces)))
        factors, strengths = [own.factor for own in latents], [own.strengths for own in latents]
        if Traits.of(self.fusion).max_dense_samples is not None:
            basis = np.eye(len(weights), dtype=factors[0].dtype)
        else:
            basis, _, _ = thin_svd(np.hstack(factors), len(weights))
        # A fixed gamma would wipe out the weak graphs of noisy views.
        largest = np.mean([s[0] ** 2 / (s[0] ** 2 + self.rho) for s in strengths])
        problem = SelfExpressionProblem(
            factors=factors,
            strengths=strengths,
            basis=basis,
            present=self.present,
            rho=self.rho,
            gamma=float(self.gamma * self.rho * largest),
            fusion=self.fusion,
            start=_turned(previous.solution.state, previous.basis.T @ basis) if previous else None,
        )
        solution = self.solve(problem)
        codes = parallel_map(self._compress, solution.state["codes"])
        return Pass(weights=weights, latents=latents, basis=basis, solution=solution, codes=codes)

    def _compress(self, codes: Array) -> Array:
        codes = unit_rows(codes)
        return unit_rows(codes @ leading_axes(codes, 2 * self.spaces[0].n_latent))


def _turned(state: State, rotation: Array) -> State:
    return dict(zip(state, parallel_map(lambda value: value @ rotation, state.values()), strict=True))
