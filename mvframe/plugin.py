"""What a plugin builds on: base classes, the interfaces of the parts, and the records they exchange."""

import ast
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

# Each name loads on first use, so that a reader of files does not wait a second for scikit-learn and numba.
if TYPE_CHECKING:
    from mvframe.checks.subjects import resampling_of
    from mvframe.compute.arrays import Array, Matrix, StoredMatrix, require_memory
    from mvframe.compute.by_columns import stored_by_columns
    from mvframe.compute.rows import Rows
    from mvframe.estimator import (
        Classifier,
        Clusterer,
        Method,
        Reducer,
        Regressor,
        Selecting,
        Selector,
        SurvivalModel,
        Translator,
    )
    from mvframe.estimator.predictor import Predictor
    from mvframe.estimator.refitting import held_out, refit
    from mvframe.estimator.solving import Solution, require_solver, solve
    from mvframe.graphs.building import build_graphs
    from mvframe.io.atomic import verify_members
    from mvframe.io.cells import is_label_name, to_labels
    from mvframe.io.records import Contents, Request, Table
    from mvframe.io.source import Reader, Source
    from mvframe.io.vocabulary import Vocabulary
    from mvframe.io.writers import Output
    from mvframe.kernels.features import KernelFeatures
    from mvframe.kernels.landmarks import Landmarks
    from mvframe.numerics.resampling import Resampling
    from mvframe.partitioners.algorithms import partition
    from mvframe.parts.data import Data, View
    from mvframe.parts.extras import require_extra
    from mvframe.parts.interfaces import (
        Coupling,
        Evidence,
        Graph,
        GraphBuilder,
        JointGraphBuilder,
        Kernel,
        Lesson,
        Pace,
        Pair,
        Partitioner,
        PartitionProblem,
        Proximal,
        Scaler,
        Solver,
        State,
        Step,
        Weighting,
        Weights,
    )
    from mvframe.parts.options import Traits, one_of, option, real, slot, whole
    from mvframe.parts.spelling import listing, mention
    from mvframe.views.conversion import feature_ids_in
    from mvframe.views.follow_up import follow_up, obs_numbers
    from mvframe.views.obs import as_text, design_levels, design_matrix, merged_obs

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
    "Method",
    "Output",
    "Pace",
    "Pair",
    "PartitionProblem",
    "Partitioner",
    "Predictor",
    "Proximal",
    "Reader",
    "Reducer",
    "Regressor",
    "Request",
    "Resampling",
    "Rows",
    "Scaler",
    "Selecting",
    "Selector",
    "Solution",
    "Solver",
    "Source",
    "State",
    "Step",
    "StoredMatrix",
    "SurvivalModel",
    "Table",
    "Traits",
    "Translator",
    "View",
    "Vocabulary",
    "Weighting",
    "Weights",
    "as_text",
    "build_graphs",
    "design_levels",
    "design_matrix",
    "feature_ids_in",
    "follow_up",
    "held_out",
    "is_label_name",
    "listing",
    "mention",
    "merged_obs",
    "obs_numbers",
    "one_of",
    "option",
    "partition",
    "real",
    "refit",
    "require_extra",
    "require_memory",
    "require_solver",
    "resampling_of",
    "slot",
    "solve",
    "stored_by_columns",
    "to_labels",
    "verify_members",
    "whole",
]


@cache
def _homes() -> dict[str, str]:
    """The module of each name, as the imports above give it."""
    nodes = ast.walk(ast.parse(Path(__file__).read_text(encoding="utf-8")))
    return {
        own.name: str(node.module) for node in nodes if isinstance(node, ast.ImportFrom) for own in node.names
    }


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
