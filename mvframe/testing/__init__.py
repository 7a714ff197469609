"""Conformance checks and hypothesis strategies for plugin authors. Needs the ``testing`` extra.

Each check takes a name, a class or an object, tries it on small seeded cases, and raises an AssertionError
that says what to fix.
"""

from mvframe.testing.methods import check_method
from mvframe.testing.parts import (
    check_fusion,
    check_graph,
    check_kernel,
    check_pace,
    check_partitioner,
    check_scaler,
    check_weighting,
)
from mvframe.testing.readers import check_reader
from mvframe.testing.solvers import check_solver
from mvframe.testing.strategies import class_labels, multiview, tables

__all__ = [
    "check_fusion",
    "check_graph",
    "check_kernel",
    "check_method",
    "check_pace",
    "check_partitioner",
    "check_reader",
    "check_scaler",
    "check_solver",
    "check_weighting",
    "class_labels",
    "multiview",
    "tables",
]
