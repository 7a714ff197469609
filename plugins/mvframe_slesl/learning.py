"""Steps 1 to 4, repeated as the age grows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from mvframe.numerics import parallel_map, scale_rows, top_eigenpairs, unit_rows
from mvframe.plugin import Array, Pace, Proximal, Solution, State
from mvframe_slesl.affinity import leading_axes
from mvframe_slesl.latent import Sphere
from mvframe_slesl.pacing import paced_weights
from mvframe_slesl.problem import SelfExpressionProblem

_SINGLE_PRECISION_FROM = 1000  # samples


@attrs.frozen(kw_only=True, eq=False)
class Pass:
    """The result of steps 1 and 2 under one set of sample weights."""

    weights: Array
    axes: list[Array]
    latents: list[Array]
    basis: Array
    solution: Solution
    codes: list[Array]  # each view's columns of its graph, compressed and of unit length


@attrs.frozen(kw_only=True, eq=False)
class Learner:
    spheres: Sequence[Sphere]
    present: Array
    n_latent: int
    n_neighbors: int
    rho: float
    gamma: float  # relative to the graphs' largest singular values
    fusion: Proximal
    solve: Callable[[SelfExpressionProblem], Solution]

    def learn(self, pace: Pace, ages: Sequence[float], seed: int) -> Pass:
        latest = self._pass(self.present.astype(float), None)
        for age in ages:
            weights = paced_weights(
                latest.codes, latest.weights, self.present, self.n_neighbors, pace, age, seed
            )
            latest = self._pass(weights, latest)
        return latest

    def _pass(self, weights: Array, previous: Pass | None) -> Pass:
        n, views = len(weights), range(len(self.spheres))
        dtype = np.float32 if n > _SINGLE_PRECISION_FROM else np.float64
        embedded = parallel_map(lambda v: self.spheres[v].embed(weights[:, v], self.n_latent), views)
        axes, latents = [own for own, _ in embedded], [rows.astype(dtype, copy=False) for _, rows in embedded]
        factored = parallel_map(lambda v: _thin_svd(scale_rows(latents[v], np.sqrt(weights[:, v]))), views)
        factors, strengths = [own for own, _ in factored], [own for _, own in factored]
        is_dense = hasattr(self.fusion, "max_dense_samples")
        basis = np.eye(n, dtype=dtype) if is_dense else _thin_svd(np.hstack(factors))[0]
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
            start=previous and _turned(previous.solution.state, previous.basis.T @ basis),
        )
        solution = self.solve(problem)
        codes = parallel_map(self._compress, solution.state["codes"])
        return Pass(weights=weights, axes=axes, latents=latents, basis=basis, solution=solution, codes=codes)

    def _compress(self, codes: Array) -> Array:
        codes = unit_rows(codes)
        return unit_rows(codes @ leading_axes(codes, 2 * self.n_latent))


def _thin_svd(x: Array) -> tuple[Array, Array]:
    """The left singular vectors and the singular values that stand clear of rounding."""
    values, right = top_eigenpairs((x.T @ x).astype(np.float64), x.shape[1])
    keep = values > values[0] * (1e-5 if x.dtype == np.float32 else 1e-11)
    strengths = np.sqrt(values[keep])
    return x @ (right[:, keep] / strengths).astype(x.dtype), strengths


def _turned(state: State, rotation: Array) -> State:
    return dict(zip(state, parallel_map(lambda value: value @ rotation, state.values()), strict=True))
