"""Find the variable that says which samples have which view, where absent rows are stored as zeros."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mvframe.io.guessing.inventory import is_matrix, is_numeric
from mvframe.io.guessing.text import LABEL_NAME
from mvframe.io.records import Request
from mvframe.parts.spelling import mention

Mask = NDArray[np.bool_]


def find_mask(
    variables: dict[str, Any], views: dict[str, Any], source: str, request: Request
) -> tuple[str, Mask | None]:
    """Find a 0/1 matrix, or a cell array of row numbers, that marks as absent only rows that are empty."""
    for name, value in variables.items():
        matrices = [x for key, x in views.items() if key != name]
        if not matrices or LABEL_NAME.fullmatch(name):
            continue
        sizes = set.intersection(*(set(x.shape) for x in matrices))
        # If the user chose some of the views, the mask also has columns for the others.
        masks = [
            mask
            for mask in _readings(value, sizes)
            if mask.shape[1] == len(matrices)
            or (request.variables and len(matrices) < mask.shape[1] < len(mask))
        ]
        for mask in masks:
            filled = np.column_stack([_filled_rows(x if x.shape[0] == len(mask) else x.T) for x in matrices])
            if (present := _presence(mask, filled)) is not None:
                request.note(f"{source}: {name} marks the views that each sample has.")
                return name, present
        if masks and name in views and not request.variables:
            request.warn(
                f"{source}: {name} is taken as a view, but looks like a presence mask. If it is one, set the "
                f"absent rows to zero or NaN, or leave it out with {mention('variables')}."
            )
        elif masks and name not in views:
            request.note(
                f"{source}: {name} is not used as a presence mask, since it disagrees with the data."
            )
    return "", None


def _readings(value: Any, sizes: set[int]) -> Iterator[Mask]:
    """Each way to read a variable as marks, with a row for each sample."""
    if isinstance(value, np.ndarray) and is_matrix(value) and _is_binary(value):
        yield from (marks == 1 for marks in (value, value.T) if len(marks) in sizes)
    elif isinstance(value, list) and value and all(map(_is_vector, value)):
        for n in sizes:
            for first in (1, 0):
                marks = np.column_stack([np.isin(np.arange(n) + first, rows) for rows in value])
                if marks.sum() == sum(rows.size for rows in value):
                    yield marks


def _is_binary(matrix: NDArray[Any]) -> bool:
    return all(np.isin(cells, (0, 1)).all() for cells in (matrix[0], matrix))  # one row rules out most data


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_numeric(value) and not is_matrix(value)


def _presence(mask: Mask, filled: Mask) -> Mask | None:
    for present in (mask, ~mask):
        if present.shape == filled.shape:
            if present.any(axis=1).all() and not (filled & ~present).any():
                return present
        elif not filled.all() and all((present == own[:, None]).all(axis=0).any() for own in filled.T):
            return filled
    return None


def _filled_rows(matrix: Any) -> Mask:
    return np.asarray((abs(matrix) > 0).sum(axis=1)).ravel() > 0
