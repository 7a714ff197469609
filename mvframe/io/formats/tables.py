"""Delimited text, workbooks, Parquet and ARFF: formats that hold tables with any kind of column."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any, ClassVar, cast

import attrs

from mvframe.io.archives import verify_members
from mvframe.io.extras import require_extra
from mvframe.io.formats.arff import load_arff
from mvframe.io.guessing.annotation import to_obs
from mvframe.io.guessing.columns import to_table
from mvframe.io.guessing.sheets import Sheet, frame_sheet, text_sheet
from mvframe.io.guessing.text import LABEL_HEADING, NAMES_SAMPLES, is_id_heading
from mvframe.io.records import Contents, Request, Table, listing
from mvframe.io.source import Source

_PART = re.compile(r"part[-_.]?\d.*\.(parquet|pq)|\w+=[^.]+")  # as Spark, Dask and Arrow name them


@attrs.frozen
class Text:
    """A table of text, with any usual separator and decimal mark."""

    suffixes: ClassVar = (".csv", ".tsv", ".tab", ".txt", ".dat")

    def read(self, source: Source) -> Contents:
        def sheets(request: Request) -> list[Sheet]:
            with source.open() as stream:
                return [text_sheet(stream, source.name, source.path.name, request, path=source.path)]

        return _contents(sheets, source)


@attrs.frozen
class Workbook:
    """An Excel or OpenDocument workbook, with a view on each sheet."""

    suffixes: ClassVar = (".xlsx", ".xlsm", ".xls", ".ods")

    def read(self, source: Source) -> Contents:
        request, file = source.request, source.path.name
        calamine = require_extra("python_calamine", "excel")
        verify_members(source.path)
        book = calamine.CalamineWorkbook.from_path(str(source.path))
        titles = source.choose(book.sheet_names)
        if not request.variables:
            hidden = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible != calamine.SheetVisibleEnum.Visible
            ]
            if hidden:
                request.note(f"{file}: left out the hidden {listing(map(repr, hidden))}.")
            titles = [
                title
                for title in titles
                if title not in hidden and (file, title) != (request.obs, request.obs_sheet)
            ]
        if request.labels in set(book.sheet_names) - set(titles):
            titles.append(str(request.labels))
        grids = {title: _grid(book.get_sheet_by_name(title)) for title in titles}
        if short := [title for title, grid in grids.items() if len(grid) < 2]:
            request.note(f"{file}: there is no table in {listing(map(repr, short))}.")
        grids = {title: grid for title, grid in grids.items() if title not in short}
        if not grids:
            raise ValueError(f"{file} holds no table of two rows or more.")

        # Through text, so that a sheet and its CSV export meet the same rules.
        def sheet(title: str, request: Request) -> Sheet:
            stream = io.StringIO()
            csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(map(_as_shown, grids[title]))
            stream.seek(0)
            view = source.name if len(grids) == 1 and not request.variables else title
            return text_sheet(stream, view, f"{file}, sheet {title!r}", attrs.evolve(request, sep="\t"))

        return _contents(lambda request: [sheet(title, request) for title in grids], source)


@attrs.frozen
class Parquet:
    """A Parquet file, or a folder of its parts."""

    suffixes: ClassVar = (".parquet", ".pq", "/")

    def recognises(self, source: Source) -> bool:
        if source.path.suffix.lower() in self.suffixes:
            return True
        names = [path.name for path in source.path.iterdir() if not path.name.startswith((".", "_"))]
        return bool(names) and all(map(_PART.fullmatch, names))

    def read(self, source: Source) -> Contents:
        require_extra("pyarrow", "parquet")
        from pyarrow import parquet

        keys = "hive" if any(source.path.glob("*=*/")) else None  # columns that are stored as folders' names
        # Arrow would put part.10 before part.2, and rows without ids are matched by position.
        parts = sorted(parquet.ParquetDataset(source.path).files, key=_in_order_of_numbers)
        frame = parquet.read_table(parts, page_checksum_verification=True, partitioning=keys).to_pandas()
        return _contents(lambda request: [frame_sheet(frame, source.name, source.path.name)], source)


@attrs.frozen
class ARFF:
    """Weka's table of numbers and categories. As in Weka, a last column of categories holds the classes."""

    suffixes: ClassVar = (".arff",)

    def read(self, source: Source) -> Contents:
        with source.open() as stream:
            frame, nominal = load_arff(stream)
        request, last = source.request, frame.columns[-1]
        strings = frame.select_dtypes(object).columns.difference(nominal)
        if request.id_column is None and strings.empty and not any(map(NAMES_SAMPLES.fullmatch, frame)):
            request = attrs.evolve(request, id_column="none")
        if request.labels is None and last in nominal and not any(map(LABEL_HEADING.fullmatch, frame)):
            request = attrs.evolve(request, labels=last)
        sheet = frame_sheet(frame, source.name, source.path.name)
        if request.wanted == "views" and not request.categories:
            words = [name for j, name in enumerate(frame) if name in nominal and j in sheet.text_columns]
            request = attrs.evolve(
                request,
                categories=tuple(
                    name for name in words if not is_id_heading(name) and not LABEL_HEADING.fullmatch(name)
                ),
            )
        return _contents(lambda request: [sheet], Source(source.path, request))


def _in_order_of_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _grid(sheet: Any) -> list[list[Any]]:
    """A sheet's cells. Those merged down a column all get the value, which is stored in the first."""
    grid = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1] if top else ():  # in the first row it is a tall heading
            row[column : column + 1] = grid[top][column : column + 1]
    return grid


def _as_shown(row: list[Any]) -> list[Any]:
    """Excel stores the id 7 as 7.0, and a line break in a cell is only for show."""
    row = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
    return [
        " ".join(cell.replace("_x000D_", "\r").splitlines()) if isinstance(cell, str) else cell
        for cell in row
    ]


def _contents(sheets: Callable[[Request], list[Sheet]], source: Source) -> Contents:
    """Make of a file's sheets what the user gave the file for: views, labels or obs."""
    request = source.request
    if request.wanted == "obs":
        first, *others = sheets(attrs.evolve(request, header=True))
        if others:
            request.warn(f"Took {first.source} as obs, and no other sheet. To choose, give FILE:SHEET.")
        return Contents(obs=to_obs(first, request))
    if request.wanted == "views":
        tables = (to_table(sheet, request) for sheet in sheets(request))
        return Contents(tables=[table for table in tables if table is not None])

    def attempt(header: bool | None) -> tuple[Sheet, Table, list[str]]:
        own = attrs.evolve(request, header=header, notes=[])
        sheet = max(sheets(own), key=lambda sheet: own.labels in (sheet.name, *(sheet.names or ())))
        if sheet.names is None and len(sheet.frame) == 1:  # all on one line, as MATLAB writes a row vector
            sheet = attrs.evolve(sheet, frame=sheet.frame.T)
        return sheet, cast(Table, to_table(sheet, own, labels_only=True)), own.notes

    sheet, table, notes = attempt(None)
    if sheet.names and _starts_with_a_sample(sheet.names[0], table, request):
        sheet, table, notes = attempt(False)
    return Contents(tables=[attrs.evolve(table, name=source.path.name)], notes=notes)


def _starts_with_a_sample(first_cell: str, labels: Table, request: Request) -> bool:
    """Whether what looked like the header of a file of labels is the only sample of its class."""
    if labels.ids is None:
        sizes = {size for table in request.views for size in table.values.shape}
        unique_text = labels.labels is not None and labels.labels.dtype == object
        return unique_text and len(labels) not in sizes and len(labels) + 1 in sizes
    return any(table.ids is not None and first_cell in table.ids for table in request.views)
