"""The part of the views that a model uses, and which of its views each new table is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, Matrix
from mvframe.parts.spelling import first_few, mention
from mvframe.views.categories import sources
from mvframe.views.container import Views
from mvframe.views.conversion import is_default_index
from mvframe.views.schema import Schema, as_fitted, is_wide
from mvframe.views.wide import divide_frame, select_columns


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
            ids = self.whole.feature_ids.get(self.whole.names[view], {})
            header = as_fitted(header, given.feature_ids.get(given.names[own], {}), fitted, ids)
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
        absent = [name for name in wanted if name not in present]
        if lacking := [name for name in absent if source.get(name) not in given.categories[own]]:
            raise ValueError(f"{what} lacks features that {model} uses: {first_few(lacking)}.")
        relevant = np.flatnonzero(pd.Index(header).isin(wanted))  # other names may repeat
        if not absent:
            return select_columns(values[:, relevant], [header[j] for j in relevant], wanted)
        return pd.DataFrame(values, columns=header).reindex(columns=wanted, fill_value=0).to_numpy()


@attrs.frozen
class Outline:
    """What is known of a view without its values."""

    name: str
    width: int
    columns: frozenset[str] | None
    ids: frozenset[str] = frozenset()  # of the features

    def can_be(self, other: Outline) -> bool:
        return self.columns == other.columns if self.columns and other.columns else self.width == other.width

    def overlaps(self, other: Outline) -> bool:
        """Whether the two share over half of the shorter list of columns."""
        if not (self.columns and other.columns):
            return False
        ours = set(map(str.casefold, self.columns | self.ids))
        theirs = set(map(str.casefold, other.columns | other.ids))
        return len(ours & theirs) > min(len(self.columns), len(other.columns)) / 2

    def __str__(self) -> str:
        return f"{self.name!r} ({self.width} features)"


def outlines(schema: Schema) -> list[Outline]:
    """Categories go by their column's name, since new data seldom has all their values."""
    headers = []
    for header, categories in zip(schema.columns, schema.categories, strict=True):
        names = frozenset(header or ()).difference(sources(categories)).union(categories)
        headers.append(names or None)
    ids = [frozenset(schema.feature_ids.get(name, {}).values()) for name in schema.names]
    return list(map(Outline, schema.names, schema.widths, headers, ids))


def recognise(given: Sequence[Outline], known: Sequence[Outline]) -> dict[Outline, tuple[Outline, str]]:
    """Give each new view a known one and the reason. The surer rules go first, and only clear cases count."""
    rules: dict[str, Callable[[Outline, Outline], bool]] = {
        "name": lambda new, view: new.name == view.name,
        "column names": lambda new, view: new.columns is not None and new.columns == view.columns,
        "a similar name": lambda new, view: view is _most_alike(new, known),
        "width": Outline.can_be,
        "most column names": Outline.overlaps,
    }
    matches: dict[Outline, tuple[Outline, str]] = {}
    left, free = list(given), list(known)
    for reason, rule in rules.items():
        pairs = [(new, view) for new in left for view in free if rule(new, view)]
        for new, view in pairs:
            if sum(one is new or other is view for one, other in pairs) == 1:
                matches[new] = view, reason
                left.remove(new)
                free.remove(view)

    in_order = all(given.index(new) == known.index(view) for new, (view, _) in matches.items())
    if len(given) == len(known) and in_order and all(map(Outline.can_be, left, free)):
        matches |= {new: (view, "position") for new, view in zip(left, free, strict=True)}
    elif left:
        raise ValueError(_why_unmatched(left[0], free, known))
    return {new: matches[new] for new in given}


def _why_unmatched(new: Outline, free: list[Outline], known: Sequence[Outline]) -> str:
    if candidates := [view for view in free if new.can_be(view)]:
        return (
            f"Cannot tell which file holds which view: {new} fits the model's {', '.join(map(str, candidates))}. "
            f"Say which is which as NAME=PATH, such as {candidates[0].name}=FILE."
        )
    return (
        f"{new} has the columns of no view that the model still lacks. Its views are {', '.join(map(str, known))}. "
        f"Give NAME=PATH to see what differs, or choose the views in a file with {mention('variables')}."
    )


def _most_alike(new: Outline, known: Sequence[Outline]) -> Outline | None:
    """The one view whose name is most like this one's: rna for rna_new or new_rna, and 1_train for 1_test."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", name.lower()))

    def likeness(view: Outline) -> tuple[bool, int]:
        shared = words(view.name) & words(new.name)
        return shared == words(view.name) or new.name.lower().startswith(view.name.lower()), len(shared)

    best = max(map(likeness, known))
    closest = [view for view in known if likeness(view) == best]
    return closest[0] if any(best) and len(closest) == 1 else None
