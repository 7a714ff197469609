"""What the text formats share: a row for each feature, with annotation and then a number for each sample."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Array, Contents, Source, Table

Row = list[str]

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "filtered"])
_ROWS_TO_JUDGE = 100  # whether a column holds words


class TextFormat:
    """A reader that knows its files by their first lines, whatever their names."""

    suffixes: ClassVar = ("",)


@attrs.frozen(eq=False)
class Grid:
    """The numbers of a file, samples by features, and its other columns as text."""

    values: Array
    samples: list[str]
    annotation: pd.DataFrame  # a row for each feature
    note: str = ""

    @property
    def features(self) -> pd.Series:
        return self.annotation.iloc[:, 0]

    def where(self, kept: pd.Series) -> "Grid":
        """Keep some of the features."""
        if kept.all():
            return self
        return Grid(self.values[:, kept.to_numpy()], self.samples, self.annotation[kept])

    def table(self, name: str, features: Iterable[str] | None = None) -> Table:
        columns = self.features if features is None else features
        return Table(name=name, values=self.values, ids=self.samples, columns=columns)

    def contents(self, source: Source, features: Iterable[str] | None = None) -> Contents:
        """The file's one view, with a note on the columns that were not taken as samples."""
        names = ", ".join(map(repr, self.annotation.columns[1:]))
        notes = [f"{source.path.name}: took {names} as annotation of the features."] if names else []
        return Contents(tables=[self.table(source.name, features)], notes=notes)


def separator(source: Source) -> str:
    """These formats are written with tabs, and come back from a spreadsheet with commas."""
    return "\t" if any("\t" in line for line in chain(source.head[:10], source.head[-2:])) else ","


def first_rows(source: Source, count: int) -> list[Row]:
    """The first rows for a signature, without comments. A file that is too short gets rows of one empty cell."""
    rows = _split((line for line in source.head if not line.startswith("#")), separator(source))
    return list(islice(chain(rows, [[""]] * count), count))


def rows_of(source: Source, errors: str = "strict", sep: str = "", *, comments: bool = True) -> Iterator[Row]:
    """Each line that is not blank, as its cells."""
    with source.open(errors) as stream:
        rows = _split(stream, sep or separator(source))
        yield from (row for row in rows if comments or not row[0].startswith("#"))


def _split(lines: Iterable[str], sep: str) -> Iterator[Row]:
    for line in lines:
        if line.strip(f"{sep} \n"):
            # Between tabs, a quote is never closed on another line, and a cell may pass the csv module's limit.
            cells = line.removesuffix("\n").split(sep) if sep == "\t" else next(csv.reader([line]))
            yield [cell.strip('"') for cell in cells] if '"' in line else cells


def is_number(cell: str) -> bool:
    """Whether the cell is a number or a gap."""
    try:
        _number(cell)
    except ValueError:
        return False
    return True


def read_grid(source: Source, header: Row, rows: Iterable[Row], annotation: Collection[str] = ()) -> Grid:
    """Take every column as a sample, except the first, those named in ``annotation``, and those of words."""
    rows = iter(rows)
    top = list(islice(rows, _ROWS_TO_JUDGE))
    samples = [j for j, name in enumerate(header) if j and name.strip() and name not in annotation]
    samples = [j for j in samples if not _are_words(row[j] for row in top if j < len(row))]
    return read_columns(source, header, chain(top, rows), samples)


def read_columns(source: Source, header: Row, rows: Iterable[Row], samples: Sequence[int]) -> Grid:
    """Read the columns at the positions ``samples`` as numbers."""
    file, width = source.path.name, len(_trimmed(header))
    others = sorted(set(range(width)) - set(samples))
    words = []

    def numbers(row: Row) -> Array:
        if len(row) < width or any(row[width:]):
            raise ValueError(
                f"{file}: the table has {width} columns, but the row of {row[0]!r} has {len(row)}. "
                "Mend that row, or fetch the file again if it was cut short."
            )
        words.append([row[j].strip() for j in others])
        return _numbers(row, samples, header, file)

    # It grows in place, where a list of the rows would double the memory.
    values = np.fromiter(map(numbers, rows), (float, (len(samples),))) if samples else np.empty(0)
    if not values.size:
        raise ValueError(f"{file} holds no numbers.")
    annotation = pd.DataFrame(words, columns=[header[j] for j in others], dtype=object)
    return Grid(values.T, [header[j] for j in samples], annotation)


def read_long(source: Source, columns: Collection[str]) -> pd.DataFrame:
    """Those of these columns that a long table has, as text."""
    comments = next((count for count, line in enumerate(source.head) if not line.startswith("#")), 0)
    with source.open("replace") as stream:
        options = {"dtype": object, "keep_default_na": False, "index_col": False, "skiprows": comments}
        return pd.read_csv(stream, sep=separator(source), usecols=lambda name: name in columns, **options)


def wide_table(source: Source, name: str, long: pd.DataFrame, advice: str) -> Table:
    """Make a view of three columns: sample, feature and value. ``advice`` is for a pair with several values."""
    samples, features, values = (column for _, column in long.items())
    if len(repeats := long[long.iloc[:, :2].duplicated()]):
        sample, feature, _ = repeats.iloc[0]
        raise ValueError(
            f"{source.path.name} gives sample {sample!r} more than one value for {feature!r} of {name!r}. {advice}"
        )
    return Table.of_long(name, samples, features, to_numbers(values))


def to_numbers(cells: pd.Series) -> Array:
    return np.array([_number(str(cell)) for cell in cells.where(cells.notna(), "")])


def read_facts(
    source: Source, header: Row, rows: Iterable[Row], ids: str, categories: Collection[str] = ()
) -> pd.DataFrame:
    """Read a row for each sample. The columns in ``categories`` name groups, even if by numbers."""
    header, rows = _trimmed(header), list(rows)
    if long := [row for row in rows if any(row[len(header) :])]:
        raise ValueError(
            f"{source.path.name}: the row of {long[0][0]!r} has more cells than there are columns."
        )
    cells = pd.DataFrame([row[: len(header)] for row in [header, *rows]], dtype=object)[1:]
    cells = cells.set_axis(header, axis="columns").reset_index(drop=True)
    for name in set(categories).intersection(header) - {ids}:
        cells[name] = cells[name].str.strip().replace("", None).astype("category")
    return source.guess_obs(cells, id_column=ids)


def _trimmed(header: Row) -> Row:
    return header[: max(j + 1 for j, name in enumerate(header) if name.strip())]


def _are_words(cells: Iterable[str]) -> bool:
    filled = (cell for cell in cells if cell.strip().lower() not in _MISSING)
    first = next(filled, "")
    return any(map(str.isalpha, first)) and not any(map(is_number, chain([first], filled)))


def _number(cell: str) -> float:
    return np.nan if cell.strip().lower() in _MISSING else float(cell)


def _numbers(row: Row, samples: Sequence[int], header: Row, file: str) -> Array:
    cells = [row[j] for j in samples]
    try:
        return np.array(cells, np.float64)
    except ValueError:
        if wrong := [j for j in samples if not is_number(row[j])]:
            raise ValueError(
                f"{file}, row {row[0]!r}, column {header[wrong[0]]!r}: {row[wrong[0]]!r} is not a number."
            ) from None
        return np.array(list(map(_number, cells)))
