"""The methods that improve one view, or one set of unknowns, at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from mvframe.plugin import Array, State, Step, option, real, solve, whole
from mvframe_baselines.algebra import Operator, leading_vectors
from mvframe_baselines.base import Baseline

#: The unknowns and the objective: at the start, and then after each sweep, without end.
Sweeps: TypeAlias = Iterator[tuple[State, float]]


class Iterative(Baseline):
    """A method that sweeps over its unknowns.

    Parameters
    ----------
    n_neighbors : int, optional
        Links per sample in each view's graph. None takes 10, or all the others if there are fewer.
    max_iter : int
        The most sweeps.
    tol : float
        Stops when a sweep changes the objective by less than this share.
    """

    n_neighbors: int | None = option(None, whole(1, also=(None,)))
    max_iter: int = option(100, whole(1))
    tol: float = option(1e-4, real(above=0, also=(0,)))

    def _converged(self, sweeps: Sweeps) -> tuple[State, dict[str, Any]]:
        """The final unknowns, and the attributes that tell how they were reached."""
        solution = solve(Alternation(), sweeps, max_iter=self.max_iter, tol=self.tol, verbose=self.verbose)
        return solution.state, {"objective_history_": solution.objectives, "n_iter_": len(solution.residuals)}


class Alternation:
    """Presents sweeps to the core's loop, which stops, warns and shows progress."""

    solves: ClassVar[type] = Iterator

    def accepts(self, fusion: object, /) -> bool:
        return fusion is None

    def steps(self, sweeps: Sweeps, /) -> Iterator[Step]:
        for (_, before), (state, after) in pairwise(sweeps):
            yield Step(state=state, objective=after, residual=abs(after - before) / (abs(before) or 1))


def coupled_sweeps(
    own: Sequence[Operator], cross: Callable[[int, int, Array], Array], strength: float, d: int
) -> Sweeps:
    """Maximise sum_v tr(Wv' own[v] Wv) + strength sum_{v<u} |Wv' Cvu Wu|^2 over orthonormal ``bases`` Wv.

    ``cross(v, u, Wu)`` is Cvu Wu. A basis has ``d`` columns, or fewer if its view has.
    """
    bases = [leading_vectors(matrix, d) for matrix in own]

    def fits() -> list[float]:
        return [np.vdot(basis, matrix @ basis) for basis, matrix in zip(bases, own, strict=True)]

    order = np.argsort(fits())[::-1]  # so that the order in which the views came does not matter
    while True:
        shared = sum(np.sum((bases[v].T @ cross(v, u, bases[u])) ** 2) for v, u in combinations(order, 2))
        yield {"bases": list(bases)}, float(sum(fits()) + strength * shared)
        for v in order if len(own) > 1 else ():
            pull = aslinearoperator(np.hstack([cross(v, u, bases[u]) for u in order if u != v]))
            bases[v] = leading_vectors(aslinearoperator(own[v]) + strength * pull @ pull.T, d, bases[v])
