"""KMSA's objective, in coordinates where each view's constraint is W'W = I and its own cost is diagonal."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from mvframe.plugin import Array, Coupling, Evidence, Weighting, Weights

__all__ = ["SubspaceProblem"]


@attrs.frozen(kw_only=True, eq=False)
class SubspaceProblem:
    """Minimise G = sum_v multiplier_v cost_v over orthonormal W_v and the weights.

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
