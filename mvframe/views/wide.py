"""One wide table, divided into views by widths or by column names."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.views.container import Views, is_mudata, named
from mvframe.views.conversion import Converted, convert, is_default_index


def is_wide(X: Any) -> bool:
    if isinstance(X, list | tuple):  # a list of rows, rather than of tables
        return all(map(_is_row, X)) and len(set(map(np.shape, X))) == 1
    if sparse.issparse(X):  # the dok format is a dict
        return True
    return not (isinstance(X, Views | Mapping) or is_mudata(X))


def _is_row(item: Any) -> bool:
    return item is not None and not isinstance(item, pd.Series) and len(np.shape(item)) < 2


def _parts(split: Any) -> dict[str, Any]:
    if not isinstance(split, Mapping | list | tuple | np.ndarray):
        raise TypeError(f"views= takes a list or dict of widths or of column names; got {split!r}.")
    return named(list(split) if isinstance(split, np.ndarray) else split)


def splits_by_name(split: Any) -> bool:
    return split is not None and not all(isinstance(part, Integral) for part in _parts(split).values())


def convert_wide(X: Any, split: Any) -> Converted:
    """Columns that ``split`` does not list, such as a diagnosis or a date, need not be numbers."""
    if isinstance(X, pd.DataFrame) and splits_by_name(split):
        listed = {str(column) for part in _parts(split).values() for column in np.ravel(part)}
        X = X.copy(deep=False)
        for position, (name, kind) in enumerate(X.dtypes.items()):
            if str(name) not in listed and not pd.api.types.is_numeric_dtype(kind):
                X.isetitem(position, np.zeros(len(X), np.uint8))
    return convert(X, "X")


def divide(table: Converted, split: Any) -> Views:
    """Divide a wide table by widths or by column names."""
    width = table.values.shape[1]
    parts = _parts([width] if split is None else split)
    if splits_by_name(split):
        if not all(isinstance(part, list | tuple | pd.Index | np.ndarray) for part in parts.values()):
            raise TypeError(f"views= takes a width or a list of column names for every view; got {split!r}.")
        columns: dict[str, Any] = {name: [str(column) for column in part] for name, part in parts.items()}
        arrays = {
            name: select_columns(table.values, table.columns, wanted) for name, wanted in columns.items()
        }
    elif sum(parts.values()) != width or min(parts.values()) < 1:
        raise ValueError(f"views={split!r} must be positive widths that add up to the {width} columns of X.")
    else:
        ends = np.cumsum(list(parts.values())).tolist()
        cuts = {name: slice(end - parts[name], end) for name, end in zip(parts, ends, strict=True)}
        arrays = {name: table.values[:, cut] if len(cuts) > 1 else table.values for name, cut in cuts.items()}
        columns = {name: table.columns and table.columns[cut] for name, cut in cuts.items()}
    views = Views(arrays, columns=columns)
    if table.ids is not None:
        views.index = table.ids  # nothing is joined, so ids may repeat, as in a bootstrap sample
        views._has_ids = not is_default_index(table.ids)
        views.obs = pd.DataFrame(table.obs, index=table.ids)
    return views


def select_columns(values: Any, header: list[str] | None, wanted: list[str]) -> Any:
    if header is None:
        raise ValueError("views= lists column names, but X has none. Give widths, or X as a data frame.")
    position = {name: column for column, name in enumerate(header)}
    if lacking := [name for name in wanted if name not in position]:
        raise ValueError(f"X lacks the columns {first_few(lacking)}.")
    if len(position) < len(header):
        raise ValueError("X repeats a column name, so its columns cannot be matched by name.")
    return values[:, [position[name] for name in wanted]]


def first_few(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more if names else "none"
