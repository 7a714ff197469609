"""The forms that ``X`` and ``y`` may take, and matching new data with what a model was fitted on."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array
from mvframe.views.container import Views, default_names, named
from mvframe.views.conversion import Table, as_table, is_default_index


@attrs.frozen(kw_only=True, eq=False)
class Layout:
    """The names and widths of the views that a model was fitted on."""

    names: list[str]
    widths: list[int]
    columns: list[list[str] | None]
    wide_columns: list[str] | None  # the header, if the views came as one wide frame

    def match(self, X: Any, split: Any, model: str) -> tuple[Views, list[int]]:
        """Return new data in the fitted column order, and the fitted view that each of its views is."""
        if is_wide(X):
            return self._match_wide(_wide_table(X, split), split, model), list(range(len(self.names)))
        if isinstance(X, Views) and len(X) == 0:
            raise ValueError(f"{model} was given 0 samples, while a minimum of 1 is required.")
        sources = None if isinstance(X, Views) else named(X)
        given = list(X.names if sources is None else sources)
        positions = dict(zip(given, self._positions(given, isinstance(X, Mapping)), strict=True))
        views = X[:] if sources is None else Views({k: v for k, v in sources.items() if v is not None})
        fitted = [positions[name] for name in views.names]
        views.names = [self.names[view] for view in fitted]
        views.arrays = [
            _in_order(
                Table(values, None, columns),
                self.widths[v],
                self.columns[v],
                f"View {self.names[v]!r}",
                model,
            )
            for values, columns, v in zip(views.arrays, views.columns, fitted, strict=True)
        ]
        views.columns = [self.columns[view] for view in fitted]
        return views, fitted

    def _positions(self, given: list[str], is_dict: bool) -> list[int]:
        unnamed = default_names(len(self.names))
        is_list = not is_dict and given == default_names(len(given))
        if not is_list and set(given) <= set(self.names):
            return [self.names.index(name) for name in given]
        if given != default_names(len(given)) and self.names != unnamed:
            unknown = next(name for name in given if name not in self.names)
            raise ValueError(f"The model was fitted on the views {self.names} and does not know {unknown!r}.")
        if len(given) != len(self.names):
            raise ValueError(
                f"The model was fitted on {len(self.names)} views, {self.names}, but was given {len(given)}. "
                "To leave a view out, put None in its place or give a dict by view name."
            )
        return list(range(len(given)))

    def _match_wide(self, table: Table, split: Any, model: str) -> Views:
        if split is None and len(self.names) > 1:
            raise ValueError(f"The model was fitted on the views {self.names}, but was given a single table.")
        if _splits_by_name(split):
            wanted = [column for columns in self.columns for column in columns or ()]
            if table.columns is None:
                table = attrs.evolve(
                    table, values=_in_order(table, len(self.wide_columns or ()), None, "X", model)
                )
            table = Table(
                _select(table.values, table.columns or self.wide_columns, wanted), table.ids, wanted
            )
        else:
            wanted_header = self.wide_columns or (self.columns[0] if len(self.names) == 1 else None)
            table = Table(
                _in_order(table, sum(self.widths), wanted_header, "X", model), table.ids, wanted_header
            )
        return _split(table, dict(zip(self.names, self.widths, strict=True)))


def as_views(X: Any, split: Any = None) -> tuple[Views, Layout]:
    """Take a Views, a list, dict or MuData of views, or one wide table that ``split`` divides."""
    header = None
    if is_wide(X):
        table = _wide_table(X, split)
        views, header = _split(table, split), table.columns
    elif split is not None:
        raise ValueError("views= divides one wide table, but X is already a collection of views.")
    elif not isinstance(X, Views) and (absent := [k for k, view in named(X).items() if view is None]):
        raise ValueError(f"View {absent[0]!r} is None. A view can be left out of new data, but not of a fit.")
    else:
        views = X if isinstance(X, Views) else Views(X)
    widths = [array.shape[1] for array in views.arrays]
    return views, Layout(names=views.names, widths=widths, columns=views.columns, wide_columns=header)


def is_wide(X: Any) -> bool:
    if isinstance(X, list | tuple):  # a list of rows, rather than of tables
        return all(map(_is_row, X)) and len(set(map(np.shape, X))) == 1
    if sparse.issparse(X):  # the dok format is a dict
        return True
    return not (isinstance(X, Views | Mapping) or (hasattr(X, "obs_names") and hasattr(X, "mod")))


def aligned_labels(y: Any, views: Views, wide: bool = False) -> Array | None:
    """One label per sample. Labels that carry ids are matched by id.

    Beside one ``wide`` table, other labels go by position whatever their index, as in scikit-learn.
    """
    if y is None:
        return None
    has_ids = isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(views.index)
    if has_ids and views.has_ids and not (wide and is_default_index(y.index)):
        lacking = views.index.difference(y.index, sort=False)
        if lacking.empty and y.index.is_unique:
            y = y.loc[views.index]
        elif not (wide or is_default_index(y.index)):
            cause = f"has no label for the id {lacking.tolist()[0]!r}" if len(lacking) else "repeats an id"
            raise ValueError(
                f"y {cause}. Before splitting the samples, put y in their order: y.loc[views.index]. If y has "
                "other ids but is in that order already, give y.to_numpy()."
            )
    labels = np.atleast_1d(np.asarray(y))
    if len(labels) != len(views):
        raise ValueError(f"y has {len(labels)} labels for {len(views)} samples.")
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def in_another_order(y: Any, ids: pd.Index) -> bool:
    """Whether ``y`` carries exactly these ids, but not in their order."""
    if not isinstance(y, pd.Series | pd.DataFrame) or is_default_index(y.index) or is_default_index(ids):
        return False
    same = len(y) == len(ids) and ids.is_unique and bool(ids.isin(y.index).all())
    return same and not ids.equals(y.index)


def _is_row(item: Any) -> bool:
    return item is not None and not isinstance(item, pd.Series) and len(np.shape(item)) < 2


def _parts(split: Any) -> dict[str, Any]:
    if not isinstance(split, Mapping | list | tuple | np.ndarray):
        raise TypeError(f"views= takes a list or dict of widths or of column names; got {split!r}.")
    return named(list(split) if isinstance(split, np.ndarray) else split)


def _splits_by_name(split: Any) -> bool:
    return split is not None and not all(isinstance(part, Integral) for part in _parts(split).values())


def _wide_table(X: Any, split: Any) -> Table:
    """Columns that ``split`` does not list, such as a diagnosis or a date, need not be numbers."""
    if isinstance(X, pd.DataFrame) and _splits_by_name(split):
        listed = {str(column) for part in _parts(split).values() for column in np.ravel(part)}
        X = X.copy(deep=False)
        for position, (name, kind) in enumerate(X.dtypes.items()):
            if str(name) not in listed and not pd.api.types.is_numeric_dtype(kind):
                X.isetitem(position, np.zeros(len(X), np.uint8))
    return as_table(X, "X")


def _split(table: Table, split: Any) -> Views:
    """Divide a wide table by widths or by column names."""
    width = table.values.shape[1]
    parts = _parts([width] if split is None else split)
    if _splits_by_name(split):
        if not all(isinstance(part, list | tuple | pd.Index | np.ndarray) for part in parts.values()):
            raise TypeError(f"views= takes a width or a list of column names for every view; got {split!r}.")
        columns: dict[str, Any] = {name: [str(column) for column in part] for name, part in parts.items()}
        arrays = {name: _select(table.values, table.columns, wanted) for name, wanted in columns.items()}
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
    return views


def _select(values: Any, header: list[str] | None, wanted: list[str]) -> Any:
    if header is None:
        raise ValueError("views= lists column names, but X has none. Give widths, or X as a data frame.")
    position = {name: column for column, name in enumerate(header)}
    if lacking := [name for name in wanted if name not in position]:
        raise ValueError(f"X lacks the columns {_some(lacking)}.")
    if len(position) < len(header):
        raise ValueError("X repeats a column name, so its columns cannot be matched by name.")
    return values[:, [position[name] for name in wanted]]


def _in_order(table: Table, width: int, fitted: list[str] | None, what: str, model: str) -> Any:
    given = table.columns
    if given is not None and fitted is not None and given != fitted:
        lacking, extra = sorted(set(fitted) - set(given)), sorted(set(given) - set(fitted))
        if lacking or extra:
            raise ValueError(
                f"{what} does not have the columns that {model} was fitted on. "
                f"Missing: {_some(lacking)}. Not seen in fit: {_some(extra)}."
            )
        if len(set(fitted)) < len(fitted) or len(given) != width:
            raise ValueError(f"{what} repeats a column name, so its columns must come in the fitted order.")
        return _select(table.values, given, fitted)
    if given is not None and fitted is None:
        numbers = list(map(str, range(width)))
        if given != numbers and set(given) == set(numbers):
            raise ValueError(
                f"{what} has its numbered columns in the order {_some(given)}, but {model} was fitted without "
                "column names. Sort the columns, or give an array to match them by position."
            )
    if (found := table.values.shape[1]) != width:
        raise ValueError(f"{what} has {found} features, but {model} is expecting {width} features as input.")
    return table.values


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more if names else "none"
