"""The views and columns that a model was fitted on, and matching new data to them."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix
from mvframe.exceptions import DataWarning
from mvframe.parts.spelling import first_few, mention
from mvframe.views.categories import (
    Categories,
    decoded,
    encoded,
    has_text,
    level_name,
    sources,
    unseen_values,
)
from mvframe.views.container import Views, default_names, is_mudata, named
from mvframe.views.conversion import Converted, convert, is_default_index, told_apart
from mvframe.views.wide import (
    columns_by_view,
    divide,
    divide_frame,
    require_columns,
    select_columns,
    splits_by_name,
)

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
            arranged.arrays[v] = fitted.match(view_of(views, own))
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
        width = len(header or ()) or sum(self.widths)
        whole = FittedColumns(what="X", model=model, width=width, names=header)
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


def view_of(views: Views, v: int) -> Converted:
    ids = views.feature_ids.get(views.names[v], {})
    return Converted(views.arrays[v], views.index, views.columns[v], views.obs, views.categories[v], ids)


def _has_names(frame: pd.DataFrame, header: list[str]) -> bool:
    return not is_default_index(frame.columns) or header == list(map(str, frame.columns))


@attrs.frozen(kw_only=True, eq=False)
class FittedColumns:
    """The columns of one view, or of one wide table. ``what`` and ``model`` are for messages."""

    what: str
    model: str
    width: int
    names: list[str] | None
    categories: Categories = attrs.Factory(dict)
    feature_ids: dict[str, str] = attrs.Factory(dict)
    stand_ins: Array | None = None  # a value for each column that may be absent; None refuses any difference

    def match(self, table: Converted) -> Matrix:
        """The table's values in these columns."""
        as_read = told_apart(self.names or [])
        if not (table.columns and self.names) or table.columns in (self.names, as_read):
            return self._by_position(table)
        renamed = as_fitted(table.columns, table.feature_ids, self.names, self.feature_ids)
        table = attrs.evolve(table, columns=renamed)
        if self.categories or table.categories:
            table = self._recoded(table)
        given = table.columns or []
        self.check_names(given)
        if len(set(self.names)) < len(self.names) or len(set(given)) < len(given):
            raise ValueError(
                f"{self.what} repeats a column name, so its columns must come in the fitted order."
            )
        absent = ~pd.Index(self.names).isin(given)
        wanted = [given[0] if lacks else name for name, lacks in zip(self.names, absent, strict=True)]
        values = select_columns(table.values, given, wanted)
        if self.stand_ins is None or not absent.any():
            return values
        return _filled(values, absent, self.stand_ins)

    def check_names(self, given: list[str]) -> None:
        """Refuse other names than the fitted ones, or else say what is done about them."""
        source, fitted = sources(self.categories), set(self.names or ())
        lacking = sorted({source.get(name, name) for name in fitted - set(given)})
        extra = sorted(set(given) - fitted)
        if not (lacking or extra):
            return
        difference = f"Missing: {first_few(lacking)}. Not seen in fit: {first_few(extra)}."
        shares_none = fitted.isdisjoint(given)
        if self.stand_ins is None or shares_none:
            advice = f" To ignore extra features and fill absent ones, set {mention('align_features', True)}."
            raise ValueError(
                f"{self.what} does not have the columns that {self.model} was fitted on. {difference}"
                + ("" if shares_none else advice)
            )
        total = len({source.get(name, name) for name in fitted})
        warnings.warn(
            f"{self.what}: filled {len(lacking):,} absent features of {total:,} with typical training values, and "
            f"ignored {len(extra):,} extra ones. {difference}",
            DataWarning,
            stacklevel=2,
        )

    def _by_position(self, table: Converted) -> Matrix:
        given = table.columns if self.names is None else None
        numbers = list(map(str, range(self.width))) if given else []
        if given and given != numbers and set(given) == set(numbers):
            raise ValueError(
                f"{self.what} has its numbered columns in the order {first_few(given)}, but {self.model} was fitted "
                "without column names. Sort the columns, or give an array to match them by position."
            )
        if self.names is None and table.categories:
            raise ValueError(
                f"{self.what} has text in {first_few(list(table.categories))}, but {self.model} was fitted on numbers."
            )
        if (found := table.values.shape[1]) != self.width:
            raise ValueError(
                f"{self.what} has {found} features, but {self.model} is expecting {self.width} features as input."
            )
        return table.values

    def _recoded(self, table: Converted) -> Converted:
        """New data finds categories of its own. Go back to its text, and code that as the fit did."""
        frame = decoded(pd.DataFrame(np.asarray(table.values), table.ids, table.columns), table.categories)
        if table.obs is not None:
            taken_for_ids = [name for name, own in table.categories.items() if not own and name in table.obs]
            frame = frame.assign(**{name: table.obs[name].to_numpy() for name in taken_for_ids})
        for name, cells in unseen_values(frame, self.categories).items():
            warnings.warn(
                f"{self.what}, column {name!r}: {len(cells):,} samples have a value that the fit did not see "
                f"({first_few(list(cells.unique()))}). They count as having none of the known values.",
                DataWarning,
                stacklevel=2,
            )
        known = {*self.categories, *(self.names or ())}
        extra = [name for name in frame if name not in known]
        frame = frame.assign(**dict.fromkeys(extra, 0))  # only their names matter, and they may hold text
        numbers = encoded(frame, self.categories, self.what)
        return Converted(numbers.to_numpy(), table.ids, list(numbers.columns))


def as_fitted(
    given: list[str], given_ids: dict[str, str], fitted: list[str], fitted_ids: dict[str, str]
) -> list[str]:
    """Give new features their fitted names where they have the same id, or else a name that differs only in case."""
    for key in (lambda name, ids: ids.get(name, name), lambda name, ids: name.casefold()):
        if not (lacking := set(fitted).difference(given)):
            break
        extra = set(given).difference(fitted)
        ours, theirs = (
            pd.Series({name: key(name, ids) for name in names}, dtype=object).drop_duplicates(keep=False)
            for names, ids in ((lacking, fitted_ids), (extra, given_ids))
        )
        renamed = theirs.map(dict(zip(ours, ours.index, strict=True))).dropna().to_dict()
        given = [renamed.get(name, name) for name in given]
    return given


def without_unused_values(views: Views) -> Views:
    """Drop the categories' values that none of these samples has, as after selecting rows."""
    if not any(views.categories):
        return views
    kept = copy.copy(views)
    kept.arrays, kept.columns, kept.categories = views.arrays[:], views.columns[:], views.categories[:]
    for v, (names, categories) in enumerate(zip(views.columns, views.categories, strict=True)):
        if names and categories:
            is_used = np.asarray((views.arrays[v][views.present[:, v]] == 1).any(axis=0))
            used = set(compress(names, is_used))
            kept.categories[v] = {
                column: [value for value in values if level_name(column, value) in used] or values
                for column, values in categories.items()
            }
            unused = sources(categories).keys() - sources(kept.categories[v])
            kept.columns[v] = remaining = [name for name in names if name not in unused]
            kept.arrays[v] = select_columns(views.arrays[v], names, remaining)
    return kept


def _filled(values: Any, absent: Array, stand_ins: Array) -> Matrix:
    if not sparse.issparse(values):
        return np.where(absent, stand_ins.astype(np.result_type(values.dtype, np.float32)), values)
    every_row = sparse.csr_array(np.ones((values.shape[0], 1)))
    kept = values @ sparse.diags_array((~absent).astype(float)).tocsr()
    return kept + every_row @ sparse.csr_array(np.where(absent, stand_ins, 0)[None])


def is_wide(X: Any) -> bool:
    if isinstance(X, list | tuple):  # a list of rows, rather than of tables
        return all(map(_is_row, X)) and len(set(map(np.shape, X))) == 1
    if sparse.issparse(X):  # the dok format is a dict
        return True
    return not (isinstance(X, Views | Mapping) or is_mudata(X))


def _is_row(item: Any) -> bool:
    return item is not None and not isinstance(item, pd.Series) and len(np.shape(item)) < 2
