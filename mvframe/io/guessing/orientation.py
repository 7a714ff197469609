"""Decide for each table whether its rows or its columns are the samples."""

import re
from collections.abc import Sequence
from itertools import combinations, compress
from typing import NoReturn

import numpy as np
from scipy import sparse

from mvframe.io.guessing.long_ids import refuse_longer_ids, shortened, with_short_ids
from mvframe.io.guessing.text import FEATURE_FACT, LABEL_HEADING, to_labels
from mvframe.io.records import Request, Table, listing
from mvframe.parts.spelling import mention
from mvframe.views.joining import respelled

# Tables share column names like f0, f1, ... without sharing anything else.
_NUMBERED = re.compile(r"(?:|[fvxc]|pc|col|column|dim|var|feat|feature|gene)[ _.]?(\d+)", re.IGNORECASE)
# Fewer columns than this are more likely a few features than a few samples.
_FEWEST_SAMPLES = 10

Plan = list[bool]  # for each table, whether to transpose it


def orient(tables: list[Table], request: Request, *, one_file: bool) -> list[Table]:
    """Return the tables with samples in rows."""
    if request.id_parts is None:
        refuse_longer_ids(tables)
    if request.orientation is None:
        plan = _guess([shortened(table, request.id_parts) for table in tables], request, one_file)
    else:
        plan = [request.orientation == "columns" and table.rows_are != "settled" for table in tables]
    tables = [turn(table, request) if turned else table for table, turned in zip(tables, plan, strict=True)]
    return [with_short_ids(table, request) for table in tables]


def turn(table: Table, request: Request) -> Table:
    """Transpose a features-by-samples table. One of its rows may be the labels."""
    if not (isinstance(table.values, np.ndarray) or sparse.issparse(table.values)):
        raise ValueError(f"{table} has samples in columns, but a zarr array must have them in rows.")
    request.note(f"{table.name}: the samples are in the columns, so it was transposed.")
    values, labels, samples = table.values.T, None, table.columns
    facts = [FEATURE_FACT.fullmatch(name) is not None for name in samples or ()]
    if samples and any(facts) and not all(facts):
        request.warn(
            f"{table.name}: left out {listing(compress(samples, facts))}, as facts about the features."
        )
        kept = np.flatnonzero(np.logical_not(facts))
        values, samples = values[kept], [samples[i] for i in kept]
    columns = None if table.ids is None else list(table.ids)
    label_row = request.labels or next(filter(LABEL_HEADING.fullmatch, columns or ()), None)
    if columns and label_row in columns and isinstance(values, np.ndarray):
        j = columns.index(label_row)
        values, labels = np.delete(values, j, axis=1), to_labels(values[:, j])
        del columns[j]
    return Table(name=table.name, values=values, ids=samples, columns=columns, labels=labels)


def _guess(tables: list[Table], request: Request, one_file: bool) -> Plan:
    as_read = [False] * len(tables)
    if settled := [table for table in tables if table.rows_are == "settled"]:
        anchor = max(settled, key=lambda table: (table.ids is not None, table.is_view))
        return _match(tables, anchor, False) or _unmatched(tables)
    by_rows, by_columns = (_match(tables, tables[0], turned) for turned in (False, True))
    hints = {table.rows_are for table in tables}
    named = all(table.ids is not None for table in tables)

    if by_rows and by_columns:
        if "features" in hints and "samples" not in hints:
            return by_columns
        if by_rows != as_read and by_columns == [not turned for turned in by_rows] and not named:
            _refuse(tables, "either side could be the samples")
        same_columns = all(set(table.columns or ()) == set(tables[0].columns or ()) for table in tables)
        if named and same_columns and "samples" not in hints and not _same_ids(tables):
            _refuse(tables, "they share all their column names, and only some row names")
        both_shared = named and same_columns and len(tables) > 1 and "samples" not in hints
        doubtful = ("either" in hints or both_shared) and min(tables[0].values.shape) >= _FEWEST_SAMPLES
        (request.warn if doubtful else request.note)(
            f"Took the rows as the samples; if the columns are, set {mention('orientation')} to 'columns'."
        )
        return by_rows
    if by_columns and all(by_columns):
        # Training and test rows, given as two views by mistake, look just like this.
        plausible = one_file and tables[0].values.shape[1] >= _FEWEST_SAMPLES
        if "samples" in hints or not (named or plausible):
            _refuse(tables, "their rows are not the same samples")
        if named and "features" not in hints:
            columns = [set(table.columns or ()) for table in tables]
            if 2 * len(set.intersection(*columns)) < min(map(len, columns)):
                _refuse(tables, "they share no id, and few column names")
            request.warn(
                "Took the columns as the samples, since the tables share column names and no row name. If "
                "the rows are the samples, these are different samples, not views of the same ones."
            )
    return by_rows or by_columns or _unmatched(tables)


def _same_ids(tables: list[Table]) -> bool:
    return len({frozenset(_names(table, False) or ()) for table in tables}) == 1


def _names(table: Table, turned: bool) -> Sequence[str] | None:
    if turned:
        return table.columns
    return None if table.ids is None else table.ids.tolist()


def _can_turn(table: Table) -> bool:
    """Only a table with names on both sides, or on neither, is transposed unasked."""
    if table.rows_are == "settled" or (table.ids is None) != (table.columns is None):
        return False
    numbers = [_NUMBERED.fullmatch(name) for name in table.columns or ()]
    numbered = all(numbers) and any(match and int(match[1]) <= 1 for match in numbers)
    return table.rows_are == "features" or not numbered


def _match(tables: list[Table], anchor: Table, anchor_turned: bool) -> Plan | None:
    """Find in each table the side that has the same samples as this side of the anchor."""
    if anchor_turned and not _can_turn(anchor):
        return None
    samples = _names(anchor, anchor_turned)

    def fit(table: Table, turned: bool) -> int:
        names = _names(table, turned)
        if turned and not _can_turn(table):
            return 0
        if samples is None or names is None:
            return int(table.values.shape[turned] == anchor.values.shape[anchor_turned])
        return len(set(samples).intersection(names))

    fits = [(fit(table, False), fit(table, True)) for table in tables]
    if not all(map(any, fits)):
        return None
    return [columns > rows or (columns == rows and anchor_turned) for rows, columns in fits]


def _unmatched(tables: list[Table]) -> Plan:
    """Leave tables with ids to the join, which may still link them through a third."""
    if any(table.ids is None for table in tables):
        _refuse(tables, "their numbers of rows differ, and without ids in each they cannot be joined")
    ids = [set(_names(table, False) or ()) for table in tables if table.is_view]
    if len(ids) > 1 and all(a.isdisjoint(b) for a, b in combinations(ids, 2)):
        names = [[*(_names(table, False) or ()), *(table.columns or ())] for table in tables[:2]]
        if alike := respelled(*names):
            raise ValueError(
                f"{tables[0].name} and {tables[1].name} share no id: one has {alike[0][0]!r} where the other has "
                f"{alike[0][1]!r}. Spell the ids alike."
            )
        _refuse(
            tables, f"they share no id. Spell the ids alike, or name their column in {mention('id_column')}"
        )
    return [False] * len(tables)


def _refuse(tables: list[Table], reason: str) -> NoReturn:
    raise ValueError(
        f"Cannot line up {listing(tables)}: {reason}. Set {mention('orientation')} to 'rows' or 'columns' to "
        f"say where the samples are, or choose the views with {mention('variables')}."
    )
