"""Checks and names for matrices, whatever format they came from."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Array


def checked(values: Any) -> Any:
    """Refuse a sparse matrix whose indices point outside it, as in a damaged file. SciPy would crash on them."""
    if sparse.issparse(values) and values.format in ("csr", "csc"):
        values.check_format(full_check=True)
        if (values.indptr[1:] < values.indptr[:-1]).any():
            raise ValueError("the rows of a sparse matrix are out of order")
    return values


def take_rows(values: Any, rows: Array) -> Any:
    """Return ``values[rows]``, where -1 gives a row of NaN, or an empty one in a sparse matrix."""
    if isinstance(values, pd.DataFrame):
        return values.reset_index(drop=True).reindex(rows)
    values, found = values[:], rows[:, None] >= 0  # from the disk, if it is there
    if sparse.issparse(values):
        return sparse.csr_array(sparse.csr_array(values)[rows].multiply(found))
    return values[rows] if found.all() else np.where(found, values[rows], np.nan)


def readable_names(symbols: Iterable[str], ids: Iterable[str]) -> list[str]:
    """Name each feature by its symbol, such as TP53. The id stands in for a missing one and follows a shared one."""
    symbols = list(symbols)
    shared = pd.Index(symbols).duplicated(keep=False)
    return [
        f"{symbol} ({own})" if symbol and is_shared and own not in (symbol, "") else symbol or own
        for symbol, own, is_shared in zip(symbols, ids, shared, strict=True)
    ]


def names_apart(paths: Iterable[PurePath], ending: re.Pattern[str] | None = None) -> list[str]:
    """The last part of the paths that tells them apart without its ``ending``: the files' names, or a folder's."""
    for parts in zip(*(reversed(path.parts) for path in paths), strict=False):
        names = [ending.sub("", part) if ending else part for part in parts]
        if all(names) and len(set(names)) == len(names):
            return names
    return []
