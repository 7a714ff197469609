"""Sort the columns of a sheet into ids, labels and features."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.guessing.sheets import Sheet
from mvframe.io.guessing.text import (
    ENDS_IN_ID,
    FEATURE_HEADING,
    FEATURE_NAME,
    LABEL_HEADING,
    LABEL_NAME,
    NO_HEADING,
    SAMPLE_HEADING,
    SAMPLE_NAME,
    is_id_heading,
    is_text,
    to_ids,
    to_labels,
    to_number,
    to_text,
)
from mvframe.io.records import Request, RowsAre, Table, listing
from mvframe.parts.spelling import mention

_SAMPLED_ROWS = 1000
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def to_table(sheet: Sheet, request: Request, *, labels_only: bool = False) -> Table | None:
    """Return the sheet's view and labels, or None if it holds only text that nobody asked for."""
    labels_only = labels_only or sheet.name == request.labels
    headings = _headings(sheet)
    id_at = _find_ids(sheet, headings, request, labels_only or _is_named_as_labels(sheet))
    corner = "" if id_at is None else headings.pop(id_at)
    if id_at and 0 in headings and sheet.names and _numbers_the_rows(headings[0]):
        del headings[0]
        request.note(f"{sheet.source}: left out the first column, which only numbers the rows.")

    label_at = _find_labels(sheet, headings, request, labels_only)
    labels = None if label_at is None else to_labels(sheet.frame[label_at])
    if label_at is not None:
        del headings[label_at]
        if not labels_only and request.labels is None:
            request.note(f"{sheet.source}: took {sheet.describe(label_at)} as the labels.")
    features = [] if labels_only else _find_features(sheet, headings, request, has_ids=id_at is not None)
    if not features and labels is None:
        request.note(f"{sheet.source}: not a view, since it holds no numbers.")
        return None

    ids = None if id_at is None else to_ids(sheet.frame[id_at])
    values = _numbers(sheet, features, ids)
    blank = _blank_rows(sheet, values, labels, id_at)
    if ids is not None:
        if blank.any():
            values, ids, labels = values[~blank], ids[~blank], None if labels is None else labels[~blank]
        _check_ids(ids, sheet.source)
        request.note(f"{sheet.source}: the ids are in {sheet.describe(id_at or 0)}.")
    columns = sheet.names and [headings[j] for j in features]
    return Table(
        name=sheet.name,
        values=values,
        ids=ids,
        columns=columns,
        labels=labels,
        blank=blank if ids is None and blank.any() else None,
        rows_are="settled" if labels is not None else _rows_are(corner, ids, columns),
    )


def _rows_are(corner: str, ids: pd.Index | None, columns: list[str] | None) -> RowsAre:
    if FEATURE_HEADING.fullmatch(corner):
        return "features"
    if ids is not None and all(map(FEATURE_NAME.fullmatch, ids)):
        return "features"
    if SAMPLE_HEADING.fullmatch(corner):
        return "samples"
    if ids is not None and all(map(SAMPLE_NAME.fullmatch, ids)):
        return "samples"
    return "features" if columns and all(map(SAMPLE_NAME.fullmatch, columns)) else None


def _numbers_the_rows(heading: str) -> bool:
    return heading == "index" or NO_HEADING.fullmatch(heading) is not None


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and is_text(to_text(column.head(100)))


def _is_named_as_labels(sheet: Sheet) -> bool:
    """Whether this is a file such as labels.csv. The y.csv beside an x.csv may well be a view."""
    named = sheet.frame.shape[1] <= 2 and LABEL_NAME.fullmatch(sheet.name) is not None
    return named and not _has_fractions(to_text(sheet.frame.iloc[:, -1]))


def _has_fractions(text: pd.Index) -> bool:
    numbers = (to_number(cell.replace(",", "."), ".") for cell in text[:_SAMPLED_ROWS])
    return any(number is not None and number % 1 > 0 for number in numbers)


def _headings(sheet: Sheet) -> dict[int, str]:
    """Return each column's name by position, without the empty columns that stray separators make."""
    width = sheet.frame.shape[1]
    headings = dict(enumerate(sheet.names or [""] * width))
    # Without a header, an empty column in the middle may be a sample that this view lacks.
    for j in [j for j in headings if not headings[j]] if sheet.names else sorted({0, width - 1}):
        if (to_text(sheet.frame[j]) == "").all():
            del headings[j]
    return headings


def _find_ids(sheet: Sheet, headings: dict[int, str], request: Request, of_labels: bool) -> int | None:
    asked = request.id_column
    if asked is False or asked == "none":
        return None
    if asked is not None:
        named = [j for j, name in headings.items() if name == asked]
        if found := named or [j for j in headings if str(j) == str(asked)]:
            return found[0]
        if not of_labels and sheet.names and NO_HEADING.fullmatch(headings.get(0, "-")):
            request.warn(f"{sheet.source} has no column {asked!r}, so its first column is taken as the ids.")
            return 0
        if not of_labels:
            raise ValueError(
                f"{sheet.source} has no column {asked!r}. {mention('id_column')} takes a position counted "
                f"from 0, 'none' or a name: {listing(sheet.names or ['it has no header'])}."
            )
    others = {j: name for j, name in headings.items() if name != request.labels}
    if len(headings) < 2 or not others:
        return None
    return _guess_ids(sheet, others, request, of_labels)


def _guess_ids(sheet: Sheet, headings: dict[int, str], request: Request, of_labels: bool) -> int | None:
    """Go by the headings first, and then by the cells."""
    frame, first = sheet.frame, min(headings)
    values = to_ids(frame[first].head(_SAMPLED_ROWS))
    values = values[values != ""]
    words, fractions = _is_text(frame[first]), _has_fractions(values)
    unnamed = [j for j, name in headings.items() if sheet.names and NO_HEADING.fullmatch(name)]
    patterns = SAMPLE_HEADING, ENDS_IN_ID
    named = [j for j, name in headings.items() if any(pattern.fullmatch(name) for pattern in patterns)]
    # To join by the row numbers that pandas and R write would be to join by position.
    counting = any(list(values) == [str(i + start) for i in range(len(values))] for start in (0, 1))
    if sheet.names and _numbers_the_rows(headings[first]) and counting:
        beside = [j for j in list(headings)[1:2] if _is_text(frame[j]) and len(headings) > 2]
        if found := [j for j in named + beside if _is_distinct(frame[j], 1)]:
            return found[0]
    if (is_id_heading(headings[first]) and not fractions) or (words and first in unnamed):
        return first
    if words and values.is_unique and not LABEL_HEADING.fullmatch(headings[first]):
        return first
    if found := [j for j in named + unnamed if _is_distinct(frame[j], 1)]:
        return found[0]
    padded = values.str.fullmatch(r"0\d+").any()
    if not fractions and (first in unnamed or padded or (of_labels and values.is_unique)):
        return first
    # A few repeats still make a column of ids, so that they get reported.
    if found := [j for j in headings if _is_text(frame[j]) and _is_distinct(frame[j], 0.8)]:
        return found[0]

    numbered = not words and not fractions and len(values) > 2 and _is_distinct(frame[first], 0.9)
    headed = first in unnamed or SAMPLE_HEADING.fullmatch(headings[first])
    if headed or (numbered and not _is_one_of_the_counts(frame, list(headings))):
        raise ValueError(
            f"{sheet.source}: {sheet.describe(first)} ({listing(values, 3)}) could be ids or a feature. "
            f"Set {mention('id_column')} to {headings[first] or first!r} for ids, or to 'none' for a feature."
        )
    if numbered:
        request.warn(
            f"{sheet.source}: {sheet.describe(first)} is taken as a feature, like the counts beside it. "
            f"If it holds ids, set {mention('id_column')}."
        )
    return None


def _is_distinct(column: pd.Series, share: float) -> bool:
    """Whether the column has no fractions, and at least this share of its cells differ."""
    text = to_text(column)
    filled = text[text != ""]
    return (
        2 * len(filled) > len(text) and filled.nunique() >= share * len(filled) and not _has_fractions(filled)
    )


def _is_one_of_the_counts(frame: pd.DataFrame, positions: list[int]) -> bool:
    """Whether the first column is not 1, 2, 3, ..., and the next ones hold whole numbers of its size."""
    first, *others = (pd.to_numeric(frame[j], errors="coerce") for j in positions[:6])
    consecutive = first.max() - first.min() == first.count() - 1
    in_range = any(other.min() <= first.max() and first.min() <= other.max() for other in others)
    return in_range and not consecutive and all(_is_distinct(frame[j], 0.5) for j in positions[1:6])


def _find_labels(sheet: Sheet, headings: dict[int, str], request: Request, labels_only: bool) -> int | None:
    if named := [j for j, name in headings.items() if name == request.labels]:
        return named[0]
    usual = [j for j, name in headings.items() if LABEL_HEADING.fullmatch(name)]
    if len(headings) == 1 and (labels_only or _is_named_as_labels(sheet)):
        usual = list(headings)
    if labels_only and (len(usual) != 1 or request.labels not in (None, sheet.name)):
        raise ValueError(
            f"Which column of {sheet.source} holds the labels? Give {mention('labels')} as FILE:COLUMN. "
            f"Its columns are: {listing(sheet.names or ['(it has no header)'], 40)}."
        )
    return usual[0] if usual and (labels_only or request.labels is None) else None


def _find_features(sheet: Sheet, headings: dict[int, str], request: Request, *, has_ids: bool) -> list[int]:
    """Leave out text, except in a first column that may be meant as ids, which is refused later."""
    numeric = sheet.frame.dtypes.map(pd.api.types.is_numeric_dtype).tolist()
    text = {j for j in headings if not numeric[j] and _is_text(sheet.frame[j])}
    if len(text) == len(headings):
        return []
    named = {j for j, name in headings.items() if LABEL_HEADING.fullmatch(name)}
    like_ids = [j for j, name in headings.items() if ENDS_IN_ID.fullmatch(name)]
    more_ids = {j for j in like_ids if not _has_fractions(to_text(sheet.frame[j]))}
    unused = named | (text | more_ids if has_ids else text - {0})
    if unused:
        request.warn(
            f"{sheet.source}: left out {listing(sheet.describe(j) for j in sorted(unused))}, since text, "
            f"ids and labels are not features. To use a column as the labels, name it in {mention('labels')}."
        )
    return [j for j in headings if j not in unused]


def _numbers(sheet: Sheet, features: list[int], ids: pd.Index | None) -> NDArray[Any]:
    single = bool(features) and all(sheet.frame.dtypes[features] == np.float32)
    values = np.empty((len(sheet.frame), len(features)), np.float32 if single else np.float64, order="F")
    for k, j in enumerate(features):
        column = sheet.frame[j]
        if pd.api.types.is_numeric_dtype(column):
            values[:, k] = column.to_numpy(values.dtype, na_value=np.nan)
            continue
        numbers = _parse(column, sheet.decimal)
        if None in numbers:
            row = numbers.index(None)
            where = f"data row {row + 1}" + ("" if ids is None else f" (id {ids[row]!r})")
            advice = (
                f"If the column holds labels or ids, name it in {mention('labels')} or {mention('id_column')}; "
                "if not, delete it."
                if _is_text(column)
                else f"Write plain numbers with {sheet.decimal!r} as {mention('decimal')} and no thousands "
                "separators, and leave missing values empty."
            )
            raise ValueError(
                f"View {sheet.name!r} ({sheet.source}), {where}, {sheet.describe(j)}: "
                f"{column.iloc[row]!r} is not a number. {advice}"
            )
        values[:, k] = numbers
    return values


def _parse(column: pd.Series, decimal: str) -> list[float | None]:
    """Let pandas read the plain numbers, which are most, and look at the other cells one by one."""
    plain = decimal == "." and pd.api.types.is_object_dtype(column)
    quick = pd.to_numeric(column, errors="coerce") if plain else np.full(len(column), np.nan)
    return [
        to_number(cell, decimal) if math.isnan(number) else number
        for cell, number in zip(column.tolist(), quick.tolist(), strict=True)
    ]


def _blank_rows(
    sheet: Sheet, values: NDArray[Any], labels: NDArray[Any] | None, id_at: int | None
) -> NDArray[np.bool_]:
    """Find the rows with nothing at all in them. A row of NA is a missing view, and is not one of these."""
    blank = np.isnan(values).all(axis=1)
    blank[blank] = to_text(sheet.frame[id_at or 0][blank]) == ""
    return blank if labels is None else blank & pd.isna(labels)


def _check_ids(ids: pd.Index, source: str) -> None:
    if "" in ids:
        raise ValueError(f"{source}: data row {list(ids).index('') + 1} has values but no id.")
    if len(ids) and _SUMMARY.fullmatch(ids[-1]):
        raise ValueError(f"{source}: the last row, {ids[-1]!r}, sums up the others. Delete or rename it.")
