"""The views and columns that a model was fitted on, and matching new data to them."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.views.container import Views, default_names, named
from mvframe.views.conversion import Converted
from mvframe.views.wide import convert_wide, divide, first_few, is_wide, select_columns, splits_by_name


@attrs.frozen(kw_only=True, eq=False)
class Schema:
    """The names, widths and columns of the views that a model was fitted on."""

    names: list[str]
    widths: list[int]
    columns: list[list[str] | None]
    wide_columns: list[str] | None  # the header, if the views came as one wide frame

    @classmethod
    def of(cls, views: Views, wide_columns: list[str] | None = None) -> "Schema":
        widths = [array.shape[1] for array in views.arrays]
        return cls(names=views.names, widths=widths, columns=views.columns, wide_columns=wide_columns)

    def match(self, X: Any, split: Any, model: str) -> Views:
        """Return new data with the fitted views and columns, in their order. ``model`` is for messages."""
        if is_wide(X):
            return self._match_wide(convert_wide(X, split), split, model)
        if isinstance(X, Views):
            if len(X) == 0:
                raise ValueError(f"{model} was given 0 samples, while a minimum of 1 is required.")
            return self.arrange(X, self._positions(X.names, is_dict=False), model)
        sources = named(X)
        positions = dict(zip(sources, self._positions(list(sources), isinstance(X, Mapping)), strict=True))
        given = {name: source for name, source in sources.items() if source is not None}
        views = Views(X if len(given) == len(sources) else given)
        return self.arrange(views, [positions[name] for name in views.names], model)

    def arrange(self, views: Views, positions: Sequence[int], model: str) -> Views:
        """Put each view at its position among the fitted ones. A view left out is absent for every sample."""
        arranged = views[:]
        arranged.names, arranged.columns = list(self.names), list(self.columns)
        arranged.arrays = [sparse.csr_array((len(views), width), dtype=np.float32) for width in self.widths]
        for values, columns, v in zip(views.arrays, views.columns, positions, strict=True):
            table, what = Converted(values, None, columns), f"View {self.names[v]!r}"
            arranged.arrays[v] = _in_order(table, self.widths[v], self.columns[v], what, model)
        arranged._declared = np.zeros((len(views), len(self.names)), bool)
        arranged._declared[:, positions] = views.unmasked
        return arranged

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

    def _match_wide(self, table: Converted, split: Any, model: str) -> Views:
        if split is None and len(self.names) > 1:
            raise ValueError(f"The model was fitted on the views {self.names}, but was given a single table.")
        if splits_by_name(split):
            header = [column for columns in self.columns for column in columns or ()]
            if table.columns is None:
                _in_order(table, len(self.wide_columns or ()), None, "X", model)
            values = select_columns(table.values, table.columns or self.wide_columns, header)
        else:
            header = self.wide_columns or (self.columns[0] if len(self.names) == 1 else None) or []
            values = _in_order(table, sum(self.widths), header or None, "X", model)
        table = attrs.evolve(table, values=values, columns=header or None)
        return divide(table, dict(zip(self.names, self.widths, strict=True)))


def as_views(X: Any, split: Any = None) -> tuple[Views, Schema]:
    """Take a Views, a list, dict or MuData of views, or one wide table that ``split`` divides."""
    header = None
    if is_wide(X):
        table = convert_wide(X, split)
        views, header = divide(table, split), table.columns
    elif split is not None:
        raise ValueError("views= divides one wide table, but X is already a collection of views.")
    elif not isinstance(X, Views) and (absent := [k for k, view in named(X).items() if view is None]):
        raise ValueError(f"View {absent[0]!r} is None. A view can be left out of new data, but not of a fit.")
    else:
        views = X if isinstance(X, Views) else Views(X)
    return views, Schema.of(views, header)


def _in_order(table: Converted, width: int, fitted: list[str] | None, what: str, model: str) -> Any:
    given = table.columns
    if given is not None and fitted is not None and given != fitted:
        lacking, extra = sorted(set(fitted) - set(given)), sorted(set(given) - set(fitted))
        if lacking or extra:
            raise ValueError(
                f"{what} does not have the columns that {model} was fitted on. "
                f"Missing: {first_few(lacking)}. Not seen in fit: {first_few(extra)}."
            )
        if len(set(fitted)) < len(fitted) or len(given) != width:
            raise ValueError(f"{what} repeats a column name, so its columns must come in the fitted order.")
        return select_columns(table.values, given, fitted)
    if given is not None and fitted is None:
        numbers = list(map(str, range(width)))
        if given != numbers and set(given) == set(numbers):
            raise ValueError(
                f"{what} has its numbered columns in the order {first_few(given)}, but {model} was fitted without "
                "column names. Sort the columns, or give an array to match them by position."
            )
    if (found := table.values.shape[1]) != width:
        raise ValueError(f"{what} has {found} features, but {model} is expecting {width} features as input.")
    return table.values
