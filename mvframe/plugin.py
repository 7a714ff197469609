"""What a plugin builds on: base classes, the interfaces of the parts, and the records they exchange."""

from mvframe.compute.arrays import Array, Matrix, StoredMatrix, require_memory
from mvframe.compute.rows import Rows
from mvframe.estimator import Classifier, Clusterer, Reducer, Selector, Translator
from mvframe.estimator.solving import Solution, require_solver, solve
from mvframe.graphs.building import build_graphs
from mvframe.io.extras import require_extra
from mvframe.io.output import Output
from mvframe.io.records import Contents, Table
from mvframe.io.source import Reader, Source
from mvframe.kernels.features import KernelFeatures
from mvframe.kernels.landmarks import Landmarks
from mvframe.partitioners.running import partition
from mvframe.parts.data import Data, View
from mvframe.parts.interfaces import (
    Coupling,
    Evidence,
    Graph,
    GraphBuilder,
    JointGraphBuilder,
    Kernel,
    Pair,
    Partitioner,
    PartitionProblem,
    Proximal,
    Scaler,
    Solver,
    State,
    Step,
    Traits,
    Weighting,
    Weights,
)
from mvframe.parts.pace import Lesson, Pace
from mvframe.parts.slots import slot
from mvframe.parts.spelling import mention
from mvframe.parts.validators import one_of, option, real, whole
from mvframe.views.obs import merged_obs

__all__ = [
    "Array",
    "Classifier",
    "Clusterer",
    "Contents",
    "Coupling",
    "Data",
    "Evidence",
    "Graph",
    "GraphBuilder",
    "JointGraphBuilder",
    "Kernel",
    "KernelFeatures",
    "Landmarks",
    "Lesson",
    "Matrix",
    "Output",
    "Pace",
    "Pair",
    "PartitionProblem",
    "Partitioner",
    "Proximal",
    "Reader",
    "Reducer",
    "Rows",
    "Scaler",
    "Selector",
    "Solution",
    "Solver",
    "Source",
    "State",
    "Step",
    "StoredMatrix",
    "Table",
    "Traits",
    "Translator",
    "View",
    "Weighting",
    "Weights",
    "build_graphs",
    "mention",
    "merged_obs",
    "one_of",
    "option",
    "partition",
    "real",
    "require_extra",
    "require_memory",
    "require_solver",
    "slot",
    "solve",
    "whole",
]
