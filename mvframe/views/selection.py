"""The part of the views that a model uses, and finding that part in new data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, Matrix
from mvframe.views.categories import sources
from mvframe.views.columns import as_fitted
from mvframe.views.container import Views
from mvframe.views.conversion import is_default_index
from mvframe.views.schema import Schema
from mvframe.views.wide import divide_frame, first_few, is_wide, select_columns


@attrs.frozen(kw_only=True, eq=False)
class Selection:
    """Which of the ``whole`` training views a model uses. With ``features``, also which columns of each."""

    whole: Schema
    views: list[int]
    features: dict[int, Array] | None = None

    def names(self, view: int) -> list[str]:
        """The used features of a view. Those without names go by their positions."""
        names = self.whole.columns[view] or list(map(str, range(self.whole.widths[view])))
        return names if self.features is None else [names[j] for j in self.features[view]]

    def match(self, X: Any, split: Any, model: str) -> Views:
        """The used part of new data, which may have all the rest or none of it."""
        if isinstance(X, Views) and len(X) and X.names == [self.whole.names[v] for v in self.views]:
            return self.take(X, self.views, model)  # even if they look like the start of a list
        if not is_wide(X):
            return self.take(*self.whole.identify(X, model), model)
        if isinstance(X, pd.DataFrame) and all(self.whole.columns) and not is_default_index(X.columns):
            header = set(map(str, X.columns))
            if found := [v for v in self.views if header & set(self._source_names(v))]:
                columns = {self.whole.names[v]: self._source_names(v) for v in found}
                return self.take(divide_frame(X, columns), found, model)
        return self.take(self.whole.match(X, split, model), range(len(self.whole.names)), model)

    def take(self, given: Views, positions: Sequence[int], model: str) -> Views:
        """The used part of views whose ``positions`` among the whole are known."""
        owns = [own for own, v in enumerate(positions) if v in self.views]
        if not owns:
            used = [self.whole.names[v] for v in self.views]
            raise ValueError(f"{model} needs one of the views {used}, but was given only {given.names}.")
        return self._part(given, {positions[own]: own for own in owns}, model)

    def is_one_table(self, given: Views) -> bool:
        """Whether this is a single table with the chosen features of several views."""
        if self.features is None or len(given.names) > 1 or len(self.views) == 1:
            return False
        names = [name for v in self.views for name in self.names(v)]
        return len(set(names)) == len(names) and set(names) <= set(given.columns[0] or ())

    def divide(self, table: Views, model: str) -> Views:
        """Divide such a table."""
        return self._part(table, dict.fromkeys(self.views, 0), model)

    def _source_names(self, view: int) -> list[str]:
        source = sources(self.whole.categories[view])
        return list(dict.fromkeys(source.get(name, name) for name in self.names(view)))

    def _part(self, given: Views, owns: dict[int, int], model: str) -> Views:
        part = given._copy()
        part.matched_to = None
        part.names = [self.whole.names[v] for v in owns]
        part._declared = given.unmasked[:, list(owns.values())]
        if self.features is None:
            part.arrays = [given.arrays[own] for own in owns.values()]
            part.columns = [given.columns[own] for own in owns.values()]
            part.categories = [given.categories[own] for own in owns.values()]
        else:
            part.arrays = [self._chosen(given, own, v, self.features[v], model) for v, own in owns.items()]
            part.columns = [self.names(v) for v in owns]
            part.categories = [{} for _ in owns]
        return part

    def _chosen(self, given: Views, own: int, view: int, features: Array, model: str) -> Matrix:
        values, header, fitted = given.arrays[own], given.columns[own], self.whole.columns[view]
        what, wanted = f"View {self.whole.names[view]!r}", self.names(view)
        if header and fitted:
            ids = (
                given.feature_ids.get(given.names[own], {}),
                self.whole.feature_ids.get(self.whole.names[view], {}),
            )
            header = as_fitted(header, ids[0], fitted, ids[1])
        if header == wanted:
            return values
        by_name = header is not None and header != fitted and (fitted or set(wanted) <= set(header))
        if header is None or not by_name:
            if values.shape[1] != self.whole.widths[view]:
                raise ValueError(
                    f"{what} has {values.shape[1]} features, but {model} is expecting {self.whole.widths[view]} "
                    f"features as input, or a data frame with the columns {first_few(wanted)}."
                )
            return values[:, features]
        # New samples have no column for a category's value that none of them has.
        source, present = sources(self.whole.categories[view]), set(header)
        absent = np.array([name not in present for name in wanted])
        lacking = [
            name for name in wanted if name not in present and source.get(name) not in given.categories[own]
        ]
        if lacking:
            raise ValueError(f"{what} lacks features that {model} uses: {first_few(lacking)}.")
        relevant = np.flatnonzero(pd.Index(header).isin(wanted))  # other names may repeat
        if not absent.any():
            return select_columns(values[:, relevant], [header[j] for j in relevant], wanted)
        return pd.DataFrame(values, columns=header).reindex(columns=wanted, fill_value=0).to_numpy()
