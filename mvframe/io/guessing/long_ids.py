"""Ids of which one table has a longer form, such as TCGA-AB-1234 and TCGA-AB-1234-01A."""

import re
from collections.abc import Iterable
from itertools import product

import attrs
import pandas as pd

from mvframe.io.records import Request, Table
from mvframe.parts.spelling import mention

_MOST_PARTS = 7


def shortened(table: Table, parts: int | None) -> Table:
    """The table with the names on both sides cut, for as long as either side may be the samples."""
    if parts is None or table.ids is None:
        return table
    return attrs.evolve(
        table, ids=_cut(table.ids, parts), columns=table.columns and _cut(table.columns, parts)
    )


def with_short_ids(table: Table, request: Request) -> Table:
    if request.id_parts is None or table.ids is None:
        return table
    ids = pd.Index(_cut(table.ids, request.id_parts))
    if ids.has_duplicates and table.ids.is_unique:
        short = ids[ids.duplicated()][0]
        one, other, *_ = table.ids[ids == short]
        raise ValueError(
            f"With {mention('id_parts', request.id_parts)}, {one!r} and {other!r} of {table.name} are both {short!r}. "
            "Keep one of them, or more parts."
        )
    return attrs.evolve(table, ids=ids)


def refuse_longer_ids(tables: list[Table]) -> None:
    """Show a pair, if two tables would share their samples only with shorter ids."""
    named = [table for table in tables if table.ids is not None]
    for first, table in product(named[:1], named[1:]):
        sides = list(product(_sides(first), _sides(table)))
        if set(sides[0][0]).intersection(sides[0][1]) or any(
            _overlap(ours, theirs) for ours, theirs in sides
        ):
            continue
        for parts, (ours, theirs) in product(range(_MOST_PARTS, 0, -1), sides):
            a, b = (dict(zip(_cut(side, parts), side, strict=True)) for side in (ours, theirs))
            if 2 * len(a) > len(ours) and 2 * len(b) > len(theirs) and _overlap(list(a), list(b)):
                short = min(a.keys() & b.keys())
                raise ValueError(
                    f"{first.name} has the id {a[short]!r} where {table.name} has {b[short]!r}. If these are one "
                    f"sample, give {mention('id_parts', parts)}, which cuts both to {short!r}."
                )


def _sides(table: Table) -> list[list[str]]:
    """The names that could be the samples'."""
    ids = pd.Index(table.ids).tolist()
    return [ids, table.columns] if table.columns and table.rows_are != "settled" else [ids]


def _overlap(ours: list[str], theirs: list[str]) -> bool:
    return 4 * len(set(ours).intersection(theirs)) > min(len(ours), len(theirs))


def _cut(names: Iterable[str], parts: int) -> list[str]:
    """Keep the first parts of each name. Anything but letters and digits stands between parts."""
    start = re.compile(rf"([\W_]*[^\W_]++){{1,{parts}}}")
    return [found[0] if (found := start.match(name)) else name for name in names]
