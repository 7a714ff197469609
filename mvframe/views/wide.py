"""Dividing one wide table into views, by their widths or by the names of their columns."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mvframe.parts.spelling import first_few
from mvframe.views.container import Views, named
from mvframe.views.conversion import Converted, is_default_index


def _parts(split: Any) -> dict[str, Any]:
    if not isinstance(split, Mapping | list | tuple | np.ndarray):
        raise TypeError(f"views= takes a list or dict of widths or of column names; got {split!r}.")
    return named(list(split) if isinstance(split, np.ndarray) else split)


def splits_by_name(split: Any) -> bool:
    return split is not None and not all(isinstance(part, Integral) for part in _parts(split).values())


def columns_by_view(split: Any, header: list[str] | None, width: int) -> dict[str, list[str]]:
    """The names of each view's columns. Without a header, their positions serve."""
    if not splits_by_name(split):
        names = header or list(map(str, range(width)))
        return {name: names[cut] for name, cut in _cuts(split, width).items()}
    parts = _parts(split)
    if not all(isinstance(part, list | tuple | pd.Index | np.ndarray) for part in parts.values()):
        raise TypeError(f"views= takes a width or a list of column names for every view; got {split!r}.")
    return {name: [str(column) for column in part] for name, part in parts.items()}


def divide_frame(frame: pd.DataFrame, columns: Mapping[str, list[str]]) -> Views:
    """Divide a frame before it becomes numbers. Columns that no view lists may hold anything."""
    table = frame.rename(columns=str).reset_index(drop=True)
    views = Views({name: table[[own for own in wanted if own in table]] for name, wanted in columns.items()})
    return _with_ids(views, frame.index, views.obs)


def divide(table: Converted, split: Any) -> Views:
    """Divide a wide table by widths or by column names."""
    width = table.values.shape[1]
    if splits_by_name(split):
        columns: dict[str, Any] = columns_by_view(split, table.columns, width)
        arrays = {name: select_columns(table.values, table.columns, own) for name, own in columns.items()}
    else:
        cuts = _cuts(split, width)
        arrays = {name: table.values[:, cut] if len(cuts) > 1 else table.values for name, cut in cuts.items()}
        columns = {name: table.columns and table.columns[cut] for name, cut in cuts.items()}
    views = Views(arrays, columns=columns)
    views.feature_ids = dict.fromkeys(arrays, table.feature_ids) if table.feature_ids else {}
    return views if table.ids is None else _with_ids(views, table.ids, table.obs)


def _cuts(split: Any, width: int) -> dict[str, slice]:
    parts = _parts([width] if split is None else split)
    if sum(parts.values()) != width or min(parts.values()) < 1:
        raise ValueError(f"views={split!r} must be positive widths that add up to the {width} columns of X.")
    ends = np.cumsum(list(parts.values())).tolist()
    return {name: slice(end - parts[name], end) for name, end in zip(parts, ends, strict=True)}


def _with_ids(views: Views, ids: pd.Index, obs: pd.DataFrame | None) -> Views:
    views.index = ids  # nothing is joined, so ids may repeat, as in a bootstrap sample
    views._has_ids = not is_default_index(ids)
    views.obs = pd.DataFrame(index=ids) if obs is None else obs.set_axis(ids)
    return views


def require_columns(header: list[str], wanted: list[str]) -> None:
    if lacking := list(pd.Index(wanted).difference(header, sort=False)):
        raise ValueError(f"X lacks the columns {first_few(lacking)}.")


def select_columns(values: Any, header: list[str] | None, wanted: list[str]) -> Any:
    if header is None:
        raise ValueError("views= lists column names, but X has none. Give widths, or X as a data frame.")
    position = {name: column for column, name in enumerate(header)}
    require_columns(header, wanted)
    if len(position) < len(header):
        raise ValueError("X repeats a column name, so its columns cannot be matched by name.")
    return values[:, [position[name] for name in wanted]]
