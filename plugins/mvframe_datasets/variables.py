"""Find the views, the labels and any presence mask among the arrays of a .mat, .npz or zarr file."""

import re
from collections.abc import Iterator
from string import digits
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mvframe.plugin import Request, Table, is_label_name, listing, mention, to_labels

_USUAL_CELL = re.compile(r"x|xs|data|fea|feats?|features?|views?", re.IGNORECASE)
_IDS = re.compile(r"ids?|(sample|patient|subject|cell|barcode|obs)s?_?(id|name)?s?", re.IGNORECASE)
_VIEW_NAMES = re.compile(r"(view|modality)_?(names?|meanings?)", re.IGNORECASE)
_TAGS_NAME = re.compile(r"L(All|_.*)?")  # in cross-modal retrieval, where a sample has several labels
Mask = NDArray[np.bool_]
_BOOKKEEPING = re.compile(
    r"(.*[_.])?(ind|idx|index|indices|mask|present|presence|miss[a-z]*|folds?|splits?|perms?|rand|seed)"
    r"(\d*|[_.].*)|.*(idx|index|indices|mask)",
    re.IGNORECASE,
)
_PART = re.compile(
    r"(?<![a-wz])(?i:(?P<training>train(ing)?|tr)|(?P<test>test(ing)?|te)|(?P<validation>val(id(ation)?)?|tune))"
    r"(?![a-z])"
)


def to_tables(variables: dict[str, Any], stem: str, source: str, request: Request) -> list[Table]:
    """Return a table for each view, and one for the labels if there are any."""
    found = _contents(variables)
    variables = _addressed(variables, request)
    label_name, labels = _named_labels(variables, source, request)
    others = {name: value for name, value in variables.items() if name != label_name}
    chosen = request.choose(others, source) if request.variables else _candidates(others, labels, request)
    if not chosen and labels is not None and not any(map(_is_matrix, others.values())):
        request.note(f"{source}: no matrix, and no cell array of matrices alone. {found}")
        return [Table.of_labels(source, labels)]
    if not request.variables and len(set(map(_part_of, chosen)) - {None}) > 1:
        raise ValueError(
            f"{source}: {listing(name for name in chosen if _part_of(name))} are different samples, "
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

    mask_name, mask = _find_mask(others, views, source, request)
    views.pop(mask_name, None)
    rest = {name: value for name, value in others.items() if name not in chosen and name != mask_name}
    if labels is None and request.labels is None:
        label_name, labels = _unnamed_labels(rest, views)
        rest.pop(label_name, None)
    ids = _take_text(rest, _IDS, set.intersection(*(set(x.shape) for x in views.values())))
    names = _take_text(rest, _VIEW_NAMES, {len(views)})
    if names is None:
        names = pd.Index([stem] if len(views) == 1 and not request.variables else views)

    parts = [f"the views are {listing(name for name in chosen if name != mask_name)}"]
    parts += [f"the labels are {label_name}"] if labels is not None else []
    parts += [f"left out {_shapes(rest)}"] if rest else []
    request.note(f"{source}: {'; '.join(parts)}.")

    # NumPy's custom is a row for each sample. MATLAB has none.
    custom: Literal["either"] | None = "either" if source.lower().endswith(".mat") else None
    if (custom or len(views) > 1) and labels is None and not request.variables:
        for name, view in views.items():
            if _looks_like_labels(name, view):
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
    parts = set(map(_part_of, asked.intersection(opened))) - {None}
    return {name: value for name, value in opened.items() if not parts or _part_of(name) in {None, *parts}}


def _items(name: str, value: Any) -> dict[str, Any]:
    return {f"{name}{k}": x for k, x in enumerate(value, 1)} if isinstance(value, list) else {name: value}


def _matrices(name: str, value: Any, source: str) -> dict[str, Any]:
    items = _items(name, value)
    if not all(_is_numeric(x) and x.ndim in (1, 2) and min(x.shape) for x in items.values()):
        raise ValueError(f"{source}: {name} {_shape_of(value)} is not a matrix of real numbers.")
    return {key: x if x.ndim == 2 else x[:, None] for key, x in items.items()}


def _candidates(variables: dict[str, Any], labels: NDArray[Any] | None, request: Request) -> list[str]:
    """Return the names of the variables that hold views: a cell array if there is one, else matrices."""
    names = [
        name
        for name, value in variables.items()
        if _is_matrix(value) and not _BOOKKEEPING.fullmatch(name)
        # A table of classes, and not the Y of two views X and Y.
        if isinstance(value, list) or not (is_label_name(name) and np.isin(_dense(value), (-1, 0, 1)).all())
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
        unfit = _shapes({name: variables[name] for name in names if name not in fitting})
        request.warn(f"Left out {unfit}: no side has the length of the labels.")
        return fitting
    return names


def _is_sibling(name: str, value: Any, stems: set[str]) -> bool:
    return name.rstrip(digits) in stems and _is_numeric(value) and max(value.shape, default=0) > 1


def _take_text(variables: dict[str, Any], pattern: re.Pattern[str], lengths: set[int]) -> pd.Index | None:
    """Remove and return the first vector with such a name and length."""
    for name, value in variables.items():
        if pattern.fullmatch(name) and isinstance(value, np.ndarray) and value.size in lengths:
            is_whole = value.dtype.kind == "f" and (value % 1 == 0).all()  # MATLAB stores the id 7 as 7.0
            text = pd.Index((value.astype(int) if is_whole else value).ravel().astype(str)).str.strip()
            if text.is_unique and not _is_matrix(value):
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
    return [t.turned(request) if t in turned else attrs.evolve(t, rows_are="settled") for t in tables]


def _looks_like_labels(name: str, view: Any) -> bool:
    """Whether a view holds classes. Views that are sparse or on disk are not searched."""
    if type(view) is not np.ndarray:
        return False
    return _are_classes(_as_labels(view)) or bool(_TAGS_NAME.fullmatch(name) and np.isin(view, (0, 1)).all())


def to_label_table(variables: dict[str, Any], source: str, request: Request) -> Table:
    """Return the labels of a file that was given for its labels alone."""
    if request.labels is None and len(variables) == 1:
        request = attrs.evolve(request, labels=next(iter(variables)))
    _, labels = _named_labels(variables, source, attrs.evolve(request, variables=()))
    if labels is None:
        raise ValueError(f"{source}: give {mention('labels')} as FILE:VARIABLE. {_contents(variables)}")
    return Table.of_labels(source, labels)


def _named_labels(
    variables: dict[str, Any], source: str, request: Request
) -> tuple[str, NDArray[Any] | None]:
    found = _contents(variables)
    if request.labels in variables:
        name = str(request.labels)
        if (labels := _as_labels(variables[name])) is None:
            raise ValueError(f"{source}: {name} is neither a vector nor a one-hot matrix of labels. {found}")
        return name, labels
    sizes = _sizes(variables, request)
    usual = {
        name: labels
        for name, value in variables.items()
        if request.labels is None and is_label_name(name) and name not in request.variables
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
    return min(usual.items(), key=lambda item: _is_matrix(variables[item[0]]), default=("", None))


def _unnamed_labels(rest: dict[str, Any], views: dict[str, Any]) -> tuple[str, NDArray[Any] | None]:
    """Take the only vector that has a value for each sample and puts them in a few classes."""
    candidates = [
        (name, labels)
        for name, value in rest.items()
        if not (_is_matrix(value) or _BOOKKEEPING.fullmatch(name) or _part_of(name))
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
        vector = _dense(value).ravel()
        return to_labels(vector if _is_numeric(vector) else vector.astype(str))
    if _is_numeric(value) and min(value.shape) <= 1000:
        hot = _dense(value) if value.shape[0] >= value.shape[1] else _dense(value).T
        if np.isin(hot, (-1, 0, 1)).all() and ((hot == 1).sum(axis=1) == 1).all():
            return hot.argmax(axis=1)
    return None


def _sizes(variables: dict[str, Any], request: Request) -> set[int]:
    """Every length that a side of a possible view has."""
    values = [variables[name] for name in request.variables or variables if name in variables]
    matrices = [x for value in values for x in (value if isinstance(value, list) else [value])]
    return {size for x in matrices if _is_matrix(x) for size in getattr(x, "shape", ())}


def _are_classes(labels: NDArray[Any] | None) -> bool:
    return labels is not None and labels.dtype.kind != "f" and 1 < len(set(labels)) <= len(labels) / 2


def _find_mask(
    variables: dict[str, Any], views: dict[str, Any], source: str, request: Request
) -> tuple[str, Mask | None]:
    """Find a 0/1 matrix, or a cell array of row numbers, that marks as absent only rows that are empty."""
    for name, value in variables.items():
        matrices = [x for key, x in views.items() if key != name]
        if not matrices or is_label_name(name):
            continue
        sizes = set.intersection(*(set(x.shape) for x in matrices))
        masks = [mask for mask in _readings(value, sizes) if _can_mark(mask, len(matrices), request)]
        for mask in masks:
            counts = [(abs(x) > 0).sum(axis=int(x.shape[0] == len(mask))) for x in matrices]
            filled = np.column_stack([np.ravel(own) > 0 for own in counts])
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


def _can_mark(mask: Mask, n_views: int, request: Request) -> bool:
    """If the user chose some of the views, the mask also has columns for the others."""
    return mask.shape[1] == n_views or (bool(request.variables) and n_views < mask.shape[1] < len(mask))


def _readings(value: Any, sizes: set[int]) -> Iterator[Mask]:
    """Each way to read a variable as marks, with a row for each sample."""
    if isinstance(value, np.ndarray) and _is_matrix(value):
        if all(np.isin(cells, (0, 1)).all() for cells in (value[0], value)):  # one row rules out most data
            yield from (marks == 1 for marks in (value, value.T) if len(marks) in sizes)
    elif isinstance(value, list) and value and all(map(_is_vector, value)):
        for n in sizes:
            for first in (1, 0):
                marks = np.column_stack([np.isin(np.arange(n) + first, rows) for rows in value])
                if marks.sum() == sum(rows.size for rows in value):
                    yield marks


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and _is_numeric(value) and not _is_matrix(value)


def _presence(mask: Mask, filled: Mask) -> Mask | None:
    for present in (mask, ~mask):
        if present.shape == filled.shape:
            if present.any(axis=1).all() and not (filled & ~present).any():
                return present
        elif not filled.all() and all((present == own[:, None]).all(axis=0).any() for own in filled.T):
            return filled
    return None


def _part_of(name: str) -> str | None:
    """Whether a name such as Xtrain, x1_te or tuneLabel stands for training, test or validation samples."""
    match = _PART.search(re.sub(r"(?<=[a-z])(?=[A-Z]|data|label|fea)", "_", name))
    return match.lastgroup if match else None


def _contents(variables: dict[str, Any]) -> str:
    return f"It holds: {_shapes(variables)}."


def _shapes(variables: dict[str, Any]) -> str:
    return listing((f"{name} {_shape_of(value)}" for name, value in variables.items()), 30)


def _shape_of(value: Any) -> str:
    if isinstance(value, list):
        return "{" + listing(map(_shape_of, value), 6) + "}"
    return f"({' x '.join(map(str, getattr(value, 'shape', ()))) or 'no array'})"


def _is_numeric(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def _is_matrix(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_numeric, value)) and any(map(_is_matrix, value))
    return _is_numeric(value) and value.ndim == 2 and min(value.shape) > 1


def _dense(matrix: Any) -> NDArray[Any]:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
