"""What a bundle needs to add a task: its base class, the run that it is asked about, and the parts of a report."""

from mvframe.parts.spelling import counted, listed
from mvframe.report import sections
from mvframe.report.markup import (
    Section,
    as_csv,
    figure,
    folded,
    long_table,
    p_value,
    paragraph,
    side_by_side,
    table,
)
from mvframe.report.run import Run
from mvframe.tasks.base import Embed, Task

__all__ = [
    "Embed",
    "Run",
    "Section",
    "Task",
    "as_csv",
    "counted",
    "figure",
    "folded",
    "listed",
    "long_table",
    "p_value",
    "paragraph",
    "sections",
    "side_by_side",
    "table",
]
