"""Put tables together as Views, with the facts and the label of each sample."""

from itertools import combinations
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.cells import UNKNOWN, first_number, to_labels
from mvframe.io.orientation import plain_ids, starts_of
from mvframe.io.records import Request, Table
from mvframe.parts.spelling import listing, mention
from mvframe.views import Views
from mvframe.views.conversion import Converted, told_apart
from mvframe.views.obs import merged_obs

_FEWEST = 10  # in fewer rows or columns, each of these signs may show by chance
_MOST = 1000  # columns to look at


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
    tables = [_with_distinct_names(table, request) for table in tables]
    indexes = [table.ids for table in tables if table.ids is not None]
    if len(indexes) == len(tables) and not all(ids.equals(indexes[0]) and ids.is_unique for ids in indexes):
        views = Views({table.name: _with_ids(table) for table in tables})
    else:
        _check_positions(tables, request)
        masks = [np.ones(len(table), bool) if table.present is None else table.present for table in tables]
        views = Views(
            {table.name: _without_ids(table.values) for table in tables},
            index=indexes[0] if indexes else None,
            columns={t.name: t.columns for t in tables if not isinstance(t.values, pd.DataFrame)},
            present=None if all(map(np.all, masks)) else np.column_stack(masks),
        )
    for table in tables:
        if table.columns and table.feature_ids:
            views.feature_ids[table.name] = dict(zip(table.columns, table.feature_ids, strict=True))
    if len(tables) > 1 and len(indexes) < len(tables):
        request.note("Rows were matched by position.")
    elif len(tables) > 1:
        shared = set.intersection(*map(set, indexes))
        request.note(f"Joined by id: {len(shared)} of {len(views)} ids are in every view.")
    return views


def _with_distinct_names(table: Table, request: Request) -> Table:
    if table.columns is None or (names := told_apart(table.columns)) == table.columns:
        return table
    changed = [new for new, old in zip(names, table.columns, strict=True) if new != old]
    request.note(
        f"{table.name}: features that repeat a name were numbered: {listing(map(repr, changed), 3)}."
    )
    values = table.values.set_axis(names, axis=1) if isinstance(table.values, pd.DataFrame) else table.values
    return attrs.evolve(table, values=values, columns=names)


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
        labels = _aligned(pd.DataFrame({0: source.labels}, dtype=object), source, tables, views, request)[0]
        if unknown := [name for name in labels.unique() if isinstance(name, str) and UNKNOWN.fullmatch(name)]:
            count = labels.isin(unknown).sum()
            request.note(
                f"{source.name}: {listing(map(repr, unknown))} is no class, so {count} samples are unlabelled."
            )
            labels = labels.mask(labels.isin(unknown))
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
    _refuse_slips(merged)
    return to_labels(merged.astype("category"))


def _aligned(
    rows: pd.DataFrame, source: Table, tables: list[Table], views: Views, request: Request
) -> pd.DataFrame:
    """Put labels or obs, which have the rows of ``source``, in the samples' order."""
    if source.ids is None or not views.has_ids:
        if not source.is_view:
            _check_positions([*(table for table in tables if table.is_view), source], request)
        return rows.set_axis(views.index)
    what = "facts" if rows is source.obs else "labels"
    rows = _without_repeats(rows.set_axis(source.ids), f"The {what} in {source.name}", request)
    keys = views.index if views.index.isin(rows.index).any() else _loosely_matched(views.index, rows.index)
    if len(unknown := rows.index.difference(keys.dropna())) == len(rows):
        raise ValueError(
            f"No id of the {what} in {source} is among the samples' ids ({listing(views.index, 2)}). "
            f"Spell the ids alike, or name their column in {mention('id_column')}."
        )
    lacking = views.index[~keys.isin(rows.index)]
    if what == "facts" and len(lacking) and request.obs == source.name:
        request.warn(f"{source.name} has no row for {len(lacking)} samples ({listing(lacking, 3)}).")
    if len(unknown):
        request.note(f"{source.name}: {len(unknown)} ids are in no view ({listing(unknown, 3)}).")
    rows = rows.reindex(keys).set_axis(views.index)
    if keys is not views.index:
        first = keys.notna().argmax()
        request.note(
            f"{source.name}: its ids have another form, so {views.index[first]!r} got {keys[first]!r}."
        )
        if what == "facts" and keys.dropna().has_duplicates and "subject" not in rows:
            rows["subject"] = keys  # such samples are not independent
    return rows


def _loosely_matched(samples: pd.Index, ids: pd.Index) -> pd.Index:
    """For each sample, the id that is its own but for punctuation, or the longest with which its own starts."""
    known = pd.Series(ids, plain_ids(ids))
    known = known[~known.index.duplicated(keep=False)].to_dict()
    found = (next(filter(None, map(known.get, starts_of(own))), None) for own in plain_ids(samples))
    return pd.Index(found, dtype=object)


def _without_repeats(rows: pd.DataFrame, what: str, request: Request) -> pd.DataFrame:
    """Registries repeat a patient's row for each treatment. What the repeats agree on is about the patient."""
    if rows.index.is_unique:
        return rows
    differing = rows.groupby(level=0).nunique() > 1
    left_out = rows.columns[differing.any()]
    if 2 * len(left_out) > rows.shape[1]:
        raise ValueError(
            f"{what} repeat the id {differing.any(axis='columns').idxmax()!r} with other values."
        )
    if len(left_out):
        request.warn(f"{what} have several rows for an id. Left out {listing(left_out)}, where they differ.")
    return rows.drop(columns=left_out).groupby(level=0, sort=False).first()


def check_row_numbers(tables: list[Table], request: Request) -> None:
    """Tables that have no ids but row numbers are matched by those, which is wrong if ids hide elsewhere."""
    numbered = [table for table in tables if table.ids is None or _are_row_numbers(table.ids)]
    if request.id_column is not None or len(numbered) < 2:
        return
    possible_ids = {table: _possible_ids(table) for table in numbered}
    for a, b in combinations(numbered, 2):
        for name in sorted(possible_ids[a].keys() & possible_ids[b].keys()):
            if _are_ids(possible_ids[a][name], possible_ids[b][name]):
                raise ValueError(
                    f"Column {name!r} of {a.name} and {b.name} ({listing(possible_ids[a][name], 3)}) could be ids or "
                    f"a feature. Give {mention('id_column', name)} for ids, or "
                    f"{mention('id_column', 'none' if a.ids is None else 0)} if it is not."
                )
        firsts = {first_number(table.ids) for table in (a, b) if table.ids is not None}
        if len(a) == len(b) >= _FEWEST and firsts == {0, 1}:
            raise ValueError(
                f"The ids of {a.name} and {b.name} count from 0 in one and from 1 in the other. If they only "
                "number the rows, as pandas and R do, every pair is off by one: delete those columns. If they are "
                f"ids, give {mention('id_column', 0)}."
            )


def refuse_a_file_per_sample(tables: list[Table], request: Request) -> None:
    """Many narrow tables with the same thousands of rows and the same columns are samples, not views."""
    forms = {(table.values.shape, tuple(table.columns or ())) for table in tables}
    rows, width = tables[0].values.shape
    is_narrow = rows > _MOST and width <= 6 and tables[0].ids is not None
    if len(tables) >= 4 and len(forms) == 1 and is_narrow and request.orientation is None:
        raise ValueError(
            f"{listing(tables, 2)} look like a file for each sample. Join them into one table with a column for "
            f"each. If they are {len(tables)} views of {rows} samples, give {mention('orientation', 'rows')}."
        )


def _are_row_numbers(ids: pd.Index) -> bool:
    return all(cell.isdecimal() and cell == str(int(cell)) for cell in ids)


def _possible_ids(table: Table) -> dict[str, pd.Series]:
    """The named columns of distinct whole numbers, and those of text that were left out."""
    columns = {} if table.obs is None else dict(table.obs.items())
    if table.columns and type(table.values) is np.ndarray and len(table) > 3:
        head = np.nan_to_num(table.values[:100], nan=0.5, posinf=0.5, neginf=0.5)
        likely = (head % 1 == 0).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(axis=0)
        for j in np.flatnonzero(likely)[:_MOST]:
            columns[table.columns[j]] = pd.Series(table.values[:, j]).convert_dtypes()
    rows = np.arange(len(table)).astype(str) if table.ids is None else table.ids
    distinct = {name: cells for name, cells in columns.items() if 2 * cells.nunique() > len(table)}
    return {name: cells.set_axis(rows).dropna() for name, cells in distinct.items()}


def _are_ids(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether two tables list the same things in a column. In a few rows they must list just the same."""
    shared, size = len(set(ours) & set(theirs)), min(ours.nunique(), theirs.nunique())
    is_numeric = pd.api.types.is_numeric_dtype(ours)
    if is_numeric and size >= _FEWEST and ours.is_unique:
        return 2 * shared > size
    agree = set(ours.items()) & set(theirs.items())
    return len(agree) < shared and (shared == size if is_numeric else 2 * shared > size)


def _refuse_slips(labels: pd.Series) -> None:
    """A slip in typing would make a class of its own. Short codes, such as Aa and AA, do differ by case."""
    classes = pd.Series([label for label in labels.dropna().unique() if isinstance(label, str)], dtype=object)
    plain = classes.str.casefold().str.rstrip(".,;:")
    if alike := sorted(classes[plain.duplicated(keep=False) & (plain.str.len() > 2)], key=str.casefold):
        raise ValueError(
            f"The labels {listing(map(repr, alike))} differ only in case or in a last mark. Spell them alike if they "
            "are one class, and rename one if they are not."
        )
