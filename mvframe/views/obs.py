"""Facts about the samples, such as site, age or survival, lined up with the views."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mvframe.exceptions import OverlapWarning
from mvframe.views.conversion import is_default_index
from mvframe.views.joining import respelled


def aligned_obs(obs: Any, index: pd.Index, has_ids: bool, what: str = "obs") -> pd.DataFrame:
    """One row of ``obs`` for each sample: by id where both sides have ids, and otherwise by position."""
    if not isinstance(obs, pd.DataFrame | pd.Series | Mapping):
        raise TypeError(f"{what} takes a data frame or a dict of columns, not {type(obs).__name__}.")
    frame = pd.DataFrame(obs).rename(columns=str)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{what} has the column {frame.columns[frame.columns.duplicated()][0]!r} more than once."
        )
    if frame.index.equals(index):
        return frame
    if has_ids and not is_default_index(frame.index):
        return _by_id(frame, index, what)
    if has_ids and (holding := [name for name in frame if _lists_ids(frame[name], index)]):
        return _by_id(frame.set_index(holding[0]), index, what)
    if len(frame) != len(index):
        raise ValueError(
            f"{what} has {len(frame)} rows for {len(index)} samples. To match them by id, index both the views and "
            f"{what} by id."
        )
    return frame.set_axis(index)


def merged_obs(by_view: Mapping[str, pd.DataFrame], shared: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The columns that each view's source brought, after the ``shared`` ones of their container.

    Views that agree on a column give one. Where they differ, each keeps its own as ``view:column``.
    """
    columns = {str(name): values.reindex(index) for name, values in shared.items()}
    namesakes: dict[str, dict[str, pd.Series]] = {}
    for view, frame in by_view.items():
        for name, values in frame.items():
            namesakes.setdefault(str(name), {})[view] = values.reindex(index)
    for name, versions in namesakes.items():
        side_by_side = pd.DataFrame(versions, dtype=object)
        if name in columns or (side_by_side.nunique(axis=1) > 1).any():
            columns |= {
                f"{view}:{name}": own
                for view, own in versions.items()
                if not (name in columns and _repeats(own, columns[name]))
            }
        else:
            columns[name] = _filled_from_all(list(versions.values()))
    return pd.DataFrame(columns, index=index)


def _repeats(values: pd.Series, other: pd.Series) -> bool:
    known = values.notna()
    return values[known].tolist() == other[known].tolist()


def _filled_from_all(versions: list[pd.Series]) -> pd.Series:
    if all(_repeats(own, versions[0]) for own in versions[1:]):
        return versions[0]
    known = pd.concat([own.dropna() for own in versions])
    return known[~known.index.duplicated()].reindex(versions[0].index)


def _lists_ids(column: pd.Series, index: pd.Index) -> bool:
    """Whether a frame that was read without ``index_col`` has the samples' ids in this column."""
    return column.is_unique and index.isin(column).mean() > 0.5


def _by_id(frame: pd.DataFrame, index: pd.Index, what: str) -> pd.DataFrame:
    frame = frame[frame.index.isin(index)] if index.isin(frame.index).any() else frame
    if frame.index.has_duplicates:
        raise ValueError(
            f"{what} has the id {frame.index[frame.index.duplicated()].tolist()[0]!r} more than once."
        )
    lacking = index[~index.isin(frame.index)]
    if len(lacking) == len(index):
        ours, theirs = next(iter(respelled(index, frame.index)), (index[0], next(iter(frame.index), None)))
        raise ValueError(f"{what} shares no id with the views: it has {theirs!r} where they have {ours!r}.")
    if len(lacking):
        warnings.warn(
            f"{what} has no row for {len(lacking)} of the {len(index)} samples, such as {lacking.tolist()[0]!r}.",
            OverlapWarning,
            stacklevel=4,
        )
    return frame.reindex(index)
