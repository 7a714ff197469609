"""The views and columns that a model was fitted on, and matching new data to them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array
from mvframe.views.categories import Categories, has_text
from mvframe.views.columns import FittedColumns, without_unused_values
from mvframe.views.container import Views, default_names, named
from mvframe.views.conversion import Converted, convert, is_default_index
from mvframe.views.wide import columns_by_view, divide, divide_frame, is_wide, require_columns, splits_by_name

#: For each view, the values that stand in for features that new data lacks.
StandIns: TypeAlias = Sequence[Array] | None


@attrs.frozen(kw_only=True, eq=False)
class Schema:
    """The names, widths and columns of the views that a model was fitted on."""

    names: list[str]
    widths: list[int]
    columns: list[list[str] | None]
    wide_columns: list[str] | None  # the header, if the views came as one wide frame
    categories: list[Categories] = attrs.Factory(lambda self: [{} for _ in self.names], takes_self=True)
    feature_ids: dict[str, dict[str, str]] = attrs.Factory(dict)

    @classmethod
    def of(cls, views: Views, wide_columns: list[str] | None = None) -> "Schema":
        return cls(
            names=views.names,
            widths=[array.shape[1] for array in views.arrays],
            columns=views.columns,
            wide_columns=wide_columns,
            categories=views.categories,
            feature_ids=views.feature_ids,
        )

    def match(self, X: Any, split: Any, model: str, stand_ins: StandIns = None) -> Views:
        """Return new data with the fitted views and columns, in their order. ``model`` is for messages."""
        if is_wide(X):
            return self._match_wide(X, split, model, stand_ins)
        return self.arrange(*self.identify(X, model), model, stand_ins)

    def identify(self, X: Any, model: str) -> tuple[Views, list[int]]:
        """Join a collection of views, and find the position of each among the fitted ones."""
        if isinstance(X, Views):
            if len(X) == 0:
                raise ValueError(f"{model} was given 0 samples, while a minimum of 1 is required.")
            return X, self._positions(X.names, is_dict=False)
        tables = named(X)
        positions = dict(zip(tables, self._positions(list(tables), isinstance(X, Mapping)), strict=True))
        given = {name: table for name, table in tables.items() if table is not None}
        views = Views(X if len(given) == len(tables) else given)
        return views, [positions[name] for name in views.names]

    def arrange(
        self, views: Views, positions: Sequence[int], model: str, stand_ins: StandIns = None
    ) -> Views:
        """Put each view at its position among the fitted ones. A view left out is absent for every sample."""
        arranged = views._copy()
        arranged.names, arranged.columns = list(self.names), list(self.columns)
        arranged.categories, arranged.feature_ids = list(self.categories), self.feature_ids
        arranged.arrays = [sparse.csr_array((len(views), width), dtype=np.float32) for width in self.widths]
        for own, v in enumerate(positions):
            fitted = FittedColumns(
                what=f"View {self.names[v]!r}",
                model=model,
                width=self.widths[v],
                names=self.columns[v],
                categories=self.categories[v],
                feature_ids=self.feature_ids.get(self.names[v], {}),
                stand_ins=None if stand_ins is None else stand_ins[v],
            )
            arranged.arrays[v] = fitted.match(
                Converted(
                    views.arrays[own],
                    views.index,
                    views.columns[own],
                    views.obs,
                    views.categories[own],
                    views.feature_ids.get(views.names[own], {}),
                )
            )
        arranged._declared = np.zeros((len(views), len(self.names)), bool)
        # Stand-ins would hide that a row was all NaN.
        arranged._declared[:, positions] = views.unmasked if stand_ins is None else views.present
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

    def _match_wide(self, X: Any, split: Any, model: str, stand_ins: StandIns) -> Views:
        if split is None and len(self.names) > 1:
            raise ValueError(f"The model was fitted on the views {self.names}, but was given a single table.")
        header = self.wide_columns or (self.columns[0] if split is None else None)
        whole = FittedColumns(
            what="X", model=model, width=len(header or ()) or sum(self.widths), names=header
        )
        if any(self.categories) and isinstance(X, np.ndarray) and X.shape[1:] == (whole.width,):
            X = pd.DataFrame(X, columns=self.wide_columns)
        by_view = stand_ins is not None or any(self.categories) or splits_by_name(split)
        if header and isinstance(X, pd.DataFrame) and (has_text(X) or (by_view and _has_names(X, header))):
            given = [str(column) for column in X.columns]
            if split is not None and stand_ins is None and not splits_by_name(split):
                whole.check_names(given)
            columns = {"X": given} if split is None else columns_by_view(split, header, whole.width)
            return self.arrange(divide_frame(X, columns), range(len(self.names)), model, stand_ins)
        table = convert(X, "X")
        if split is None and stand_ins is not None:
            whole = attrs.evolve(whole, stand_ins=stand_ins[0])
        whole = attrs.evolve(whole, feature_ids=self.feature_ids.get(self.names[0], {}))
        if not (splits_by_name(split) and table.columns):
            table = attrs.evolve(table, values=whole.match(table), columns=header)
        return divide(table, dict(zip(self.names, self.widths, strict=True)) if split is None else split)


def as_views(X: Any, split: Any = None) -> tuple[Views, Schema]:
    """Take a Views, a list, dict or MuData of views, or one wide table that ``split`` divides."""
    header = None
    if isinstance(X, pd.DataFrame) and has_text(X):
        header = [str(column) for column in X.columns]
        columns = columns_by_view(split, header, len(header))
        require_columns(header, [name for names in columns.values() for name in names])
        views = divide_frame(X, columns)
    elif is_wide(X):
        table = convert(X, "X")
        views, header = divide(table, split), table.columns
    elif split is not None:
        raise ValueError("views= divides one wide table, but X is already a collection of views.")
    elif not isinstance(X, Views) and (absent := [k for k, view in named(X).items() if view is None]):
        raise ValueError(f"View {absent[0]!r} is None. A view can be left out of new data, but not of a fit.")
    else:
        views = without_unused_values(X if isinstance(X, Views) else Views(X))
    return views, Schema.of(views, header)


def _has_names(frame: pd.DataFrame, header: list[str]) -> bool:
    return not is_default_index(frame.columns) or header == list(map(str, frame.columns))
