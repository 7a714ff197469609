"""A sheet is a table whose columns are yet to be sorted into ids, labels and features."""

import re
import warnings
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TextIO

import attrs
import pandas as pd

from mvframe.io.guessing.dialect import HEAD_LINES, Dialect, Row, find_dialect, split
from mvframe.io.guessing.text import (
    LABEL_HEADING,
    MISSING,
    PADDED,
    SAMPLED_ROWS,
    is_id_heading,
    is_text,
    to_ids,
)
from mvframe.io.records import Request
from mvframe.parts.spelling import mention

_LONG_LINE = 20_000
_LETTER = re.compile(r"[^\W\d]")
_WIDE = 5000  # with more columns, pandas spends most of its time on joining small pieces
_HAS_LOSSY_PARSER = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Sheet:
    """The cells below the header. Columns that may hold ids or labels are still text."""

    name: str
    source: str  # how messages refer to it
    frame: pd.DataFrame  # columns are numbered from 0
    names: list[str] | None
    decimal: str = "."

    @cached_property
    def mixed_columns(self) -> frozenset[int]:
        """The columns that are not yet numbers."""
        kinds = self.frame.dtypes
        numeric = [kind for kind in kinds.unique() if pd.api.types.is_numeric_dtype(kind)]
        return frozenset(kinds.index[~kinds.isin(numeric)].tolist())

    @cached_property
    def text_columns(self) -> list[int]:
        """The columns that hold mostly words."""
        return [j for j in sorted(self.mixed_columns) if is_text(self.cells(j))]

    def cells(self, j: int) -> pd.Index:
        """The first cells of a column, as text."""
        return to_ids(self.frame[j].head(SAMPLED_ROWS))

    def describe(self, j: int) -> str:
        if self.names and self.names[j]:
            return f"column {self.names[j]!r}"
        return f"column {j + 1}" if j else "the first column"

    def without(self, names: Collection[str]) -> "Sheet":
        if not (self.names and names):
            return self
        kept = [j for j, name in enumerate(self.names) if name not in names]
        frame = self.frame[kept].set_axis(range(len(kept)), axis="columns")
        return attrs.evolve(self, frame=frame, names=[self.names[j] for j in kept])


def frame_sheet(frame: pd.DataFrame, name: str, source: str) -> Sheet:
    names = [str(column) for column in frame.columns]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        heading = str(frame.index.name or "")
        names.insert(0, heading if is_id_heading(heading) else "")
        frame = frame.set_axis(range(1, len(names)), axis="columns").reset_index(names="ids")
    frame = frame.set_axis(range(len(names)), axis="columns")
    return Sheet(name=name, source=source, frame=frame, names=names)


def text_sheet(stream: TextIO, name: str, source: str, request: Request, path: Path | None = None) -> Sheet:
    """Parse delimited text. `path` is the file that the stream reads, if it reads all of one."""
    spaces = path is None or ".csv" not in path.name.lower()
    dialect = find_dialect(_head(stream), source, request, spaces=spaces)
    width = max(dialect.width, *(len(row.cells) for row in dialect.body))
    names = dialect.names and dialect.names + [""] * (width - len(dialect.names))
    text = _text_columns(dialect, request)
    _check_widths(dialect.body, dialect, source)

    def data_lines() -> TextIO:
        stream.seek(0)
        for _ in range(dialect.skip):
            stream.readline()
        return stream

    # pandas pads short rows without a word. And its old parser keeps 17 digits, counting leading zeros.
    loses_digits = re.compile(re.escape(dialect.decimal) + r"00000\d{10}").search
    traits = {
        (line.count(dialect.sep), _HAS_LOSSY_PARSER and bool(loses_digits(line)))
        for line in data_lines()
        if not line.isspace()
    }
    if {count for count, _ in traits} != {width - 1}:
        stream.seek(0)
        _check_widths((row for row in split(stream, dialect.sep) if row.line > dialect.skip), dialect, source)
    # pandas reads a path a third faster than a stream, but counts the lines of titles in its own way.
    by_path = path is not None and dialect.skip <= 1 and stream.newlines in ("\n", "\r\n")
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            path if by_path else data_lines(),
            skiprows=dialect.skip if by_path else 0,
            encoding=request.encoding if by_path else None,
            sep=r"\s+" if dialect.sep == " " else dialect.sep,
            decimal=dialect.decimal,
            header=None,
            names=range(width),
            skipinitialspace=True,
            # The added space keeps an id such as NA from becoming a gap.
            converters=dict.fromkeys(text, "{} ".format),
            keep_default_na=False,
            na_values=MISSING,
            float_precision="round_trip" if any(is_lossy for _, is_lossy in traits) else None,
            low_memory=width < _WIDE,
        )
    for j in text:
        frame[j] = frame[j].str.removesuffix(" ")
    return Sheet(name=name, source=source, frame=frame, names=names, decimal=dialect.decimal)


def _head(stream: TextIO) -> list[str]:
    """Read the first lines, not counting those that hold only separators. Very long ones count up to tenfold."""
    lines, filled = [], 0
    while filled < HEAD_LINES and (line := stream.readline()):
        lines.append(line)
        filled += any(map(str.isalnum, line)) * min(10, 1 + len(line) // _LONG_LINE)
    return lines


def _text_columns(dialect: Dialect, request: Request) -> set[int]:
    """Find the columns where 007 must not become 7, nor NA a gap."""
    if request.wanted == "obs":
        return set(range(dialect.width))
    rows = [row.cells for row in dialect.body[:10] if len(row.cells) >= dialect.width]
    text = {0, 1} if dialect.width == 2 else {0}  # two columns may be ids and labels
    columns = list(zip(*rows, strict=False))
    text |= {j for j, cells in enumerate(columns) if _LETTER.search("".join(cells)) and is_text(cells)}
    text |= {j for j, cells in enumerate(columns[:4]) if any(map(PADDED.fullmatch, cells))}
    for j, name in enumerate(dialect.names or ()):
        if (
            name in (request.id_column, request.labels)
            or is_id_heading(name)
            or LABEL_HEADING.fullmatch(name)
        ):
            text.add(j)
    return text | {j for j in range(dialect.width) if str(j) == str(request.id_column)}


def _check_widths(rows: Iterable[Row], dialect: Dialect, source: str) -> None:
    """Refuse rows with cells too few or too many."""
    seen = [dialect.names] if dialect.names else [row.cells for row in dialect.body]
    used = max(j + 1 for cells in seen for j, cell in enumerate(cells[: dialect.width]) if cell)
    for row in rows:
        if len(row.cells) < used or any(row.cells[len(dialect.names or ()) or dialect.width :]):
            expected = len(dialect.names) if dialect.names else dialect.width
            raise ValueError(
                f"{source}: the table has {expected} columns, but line {row.line} has {len(row.cells)}. "
                f"Mend that line, or set {mention('sep')} if {dialect.sep!r} is not the separator."
            )
