"""CSV, TSV and other delimited text, and Excel sheets by way of it."""

import csv
import gzip
import io
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import attrs
import pandas as pd

from mvframe.io.cells import LABEL_HEADING, MISSING, is_id_heading, is_text
from mvframe.io.extras import require
from mvframe.io.layout import Layout, Row, find_layout, split
from mvframe.io.records import Request, listing, option

HEAD_LINES = 100


@attrs.frozen(kw_only=True, eq=False)
class Sheet:
    """The cells below the header. Columns that may hold ids or labels are still text."""

    name: str
    source: str  # how messages refer to it
    frame: pd.DataFrame  # columns are numbered from 0
    names: list[str] | None
    decimal: str = "."


def read_text(path: Path, name: str, request: Request) -> list[Sheet]:
    suffixes = [suffix.lower() for suffix in path.suffixes]
    opener: Any = gzip.open if suffixes[-1:] == [".gz"] else open
    try:
        with opener(path, "rt", encoding=request.encoding or "utf-8-sig") as stream:
            return [_parse(stream, name, path.name, request, spaces=".csv" not in suffixes, path=path)]
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path.name} cannot be decoded ({error}). Save it as UTF-8, or give its {option('encoding')}, "
            "such as cp1252 or utf-16."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise ValueError(f"{path.name} is damaged, or is not a table of text: {error}.") from error


def read_excel(path: Path, name: str, request: Request) -> list[Sheet]:
    calamine = require("python_calamine", "excel")
    try:
        book = calamine.CalamineWorkbook.from_path(str(path))
        titles = request.choose(book.sheet_names, path.name)
        if request.variables and request.labels in set(book.sheet_names) - set(titles):
            titles.append(str(request.labels))
        grids = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in titles}
    except calamine.CalamineError as error:
        raise ValueError(f"{path.name} is damaged, or is not a workbook: {error}.") from error
    if short := [title for title, grid in grids.items() if len(grid) < 2]:
        request.note(f"{path.name}: there is no table in {listing(map(repr, short))}.")
    grids = {title: grid for title, grid in grids.items() if title not in short}
    if not grids:
        raise ValueError(f"{path.name} holds no table of two rows or more.")
    # Through text, so that a sheet and its CSV export meet the same rules.
    sheets = []
    for title, grid in grids.items():
        stream = io.StringIO()
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(map(_as_shown, grid))
        stream.seek(0)
        view = name if len(grids) == 1 and not request.variables else title
        source = f"{path.name}, sheet {title!r}"
        sheets.append(_parse(stream, view, source, attrs.evolve(request, sep="\t"), spaces=False))
    return sheets


def read_parquet(path: Path, name: str, request: Request) -> list[Sheet]:
    pyarrow = require("pyarrow", "parquet")
    try:
        frame = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path.name} is damaged, or is not a Parquet file: {error}") from error
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        heading = str(frame.index.name or "")
        frame.insert(0, heading if is_id_heading(heading) else "", frame.index, allow_duplicates=True)
    names = [str(column) for column in frame.columns]
    frame = frame.reset_index(drop=True).set_axis(range(len(names)), axis="columns")
    return [Sheet(name=name, source=path.name, frame=frame, names=names)]


def _as_shown(row: list[Any]) -> list[Any]:
    """Excel stores the id 7 as 7.0, and a line break in a cell is only for show."""
    row = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
    return [cell.replace("\n", " ") if isinstance(cell, str) else cell for cell in row]


def _parse(
    stream: TextIO, name: str, source: str, request: Request, *, spaces: bool, path: Path | None = None
) -> Sheet:
    layout = find_layout(_head(stream), source, request, spaces=spaces)
    width = max(layout.width, *(len(row.cells) for row in layout.body))
    names = layout.names and layout.names + [""] * (width - len(layout.names))
    text = _text_columns(layout, request)
    last = _check_widths(layout.body, layout, source)

    def data_lines() -> TextIO:
        stream.seek(0)
        for _ in range(layout.skip):
            stream.readline()
        return stream

    def check_all_widths() -> None:
        stream.seek(0)
        _check_widths((row for row in split(stream, layout.sep) if row.line > layout.skip), layout, source)

    # pandas reads a path a third faster than a stream, but counts the lines of titles in its own way.
    by_path = path is not None and layout.skip <= 1 and stream.newlines in ("\n", "\r\n")
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                path if by_path else data_lines(),
                skiprows=layout.skip if by_path else 0,
                encoding=request.encoding if by_path else None,
                sep=r"\s+" if layout.sep == " " else layout.sep,
                decimal=layout.decimal,
                header=None,
                names=range(width),
                skipinitialspace=True,
                dtype=dict.fromkeys(text, object),
                keep_default_na=False,
                na_values={j: MISSING for j in range(width) if j not in text},
            )
    except pd.errors.ParserError as error:
        check_all_widths()
        raise ValueError(f"{source} is not a regular table: {error}") from error
    # pandas pads short rows without a word, which shows as gaps in the last column.
    ends = frame[last]
    if (ends.isna() | ends.eq("")).any() and any(
        line.count(layout.sep) != width - 1 for line in data_lines()
    ):
        check_all_widths()
    return Sheet(name=name, source=source, frame=frame, names=names, decimal=layout.decimal)


def _head(stream: TextIO) -> list[str]:
    """Read the first lines, not counting those that hold only separators."""
    lines, filled = [], 0
    while filled < HEAD_LINES and (line := stream.readline()):
        lines.append(line)
        filled += any(map(str.isalnum, line))
    return lines


def _text_columns(layout: Layout, request: Request) -> set[int]:
    """Find the columns where 007 must not become 7, nor NA a gap."""
    rows = [row.cells for row in layout.body[:10] if len(row.cells) >= layout.width]
    text = {0, 1} if layout.width == 2 else {0}  # two columns may be ids and labels
    text |= {j for j, cells in enumerate(zip(*rows, strict=False)) if is_text(cells)}
    for j, name in enumerate(layout.names or ()):
        if (
            name in (request.id_column, request.labels)
            or is_id_heading(name)
            or LABEL_HEADING.fullmatch(name)
        ):
            text.add(j)
    return text | {j for j in range(layout.width) if str(j) == str(request.id_column)}


def _check_widths(rows: Iterable[Row], layout: Layout, source: str) -> int:
    """Refuse rows with cells too few or too many, and return the number of the last column in use."""
    seen = [layout.names] if layout.names else [row.cells for row in layout.body]
    used = max(j + 1 for cells in seen for j, cell in enumerate(cells[: layout.width]) if cell)
    for row in rows:
        if len(row.cells) < used or any(row.cells[len(layout.names or ()) or layout.width :]):
            expected = len(layout.names) if layout.names else layout.width
            raise ValueError(
                f"{source}: the table has {expected} columns, but line {row.line} has {len(row.cells)}. "
                f"Mend that line, or set {option('sep')} if {layout.sep!r} is not the separator."
            )
    return used - 1
