"""Signs that tables which read without error do not mean what they seem to."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from mvframe.io.records import Request, Table, listing
from mvframe.parts.spelling import mention

_FEWEST = 10  # in fewer rows or columns, each of these signs may show by chance


def check_row_numbers(tables: list[Table], request: Request) -> None:
    """Tables that have no ids but row numbers are matched by position, which is wrong if ids hide elsewhere."""
    if request.id_column is not None:
        return
    numbered = [table for table in tables if table.ids is None or _first_number(table) is not None]
    possible_ids = {table: _possible_ids(table) for table in numbered if len(numbered) > 1}
    for a, b in combinations(numbered, 2):
        for name in sorted(possible_ids[a].keys() & possible_ids[b].keys()):
            ours, theirs = possible_ids[a][name], possible_ids[b][name]
            if 2 * len(np.intersect1d(ours, theirs)) > min(len(a), len(b)):
                raise ValueError(
                    f"Column {name!r} of {a.name} and {b.name} ({listing(map(int, ours), 3)}) could be ids or a "
                    f"feature. Set {mention('id_column')} to {name!r} for ids, or to "
                    f"{'none' if a.ids is None else 0!r} for a feature."
                )
        if len(a) == len(b) and {_first_number(a), _first_number(b)} == {0, 1}:
            request.warn(
                f"The ids of {a.name} and {b.name} count from 0 in one and from 1 in the other. If they only "
                "number the rows, as pandas and R do, every pair is off by one: delete those columns."
            )


def _first_number(table: Table) -> int | None:
    """0 or 1, if the ids just count the rows from there."""
    ids = table.ids
    if ids is None or len(ids) < _FEWEST or ids[0] not in ("0", "1"):
        return None
    first = int(ids[0])
    return first if all(text == str(number) for number, text in enumerate(ids, first)) else None


def _possible_ids(table: Table) -> dict[str, NDArray[np.floating]]:
    """The named columns of distinct whole numbers."""
    if not table.columns or type(table.values) is not np.ndarray or len(table) < _FEWEST:
        return {}
    head = np.nan_to_num(table.values[:100], nan=0.5, posinf=0.5, neginf=0.5)
    likely = (head % 1 == 0).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(axis=0)
    columns = {table.columns[j]: table.values[:, j] for j in np.flatnonzero(likely)}
    return {name: values for name, values in columns.items() if len(np.unique(values)) == len(values)}


def warn_of_zero_rows(tables: list[Table], request: Request) -> None:
    """Among rows that are mostly filled, a row of zeros is more likely a missing view than a measurement."""
    for table in tables:
        values = table.values
        if type(values) is np.ndarray and table.present is None and values.shape[1] >= _FEWEST:
            zero = np.count_nonzero(~values.any(axis=1))
            if (
                1 < zero < len(values)
                and 2 * np.count_nonzero(values) > (len(values) - zero) * values.shape[1]
            ):
                request.warn(
                    f"{table.name}: {zero} rows are all zero, and are taken as data. If those samples lack this "
                    "view, make the rows empty or NaN."
                )
