"""Work out from the first lines of a table how it is laid out."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import attrs
import numpy as np

from mvframe.io.cells import GROUPED, is_id_heading, is_number, is_text, to_number
from mvframe.io.records import Request
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import listing, mention

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
HEAD_LINES = 100  # more than any title has
SAMPLED_COLUMNS = 200  # enough to tell names from numbers, however wide the table
_UNIT = re.compile(
    r"-+|[(\[].*[)\]]|.*[/%°].*|[kcmµμunpdf]?(g|l|m|mol|s)|(year|yr|month|week|day|hour|unit|count|point)s?"
    r"|y|h|min|mm ?Hg|bpm|kcal|i?u|a\.?u\.?|pct|percent|score|ratio",
    re.IGNORECASE,
)


@attrs.frozen
class Row:
    line: int  # counted from 1, as editors and spreadsheets do
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@attrs.frozen(kw_only=True)
class Dialect:
    sep: str
    decimal: str
    skip: int  # lines above the data
    names: list[str] | None
    body: list[Row]  # the first rows of data
    width: int


def split(lines: Iterable[str], sep: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    lines = (line.removeprefix("\ufeff") for line in lines)
    if sep == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    for cells in reader:
        row = Row(reader.line_num, [cell.strip() for cell in cells])
        if row.filled:
            yield row


def find_dialect(lines: list[str], source: str, request: Request, *, spaces: bool) -> Dialect:
    """Guess all that the request leaves open. `spaces` says whether spaces may be the separator."""
    sep = request.sep or _separator(lines, spaces)
    rows = list(split(lines, sep))
    if not rows:
        raise ValueError(f"{source} is empty.")
    titles, header, body = _divide(rows, source, request)
    units = [row for row in rows if header and body and header.line < row.line < body[0].line]
    if not body:
        raise ValueError(f"{source} has a header but no rows of data.")
    width = _usual_width(body)
    pairs = all(len(row.cells) == 2 and "".join(row.cells).lstrip("-").isdigit() for row in body)
    if request.sep is None and sep == "," and pairs and header and len(header.cells) == 1:
        raise ValueError(
            f"{source}: {','.join(body[0].cells)} on line {body[0].line} could be two cells, or one with a "
            f"decimal comma. Set {mention('sep')} to ',' for two or to ';' for one."
        )
    decimal = request.decimal or _decimal(body, sep, source)

    guesses = [f"separated by {SEPARATORS[sep]}"] if request.sep is None and width > 1 else []
    guesses.append(f"the header is line {header.line}" if header else "no header")
    if titles:
        guesses.append(f"the text down to line {titles[-1].line} is a title")
    if units:
        guesses.append(f"line {units[0].line} gives units")
    if decimal == ",":
        guesses.append("decimal commas")
    request.note(f"{source}: {'; '.join(guesses)}.")

    above = [*titles, header, *units] if header else titles
    names = _names(header, body, width, source) if header else None
    skip, width = above[-1].line if above else 0, max(width, len(names or ()))
    return Dialect(sep=sep, decimal=decimal, skip=skip, names=names, body=body, width=width)


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _separator(lines: list[str], spaces: bool) -> str:
    """Choose the separator that leaves the largest share of clean numbers in the last lines."""
    lines = [line[:2000] for line in lines if line.strip()][-10:]
    shares = {}
    for sep in SEPARATORS:
        rows = list(split(lines, sep))
        if rows and _usual_width(rows) > 1:
            shares[sep] = np.mean([_is_any_number(cell) for row in rows for cell in row.cells if cell])
    if "\t" in shares:
        return "\t"
    if shares.get(";"):  # "a;1,5" is not "a;1" and "5"
        return ";"
    if not (spaces and shares.get(" ")):  # words with spaces between them are one cell
        shares.pop(" ", None)
    return max(shares, key=shares.__getitem__, default=",")


def _is_any_number(cell: str) -> bool:
    return is_number(cell) or bool(GROUPED.fullmatch(cell))


def _decimal(body: list[Row], sep: str, source: str) -> str:
    # The first column may hold ids such as 1.1.
    cells = [cell for row in body for cell in row.cells[:SAMPLED_COLUMNS][len(row.cells) > 1 :]]
    grouped = [found for cell in cells if (found := GROUPED.fullmatch(cell)) and not is_number(cell)]
    if marks := {found[2] or {",": ".", ".": ","}.get(found[1]) for found in grouped} - {None}:
        return "." if "." in marks else ","
    cells = list(islice((cell for cell in cells if not cell.isdigit() and is_number(cell)), 1000))
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if any(not re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in commas + points):
        return "," if len(commas) > len(points) else "."
    # Every mark could also be a thousands separator. A point is doubtful only beside semicolons.
    if doubtful := commas or (points if sep == ";" else []):
        raise ValueError(
            f"{source}: the mark in {doubtful[0]} could be a decimal mark or a thousands separator. Give "
            f"{mention('decimal', ',')} or {mention('decimal', '.')}; the other mark then separates thousands."
        )
    return "."


def _divide(rows: list[Row], source: str, request: Request) -> tuple[list[Row], Row | None, list[Row]]:
    """Split the rows into titles, the header and data."""
    header, sample = request.header, rows[len(rows) // 2 :][-20:]
    width = _usual_width(sample)
    whole = [row.cells[:SAMPLED_COLUMNS] for row in sample if len(row.cells) == width]
    columns = list(zip(*whole, strict=True))
    numeric = [j for j, cells in enumerate(columns) if not is_text(cells) and set(cells) - words().gaps]
    used = sum(map(any, columns))
    # R writes just one name above the ids and a column of facts.
    samples = [table.ids for table in request.views if table.ids is not None and request.wanted == "obs"]
    r_header = rows[0] if any(row.cells[0] in ids for row in rows[1:2] for ids in samples) else None

    def is_data(row: Row) -> bool:
        cells = [row.cells[j] for j in numeric if j < len(row.cells)]
        numbers = not is_text(cells) or any(value % 1 for value in _numbers(cells))
        return bool(cells) and numbers and (any(cells) or not is_title(row))

    def is_title(row: Row) -> bool:
        return row.filled == 1 and used > 1 and not (used == 2 and (row.cells[0] == "" or row is r_header))

    def is_narrow(row: Row) -> bool:
        return row is not r_header and (is_title(row) or 2 * min(row.filled, SAMPLED_COLUMNS) <= used)

    # Everything down to the first row that is as wide as the table is a title.
    start = next((i for i, row in enumerate(rows) if not is_narrow(row)), 0)
    if not numeric or request.wanted == "obs":
        # All text: names, unlike labels, do not come again further down.
        repeats = any(row.cells[-1] == rows[start].cells[-1] for row in rows[start + 1 :])
        first = start + (not repeats if header is None else header)
        return rows[:start], rows[start] if first > start else None, rows[first:]

    first = next((i for i, row in enumerate(rows) if i >= start and is_data(row)), len(rows))
    # Sparse rows just above it are data with empty cells, or bare ids, unless a header comes between.
    while first and (is_data(rows[first - 1]) or (first - 1 > start and rows[first - 1].filled == 1)):
        first -= 1
    above, body = rows[:first], rows[first:]
    if header is False:
        return rows[: min(start, first)], None, rows[min(start, first) :]
    if len(above) > 1 and _touches(*above[-2:]) and above[-2].filled >= max(2, used - 1):
        corner, *cells = above[-1].cells
        known = [bool(_UNIT.fullmatch(cell)) for cell in cells if cell]
        is_headed = corner.lower() in ("unit", "units")
        if is_headed or ((not corner or _UNIT.fullmatch(corner)) and 2 * sum(known) > len(known)):
            above = above[:-1]
    if above and len(above[-1].cells) >= used - 1 and (used == 2 or not is_title(above[-1])):
        *titles, names = above
        if titles and _touches(titles[-1], names) and titles[-1].filled >= max(2, used - 1):
            raise ValueError(
                f"{source}: lines {names.line - 1} and {names.line} both hold text where numbers belong. "
                "Keep one line of column names, and delete the other. If the columns are samples "
                "and the second line gives their classes, start it with Label."
            )
        return titles, names, body
    if body and above and above[-1].filled > 1 and _touches(above[-1], body[0]):
        raise _misfit(above[-1], width, source)
    if header or (len(body) > 1 and _numbers_are_names(body, width, source)):
        return above, body[0], body[1:]
    return above, None, body


def _touches(upper: Row, lower: Row) -> bool:
    """Whether the upper row belongs to the table, being neither set apart nor a comment."""
    return upper.line == lower.line - 1 and not upper.cells[0].startswith("#")


def _misfit(header: Row, width: int, source: str) -> ValueError:
    return ValueError(
        f"{source}: line {header.line} has {header.filled} names, but the lines below have {width} cells. "
        "If commas are both separators and decimal marks, save the file with semicolons."
    )


def _numbers_are_names(body: list[Row], width: int, source: str) -> bool:
    """Whether a first row of numbers is a header, as with years, wavelengths or numbered samples."""
    first, *rest = body
    corner, ids = first.cells[0], [row.cells[0] for row in rest]
    has_ids = is_text(ids) or (all(map(str.isdigit, ids)) and len(set(ids)) == len(ids))
    if has_ids and (corner == "" or is_id_heading(corner) or len(first.cells) == width - 1):
        return True
    head, *others = (_numbers(row.cells) for row in body[:30])
    from_zero, counting = head[:1] == [0], _counts_columns(head) and not any(map(_counts_columns, others))
    if counting and from_zero and not any(map(_is_whole, others)):
        return True
    odd = any(
        len(set(head)) == len(head) >= fewest and test(head) and not any(map(test, others))
        for test, fewest in ((_is_whole, 3), (_is_rising, 8))
    )
    if odd or (counting and len(head) > (2 if from_zero else 3)):
        raise ValueError(
            f"{source}: line {first.line} ({listing(first.cells, 3)}) could be column names or data. "
            f"Say which with {mention('header')}."
        )
    return False


def _numbers(cells: list[str]) -> list[float]:
    filled = (cell for cell in cells[:SAMPLED_COLUMNS] if cell not in words().gaps)
    values = (to_number(cell.replace(",", "."), ".") for cell in filled)
    return [value for value in values if value is not None]


def _counts_columns(values: list[float]) -> bool:
    """Whether these go 0, 1, 2 or 1, 2, 3, as pandas heads unnamed columns. After `concat` they start again."""
    run = next((j for j, (a, b) in enumerate(pairwise(values), 1) if b != a + 1), len(values))
    steady = all(b in (a + 1, values[0]) for a, b in pairwise(values))
    shortest_run = min(len(values), max(3, min(5, len(values) // 2)))
    return len(values) > 1 and values[0] in (0, 1) and steady and run >= shortest_run


def _is_whole(values: list[float]) -> bool:
    return bool(values) and all(value.is_integer() for value in values)


def _is_rising(values: list[float]) -> bool:
    return bool(values) and all(a < b for a, b in pairwise(values))


def _names(header: Row, body: list[Row], width: int, source: str) -> list[str]:
    names = [header.cells[0].removeprefix("# "), *header.cells[1:]]
    if len(names) >= width:
        return names
    # One name short: R leaves out the name of the ids, unless each row just ends in a separator.
    if not any(cell for row in body for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names))
    first, second = (is_text(cell for row in body for cell in row.cells[j : j + 1]) for j in (0, 1))
    if words().sample_heading.fullmatch(names[0]) and first and not second:  # the ids do have a name
        raise _misfit(header, width, source)
    return ["", *names]
