"""What a plugin builds on: base classes, the interfaces of the parts, and the records they exchange."""

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.memory import require_memory
from mvframe.compute.rows import Rows
from mvframe.estimator import Clusterer, Reducer
from mvframe.estimator.solving import Solution, require_solver, solve
from mvframe.kernels.features import KernelFeatures
from mvframe.parts.data import Data, View
from mvframe.parts.interfaces import (
    Coupling,
    Evidence,
    Graph,
    GraphBuilder,
    Kernel,
    Lesson,
    Pace,
    Pair,
    Proximal,
    Solver,
    State,
    Step,
    Weighting,
    Weights,
)
from mvframe.parts.slots import slot
from mvframe.parts.validators import one_of, option, real, whole

__all__ = [
    "Array",
    "Clusterer",
    "Coupling",
    "Data",
    "Evidence",
    "Graph",
    "GraphBuilder",
    "Kernel",
    "KernelFeatures",
    "Lesson",
    "Matrix",
    "Pace",
    "Pair",
    "Proximal",
    "Reducer",
    "Rows",
    "Solution",
    "Solver",
    "State",
    "Step",
    "View",
    "Weighting",
    "Weights",
    "one_of",
    "option",
    "real",
    "require_memory",
    "require_solver",
    "slot",
    "solve",
    "whole",
]
