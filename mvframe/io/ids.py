"""Find the column of a sheet that names its rows, and those that only count them."""

import pandas as pd

from mvframe.io import cells as text
from mvframe.io.records import Request, listing
from mvframe.io.sheets import Sheet
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import mention

Headings = dict[int, str]  # the names of the columns that are still unsorted, by position

_FEWEST_TO_COUNT = 10  # in fewer rows, a feature may go 1, 2, 3 by chance


def find_ids(sheet: Sheet, headings: Headings, request: Request, of_labels: bool) -> int | None:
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


def counters(sheet: Sheet, headings: Headings) -> list[int]:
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
    counting = counters(sheet, headings)
    unnamed = [j for j, name in headings.items() if sheet.names and text.NO_HEADING.fullmatch(name)]
    named = [j for j, name in headings.items() if text.names_samples(name)]
    in_words = [j for j in sheet.text_columns if j in headings]
    # Row numbers go stale when a table is sorted or filtered, so any other ids are better.
    if first in counting:
        like_rows = len(headings) > 2 and max(map(int, values), default=0) < 10 * max(len(sheet), 100)
        coded = [j for j in sorted(sheet.mixed) if j in headings and _is_padded(sheet.cells(j))]
        beside = [
            j for j in in_words + coded if like_rows and not words().design_heading.fullmatch(headings[j])
        ]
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
