"""What a plugin builds on: base classes, the interfaces of the parts, and the records they exchange."""

from mvframe.arrays import Array, Matrix
from mvframe.data import Data, View
from mvframe.estimator import Clusterer, Reducer
from mvframe.interfaces import (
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
from mvframe.kernel_features import KernelFeatures
from mvframe.memory import require_memory
from mvframe.options import one_of, option, real, whole
from mvframe.rows import Rows
from mvframe.slots import slot
from mvframe.solving import Solution, require_solver, solve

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
