"""The loop around every solver: history, stopping, warnings and progress."""

import warnings
from itertools import islice

import attrs
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm.auto import tqdm

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Solver, State
from mvframe.parts.registry import label


@attrs.frozen(kw_only=True, eq=False)
class Solution:
    """A solver's last state, with the objective (if it reports one) and the residual of every iteration."""

    state: State
    objectives: Array
    residuals: Array


def require_solver(solver: Solver, problem_type: type, fusion: object) -> None:
    """Raise a ValueError that names both parts if a solver cannot take a problem or a fusion regularizer."""
    if not issubclass(problem_type, solver.solves):
        raise ValueError(
            f"The solver {label(solver)} solves {solver.solves.__name__}, but this method poses "
            f"{problem_type.__name__}."
        )
    if not solver.accepts(fusion):
        raise ValueError(f"The solver {label(solver)} cannot take the fusion {label(fusion)}.")


def solve(solver: Solver, problem: object, *, max_iter: int, tol: float, verbose: bool = False) -> Solution:
    """Run a solver until its residual is at most ``tol``, and warn if ``max_iter`` comes first."""
    objectives: list[float] = []
    residuals: list[float] = []
    with tqdm(total=max_iter, desc=type(problem).__name__, disable=not verbose) as bar:
        for step in islice(solver.steps(problem), max_iter):
            residuals.append(step.residual)
            if step.objective is not None:
                objectives.append(step.objective)
            if not np.isfinite([*objectives[-1:], step.residual]).all():
                raise ValueError(
                    f"The solver {label(solver)} reached a non-finite value in iteration {len(residuals)}: "
                    f"objective {step.objective}, residual {step.residual}. Check the scaling and the options."
                )
            bar.set_postfix(residual=f"{step.residual:.1e}", refresh=False)
            bar.update()
            if step.residual <= tol:
                bar.total = bar.n
                break
        else:
            warnings.warn(
                f"The solver {label(solver)} stopped at max_iter={max_iter} with residual {residuals[-1]:.2g}, "
                f"above tol={tol:g}, so the result may be rough. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=4,
            )
    return Solution(state=step.state, objectives=np.array(objectives), residuals=np.array(residuals))
