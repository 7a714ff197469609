"""Lining up tables: by id where they have ids, and by position where they have none."""

import re
import warnings
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, is_sparse
from mvframe.exceptions import OverlapWarning
from mvframe.views.conversion import Converted, is_default_index


@attrs.frozen(eq=False)
class Joined:
    arrays: list[Matrix]
    index: pd.Index
    present: Array | None = None


def join(tables: Mapping[str, Converted], order: pd.Index | None = None) -> Joined:
    """Give all tables the same rows: in ``order``, or else the first table's and then the others' new ones."""
    ids = {name: table.ids for name, table in tables.items() if table.ids is not None}
    for name, index in ids.items():
        _check_ids(index, name)
    first = next(iter(ids.values()), None)
    in_order = first is not None and all(map((first if order is None else order).equals, ids.values()))
    if first is None or all(map(is_default_index, ids.values())) or in_order:
        n = _common_row_count(tables)
        return Joined(
            [table.values for table in tables.values()], pd.RangeIndex(n) if first is None else first
        )
    if without := [name for name in tables if name not in ids]:
        raise ValueError(
            f"View {without[0]!r} has no ids, and the other views list different ids or another order, so its "
            "rows cannot be matched. Give it as a data frame with ids."
        )
    index = first.append(list(ids.values())[1:]).unique()
    if order is not None:
        index = order[order.isin(index)].append(index).unique()
    sources = [own.get_indexer(index) for own in ids.values()]
    present = np.column_stack(sources) >= 0
    _report_overlap(ids, index, present)
    arrays = [_reorder(table.values, rows) for table, rows in zip(tables.values(), sources, strict=True)]
    return Joined(arrays, index, present)


def _check_ids(ids: pd.Index, name: str) -> None:
    if ids.has_duplicates:
        repeated = ids[ids.duplicated()].tolist()[0]
        raise ValueError(f"View {name!r} has the id {repeated!r} more than once. Each row needs its own id.")


def _common_row_count(tables: Mapping[str, Converted]) -> int:
    shapes = {name: tuple(table.values.shape) for name, table in tables.items()}
    counts = [rows for rows, _ in shapes.values()]
    if len(set(counts)) == 1:
        return counts[0]
    message = f"The views have different numbers of rows: {', '.join(f'{k} {v}' for k, v in shapes.items())}."
    for n in sorted(counts, key=counts.count, reverse=True):
        if all(n in shape for shape in shapes.values()):
            turned = ", ".join(repr(name) for name, shape in shapes.items() if shape[0] != n)
            raise ValueError(f"{message} {turned} looks transposed: samples go in rows.")
    raise ValueError(f"{message} To match samples by id, give data frames that are indexed by id.")


def respelled(ours: Iterable[Any], theirs: Iterable[Any]) -> list[tuple[Any, Any]]:
    """The pairs of ids that differ only in case, type, kind of punctuation or leading zeros."""

    def plain(text: object) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "-", str(text).strip().casefold()))

    known = {plain(own): own for own in ours}
    return [(known[key], own) for own in theirs if known.get(key := plain(own), own) != own]


def _spelling_hint(ids: Mapping[str, pd.Index]) -> str:
    """Name unmatched ids that look alike. If they outnumber the matches, the join is surely wrong."""
    for (a, ours), (b, theirs) in combinations(ids.items(), 2):
        only_ours, only_theirs = ours.difference(theirs, sort=False), theirs.difference(ours, sort=False)
        if len(only_ours) and len(only_theirs) and (alike := respelled(only_ours, only_theirs)):
            hint = (
                f"View {a!r} has the id {alike[0][0]!r} where {b!r} has {alike[0][1]!r}, and {len(alike)} in all "
                "differ like this. If they are the same samples, spell the ids alike."
            )
            if len(alike) > len(ours) - len(only_ours):
                raise ValueError(hint)
            return f" {hint}"
    return ""


def _report_overlap(ids: Mapping[str, pd.Index], joined: pd.Index, present: Array) -> None:
    shared = present[present.sum(axis=1) > 1].any(axis=0)
    if len(ids) > 1 and not shared.all():
        name = list(ids)[np.flatnonzero(~shared)[-1]]
        other = next(index for key, index in ids.items() if key != name)
        raise ValueError(
            f"View {name!r} shares no id with any other view: it has {ids[name][:3].tolist()}, ... where another "
            f"has {other[:3].tolist()}, ... Make the ids agree, or give plain arrays to match rows by position."
        )
    if not present.all():
        counts = ", ".join(f"{name} has {len(index)}" for name, index in ids.items())
        warnings.warn(
            f"The views were joined by id and overlap in part: {present.all(axis=1).sum()} of {len(present)} "
            f"samples are in all of them ({counts}). The others, such as "
            f"{', '.join(map(repr, joined[~present.all(axis=1)][:3]))}, have missing views.{_spelling_hint(ids)}",
            OverlapWarning,
            stacklevel=4,
        )


def _reorder(values: Matrix, source: Array) -> Matrix:
    """Row i of the result is row ``source[i]``; -1 gives NaN, or an empty row in a sparse table."""
    found = source >= 0
    if found.all():
        return values if (source == np.arange(len(source))).all() else _take_rows(values, source)
    if is_sparse(values):
        empty = sparse.csr_array((1, values.shape[1]), dtype=values.dtype)
        return sparse.vstack([values[:], empty], format="csr")[source]
    result = np.full((len(source), values.shape[1]), np.nan, np.result_type(values.dtype, np.float32))
    result[found] = _take_rows(values, source[found])
    return result


def _take_rows(values: Matrix, rows: Array) -> Matrix:
    # Data frames keep each column together, and gathering within columns is several times faster.
    by_column = isinstance(values, np.ndarray) and values.flags.f_contiguous
    return values.T.take(rows, axis=1).T if by_column else values[rows]
