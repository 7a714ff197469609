"""Step 1, each view's centred unit rows in their leading weighted directions; and steps 1 to 3 as the age grows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import (
    best_split,
    dense,
    parallel_map,
    principal_axes,
    reciprocal,
    scale_rows,
    squared_distances,
    times,
    top_eigenpairs,
    unit_rows,
)
from mvframe.plugin import Array, Matrix, Pace, Proximal, Rows, Solution, Traits
from mvframe_slesl.embedding import leading_axes
from mvframe_slesl.pacing import Losses, measured_losses, paced_weights
from mvframe_slesl.problem import SelfExpressionProblem

_EXACT_UP_TO = 1000  # samples; with more, sampling error dwarfs single precision
_HARDLY_MOVED = 0.05  # the mean change of the weights below which a new pass gives the same clusters


@attrs.frozen(kw_only=True, eq=False)
class LatentSpace:
    """A view's centred unit rows as ``coordinates`` along the axes ``span``, which is all that later steps read.

    The span holds a third more than ``n_latent`` unweighted axes: the weights only turn the latent axes a little, so
    one reading of the view is enough.
    """

    centre: Array
    span: Array
    coordinates: Array
    lengths: Array  # of the centred rows
    least_length: float
    n_latent: int

    @classmethod
    def of(cls, rows: Rows, present: Array, n_latent: int) -> LatentSpace:
        centre = rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum() / present.sum()
        if len(centre) == 1:  # its direction is only a sign, which should change at its widest gap
            column = dense(rows.take())[present].astype(np.float64)
            if (side := best_split(column)).any():
                centre = (column[side].mean(axis=0) + column[~side].mean(axis=0)) / 2
        lengths = rows.map(lambda x: _distances_from(centre, x)).take()
        # A row at the centre, such as an imputed one, differs from it only by rounding and has no direction.
        least_length = float(1e-5 * lengths[present].mean())
        inverse_lengths = reciprocal(lengths) * (present & (lengths > least_length))
        span = principal_axes(rows, centre, n_latent + n_latent // 3, inverse_lengths)
        offset = centre.astype(span.dtype) @ span
        scores = rows.map(lambda x: project(x, span, offset)).take()
        coordinates = scale_rows(scores, inverse_lengths).astype(
            np.float64 if len(rows) <= _EXACT_UP_TO else np.float32
        )
        return cls(
            centre=centre,
            span=span,
            coordinates=coordinates,
            lengths=lengths,
            least_length=least_length,
            n_latent=n_latent,
        )

    @property
    def scores(self) -> Array:
        """The rows at their own lengths, along the span."""
        return scale_rows(self.coordinates, self.lengths)

    def embed(self, weights: Array) -> Latent:
        """The axes that best rebuild the weighted rows."""
        factor, strengths, axes = thin_svd(scale_rows(self.coordinates, np.sqrt(weights)), self.n_latent)
        return Latent(factor=factor, strengths=strengths, axes=axes)


@attrs.frozen(kw_only=True, eq=False)
class Latent:
    """The weighted latent rows H = factor diag(strengths), and their axes within the span."""

    factor: Array
    strengths: Array
    axes: Array


def thin_svd(x: Array, max_rank: int) -> tuple[Array, Array, Array]:
    """U, s and V for the leading singular values that stand clear of rounding."""
    values, right = top_eigenpairs((x.T @ x).astype(np.float64), max_rank)
    keep = values > values[0] * (1e-5 if x.dtype == np.float32 else 1e-11)
    strengths, right = np.sqrt(values[keep]), right[:, keep]
    return x @ (right / strengths).astype(x.dtype), strengths, right


def project(block: Matrix, axes: Array, offset: Array) -> Array:
    dtype = min(block.dtype, axes.dtype)  # wide axes are single, and a double copy of them is slow
    return times(block, axes.astype(dtype, copy=False)) - offset.astype(dtype)


def _distances_from(centre: Array, block: Matrix) -> Array:
    squares = squared_distances(block, centre)
    rounding = 1e-12 if sparse.issparse(block) or block.dtype == np.float32 else 1e-24
    return np.sqrt(np.where(squares > rounding * (centre @ centre), squares, 0), dtype=np.float64)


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
        start = None
        if previous:
            rotation = previous.basis.T @ basis
            start = {name: value @ rotation for name, value in previous.solution.state.items()}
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
            start=start,
        )
        solution = self.solve(problem)
        codes = parallel_map(self._compress, solution.state["codes"])
        return Pass(weights=weights, latents=latents, basis=basis, solution=solution, codes=codes)

    def _compress(self, codes: Array) -> Array:
        codes = unit_rows(codes)
        return unit_rows(codes @ leading_axes(codes, 2 * self.spaces[0].n_latent))
