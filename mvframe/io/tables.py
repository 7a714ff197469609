"""Delimited text, workbooks and Parquet: formats that hold tables with any kind of column."""

import csv
import io
import re
from typing import Any, ClassVar

import attrs

from mvframe.io.atomic import verify_members
from mvframe.io.records import Contents, Request
from mvframe.io.sheets import Sheet, text_sheet
from mvframe.io.source import Source, contents_of
from mvframe.parts.extras import require_extra
from mvframe.parts.spelling import listing

_PART = re.compile(r"part[-_.]?\d.*\.(parquet|pq)|\w+=[^.]+")  # as Spark, Dask and Arrow name them


@attrs.frozen
class Text:
    """A table of text, with any usual separator and decimal mark."""

    suffixes: ClassVar = (".csv", ".tsv", ".tab", ".txt", ".dat")

    def read(self, source: Source) -> Contents:
        return source.guess_contents()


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
            visible = calamine.SheetVisibleEnum.Visible
            if hidden := [sheet.name for sheet in book.sheets_metadata if sheet.visible != visible]:
                request.note(f"{file}: left out the hidden {listing(map(repr, hidden))}.")
            of_facts = request.obs_sheet if request.obs == file else None
            titles = [title for title in titles if title not in [*hidden, of_facts]]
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

        return contents_of(lambda request: [sheet(title, request) for title in grids], source)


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
        return source.guess_contents(frame)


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
    return [" ".join(x.replace("_x000D_", "\r").splitlines()) if isinstance(x, str) else x for x in row]
