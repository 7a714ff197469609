"""Columns of categories, each of which becomes a column of 0 and 1 for each value: ``sex=female``, ``sex=male``."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mvframe.compute.arrays import Array

#: The values of each column that holds no numbers. A column of ids or free text has none, and is left out.
Categories: TypeAlias = dict[str, list[str]]
_MOST_VALUES = 200  # with more, a column is free text
_FEWEST_IDS = 6  # fewer values are categories, however short the table
_BOOLEANS = {"true": "1", "false": "0"}


def has_text(frame: pd.DataFrame) -> bool:
    return not all(map(is_numeric_dtype, frame.dtypes.unique()))


def level_name(column: str, value: str) -> str:
    return f"{column}={value}"


def sources(categories: Categories) -> dict[str, str]:
    """For each column of 0 and 1, the user's column that it stands for."""
    return {level_name(column, value): column for column, values in categories.items() for value in values}


def find_categories(frame: pd.DataFrame, what: str) -> Categories:
    """Text that is mostly numbers is no category, so that a stray cell in it is an error."""
    found: Categories = {}
    for name, column in frame.items():
        if column.dtype.kind in "mM":
            raise ValueError(f"{what} holds dates or times in {name!r}. Convert them to numbers.")
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        if is_numeric_dtype(column) or not (is_declared or _is_mostly_text(column)):
            continue
        cells = _as_text(column).dropna()
        values = sorted(cells.unique())
        most_for_its_length = len(cells) - 1 if is_declared else len(cells) // 2
        names_samples = len(values) >= _FEWEST_IDS and len(values) > most_for_its_length
        found[str(name)] = [] if names_samples or len(values) > _MOST_VALUES else values
    return found


def encoded(frame: pd.DataFrame, categories: Categories, what: str) -> pd.DataFrame:
    """The table in numbers. A gap is NaN in all of its category's columns, and an unknown value is 0 in all."""
    columns: list[pd.Series] = []
    for name, column in frame.rename(columns=str).items():
        if name not in categories:
            columns.append(_as_numbers(column, what))
            continue
        cells = _as_text(column)
        for value in categories[name]:
            columns.append((cells == value).astype(float).mask(cells.isna()).rename(level_name(name, value)))
    if not columns:
        raise ValueError(
            f"{what} has only ids or free text, in {list(categories)}. If these are categories, give them "
            "the dtype 'category'."
        )
    return pd.concat(columns, axis=1)


def decoded(table: pd.DataFrame, categories: Categories) -> pd.DataFrame:
    """The reverse of `encoded`, with the categories last."""
    texts: dict[str, Array] = {}
    for name, values in categories.items():
        if values:
            marks = table[[level_name(name, value) for value in values]].to_numpy() == 1
            texts[name] = np.array(values, object)[marks.argmax(axis=1)]
            texts[name][~marks.any(axis=1)] = None
    numbers = table.drop(columns=list(sources(categories)))
    return pd.concat([numbers, pd.DataFrame(texts, table.index)], axis=1)


def unseen_values(frame: pd.DataFrame, categories: Categories) -> Mapping[str, pd.Series]:
    """For each column that has any, the cells whose value is none of the known ones."""
    cells = {name: _as_text(frame[name]).dropna() for name in frame if categories.get(name)}
    unseen = {name: own[~own.isin(categories[name])] for name, own in cells.items()}
    return {name: own for name, own in unseen.items() if len(own)}


def _as_text(column: pd.Series) -> pd.Series:
    """Each value in one spelling, so that 1, 1.0 and '1' are one category. A blank is a gap."""
    codes, values = pd.factorize(column)
    spellings = np.array([*map(_spelling, values), None], object)
    return pd.Series(spellings[codes], column.index, object, column.name)


def _spelling(value: object) -> str | None:
    text = str(value).strip()
    with suppress(ValueError):
        number = float(_BOOLEANS.get(text.lower(), text).replace("_", " "))  # Python reads 1_2 as 12
        if np.isnan(number) or number.is_integer() or not isinstance(value, str):  # but plot 1.10 is not 1.1
            return None if np.isnan(number) else repr(number).removesuffix(".0")
    return text or None


def _is_mostly_text(column: pd.Series) -> bool:
    cells = _as_text(column).dropna()
    return bool(pd.to_numeric(cells, errors="coerce").isna().sum() > len(cells) / 2)


def _as_numbers(column: pd.Series, what: str) -> pd.Series:
    if is_numeric_dtype(column):
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    cells = _as_text(column)
    stray = cells[cells.notna() & pd.to_numeric(cells, errors="coerce").isna()]
    if len(stray):
        raise ValueError(
            f"{what}, row {stray.index.tolist()[0]!r}, column {column.name!r} holds {stray.iloc[0]!r}, "
            "which is not a number, in a column of numbers. Correct or empty the cell; or, if these are "
            "categories, give the column the dtype 'category'."
        )
    return cells.astype(float)
