"""Signs that tables which read without error do not mean what they seem to."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.guessing.text import first_number
from mvframe.io.records import Request, Table, listing
from mvframe.parts.spelling import mention
from mvframe.views import Views

_FEWEST = 10  # in fewer rows or columns, each of these signs may show by chance
_MOST = 1000  # columns to look at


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
            request.warn(
                f"The ids of {a.name} and {b.name} count from 0 in one and from 1 in the other. If they only "
                "number the rows, as pandas and R do, every pair is off by one: delete those columns."
            )


def warn_of_a_file_per_sample(tables: list[Table], request: Request) -> None:
    """Many narrow tables with the same thousands of rows and the same columns are samples, not views."""
    forms = {(table.values.shape, tuple(table.columns or ())) for table in tables}
    rows, width = tables[0].values.shape
    if len(tables) >= 4 and len(forms) == 1 and rows > _MOST and width <= 6 and tables[0].ids is not None:
        request.warn(
            f"Took {listing(tables, 2)} as {len(tables)} views. If each file is one sample and its rows are "
            "features, join the files into one table first."
        )


def _are_row_numbers(ids: pd.Index) -> bool:
    return all(cell.isdecimal() and cell == str(int(cell)) for cell in ids)


def _possible_ids(table: Table) -> dict[str, pd.Series]:
    """The named columns of distinct whole numbers, and those of text that were left out."""
    columns = {} if table.obs is None else dict(table.obs.items())
    if table.columns and type(table.values) is np.ndarray and len(table) > 3:
        head = np.nan_to_num(table.values[:100], nan=0.5, posinf=0.5, neginf=0.5)
        likely = (head % 1 == 0).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(axis=0)
        columns |= {
            table.columns[j]: pd.Series(table.values[:, j]).convert_dtypes()
            for j in np.flatnonzero(likely)[:_MOST]
        }
    rows = np.arange(len(table)).astype(str) if table.ids is None else table.ids
    return {
        name: cells.set_axis(rows).dropna()
        for name, cells in columns.items()
        if 2 * cells.nunique() > len(table)
    }


def _are_ids(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether two tables list the same things in a column. In a few rows they must list just the same."""
    shared, size = len(set(ours) & set(theirs)), min(ours.nunique(), theirs.nunique())
    is_numeric = pd.api.types.is_numeric_dtype(ours)
    if is_numeric and size >= _FEWEST and ours.is_unique:
        return 2 * shared > size
    agree = set(ours.items()) & set(theirs.items())
    return len(agree) < shared and (shared == size if is_numeric else 2 * shared > size)


def warn_of_labels(labels: NDArray[Any], views: Views, request: Request) -> None:
    """A slip in typing makes a class of its own, and a feature that repeats the labels flatters every score."""
    if labels.dtype == object:
        classes = pd.Series(labels).dropna().drop_duplicates().sort_values()
        if alike := sorted(classes[classes.str.casefold().duplicated(keep=False)], key=str.casefold):
            request.warn(
                f"The labels {listing(map(repr, alike))} differ only in case, and are taken as different classes. "
                "If they are not, spell them alike."
            )
        return
    for name, array, columns, present in zip(
        views.names, views.arrays, views.columns, views.present.T, strict=True
    ):
        known = present & pd.notna(labels)
        if columns and isinstance(array, np.ndarray) and known.sum() >= _FEWEST:
            same = (array == labels[:, None]).all(axis=0, where=known[:, None])
            if same.any():
                request.warn(f"Feature {columns[same.argmax()]!r} of {name!r} repeats the labels. Delete it.")
