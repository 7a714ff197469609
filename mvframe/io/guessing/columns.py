"""Sort the columns of a sheet into ids, labels, features and facts about the samples."""

import re
from itertools import combinations
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.guessing import text
from mvframe.io.guessing.annotation import typed
from mvframe.io.guessing.ids import Headings, counters, find_ids
from mvframe.io.guessing.sheets import Sheet
from mvframe.io.records import Request, RowsAre, Table, listing
from mvframe.parts.spelling import mention

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_CLINICAL = re.compile(r"clinic|pheno|demograph|covariate", re.IGNORECASE)
_WIDEST_LONG_TABLE = 8
_MOST_LEVELS = 50
_CELLS_AT_ONCE = 2**18


def to_table(sheet: Sheet, request: Request, *, labels_only: bool = False) -> Table | None:
    """Return the sheet's view and labels, or None if it holds only text that nobody asked for."""
    labels_only = labels_only or sheet.name == request.labels
    headings = _headings(sheet)
    if not labels_only:
        _refuse_long_table(sheet, headings, request)
    id_at = find_ids(sheet, headings, request, labels_only or _is_named_as_labels(sheet))
    corner = "" if id_at is None else headings.pop(id_at)
    label_at = _find_labels(sheet, headings, request, labels_only, corner)
    labels = None if label_at is None else text.to_labels(sheet.frame[label_at])
    headings = {j: name for j, name in headings.items() if j != label_at and not labels_only}

    categories = _find_categories(sheet, headings, request, corner)
    unused = _find_unused(sheet, headings, request, id_at, corner, categories)
    features = [j for j in headings if j not in unused]
    if not features and labels is None:
        request.note(f"{sheet.source}: not a view, since it holds no numbers.")
        return None

    ids = None if id_at is None else text.to_ids(sheet.frame[id_at])
    values = _numbers(sheet, [j for j in features if j not in categories], ids)
    blank = np.isnan(values).all(axis=1) & (labels is None or pd.isna(labels))
    for j in [id_at or 0, *categories]:  # a row of NA is a missing view, and is not blank
        blank[blank] = text.to_text(sheet.frame[j][blank]) == ""
    columns = sheet.names and [headings[j] for j in features]
    facts = {headings[j]: typed(sheet.frame[j], j, sheet, request) for j in unused if headings[j]}
    table = Table(
        name=sheet.name,
        values=_with_categories(values, sheet, features, categories) if categories else values,
        ids=ids,
        columns=columns,
        labels=labels,
        obs=pd.DataFrame(facts) if facts else None,
        blank=blank if blank.any() else None,
    )
    if ids is not None:
        table = table.take(np.flatnonzero(~blank)) if blank.any() else table
        _check_ids(pd.Index(table.ids), sheet.source)
        request.note(f"{sheet.source}: the ids are in {sheet.describe(id_at or 0)}.")
    return (
        table if labels is not None or categories else attrs.evolve(table, rows_are=_rows_are(corner, table))
    )


def _rows_are(corner: str, table: Table) -> RowsAre:
    def all_match(pattern: re.Pattern[str], names: Any) -> bool:
        return names is not None and all(map(pattern.fullmatch, names))

    if text.FEATURE_HEADING.fullmatch(corner) or all_match(text.FEATURE_NAME, table.ids):
        return "features"
    if text.SAMPLE_HEADING.fullmatch(corner) or all_match(text.SAMPLE_NAME, table.ids):
        return "samples"
    has_facts = any(map(text.ONLY_OF_FEATURES.fullmatch, (table.columns or [])[:10]))
    return "features" if has_facts or all_match(text.SAMPLE_NAME, table.columns) else None


def _is_named_as_labels(sheet: Sheet) -> bool:
    """Whether this is a file such as labels.csv. The y.csv beside an x.csv may well be a view."""
    width = sheet.frame.shape[1]
    named = width <= 2 and text.LABEL_NAME.fullmatch(sheet.name) is not None
    return named and not text.has_fractions(sheet.cells(width - 1))


def _headings(sheet: Sheet) -> Headings:
    """Return each column's name by position, without the empty columns that stray separators make."""
    width = sheet.frame.shape[1]
    headings = dict(enumerate(sheet.names or [""] * width))
    # Without a header, an empty column in the middle may be a sample that this view lacks.
    for j in [j for j in headings if not headings[j]] if sheet.names else sorted({0, width - 1}):
        if (text.to_text(sheet.frame[j]) == "").all():
            del headings[j]
    return headings


def _refuse_long_table(sheet: Sheet, headings: Headings, request: Request) -> None:
    """In a long table two columns repeat their names, and only together tell the rows apart."""
    if not 3 <= len(headings) <= _WIDEST_LONG_TABLE or request.id_column is not None or request.categories:
        return
    keys = [j for j in headings if j in sheet.text_columns or text.is_id_heading(headings[j])]
    of_features = {j for j in keys if text.FEATURE_HEADING.fullmatch(headings[j])}
    keys = sorted({*keys, *([min(headings)] if of_features else [])}.difference(counters(sheet, headings)))
    rows = sheet.frame[keys].dropna(how="all")
    if len(rows) < 6 or any(2 * rows[j].nunique() > len(rows) + 2 for j in keys):
        return
    for pair in combinations(keys, 2):
        if rows.duplicated(list(pair)).mean() <= (0.3 if of_features.intersection(pair) else 0):
            raise ValueError(
                f"{sheet.source} is a long table, with a row for each pair of "
                f"{' and '.join(map(sheet.describe, pair))}. "
                "Make it wide, with a row for each sample and a column for each feature, as DataFrame.pivot "
                f"does. If each row is a sample, give {mention('id_column', 'none')}."
            )


def _find_labels(
    sheet: Sheet, headings: Headings, request: Request, labels_only: bool, corner: str
) -> int | None:
    if named := [j for j, name in headings.items() if name == request.labels]:
        return named[0]
    usual = [j for j, name in headings.items() if text.LABEL_HEADING.fullmatch(name)]
    others = [j for j in headings if j not in counters(sheet, headings)] if len(headings) < 4 else []
    if len(others or headings) == 1 and (labels_only or _is_named_as_labels(sheet)):
        usual = list(others or headings)
    if labels_only and (len(usual) != 1 or request.labels not in (None, sheet.name)):
        raise ValueError(
            f"Which column of {sheet.source} holds the labels? Give {mention('labels')} as FILE:COLUMN. "
            f"Its columns are: {listing(sheet.names or ['(it has no header)'], 40)}."
        )
    if labels_only:
        return usual[0]
    if not usual or request.labels is not None or request.orientation == "columns":
        return None
    took = f"{sheet.source}: took {sheet.describe(usual[0])} as the labels"
    if text.FEATURE_HEADING.fullmatch(corner) and request.orientation is None:
        request.warn(
            f"{took}, and each {corner!r} as a sample. If not, give {mention('orientation', 'columns')}."
        )
    else:
        request.note(f"{took}.")
    return usual[0]


def _find_categories(sheet: Sheet, headings: Headings, request: Request, corner: str) -> list[int]:
    """Text is part of a view if the user says so, or in a clinical table. A column or two among many is not."""
    if request.categories:
        return [j for j, name in headings.items() if name in request.categories]
    if not sheet.names or request.orientation == "columns" or text.FEATURE_HEADING.fullmatch(corner):
        return []
    most = min(_MOST_LEVELS, max(5, len(sheet.frame) / 2))
    patterns = text.LABEL_HEADING, text.ANNOTATION, text.NAMES_SAMPLES, text.NO_HEADING
    words = [j for j in sheet.text_columns if j in headings and sheet.frame[j].nunique() <= most]
    found = [j for j in words if not any(pattern.fullmatch(headings[j]) for pattern in patterns)]
    took = (
        f"{sheet.source}: {listing(headings[j] for j in found)} are categories, and part of the view. "
        f"To choose, give {mention('categories')} some columns, or 'none'."
    )
    if found and _CLINICAL.search(sheet.name):
        request.note(took)
    elif len(found) >= max(2, len(headings) / 4) and not set(headings) <= set(sheet.text_columns):
        request.warn(took)
    else:
        return []
    return found


def _find_unused(
    sheet: Sheet, headings: Headings, request: Request, id_at: int | None, corner: str, categories: list[int]
) -> list[int]:
    """Leave out text, except in a first column that may be meant as ids, which is refused later."""
    words = {j for j in sheet.text_columns if j in headings}.difference(categories)
    if len(words) == len(headings):
        return list(headings)
    unused = {j for j, name in headings.items() if text.LABEL_HEADING.fullmatch(name)}
    unused |= words - {0} if id_at is None and not categories else words
    if id_at is not None:
        like_ids = [j for j, name in headings.items() if text.ENDS_IN_ID.fullmatch(name)]
        unused |= {j for j in like_ids if not text.has_fractions(sheet.cells(j))}
    if text.FEATURE_HEADING.fullmatch(corner) and request.orientation != "rows":  # as X among chromosomes
        unused |= {j for j in sheet.mixed_columns if text.FEATURE_FACT.fullmatch(headings.get(j, ""))}
    if unused := unused.difference(categories):
        request.warn(
            f"{sheet.source}: left out {listing(map(sheet.describe, sorted(unused)))}, since text, ids and labels "
            f"are not features. To use a column, name it in {mention('labels')} or {mention('categories')}."
        )
    is_all_data = id_at is None and request.id_column is not None  # as the user said
    if counting := [] if is_all_data else [j for j in counters(sheet, headings) if j not in categories]:
        request.note(
            f"{sheet.source}: left out {listing(map(sheet.describe, counting))}, which only numbers the rows."
        )
    for j in counting:
        del headings[j]
    return sorted(unused.difference(counting))


def _numbers(sheet: Sheet, features: list[int], ids: pd.Index | None) -> NDArray[Any]:
    single = bool(features) and set(sheet.frame.dtypes.iloc[features]) == {np.dtype(np.float32)}
    values = np.empty((len(sheet.frame), len(features)), np.float32 if single else np.float64, order="F")
    plain = [k for k, j in enumerate(features) if j not in sheet.mixed_columns]
    step = max(1, _CELLS_AT_ONCE // max(1, len(values)))
    for start in range(0, len(plain), step):  # a piece at a time, to spare a second copy of the table
        piece = plain[start : start + step]
        values[:, piece] = sheet.frame[[features[k] for k in piece]].to_numpy(values.dtype, na_value=np.nan)
    for k, j in [(k, j) for k, j in enumerate(features) if j in sheet.mixed_columns]:
        column = sheet.frame[j]
        if None not in (numbers := [text.to_number(cell, sheet.decimal) for cell in column.tolist()]):
            values[:, k] = numbers
        else:
            row = numbers.index(None)
            where = f"data row {row + 1}" + ("" if ids is None else f" (id {ids[row]!r})")
            advice = (
                f"If the column holds labels, ids or categories, name it in {mention('labels')}, "
                f"{mention('id_column')} or {mention('categories')}; if not, delete it."
                if j in sheet.text_columns
                else f"Write plain numbers with {mention('decimal', sheet.decimal)} and no thousands separators, "
                "and leave missing values empty."
            )
            raise ValueError(
                f"View {sheet.name!r} ({sheet.source}), {where}, {sheet.describe(j)}: "
                f"{column.iloc[row]!r} is not a number. {advice}"
            )
    return values


def _with_categories(
    numbers: NDArray[Any], sheet: Sheet, features: list[int], categories: list[int]
) -> pd.DataFrame:
    """A frame, from which `Views` makes a column for each category."""
    frame = pd.DataFrame(numbers, columns=[j for j in features if j not in categories])
    for j in categories:
        cells = text.to_ids(sheet.frame[j])
        frame[j] = pd.Categorical(cells.where(~cells.isin(text.MISSING)))
    return frame[features].rename(columns=dict(enumerate(sheet.names or ())))


def _check_ids(ids: pd.Index, source: str) -> None:
    if "" in ids:
        raise ValueError(f"{source}: data row {list(ids).index('') + 1} has values but no id.")
    if len(ids) and _SUMMARY.fullmatch(ids[-1]):
        raise ValueError(f"{source}: the last row, {ids[-1]!r}, sums up the others. Delete or rename it.")
