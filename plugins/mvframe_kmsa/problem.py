"""KMSA's objective, what its views may be asked to agree on, and its solvers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import attrs
import numpy as np

from mvframe.plugin import Array, Coupling, Evidence, Pair, Step, Weighting, Weights

__all__ = ["SubspaceProblem"]
_MAX_BLOCK_ITERATIONS = 30  # the next sweep goes on from there
_BLOCK_TOLERANCE = 1e-6  # on the residual, relative to the operator; the objective's error is its square


@attrs.frozen(kw_only=True, eq=False)
class SubspaceProblem:
    """Minimise G = sum_v multiplier_v cost_v over orthonormal W_v and the weights.

    The coordinates make each view's constraint W'W = I, and its own cost diagonal:
    cost_v = ``offsets[v]`` + tr(W_v' diag(``spectra[v]``) W_v) + sum_w g_vw D_vw / 2, with the disagreement
    D_vw = 1 - ||W_v' ``couplings[v, w]`` W_w||^2. The spectra ascend. A solver's state holds ``"bases"``, the
    W_v with ``min(n_components, len(spectra[v]))`` columns each, and ``"shares"``, the view weights.
    """

    spectra: Sequence[Array]
    offsets: Array
    couplings: Mapping[tuple[int, int], Array]  # both orders of each coupled pair
    n_components: int
    eta: float
    support: Array
    fusion: Coupling
    weighting: Weighting
    voices: Array = attrs.Factory(lambda self: np.ones(len(self.support)), takes_self=True)

    def start(self) -> tuple[list[Array], Weights]:
        """Return the uncoupled solutions, and the weights for equal costs."""
        bases = [np.eye(len(spectrum), min(self.n_components, len(spectrum))) for spectrum in self.spectra]
        return bases, self.weigh(np.ones(len(bases)))

    def weigh(self, costs: Array) -> Weights:
        """Return the best weights for these costs."""
        return self.weighting.weigh(Evidence(costs=costs, support=self.support, voices=self.voices))

    def own_costs(self, bases: Sequence[Array]) -> Array:
        """Return each view's cost without the disagreement."""
        return self.offsets + [
            spectrum @ (w**2).sum(axis=1) for spectrum, w in zip(self.spectra, bases, strict=True)
        ]

    def costs(self, bases: Sequence[Array], trust: Array) -> Array:
        """Return each view's whole cost."""
        costs, strength = self.own_costs(bases), self._strength(trust)
        for (v, w), coupling in self.couplings.items():
            if v < w:
                costs[[v, w]] += strength[v, w] / 2 * (1 - np.sum((bases[v].T @ coupling @ bases[w]) ** 2))
        return costs

    def pull(self, view: int, bases: Sequence[Array], weights: Weights) -> Array | None:
        """Return C such that the best W spans the lowest eigenvectors of diag(spectrum) - CC', or None if 0."""
        own, strength = weights.multipliers[view], self._strength(weights.trust)[view]
        columns = [
            np.sqrt(strength[w] * (1 + weights.multipliers[w] / own) / 2) * (coupling @ bases[w])
            for (v, w), coupling in self.couplings.items()
            if v == view and own > 0 and strength[w] > 0
        ]
        return np.hstack(columns) if columns else None

    def _strength(self, trust: Array) -> Array:
        return np.outer(trust, trust) / (abs(self.eta) * max(trust.sum() - 1, 1))


@attrs.frozen(kw_only=True)
class Embeddings:
    """Asks the views' embeddings F W to span the same directions among the samples."""

    def couple(self, pair: Pair, /) -> Array:
        return pair.cross


@attrs.frozen(kw_only=True)
class Coefficients:
    """Asks the same of the kernel coefficients F (F'F)^-1 W, as the KMSA paper does."""

    def couple(self, pair: Pair, /) -> Array:
        return np.linalg.solve(pair.left, np.linalg.solve(pair.right, pair.cross.T).T)


@attrs.frozen(kw_only=True)
class NoFusion:
    """Solves each view on its own; the views meet only in the consensus."""

    def couple(self, pair: Pair, /) -> None:
        return None


@attrs.frozen(kw_only=True)
class Dense:
    """The reference: a full eigendecomposition for every view in every sweep."""

    solves: ClassVar[type] = SubspaceProblem

    def accepts(self, fusion: object, /) -> bool:
        return isinstance(fusion, Coupling)

    def steps(self, problem: SubspaceProblem, /) -> Iterator[Step]:
        bases, weights = problem.start()
        # An order that the views' own fit decides, so that the order in which they were given does not matter.
        order = np.argsort(problem.own_costs(bases), kind="stable").tolist()
        objective = weights.multipliers @ problem.costs(bases, weights.trust) + weights.penalty
        while True:
            for view in order:
                if (pull := problem.pull(view, bases, weights)) is not None:
                    bases[view] = self.lowest(problem.spectra[view], pull, bases[view])
            costs = problem.costs(bases, weights.trust)
            weights = problem.weigh(costs)
            previous, objective = objective, weights.multipliers @ costs + weights.penalty
            yield Step(
                state={"bases": list(bases), "shares": weights.shares},
                objective=float(objective),
                residual=float(abs(previous - objective) / abs(objective)),
            )

    def lowest(self, spectrum: Array, pull: Array, old: Array) -> Array:
        """The lowest eigenvectors of diag(spectrum) - pull pull', as many as ``old`` has."""
        return np.linalg.eigh(np.diag(spectrum) - pull @ pull.T)[1][:, : old.shape[1]]


class Block(Dense):
    """Warm-started block iterations (LOBPCG), which use that each matrix is a diagonal less a low rank.

    The old subspace is always searched too, so the objective never rises.
    """

    def lowest(self, spectrum: Array, pull: Array, old: Array) -> Array:
        d = old.shape[1]
        width = d + d // 4 + 2  # spare vectors widen the gap that sets the speed
        if len(spectrum) <= 4 * width + pull.shape[1]:
            return super().lowest(spectrum, pull, old)  # the search space would be most of the whole
        size = max(np.ptp(spectrum), np.sum(pull**2, axis=0).max())
        # With the pull and the uncoupled solution in the first search, no better subspace is out of reach.
        search = _extended(old, np.hstack([pull, np.eye(len(spectrum), width)]))
        vectors = old
        for _ in range(_MAX_BLOCK_ITERATIONS):
            image = spectrum[:, None] * search - pull @ (pull.T @ search)
            values, rotation = np.linalg.eigh(search.T @ image)
            values, rotation = values[:width], rotation[:, :width]
            previous, vectors = vectors, search @ rotation
            residual = image @ rotation - vectors * values
            if np.linalg.norm(residual[:, :d], axis=0).max() <= _BLOCK_TOLERANCE * size:
                break
            gaps = np.maximum(spectrum[:, None] - values, 0) + (values[-1] - values[0]) / width + 1e-9 * size
            search = _extended(vectors, np.hstack([residual / gaps, previous]))
        return vectors[:, :d]


def _extended(basis: Array, more: Array) -> Array:
    """An orthonormal basis that spans ``basis`` and ``more``. Householder's is one even if they overlap."""
    return np.linalg.qr(np.hstack([basis, more]))[0]
