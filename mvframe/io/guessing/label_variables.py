"""Find the labels among the variables of a .mat, .npz or zarr file."""

import re
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.compute.arrays import dense
from mvframe.io.guessing.inventory import BOOKKEEPING, contents, is_matrix, is_numeric, part_of
from mvframe.io.guessing.text import LABEL_NAME, to_labels
from mvframe.io.records import Request, Table
from mvframe.parts.spelling import mention

_TAGS_NAME = re.compile(r"L(All|_.*)?")  # in cross-modal retrieval, where a sample has several labels


def looks_like_labels(name: str, view: Any) -> bool:
    """Whether a view holds classes. Views that are sparse or on disk are not searched."""
    if type(view) is not np.ndarray:
        return False
    return _are_classes(_as_labels(view)) or bool(_TAGS_NAME.fullmatch(name) and np.isin(view, (0, 1)).all())


def to_label_table(variables: dict[str, Any], source: str, request: Request) -> Table:
    """Return the labels of a file that was given for its labels alone."""
    if request.labels is None and len(variables) == 1:
        request = attrs.evolve(request, labels=next(iter(variables)))
    _, labels = named_labels(variables, source, attrs.evolve(request, variables=()))
    if labels is None:
        raise ValueError(f"{source}: give {mention('labels')} as FILE:VARIABLE. {contents(variables)}")
    return Table.of_labels(source, labels)


def named_labels(variables: dict[str, Any], source: str, request: Request) -> tuple[str, NDArray[Any] | None]:
    found = contents(variables)
    if request.labels in variables:
        name = str(request.labels)
        if (labels := _as_labels(variables[name])) is None:
            raise ValueError(f"{source}: {name} is neither a vector nor a one-hot matrix of labels. {found}")
        return name, labels
    sizes = _sizes(variables, request)
    usual = {
        name: labels
        for name, value in variables.items()
        if request.labels is None and LABEL_NAME.fullmatch(name) and name not in request.variables
        if (labels := _as_labels(value)) is not None
        and (pd.Index(labels).has_duplicates or len(labels) in sizes)
    }
    usual = {name: labels for name, labels in usual.items() if len(labels) in sizes} or usual
    # A list of the classes' names has no repeats, and may be as long as a view is wide.
    usual = {name: labels for name, labels in usual.items() if pd.Index(labels).has_duplicates} or usual
    if len({pd.factorize(labels)[0].tobytes() for labels in usual.values()}) > 1:
        raise ValueError(
            f"{source}: are the labels {' or '.join(usual)}? Say with {mention('labels')}. {found}"
        )
    # A vector keeps the classes' own values, which a one-hot matrix has lost.
    return min(usual.items(), key=lambda item: is_matrix(variables[item[0]]), default=("", None))


def unnamed_labels(rest: dict[str, Any], views: dict[str, Any]) -> tuple[str, NDArray[Any] | None]:
    """Take the only vector that has a value for each sample and puts them in a few classes."""
    candidates = [
        (name, labels)
        for name, value in rest.items()
        if not (is_matrix(value) or BOOKKEEPING.fullmatch(name) or part_of(name))
        if (labels := _as_labels(value)) is not None and all(len(labels) in x.shape for x in views.values())
        if _are_classes(labels)
    ]
    return candidates[0] if len(candidates) == 1 else ("", None)


def _as_labels(value: Any) -> NDArray[Any] | None:
    """Read a vector, a one-hot matrix, or a cell array that holds the same vector for each view."""
    if isinstance(value, list):
        copies = [_as_labels(item) for item in value]
        same = all(copy is not None and pd.Index(copy).equals(pd.Index(copies[0])) for copy in copies)
        return copies[0] if copies and same else None
    if not hasattr(value, "shape") or not 0 < value.ndim <= 2 or max(value.shape) < 2:
        return None
    if value.ndim == 1 or min(value.shape) == 1:
        vector = dense(value).ravel()
        return to_labels(vector if is_numeric(vector) else vector.astype(str))
    if is_numeric(value) and min(value.shape) <= 1000:
        hot = dense(value) if value.shape[0] >= value.shape[1] else dense(value).T
        if np.isin(hot, (-1, 0, 1)).all() and ((hot == 1).sum(axis=1) == 1).all():
            return hot.argmax(axis=1)
    return None


def _sizes(variables: dict[str, Any], request: Request) -> set[int]:
    """Every length that a side of a possible view has."""
    values = [variables[name] for name in request.variables or variables if name in variables]
    matrices = [x for value in values for x in (value if isinstance(value, list) else [value])]
    return {size for x in matrices if is_matrix(x) for size in getattr(x, "shape", ())}


def _are_classes(labels: NDArray[Any] | None) -> bool:
    return labels is not None and labels.dtype.kind != "f" and 1 < len(set(labels)) <= len(labels) / 2
