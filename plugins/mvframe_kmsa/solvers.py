"""Alternating minimisation: each view's subspace in turn, then the weights."""

from collections.abc import Iterator
from typing import ClassVar

import attrs
import numpy as np

from mvframe.plugin import Array, Coupling, Step
from mvframe_kmsa.problem import SubspaceProblem

_MAX_BLOCK_ITERATIONS = 30
_BLOCK_TOLERANCE = 1e-6  # on the residual, relative to the operator; the objective's error is its square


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
