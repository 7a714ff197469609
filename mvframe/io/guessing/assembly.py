"""Put tables together as Views, with one label for each sample."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.guessing.suspicions import warn_of_labels
from mvframe.io.guessing.text import to_labels
from mvframe.io.records import Request, Table, listing
from mvframe.parts.spelling import mention
from mvframe.views import Views
from mvframe.views.conversion import Converted
from mvframe.views.obs import merged_obs


def drop_blank_rows(tables: list[Table], request: Request) -> list[Table]:
    """Without ids, a row of bare separators is a missing view if other tables have a sample in its place."""
    gappy = [table.blank for table in tables if table.blank is not None]
    if not gappy:
        return tables
    counts = [len(table) for table in tables if table.blank is None]
    n = counts[0] if counts else max(len(np.trim_zeros(~blank, "b")) for blank in gappy)
    aligned = not counts and all(len(blank) >= n for blank in gappy)
    everywhere = np.all([blank[:n] for blank in gappy], axis=0) if aligned else np.zeros(n, dtype=bool)

    def trimmed(table: Table) -> Table:
        if table.blank is None:
            return table
        in_place = len(table) >= n and table.blank[n:].all()
        keep = np.flatnonzero(~everywhere if in_place else ~table.blank)
        if len(keep) < len(table):
            request.note(f"{table.name}: skipped {len(table) - len(keep)} empty rows.")
        return table.take(keep)

    return [trimmed(table) for table in tables]


def join_views(tables: list[Table], request: Request) -> Views:
    names = [table.name for table in tables]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Two views are named {repeated[0]!r}. Rename a file, or name its view: NAME=PATH in a command, "
            "or a dict from name to path in Python."
        )
    indexes = [table.ids for table in tables if table.ids is not None]
    if len(indexes) == len(tables) and not all(ids.equals(indexes[0]) and ids.is_unique for ids in indexes):
        views = Views({table.name: _with_ids(table) for table in tables})
    else:
        _check_positions(tables, request)
        masks = [np.ones(len(table), bool) if table.present is None else table.present for table in tables]
        views = Views(
            {table.name: _without_ids(table.values) for table in tables},
            index=indexes[0] if indexes else None,
            columns={
                table.name: table.columns for table in tables if not isinstance(table.values, pd.DataFrame)
            },
            present=None if all(map(np.all, masks)) else np.column_stack(masks),
        )
    if len(tables) > 1:
        shared = len(set.intersection(*map(set, indexes))) if len(indexes) == len(tables) else None
        request.note(
            "Rows were matched by position."
            if shared is None
            else f"Joined by id: {shared} of {len(views)} ids are in every view."
        )
    return views


def _without_ids(values: Any) -> Any:
    return values.reset_index(drop=True) if isinstance(values, pd.DataFrame) else values


def _with_ids(table: Table) -> Converted | pd.DataFrame:
    if isinstance(table.values, pd.DataFrame):
        return table.values.set_axis(table.ids)
    if table.present is None:
        return Converted(table.values, table.ids, table.columns)
    return Converted(table.values[table.present], pd.Index(table.ids)[table.present], table.columns)


def _check_positions(tables: list[Table], request: Request) -> None:
    """Matching rows by position needs equal counts, and no ids that say otherwise."""
    if len({len(table) for table in tables}) > 1:
        raise ValueError(
            f"The numbers of rows differ: {listing(tables)}. Check {mention('orientation')} and "
            f"{mention('header')}, or give every table a column of ids."
        )
    indexes = [table.ids for table in tables if table.ids is not None]
    without = [table.name for table in tables if table.ids is None]
    if indexes and without:
        if not all(ids.equals(indexes[0]) for ids in indexes):
            raise ValueError(
                f"There are no ids in {listing(without)}, and the other tables differ in their order of ids. "
                f"Add a column of ids, or name it with {mention('id_column')}."
            )
        request.warn(f"There are no ids in {listing(without)}: rows were matched by position.")


def join_obs(tables: list[Table], views: Views, request: Request) -> pd.DataFrame:
    """Gather what the files say about each sample. Namesakes that disagree are told apart by their file."""
    sources = {t.name: _aligned(t.obs, t, tables, views, request) for t in tables if t.obs is not None}
    if not sources:
        return views.obs
    obs = merged_obs(sources, pd.DataFrame(), views.index) if len(sources) > 1 else sources.popitem()[1]
    request.note(f"Facts about the samples (obs): {listing(obs)}.")
    return obs


def join_labels(tables: list[Table], views: Views, request: Request) -> NDArray[Any] | None:
    """Give each sample its label, by id where there are ids. Several sources must agree."""
    sources = [table for table in tables if table.labels is not None]
    if not sources:
        return None
    merged = pd.Series(None, index=views.index, dtype=object)
    for source in sources:
        labels = _aligned(pd.Series(source.labels, dtype=object), source, tables, views, request)
        if (clash := merged.notna() & labels.notna() & (merged != labels)).any():
            raise ValueError(
                f"{listing(table.name for table in sources)} give different labels to sample "
                f"{clash.idxmax()!r}. Name the ones to use with {mention('labels')}."
            )
        merged = merged.where(merged.notna(), labels)
    unlabelled = int(merged.isna().sum())
    request.note(
        f"Labels from {listing(table.name for table in sources)}: {merged.nunique()} classes"
        + (f"; {unlabelled} of {len(merged)} samples have no label." if unlabelled else ".")
    )
    found = to_labels(merged)
    warn_of_labels(found, views, request)
    return found


def _aligned(rows: Any, source: Table, tables: list[Table], views: Views, request: Request) -> Any:
    """Put a series of labels or a frame of obs, which has the rows of `source`, in the samples' order."""
    if source.ids is None or not views.has_ids:
        if not source.is_view:
            _check_positions([*(table for table in tables if table.is_view), source], request)
        return rows.set_axis(views.index)
    what = "labels" if isinstance(rows, pd.Series) else "facts"
    if source.ids.has_duplicates:
        repeated = source.ids[source.ids.duplicated()][0]
        raise ValueError(f"The {what} in {source.name} repeat the id {repeated!r}.")
    unknown = source.ids.difference(views.index)
    if len(unknown) == len(source):
        raise ValueError(
            f"No id of the {what} in {source} is among the samples' ids ({listing(views.index, 2)}). "
            f"Check {mention('id_column')} and {mention('orientation')}."
        )
    if what == "facts" and len(lacking := views.index.difference(source.ids)) and request.obs == source.name:
        request.warn(f"{source.name} has no row for {len(lacking)} samples ({listing(lacking, 3)}).")
    if len(unknown):
        request.note(f"{source.name}: {len(unknown)} ids are in no view ({listing(unknown, 3)}).")
    return rows.set_axis(source.ids).reindex(views.index)
