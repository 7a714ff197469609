"""Write results, a chunk of rows at a time, in the format that a file's name asks for."""

import gzip
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Protocol, runtime_checkable

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, spans
from mvframe.exceptions import ResultWarning
from mvframe.io.cells import to_text
from mvframe.io.orientation import cut_ids
from mvframe.parts.extras import require_extra
from mvframe.parts.registry import registry
from mvframe.views import Views

_TEXT_ROWS = 4096  # formatted at once
_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Any of these may end a cell, depending on the language that a spreadsheet is set to.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@attrs.frozen(kw_only=True, eq=False)
class Output:
    """A command's results: a row for each sample of ``views``, under the names ``columns``.

    The first column is ``cluster`` or ``class``, or else the rows are an embedding or, if ``predicted_view`` names
    one, a view. ``embedding`` is the one behind the clusters, ``files`` says where each view came from, and
    ``settings`` what made the results. A format that keeps several results stores these under ``key``.
    """

    views: Views
    columns: list[str]
    chunks: Iterable[Array | pd.DataFrame]  # consecutive rows, computed as they are asked for
    embedding: Array | None = None
    predicted_view: str | None = None
    files: Mapping[str, Path] = attrs.Factory(dict)
    settings: Mapping[str, str | float] = attrs.Factory(dict)
    key: str = "mvframe"
    loadings: Mapping[str, pd.DataFrame] = attrs.Factory(dict)  # for each view, features by components

    def frames(self) -> Iterator[pd.DataFrame]:
        """Compute the results a chunk at a time, indexed by id. This can be done once."""
        start = 0
        for chunk in self.chunks:
            ids = self.views.index[start : start + len(chunk)]
            yield pd.DataFrame(chunk).set_axis(ids).set_axis(self.columns, axis="columns")
            start += len(chunk)

    def rows_of(self, ids: Iterable[object]) -> Array:
        """The row of results for each id as an input file spells it, or -1."""
        read = to_text(list(ids))
        return to_text(self.views.index).get_indexer(
            cut_ids(read, self.views.id_parts) if self.views.id_parts else read
        )

    @property
    def has_groups(self) -> bool:
        """Whether the first column is each sample's cluster or class."""
        return self.predicted_view is None and list(self.columns[:1]) in (["cluster"], ["class"])


Writer = Callable[[Output, Path], None]


@runtime_checkable
class CanWrite(Protocol):
    """A reader that can also put results into its format."""

    suffixes: ClassVar[tuple[str, ...]]

    def writer(self) -> Writer: ...


def suffixes() -> tuple[str, ...]:
    """How the name of a file of results may end."""
    return (*_WRITERS, *_containers())


def writer_for(path: Path) -> Writer:
    """Return the writer for a file's name, or say at once why there is none."""
    suffix = next((suffix for suffix in suffixes() if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(suffixes())}.")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet")
    return _WRITERS.get(suffix) or _containers()[suffix].writer()


def takes_a_key(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_containers()))


def _containers() -> dict[str, CanWrite]:
    readers = [kind() for _, kind in registry().loadable("reader") if isinstance(kind, CanWrite)]
    return {suffix: reader for reader in readers for suffix in reader.suffixes}


def as_cell(value: object) -> str:
    """Return an id or a name as a CSV or TSV cell that a spreadsheet will not take for a formula."""
    text = str(value)
    if _is_formula(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def write_text(results: Output, stream: BinaryIO, sep: str = ",") -> None:
    """Write UTF-8 with the ids first, and with enough digits to get each number back exactly."""
    ids = results.views.index if results.views.has_ids else ()
    if formula := next(filter(_is_formula, map(str, ids)), None):
        warnings.warn(
            f"Ids such as {formula!r} are written with a ' in front, so that spreadsheets keep them as text. "
            "A .parquet or .h5mu file holds them unchanged.",
            ResultWarning,
            stacklevel=2,
        )
    header = sep.join(map(as_cell, ["id", *results.columns])) + "\n"
    for frame in results.frames():
        for rows in spans(len(frame), _TEXT_ROWS):
            cells = [_cells(column) for _, column in frame.iloc[rows].items()]
            formats, columns = [form for form, _ in cells], [values for _, values in cells]
            line = sep.join(["%s", *formats]) + "\n"
            lines = (line % row for row in zip(map(as_cell, frame.index[rows]), *columns, strict=True))
            stream.write((header + "".join(lines)).encode())
            header = ""  # it waits for the first rows, so that an early error leaves no output


def _cells(column: pd.Series) -> tuple[str, list[Any]]:
    """Return a column's format and the values to put into it."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return "%.9g" if column.dtype == np.float32 else "%r", column.tolist()
    return "%s", ["" if pd.isna(value) else as_cell(value) for value in column]


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def _write_delimited(results: Output, path: Path, *, sep: str) -> None:
    zipped = path.suffix.lower() == ".gz"
    stream: Any = gzip.GzipFile(path, "wb", compresslevel=4, mtime=0) if zipped else path.open("wb")
    with stream:
        write_text(results, stream, sep)


def _write_npy(results: Output, path: Path) -> None:
    if results.views.has_ids:
        message = f"{path.name} holds no ids. Every other format keeps them."
        warnings.warn(message, ResultWarning, stacklevel=2)
    with path.open("wb") as stream:
        if results.has_groups:  # whole, since the longest name of a class sets the type
            groups = pd.concat(frame.iloc[:, 0] for frame in results.frames()).to_numpy()
            np.save(stream, groups.astype(str) if groups.dtype == object else groups)
            return
        for chunk in (frame.to_numpy() for frame in results.frames()):
            if stream.tell() == 0:
                shape = (len(results.views), chunk.shape[1])
                header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
            stream.write(chunk.tobytes())


def _write_parquet(results: Output, path: Path) -> None:
    arrow, parquet = require_extra("pyarrow", "parquet"), require_extra("pyarrow.parquet", "parquet")
    tables = (
        arrow.table([frame.index.tolist(), *(x.to_numpy() for _, x in frame.items())], names=["id", *frame])
        for frame in results.frames()
    )
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


_WRITERS: dict[str, Writer] = {
    **dict.fromkeys([".csv", ".csv.gz"], partial(_write_delimited, sep=",")),
    **dict.fromkeys([".tsv", ".tsv.gz"], partial(_write_delimited, sep="\t")),
    ".npy": _write_npy,
    ".parquet": _write_parquet,
}
