"""The interface of a reader, and the file that it is given."""

import gzip
import io
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, TextIO, TypeAlias, cast, runtime_checkable

import attrs
import pandas as pd

from mvframe.io.columns import to_table
from mvframe.io.dialect import HEAD_LINES
from mvframe.io.facts import to_obs
from mvframe.io.orientation import rows_are, turn
from mvframe.io.records import Contents, Request, RowsAre, Table
from mvframe.io.sheets import Sheet, frame_sheet, text_sheet

Block: TypeAlias = Iterable[str] | pd.DataFrame | None

_HEAD_CHARACTERS = 2**20  # a binary file may have no line end


@attrs.frozen(slots=False)
class Source:
    """A file or folder to read, at ``path``."""

    path: Path
    request: Request = attrs.field(factory=Request)

    @property
    def name(self) -> str:
        """The file's name without its suffix, which is the usual name of its view."""
        return Path(self.path.stem).stem if self._is_zipped else self.path.stem

    @property
    def variables(self) -> tuple[str, ...]:
        """The views that the user asked for, if any."""
        return self.request.variables

    @property
    def labels(self) -> str | None:
        """The column of labels that the user asked for, if any."""
        return self.request.labels

    @property
    def is_for_views(self) -> bool:
        """False if the user gave this file for its labels or its facts about the samples."""
        return self.request.wanted == "views"

    @cached_property
    def head(self) -> list[str]:
        """The first 100 lines, for a signature. A folder or an unreadable file has none."""
        with suppress(Exception), self.open(errors="replace") as stream:
            return stream.read(_HEAD_CHARACTERS).split("\n", HEAD_LINES)[:HEAD_LINES]
        return []

    def open(self, errors: str = "strict") -> TextIO:
        """Open the file as text in the user's encoding, unzipping a ``.gz``."""
        opener: Any = gzip.open if self._is_zipped else open
        return opener(self.path, "rt", encoding=self.request.encoding or "utf-8-sig", errors=errors)

    def lines(self) -> list[str]:
        """Return all lines, without their line ends."""
        with self.open() as stream:
            return [line.removesuffix("\n") for line in stream]

    def choose(self, names: Iterable[str]) -> list[str]:
        """Return those of the file's views that the user asked for, or all. An unknown one is refused."""
        return self.request.choose(names, self.path.name)

    def guess_table(
        self, block: Block = None, *, name: str | None = None, drop: Collection[str] = (), **known: Any
    ) -> Table:
        """Read the file, or a block of it as lines or a data frame, in the way that a CSV file is read.

        ``drop`` names columns that hold no measurements. Give what the format fixes, as in `read_views`: ``sep``,
        ``decimal``, ``header``, ``id_column`` and ``orientation``. The rest is guessed.
        """
        request = attrs.evolve(self.request, wanted="views", **known)
        sheet = attrs.evolve(self._sheet(block, request), name=name or self.name, dropped=frozenset(drop))
        if (table := to_table(sheet, request)) is None:
            raise ValueError(f"{sheet.source} holds no numbers.")
        if known.get("orientation") == "columns":
            return turn(table, request)
        return attrs.evolve(table, rows_are="settled") if known.get("orientation") else table

    def guess_obs(self, block: Block = None, **known: Any) -> pd.DataFrame:
        """Read facts about the samples, a row for each, as `guess_table` reads measurements."""
        request = attrs.evolve(self.request, wanted="obs", header=True, **known)
        return to_obs(self._sheet(block, request), request)

    def guess_rows(self, table: Table) -> RowsAre:
        """Say from its names what the rows of a matrix are, where the format has no custom: for ``rows_are``."""
        return rows_are(table)

    def guess_contents(self, block: Block = None, *, declares_features: bool = False) -> Contents:
        """Read a table as views, labels or facts, whichever the user gave the file for.

        With ``declares_features``, the categorical columns of a data frame are part of its view.
        """
        return contents_of(lambda request: [self._sheet(block, request)], self, declares_features)

    def _sheet(self, block: Block, request: Request) -> Sheet:
        if isinstance(block, pd.DataFrame):
            return frame_sheet(block, self.name, self.path.name, request)
        if block is None:
            spaces = ".csv" not in self.path.name.lower()
            with self.open() as stream:
                return text_sheet(stream, self.name, self.path.name, request, spaces=spaces)
        text = io.StringIO("".join(line.rstrip("\r\n") + "\n" for line in block))
        return text_sheet(text, self.name, f"The table in {self.path.name}", request)

    @property
    def _is_zipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"


@runtime_checkable
class Reader(Protocol):
    """Opens one format: the files whose names end in one of its ``suffixes``, with or without ``.gz``.

    The suffix ``"/"`` stands for any folder, and ``""`` for anything. A reader that also defines
    ``recognises(source)`` gets only the files for which that is true, and comes before readers that do not.
    One that defines ``writer()``, which returns a function of an `Output` and a path, also writes results.
    One that defines ``pool(sources)`` gets all of its files at once, as where each holds one sample.
    """

    suffixes: ClassVar[tuple[str, ...]]

    def read(self, source: Source, /) -> Contents:
        """Return what the file holds. Any error becomes one line that names the file."""


@runtime_checkable
class CanPool(Protocol):
    def pool(self, sources: list[Source], /) -> Contents: ...


@runtime_checkable
class HasSignature(Protocol):
    def recognises(self, source: Source, /) -> bool: ...


def contents_of(
    sheets: Callable[[Request], list[Sheet]], source: Source, declares_features: bool = False
) -> Contents:
    """Make of a file's sheets what the user gave the file for: views, labels or obs."""
    request = source.request
    if request.wanted == "obs":
        first, *others = sheets(attrs.evolve(request, header=True))
        if others:
            request.warn(f"Took {first.source} as obs, and no other sheet. To choose, give FILE:SHEET.")
        return Contents(obs=to_obs(first, request))
    if request.wanted == "views":
        tables = (to_table(sheet, request, declares_features=declares_features) for sheet in sheets(request))
        return Contents(tables=[table for table in tables if table is not None])

    def attempt(header: bool | None) -> tuple[Sheet, Table, list[str]]:
        own = attrs.evolve(request, header=header, notes=[])
        sheet = max(sheets(own), key=lambda sheet: own.labels in (sheet.name, *(sheet.names or ())))
        if sheet.names is None and len(sheet) == 1:  # all on one line, as a row vector is written
            cells = pd.concat(map(sheet.column, range(sheet.numbers.shape[1])), ignore_index=True)
            sheet = attrs.evolve(sheet, numbers=sheet.numbers.T, mixed={0: cells}, lines=None)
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
