"""Find the views among the variables of a .mat, .npz or zarr file."""

import re
from string import digits
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.compute.arrays import dense
from mvframe.io.guessing.inventory import (
    BOOKKEEPING,
    contents,
    is_matrix,
    is_numeric,
    part_of,
    shape_of,
    shapes,
)
from mvframe.io.guessing.label_variables import looks_like_labels, named_labels, unnamed_labels
from mvframe.io.guessing.orientation import turn
from mvframe.io.guessing.presence import find_mask
from mvframe.io.guessing.text import LABEL_NAME, SAMPLE_HEADING, to_ids
from mvframe.io.records import Request, RowsAre, Table, listing
from mvframe.parts.spelling import mention

_USUAL_CELL = re.compile(r"x|xs|data|fea|feats?|features?|views?", re.IGNORECASE)
_VIEW_NAMES = re.compile(r"(view|modality)_?(names?|meanings?)", re.IGNORECASE)


def to_tables(variables: dict[str, Any], stem: str, source: str, request: Request) -> list[Table]:
    """Return a table for each view, and one for the labels if there are any."""
    found = contents(variables)
    variables = _addressed(variables, request)
    label_name, labels = named_labels(variables, source, request)
    others = {name: value for name, value in variables.items() if name != label_name}
    chosen = request.choose(others, source) if request.variables else _candidates(others, labels, request)
    if not chosen and labels is not None and not any(map(is_matrix, others.values())):
        request.note(f"{source}: no matrix, and no cell array of matrices alone. {found}")
        return [Table.of_labels(source, labels)]
    if not request.variables and len(set(map(part_of, chosen)) - {None}) > 1:
        raise ValueError(
            f"{source}: {listing(name for name in chosen if part_of(name))} are different samples, "
            f"such as a training and a test set. Name the views of one in {mention('variables')}. {found}"
        )
    views = {name: matrix for key in chosen for name, matrix in _matrices(key, others[key], source).items()}
    if sum(isinstance(others[name], list) for name in chosen) > 1 and not request.variables:
        raise ValueError(
            f"{source}: which cell array holds the views? Name it in {mention('variables')}. {found}"
        )
    if not views or (labels is not None and any(len(labels) not in x.shape for x in views.values())):
        fitting = "" if labels is None else f" with a side as long as the {len(labels)} labels"
        raise ValueError(
            f"{source}: found no set of matrices{fitting}. {found} Name the views in {mention('variables')} "
            f"and the labels in {mention('labels')}. Lists of (row, column, value) are not read."
        )

    mask_name, mask = find_mask(others, views, source, request)
    views.pop(mask_name, None)
    rest = {name: value for name, value in others.items() if name not in chosen and name != mask_name}
    if labels is None and request.labels is None:
        label_name, labels = unnamed_labels(rest, views)
        rest.pop(label_name, None)
    ids = _take_text(rest, SAMPLE_HEADING, set.intersection(*(set(x.shape) for x in views.values())))
    names = _take_text(rest, _VIEW_NAMES, {len(views)})
    if names is None:
        names = pd.Index([stem] if len(views) == 1 and not request.variables else views)

    parts = [f"the views are {listing(name for name in chosen if name != mask_name)}"]
    parts += [f"the labels are {label_name}"] if labels is not None else []
    parts += [f"left out {shapes(rest)}"] if rest else []
    request.note(f"{source}: {'; '.join(parts)}.")

    custom: RowsAre = "either" if source.lower().endswith(".mat") else None
    if (custom or len(views) > 1) and labels is None and not request.variables:
        for name, view in views.items():
            if looks_like_labels(name, view):
                request.warn(f"{source}: {name} is taken as a view, but looks like labels. {found}")
    tables = [
        Table(name=name, values=x, rows_are=custom) for name, x in zip(names, views.values(), strict=True)
    ]
    n = next((len(known) for known in (labels, mask, ids) if known is not None), None)
    if n is None:
        return tables
    tables = [
        attrs.evolve(table, ids=ids, present=None if mask is None else mask[:, v])
        for v, table in enumerate(_with_rows(tables, n, request))
    ]
    return tables if labels is None else [*tables, Table.of_labels(source, labels, ids)]


def _addressed(variables: dict[str, Any], request: Request) -> dict[str, Any]:
    """Open the cell arrays whose items were named. If names of one set of samples were given, drop the other sets."""
    asked = {*request.variables, request.labels or ""}
    opened: dict[str, Any] = {}
    for name, value in variables.items():
        items = _items(name, value)
        opened |= items if asked.intersection(items).difference(variables) else {name: value}
    parts = set(map(part_of, asked.intersection(opened))) - {None}
    return {name: value for name, value in opened.items() if not parts or part_of(name) in {None, *parts}}


def _items(name: str, value: Any) -> dict[str, Any]:
    return {f"{name}{k}": x for k, x in enumerate(value, 1)} if isinstance(value, list) else {name: value}


def _matrices(name: str, value: Any, source: str) -> dict[str, Any]:
    items = _items(name, value)
    if not all(is_numeric(x) and x.ndim in (1, 2) and min(x.shape) for x in items.values()):
        raise ValueError(f"{source}: {name} {shape_of(value)} is not a matrix of real numbers.")
    return {key: x if x.ndim == 2 else x[:, None] for key, x in items.items()}


def _candidates(variables: dict[str, Any], labels: NDArray[Any] | None, request: Request) -> list[str]:
    """Return the names of the variables that hold views: a cell array if there is one, else matrices."""
    names = [
        name
        for name, value in variables.items()
        if is_matrix(value) and not BOOKKEEPING.fullmatch(name)
        if not (LABEL_NAME.fullmatch(name) and _is_class_table(value))
    ]
    cells = [name for name in names if isinstance(variables[name], list)]
    if labels is not None:
        cells = [name for name in cells if all(len(labels) in x.shape for x in variables[name])] or cells
    if cells:
        return [name for name in cells if _USUAL_CELL.fullmatch(name)] or cells
    if not names and labels is None and len(variables) == 1:
        return list(variables)
    # A single column is a view only if it is named like the others, as X3 is beside X1 and X2.
    stems = {name.rstrip(digits) for name in names}
    names = [name for name in variables if name in names or _is_sibling(name, variables[name], stems)]
    fitting = [name for name in names if labels is None or len(labels) in variables[name].shape]
    if 1 < len(fitting) < len(names):
        unfit = shapes({name: variables[name] for name in names if name not in fitting})
        request.warn(f"Left out {unfit}: no side has the length of the labels.")
        return fitting
    return names


def _is_sibling(name: str, value: Any, stems: set[str]) -> bool:
    return name.rstrip(digits) in stems and is_numeric(value) and max(value.shape, default=0) > 1


def _is_class_table(value: Any) -> bool:
    """Whether a matrix named like labels is a table of classes, and not the Y of two views X and Y."""
    return not isinstance(value, list) and bool(np.isin(dense(value), (-1, 0, 1)).all())


def _take_text(variables: dict[str, Any], pattern: re.Pattern[str], lengths: set[int]) -> pd.Index | None:
    """Remove and return the first vector with such a name and length."""
    for name, value in variables.items():
        if pattern.fullmatch(name) and isinstance(value, np.ndarray) and value.size in lengths:
            text = to_ids(value.ravel().astype(str))
            if text.is_unique and not is_matrix(value):
                del variables[name]
                return text
    return None


def _with_rows(tables: list[Table], n: int, request: Request) -> list[Table]:
    """Turn each view to have n rows. A square one goes the way of all the others."""
    turned = [table for table in tables if len(table) != n]
    square = [table for table in tables if table.values.shape == (n, n)]
    if request.orientation is not None:
        turned = tables if request.orientation == "columns" else []
    elif turned and len(turned + square) == len(tables):
        turned = tables
    return [turn(t, request) if t in turned else attrs.evolve(t, rows_are="settled") for t in tables]
