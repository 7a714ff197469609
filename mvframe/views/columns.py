"""Giving a view of new data the columns that a model was fitted on."""

import copy
import warnings
from itertools import compress
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix
from mvframe.exceptions import DataWarning
from mvframe.parts.spelling import mention
from mvframe.views.categories import Categories, decoded, encoded, level_name, sources, unseen_values
from mvframe.views.container import Views
from mvframe.views.conversion import Converted, told_apart
from mvframe.views.wide import first_few, select_columns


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
        if (
            table.columns is None
            or self.names is None
            or table.columns in (self.names, told_apart(self.names))
        ):
            return self._by_position(table)
        table = attrs.evolve(
            table, columns=as_fitted(table.columns, table.feature_ids, self.names, self.feature_ids)
        )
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
        return (
            values if self.stand_ins is None or not absent.any() else _filled(values, absent, self.stand_ins)
        )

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
        given, numbers = table.columns, list(map(str, range(self.width)))
        if self.names is None and given is not None and given != numbers and set(given) == set(numbers):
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
    kept.arrays, kept.columns, kept.categories = (
        list(views.arrays),
        list(views.columns),
        list(views.categories),
    )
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
