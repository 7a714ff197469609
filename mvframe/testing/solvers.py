"""The contract of a solver, tried on a problem that a method poses."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs
import numpy as np

from mvframe.parts.interfaces import Solver, Step
from mvframe.parts.options import slots_of
from mvframe.parts.registry import label, registry
from mvframe.testing.contract import case, close, require, sound_part
from mvframe.testing.methods import Trial

_STEPS = 50  # in which every solver of ours has settled


def check_solver(solver: Any, /, *, method: Any = None) -> None:
    """Check that a solver's objective never rises and its residual falls, and that its method can use it.

    Parameters
    ----------
    solver : str, class or object
        The solver to check.
    method : str, class or estimator, optional
        What poses the problem. By default, the installed method whose own solver solves the same record.
    """
    part = sound_part("solver", solver)
    with case(part, "the role of a solver"):
        method = method or _method_for(part)
    trial = Trial.of(method, n_components=2)  # with many, the start is already nearly the solution
    model = trial.model
    option, usual = next(_solver_slots(type(model)))
    hint = "Is the state what the problem record asks for?"
    with case(part, f"a problem from {label(model)}", hint):
        recorder = _Recorder(part)
        model.set_params(**{option: recorder})
        trial.fit()
        problem = recorder.problems[0]
        residuals, objectives = _history(part, problem)
        require(
            close(_history(part, problem)[0], residuals),
            "a second run differs. Leave the problem unchanged, and seed any random numbers.",
        )
        require(
            residuals[-1] <= 0.1 * residuals.max() + 1e-9,
            f"the residual is still {residuals[-1]:.2g} after {_STEPS} steps. It must fall towards zero.",
        )
        require(
            (np.diff(objectives) <= 1e-9 * np.abs(objectives[1:])).all(),
            "the objective rises. Start each step from the last, or report no objective if it may rise.",
        )
        if objectives.size and all(map(usual.accepts, recorder.fusions)):
            require(
                all(objectives[-1] <= best + 1e-3 * abs(best) for best in _history(usual, problem)[1][-1:]),
                f"it stops at an objective over 0.1% above that of {label(usual)}. It is not at a minimum.",
            )


@attrs.define
class _Recorder:
    """Stands in a solver's slot and keeps what the method hands to it."""

    solver: Solver
    problems: list[Any] = attrs.Factory(list)
    fusions: list[Any] = attrs.Factory(list)

    def __deepcopy__(self, memo: object) -> "_Recorder":
        return self  # a clone of the method must report here too

    @property
    def solves(self) -> type:
        return self.solver.solves

    def accepts(self, fusion: object, /) -> bool:
        require(
            self.solver.accepts(fusion),
            f"it cannot take the fusion {label(fusion)}. Pass method=build(..., fusion=...).",
        )
        self.fusions.append(fusion)
        return True

    def steps(self, problem: Any, /) -> Iterator[Step]:
        self.problems.append(problem)
        for step in self.solver.steps(problem):
            require(isinstance(step, Step), f"steps must yield Step records, not {type(step).__name__}.")
            yield step


def _solver_slots(method: type) -> Iterator[tuple[str, Solver]]:
    """The name of each of a method's options that holds a solver, and the default in it."""
    for name, slot in slots_of(method).items():
        if slot.kind == "solver":
            yield name, slot.resolve(slot.default_name)


def _method_for(solver: Solver) -> type:
    able = [
        method
        for _, method in registry().loadable("method")
        if any(issubclass(usual.solves, solver.solves) for _, usual in _solver_slots(method))
    ]
    require(able, f"no installed method poses {solver.solves.__name__}. Register one, or pass it as method=.")
    return able[0]


def _history(solver: Solver, problem: Any) -> tuple[Any, Any]:
    """The residuals, and the objectives if there are any."""
    steps = list(islice(solver.steps(problem), _STEPS))
    require(len(steps) == _STEPS, "steps came to an end. Yield for ever: the caller decides when to stop.")
    residuals = np.array([step.residual for step in steps])
    require((residuals >= 0).all(), "a residual is negative or NaN. Report the size of the change.")
    return residuals, np.array([step.objective for step in steps if step.objective is not None])
