"""Sort the columns of a sheet into ids, labels, features and facts about the samples."""

import re
from itertools import combinations
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io import cells as text
from mvframe.io.facts import typed
from mvframe.io.orientation import rows_are
from mvframe.io.records import Request, Table
from mvframe.io.sheets import Sheet
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import listing, mention

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
# With more columns, two that repeat are a design, such as subject and visit, unless one is headed as features.
_WIDEST_LONG_TABLE, _WIDEST_REPORT = 8, 40
_MOST_LEVELS = 50  # with more, text is names or remarks
Headings = dict[int, str]  # the names of the columns that are still unsorted, by position

_FEWEST_TO_COUNT = 10  # in fewer rows, a feature may go 1, 2, 3 by chance


def to_table(
    sheet: Sheet, request: Request, *, labels_only: bool = False, declares_features: bool = False
) -> Table | None:
    """Return the sheet's view and labels, or None if it holds only text that nobody asked for."""
    labels_only = labels_only or sheet.name == request.labels
    headings = _headings(sheet)
    if not labels_only and (keys := _keys_of_a_long_table(sheet, headings, request)):
        return _widened(sheet, headings, keys, request)
    id_at = _find_ids(sheet, headings, request, labels_only or _is_named_as_labels(sheet))
    corner = "" if id_at is None else headings.pop(id_at)
    label_at = _find_labels(sheet, headings, request, labels_only, corner)
    labels = None if label_at is None else text.to_labels(sheet.column(label_at))
    headings = {j: name for j, name in headings.items() if j != label_at and not labels_only}

    categories = _find_categories(sheet, headings, request, corner)
    if not request.categories:
        categories = sorted({*categories, *_declared_features(sheet, headings, declares_features)})
    unused = _find_unused(sheet, headings, request, id_at, corner, categories)
    features = [j for j in headings if j not in unused]
    if not features and labels is None:
        request.note(f"{sheet.source}: not a view, since it holds no numbers.")
        return None

    ids = None if id_at is None else text.to_ids(sheet.column(id_at))
    facts = {headings[j]: typed(sheet, j, request) for j in unused if headings[j]}
    is_empty = np.logical_and.reduce([text.to_text(sheet.column(j)) == "" for j in [id_at or 0, *categories]])
    values = _numbers(sheet, [j for j in features if j not in categories], ids)
    blank = is_empty & (labels is None or pd.isna(labels))  # a row of NA is a missing view, and is not blank
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    table = Table(
        name=sheet.name,
        values=_with_categories(values, sheet, features, categories) if categories else values,
        ids=ids,
        columns=sheet.names and [headings[j] for j in features],
        labels=labels,
        obs=pd.DataFrame(facts) if facts else None,
        blank=blank if blank.any() else None,
    )
    if ids is not None:
        _check_ids(ids[~blank], np.flatnonzero(~blank), sheet)
        table = table.take(np.flatnonzero(~blank)) if blank.any() else table
        request.note(f"{sheet.source}: the ids are in {sheet.describe(id_at or 0)}.")
    if labels is not None or categories:
        return table
    side = rows_are(table, corner)
    # Nobody saves samples in columns without naming both them and the features.
    is_bare = ids is None or sheet.names is None
    return attrs.evolve(table, rows_are=None if is_bare and side == "either" else side)


def _is_named_as_labels(sheet: Sheet) -> bool:
    """Whether this is a file such as labels.csv. The y.csv beside an x.csv may well be a view."""
    width = sheet.numbers.shape[1]
    named = width <= 2 and text.is_label_name(sheet.name)
    return named and not text.has_fractions(sheet.cells(width - 1))


def _headings(sheet: Sheet) -> Headings:
    """Return each column's name by position, without the empty columns that stray separators make."""
    width = sheet.numbers.shape[1]
    headings = dict(enumerate(sheet.names or [""] * width))
    headings = {j: name for j, name in headings.items() if name not in sheet.dropped}
    # Without a header, an empty column in the middle may be a sample that this view lacks.
    for j in [j for j in headings if not headings[j]] if sheet.names else sorted({0, width - 1}):
        if (text.to_text(sheet.column(j)) == "").all():
            del headings[j]
    return headings


def _keys_of_a_long_table(sheet: Sheet, headings: Headings, request: Request) -> tuple[int, int] | None:
    """In a long table two columns repeat their names, and only together tell the rows apart."""
    if not 3 <= len(headings) <= _WIDEST_REPORT or request.id_column is not None or request.categories:
        return None
    keys = [j for j in headings if j in sheet.text_columns or text.is_id_heading(headings[j])]
    of_features = {j for j in keys if words().feature_heading.fullmatch(headings[j])}
    if len(headings) > _WIDEST_LONG_TABLE and not of_features:
        return None
    numbered = [min(headings)] if of_features and not sheet.cells(min(headings)).is_unique else []  # samples
    keys = sorted({*keys, *numbered}.difference(_counters(sheet, headings)))
    rows = pd.DataFrame({j: text.to_ids(sheet.column(j)) for j in keys})
    rows = rows[rows.ne("").any(axis="columns")]
    if len(rows) < 6 or any(2 * rows[j].nunique() > len(rows) + 2 for j in keys):
        return None
    # The share of pairs with a feature that may repeat: any, in a table that is little else.
    most_repeats = 1 if len(headings) - len(keys) <= 2 else 0.3
    for pair in sorted(combinations(keys, 2), key=lambda pair: rows.duplicated(list(pair)).sum()):
        if rows.duplicated(list(pair)).mean() <= (most_repeats if of_features.intersection(pair) else 0):
            return pair
    return None


def _widened(sheet: Sheet, headings: Headings, keys: tuple[int, int], request: Request) -> Table:
    """A row for each sample. What never differs within a sample goes to obs, and within a feature is left out."""
    first, second = (headings[j] for j in keys)
    of_samples = [text.heads_samples(first), text.heads_samples(second)]
    is_reversed = words().feature_heading.fullmatch(first) or of_samples == [False, True]
    is_known = is_reversed or words().feature_heading.fullmatch(second)
    sample_at, feature_at = keys[::-1] if is_reversed else keys
    others = sorted(set(headings).difference(keys, _counters(sheet, headings)))
    measures = [j for j in others if j not in sheet.text_columns and not text.is_id_heading(headings[j])]
    cells = pd.DataFrame({j: text.to_ids(sheet.column(j)) for j in [*keys, *others]})
    cells = cells[cells[sample_at] != ""]
    by_sample = cells.groupby(sample_at, sort=False)
    about = [j for j in others if by_sample[j].nunique().max() == 1]
    measures = [j for j in measures if j not in about]
    measures = [j for j in measures if cells.groupby(feature_at)[j].nunique().max() > 1] or measures
    what = f"{sheet.source} is a long table, with a row for each pair of {' and '.join(map(sheet.describe, keys))}"
    if len(measures) != 1 or cells.duplicated(list(keys)).any():
        raise ValueError(
            f"{what}, but not one value for each. Keep one column of values and one row for each pair. If each row "
            f"is a sample, name the two in {mention('categories')}."
        )
    request.note(f"{what}. It was made wide; a pair that is not listed is a gap.")
    firsts = cells.drop_duplicates(sample_at).index
    facts = {headings[j]: typed(sheet, j, request)[firsts].reset_index(drop=True) for j in about}
    values = _numbers(sheet, measures, None)[cells.index, 0]
    table = Table.of_long(sheet.name, cells[sample_at], cells[feature_at], values)
    side = "samples" if is_known or facts else rows_are(table, first)
    return attrs.evolve(table, obs=pd.DataFrame(facts) if facts else None, rows_are=side)


def _find_labels(
    sheet: Sheet, headings: Headings, request: Request, labels_only: bool, corner: str
) -> int | None:
    if named := [j for j, name in headings.items() if name == request.labels]:
        return named[0]
    usual = [j for j, name in headings.items() if text.LABEL_HEADING.fullmatch(name)]
    others = [j for j in headings if j not in _counters(sheet, headings)] if len(headings) < 4 else []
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
    if words().feature_heading.fullmatch(corner) and request.orientation is None:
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
    if not sheet.names or request.orientation == "columns" or words().feature_heading.fullmatch(corner):
        return []
    most = min(_MOST_LEVELS, max(5, len(sheet) / 2))
    patterns = text.LABEL_HEADING, text.NO_HEADING, words().design_heading
    few = [j for j in sheet.text_columns if j in headings and sheet.column(j).nunique() <= most]
    found = [j for j in few if not any(pattern.fullmatch(headings[j]) for pattern in patterns)]
    found = [j for j in found if not text.names_samples(headings[j])]
    took = (
        f"{sheet.source}: {listing(headings[j] for j in found)} are categories, and part of the view. "
        f"To choose, give {mention('categories')} some columns, or 'none'."
    )
    if found and words().mixed_table.fullmatch(sheet.name):
        request.note(took)
    elif len(found) >= max(2, len(headings) / 4) and not set(headings) <= set(sheet.text_columns):
        (request.note if all(map(sheet.is_declared, found)) else request.warn)(took)
    else:
        return []
    return found


def _declared_features(sheet: Sheet, headings: Headings, all_of_them: bool) -> list[int]:
    """Categories that are coded in numbers stay in the view, as a column of numbers would."""
    return [
        j
        for j in sheet.text_columns
        if j in headings and sheet.is_declared(j) and not text.is_id_heading(headings[j])
        if not text.LABEL_HEADING.fullmatch(headings[j])
        if all_of_them or not (text.is_text(sheet.cells(j)) or words().design_heading.fullmatch(headings[j]))
    ]


def _find_unused(
    sheet: Sheet, headings: Headings, request: Request, id_at: int | None, corner: str, categories: list[int]
) -> list[int]:
    """Leave out text, except in a first column that may be meant as ids, which is refused later."""
    texts = {j for j in sheet.text_columns if j in headings}.difference(categories)
    if len(texts) == len(headings):
        return list(headings)
    unused = {j for j, name in headings.items() if text.LABEL_HEADING.fullmatch(name)}
    unused |= texts - {0} if id_at is None and not categories else texts
    if id_at is not None:
        like_ids = [j for j, name in headings.items() if text.ENDS_IN_ID.fullmatch(name)]
        unused |= {j for j in like_ids if not text.has_fractions(sheet.cells(j))}
    if words().feature_heading.fullmatch(corner) and request.orientation != "rows":  # as X among chromosomes
        unused |= {j for j in sheet.mixed if words().feature_fact.fullmatch(headings.get(j, ""))}
    if unused := unused.difference(categories):
        request.warn(
            f"{sheet.source}: left out {listing(map(sheet.describe, sorted(unused)))}, since text, ids and labels "
            f"are not features. To use a column, name it in {mention('labels')} or {mention('categories')}."
        )
    is_all_data = id_at is None and request.id_column is not None  # as the user said
    if counting := [] if is_all_data else [j for j in _counters(sheet, headings) if j not in categories]:
        request.note(
            f"{sheet.source}: left out {listing(map(sheet.describe, counting))}, which only numbers the rows."
        )
    for j in counting:
        del headings[j]
    return sorted(unused.difference(counting))


def _numbers(sheet: Sheet, features: list[int], ids: pd.Index | None) -> NDArray[Any]:
    for j in sorted(sheet.mixed.keys() & features):
        cells = sheet.mixed[j].tolist()
        numbers = [text.to_number(cell, sheet.decimal) for cell in cells]
        row = numbers.index(None) if None in numbers else text.first_mistyped(cells, numbers, sheet.decimal)
        if row is not None:
            where = sheet.place(row) + ("" if ids is None else f" (id {ids[row]!r})")
            raise ValueError(
                f"View {sheet.name!r} ({sheet.source}), {where}, {sheet.describe(j)}: "
                f"{cells[row]!r} is not a number. {_advice(sheet, j, str(cells[row]))}"
            )
        sheet.numbers[:, j] = numbers
    return sheet.take_numbers(features)


def _advice(sheet: Sheet, j: int, cell: str) -> str:
    if j in sheet.text_columns:
        return (
            f"If the column holds labels, ids or categories, name it in {mention('labels')}, "
            f"{mention('id_column')} or {mention('categories')}; if not, delete it."
        )
    if re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d", cell):
        return "The cell is formatted as a date or a time. Format it as a number, and check its value."
    return f"Write plain numbers, with {sheet.decimal!r} as the decimal mark, and leave missing values empty."


def _with_categories(
    numbers: NDArray[Any], sheet: Sheet, features: list[int], categories: list[int]
) -> pd.DataFrame:
    """A frame, from which `Views` makes a column for each category."""
    frame = pd.DataFrame(numbers, columns=[j for j in features if j not in categories])
    for j in categories:
        cells = text.to_ids(sheet.column(j))
        frame[j] = pd.Categorical(cells.where(~cells.isin([""] if sheet.is_declared(j) else words().gaps)))
    return frame[features].rename(columns=dict(enumerate(sheet.names or ())))


def _check_ids(ids: pd.Index, rows: NDArray[np.intp], sheet: Sheet) -> None:
    if "" in ids:
        raise ValueError(f"{sheet.source}: {sheet.place(rows[list(ids).index('')])} has values but no id.")
    if len(ids) and _SUMMARY.fullmatch(ids[-1]):
        raise ValueError(
            f"{sheet.source}: the last row, {ids[-1]!r}, sums up the others. Delete or rename it."
        )


def _find_ids(sheet: Sheet, headings: Headings, request: Request, of_labels: bool) -> int | None:
    asked = request.id_column
    if asked is False or asked == "none":
        return None
    if asked is not None:
        named = [j for j, name in headings.items() if name == asked]
        if found := named or [j for j in headings if str(j) == str(asked)]:
            return found[0]
        if not of_labels and sheet.names and text.NO_HEADING.fullmatch(headings.get(0, "-")):
            request.warn(f"{sheet.source} has no column {asked!r}, so its first column is taken as the ids.")
            return 0
        if not of_labels:
            raise ValueError(
                f"{sheet.source} has no column {asked!r}. {mention('id_column')} takes a position counted "
                f"from 0, 'none' or a name: {listing(sheet.names or ['it has no header'])}."
            )
    others = {j: name for j, name in headings.items() if name != request.labels}
    return _guess_ids(sheet, others, request, of_labels) if len(headings) > 1 and others else None


def _counters(sheet: Sheet, headings: Headings) -> list[int]:
    """The columns that number the rows: by their heading, in any order, or as a first column of 1, 2, 3."""
    if not sheet.names:
        return []
    headed = [j for j, name in headings.items() if text.COUNTER.fullmatch(name)]
    found = [j for j in headed if sheet.cells(j).str.fullmatch(r"0|[1-9]\d*|").all()]
    # A later column named "no" or "index" may be a measurement, unless each row has its own number.
    found = [
        j for j in found if j == 0 or text.NO_HEADING.fullmatch(headings[j]) or _is_distinct(sheet, j, 1)
    ]
    first = min(headings, default=0)
    if len(sheet) >= _FEWEST_TO_COUNT and text.first_number(sheet.cells(first)) is not None:
        found += [first] if first not in found and not text.is_id_heading(sheet.names[first]) else []
    return [j for j in found if j in headings]


def _guess_ids(sheet: Sheet, headings: Headings, request: Request, of_labels: bool) -> int | None:
    """Go by the headings first, and then by the cells."""
    first = min(headings)
    heading, values = headings[first], sheet.cells(first).drop("", errors="ignore")
    is_words, fractions = first in sheet.text_columns, text.has_fractions(values)
    counting = _counters(sheet, headings)
    unnamed = [j for j, name in headings.items() if sheet.names and text.NO_HEADING.fullmatch(name)]
    named = [j for j, name in headings.items() if text.names_samples(name)]
    in_words = [j for j in sheet.text_columns if j in headings]
    # Row numbers go stale when a table is sorted or filtered, so any other ids are better.
    if first in counting:
        like_rows = len(headings) > 2 and max(map(int, values), default=0) < 10 * max(len(sheet), 100)
        coded = [j for j in sorted(sheet.mixed) if j in headings and _is_padded(sheet.cells(j))]
        beside = in_words + coded if like_rows else []
        beside = [j for j in beside if not words().design_heading.fullmatch(headings[j])]
        if found := [j for j in named + beside if _is_distinct(sheet, j, 1)]:
            return found[0]
    if (text.is_id_heading(heading) and not fractions) or (is_words and first in unnamed):
        return first
    if is_words and values.is_unique and not text.LABEL_HEADING.fullmatch(heading):
        return first
    if found := [j for j in named + unnamed if _is_distinct(sheet, j, 1)]:
        return found[0]
    padded, is_counter = _is_padded(values), first in counting and text.COUNTER.fullmatch(heading)
    if not fractions and (first in unnamed or is_counter or padded or (of_labels and values.is_unique)):
        return first
    # A few repeats still make a column of ids, so that they get reported.
    if found := [j for j in in_words if _is_distinct(sheet, j, 0.8)]:
        return found[0]

    numbered = not is_words and len(values) > 2 and _is_distinct(sheet, first, 0.9)
    headed = first in unnamed or words().sample_heading.fullmatch(heading)
    if headed or (numbered and not _is_one_of_the_counts(sheet, list(headings)[:6])):
        raise ValueError(
            f"{sheet.source}: {sheet.describe(first)} ({listing(values, 3)}) could be ids or a feature. "
            f"Give {mention('id_column', heading or first)} for ids, or {mention('id_column', 'none')} for a feature."
        )
    if numbered:
        request.warn(
            f"{sheet.source}: {sheet.describe(first)} is taken as a feature, like the counts beside it. "
            f"If it holds ids, set {mention('id_column')}."
        )
    return None


def _is_padded(cells: pd.Index) -> bool:
    return any(map(text.PADDED.fullmatch, cells))


def _is_distinct(sheet: Sheet, j: int, share: float) -> bool:
    """Whether the column has no fractions, and at least this share of its cells differ."""
    filled = text.to_ids(sheet.column(j)).drop("", errors="ignore")
    mostly_filled = 2 * len(filled) > len(sheet)
    return mostly_filled and filled.nunique() >= share * len(filled) and not text.has_fractions(filled)


def _is_one_of_the_counts(sheet: Sheet, positions: list[int]) -> bool:
    """Whether the first column is not 1, 2, 3, ..., and the next ones hold whole numbers of its size."""
    first, *others = (pd.to_numeric(sheet.column(j), errors="coerce") for j in positions)
    consecutive = first.max() - first.min() == first.count() - 1
    in_range = any(other.min() <= first.max() and first.min() <= other.max() for other in others)
    return in_range and not consecutive and all(_is_distinct(sheet, j, 0.5) for j in positions[1:])
