"""A sheet is a table whose columns are yet to be sorted into ids, labels and features."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any, TextIO

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, chunks, rows_at_once
from mvframe.io.cells import LABEL_HEADING, PADDED, SAMPLED_ROWS, is_id_heading, is_text, to_ids
from mvframe.io.dialect import HEAD_LINES, Dialect, find_dialect, split
from mvframe.io.records import Request
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import mention

_LONG_LINE = 20_000  # characters that tell as much as a line, where the layout is worked out
_TEXT_PER_VALUE = 16  # a block of text and its copies take the room of this many numbers for each cell
_CELLS_IN_CACHE = 2**16  # with more at once, pandas spends a sixth of its time on getting memory
_LETTER = re.compile(r"[^\W\d]")


@attrs.frozen(eq=False, slots=False)
class Sheet:
    """The cells below the header, by the position of their column."""

    name: str
    source: str  # how messages refer to it
    numbers: Array  # all the columns, with NaN in those that are `mixed`
    mixed: dict[int, pd.Series]  # the columns that may hold ids, labels or words, as they were given
    names: list[str] | None
    lines: Array | None = None  # each row's number in a spreadsheet
    dropped: Collection[str] = ()  # the names of columns that hold no measurements
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def text_columns(self) -> list[int]:
        """The columns that hold mostly words, or are declared as categories."""
        return [j for j in sorted(self.mixed) if self.is_declared(j) or is_text(self.cells(j))]

    def is_declared(self, j: int) -> bool:
        return j in self.mixed and isinstance(self.mixed[j].dtype, pd.CategoricalDtype)

    def column(self, j: int) -> pd.Series:
        return self.mixed[j] if j in self.mixed else pd.Series(self.numbers[:, j])

    def cells(self, j: int) -> pd.Index:
        """The first cells of a column, as text."""
        return to_ids(self.column(j).head(SAMPLED_ROWS))

    def describe(self, j: int) -> str:
        if self.names and self.names[j]:
            return f"column {self.names[j]!r}"
        return f"column {j + 1}" if j else "the first column"

    def place(self, row: int) -> str:
        return f"row {row + 1 if self.lines is None else self.lines[row]}"

    def take_numbers(self, columns: list[int]) -> Array:
        """Return these columns in the sheet's own memory, to spare a second copy. The sheet is then used up."""
        n, width = self.numbers.shape
        kept = self.numbers.reshape(-1)[: n * len(columns)].reshape(n, len(columns))
        positions = np.array(columns, int)
        for rows in chunks(n, _TEXT_PER_VALUE * width) if len(columns) < width else ():
            kept[rows] = self.numbers[rows].take(positions, axis=1)
        return kept


def frame_sheet(frame: pd.DataFrame, name: str, source: str, request: Request) -> Sheet:
    names = [str(column) for column in frame.columns]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        heading = str(frame.index.name or "")
        names.insert(0, heading if is_id_heading(heading) else "")
        frame = frame.set_axis(range(1, len(names)), axis="columns").reset_index(names="ids")
    kinds = frame.dtypes.tolist()
    numeric = {kind for kind in set(kinds) if pd.api.types.is_numeric_dtype(kind)}
    mixed = _named_text(names, request) | {j for j, kind in enumerate(kinds) if kind not in numeric}
    plain = [j for j in range(len(names)) if j not in mixed]
    is_single = {kinds[j] for j in plain} == {np.dtype(np.float32)}
    numbers = np.full(frame.shape, np.nan, np.float32 if is_single else np.float64)
    for cut in chunks(len(plain), len(frame)):
        numbers[:, plain[cut]] = frame.iloc[:, plain[cut]].to_numpy(numbers.dtype, na_value=np.nan)
    given = {j: frame.iloc[:, j].reset_index(drop=True) for j in mixed}
    return Sheet(name, source, numbers, given, names)


def text_sheet(stream: TextIO, name: str, source: str, request: Request, *, spaces: bool = True) -> Sheet:
    """Parse delimited text, a block of rows at a time. ``spaces`` says whether they may be the separator."""
    dialect = find_dialect(_head(stream), source, request, spaces=spaces)
    width, text = dialect.width, sorted(_text_columns(dialect, request))
    stream.seek(0)
    numbers = np.empty((sum(1 for _ in stream), width))  # counted first, since growing it would take longer
    stream.seek(0)
    rows = _rows(stream, dialect, text, source)
    lines: list[int] = []
    texts: list[list[str]] = []
    strays: dict[int, dict[int, str]] = defaultdict(dict)  # by column and row, where numbers were expected
    while block := list(islice(rows, rows_at_once(_TEXT_PER_VALUE * width))):
        values, others = _parsed("\n".join(cells for _, _, cells in block), dialect.decimal)
        numbers[len(lines) : len(lines) + len(block)] = values.reshape(-1, width)
        for place, cell in others.items():
            strays[place % width][len(lines) + place // width] = cell
        lines += [line for line, _, _ in block]
        texts += [cells for _, cells, _ in block]
    numbers = numbers[: len(lines)]
    mixed = {j: pd.Series([row[k] for row in texts], dtype=object) for k, j in enumerate(text)}
    for j, cells in strays.items():
        mixed[j] = pd.Series(numbers[:, j], dtype=object)
        mixed[j].iloc[list(cells)] = list(cells.values())
    return Sheet(name, source, numbers, mixed, dialect.names, lines=np.array(lines), decimal=dialect.decimal)


def _head(stream: TextIO) -> list[str]:
    """Read the first lines, not counting those that hold only separators. Of very long ones, five will do."""
    lines, filled = [], 0
    while filled < HEAD_LINES and (line := stream.readline()):
        lines.append(line)
        filled += any(map(str.isalnum, line)) * min(HEAD_LINES // 5, 1 + len(line) // _LONG_LINE)
    return lines


def _named_text(names: list[str] | None, request: Request) -> set[int]:
    """The columns where 007 must not become 7, nor NA a gap, going by their place and their names."""
    asked = {request.id_column, request.labels, *request.categories}
    named = (name in asked or is_id_heading(name) or LABEL_HEADING.fullmatch(name) for name in names or ())
    return {0} | {j for j, is_named in enumerate(named) if is_named or request.wanted == "obs"}


def _text_columns(dialect: Dialect, request: Request) -> set[int]:
    rows = [row.cells for row in dialect.body[:10] if len(row.cells) >= dialect.width]
    text = _named_text(dialect.names, request) | ({1} if dialect.width == 2 else set())  # ids and labels
    for j, cells in enumerate(zip(*rows, strict=False)):
        is_padded = j < 4 and any(map(PADDED.fullmatch, cells))
        if is_padded or (_LETTER.search("".join(cells)) and is_text(cells)):
            text.add(j)
    if str(request.id_column).isdecimal():
        text.add(int(str(request.id_column)))
    return {j for j in text if j < dialect.width}


def _rows(
    stream: TextIO, dialect: Dialect, text: list[int], source: str
) -> Iterator[tuple[int, list[str], str]]:
    """Yield each row's number, its cells of ``text``, and all its cells on a line each, with those left empty."""
    sep, width = dialect.sep, dialect.width
    seen = [dialect.names] if dialect.names else [row.cells for row in dialect.body]
    used = max(j + 1 for cells in seen for j, cell in enumerate(cells[:width]) if cell)
    for number, line in enumerate(islice(stream, dialect.skip, None), dialect.skip + 1):
        if not line.strip(" \r\n" if sep != " " else None):
            continue
        if sep != " " and '"' not in line and line.count(sep) == width - 1:
            # Most lines need not be cut into cells, which would take longer than reading the numbers.
            cells = line.rstrip("\r\n").removeprefix("\ufeff").split(sep, text[-1] + 1)
            cells[-1] = cells[-1].replace(sep, "\n")
        else:
            cells = _cells(line, stream, sep)
            if any(cell.strip() for cell in (cells if len(cells) < used else cells[width:])):
                raise ValueError(
                    f"{source}: the table has {width} columns, but line {number} has {len(cells)}. "
                    f"Mend that line, or set {mention('sep')} if {sep!r} is not the separator."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        kept = [cells[j] for j in text]
        for j in text:
            cells[j] = ""
        yield number, kept, "\n".join(cells)


def _cells(line: str, stream: TextIO, sep: str) -> list[str]:
    """The cells of a row, which goes on in ``stream`` if a quoted cell holds a line break."""
    if sep == " ":
        return next(split([line], sep)).cells if line.strip('" \t\r\n') else []
    reader = csv.reader(chain([line.removeprefix("\ufeff")], stream), delimiter=sep, skipinitialspace=True)
    cells = next(reader)
    return [" ".join(cell.splitlines()) for cell in cells] if reader.line_num > 1 or "\r" in line else cells


def _parsed(cells: str, decimal: str) -> tuple[Array, dict[int, str]]:
    """Return the numbers on these lines, and by place the cells that are none.

    As one column, a table is read at the same speed whatever its width, and no column can change its type.
    """
    # Before version 3.1, the fast parser keeps 17 digits, counting leading zeros.
    is_tiny = re.search(re.escape(decimal) + r"00000\d{10}", cells)
    options: dict[str, Any] = {
        "sep": "\x1f",
        "lineterminator": "\n",
        "quoting": csv.QUOTE_NONE,
        "skip_blank_lines": False,
        "skipinitialspace": True,
        "decimal": decimal,
        "keep_default_na": False,
        "na_values": words().gaps,
        "float_precision": "round_trip" if is_tiny else None,
    }
    content = f"cell\n{cells}\n".encode()
    try:
        pieces = pd.read_csv(io.BytesIO(content), dtype=float, chunksize=_CELLS_IN_CACHE, **options)
        return np.concatenate([piece.to_numpy() for piece in pieces]).ravel(), {}
    except ValueError:
        text = pd.read_csv(io.BytesIO(content), dtype=object, **options)["cell"]
    plain = text if decimal == "." else text.str.translate(str.maketrans(",.", ".,"))
    plain = plain.str.upper().replace({"TRUE": "1", "FALSE": "0"})
    values = pd.to_numeric(plain, errors="coerce").to_numpy(float, copy=True)
    is_number = ~np.isnan(values)
    values[is_number] = plain[is_number].astype(float)  # exactly
    return values, text[~is_number].dropna().to_dict()
