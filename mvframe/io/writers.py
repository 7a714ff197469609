"""Write an embedding or clusters, a chunk of rows at a time, in the format that a file's name asks for."""

import gzip
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, spans
from mvframe.io.extras import require_extra
from mvframe.io.guessing.text import to_text
from mvframe.views import Views

_TEXT_ROWS = 4096
_FORMULA = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Any of these may end a cell, depending on the language that a spreadsheet is set to.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@attrs.frozen(kw_only=True, eq=False)
class Output:
    """A row for each sample of ``views``, in consecutive chunks: 2-D for an embedding, 1-D for clusters."""

    views: Views
    columns: list[str]
    chunks: Iterable[Array]
    embedding: Array | None = None  # the one behind the clusters
    mudata_file: Path | None = None  # an input, whose content a .h5mu output keeps

    def with_ids(self) -> Iterator[tuple[pd.Index, Array]]:
        start = 0
        for chunk in self.chunks:
            yield self.views.index[start : start + len(chunk)], chunk.reshape(len(chunk), -1)
            start += len(chunk)


Writer = Callable[[Output, Path], None]


def writer_for(path: Path) -> Writer:
    """Return the writer for a file's name, or say at once why there is none."""
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(SUFFIXES)}.")
    if suffix in _EXTRAS:
        require_extra(*_EXTRAS[suffix])
    return _WRITERS[suffix]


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
            stacklevel=2,
        )
    header = sep.join(map(as_cell, ["id", *results.columns])) + "\n"
    for ids, values in results.with_ids():
        number = "%.9g" if values.dtype == np.float32 else "%r"
        line = sep.join(["%s", *[number] * values.shape[1]]) + "\n"
        for rows in spans(len(values), _TEXT_ROWS):
            pairs = zip(ids[rows], values[rows].tolist(), strict=True)
            stream.write((header + "".join(line % (as_cell(name), *row) for name, row in pairs)).encode())
            header = ""  # it waits for the first rows, so that an early error leaves no output


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def _write_delimited(results: Output, path: Path, *, sep: str) -> None:
    zipped = path.suffix.lower() == ".gz"
    stream: Any = gzip.GzipFile(path, "wb", compresslevel=4, mtime=0) if zipped else path.open("wb")
    with stream:
        write_text(results, stream, sep)


def _write_npy(results: Output, path: Path) -> None:
    if results.views.has_ids:
        warnings.warn(f"{path.name} holds no ids. Every other format keeps them.", stacklevel=2)
    with path.open("wb") as stream:
        for chunk in results.chunks:
            if stream.tell() == 0:
                shape = (len(results.views), *chunk.shape[1:])
                header = {"descr": chunk.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
            stream.write(chunk.tobytes())


def _write_parquet(results: Output, path: Path) -> None:
    arrow, parquet = require_extra("pyarrow", "parquet"), require_extra("pyarrow.parquet", "parquet")
    tables = (
        arrow.table([ids.tolist(), *values.T], names=["id", *results.columns])
        for ids, values in results.with_ids()
    )
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_mudata(results: Output, path: Path) -> None:
    """Store the results where scanpy looks. Samples of the input that were not used get NaN."""
    values, ids = np.concatenate(list(results.chunks)), to_text(results.views.index)
    embedding = results.embedding if values.ndim == 1 else values
    settings = require_extra("anndata", "mudata").settings
    with (
        warnings.catch_warnings(action="ignore"),  # they are about MuData's own future
        pd.option_context("future.infer_string", False),  # AnnData cannot write pandas 3's default text
        settings.override(allow_write_nullable_strings=True),  # an input may hold these
    ):
        data = _as_mudata(results.views, results.mudata_file)
        order = to_text(data.obs_names)
        if embedding is not None:
            data.obsm["X_mvframe"] = pd.DataFrame(embedding, ids).reindex(order).to_numpy()
        if values.ndim == 1:
            clusters = pd.Categorical(values).rename_categories(str)
            data.obs["mvframe_cluster"] = pd.Series(clusters, ids).reindex(order).array
        data.write(path)


def _as_mudata(views: Views, source: Path | None) -> Any:
    mudata, anndata = require_extra("mudata", "mudata"), require_extra("anndata", "mudata")
    data = mudata.read_h5mu(source) if source else None

    def modality(view: int) -> Any:
        rows = np.flatnonzero(views.present[:, view])
        samples = pd.DataFrame(index=to_text(views.index[rows]).astype(object))
        features = pd.DataFrame(index=pd.Index(views.columns[view] or range(views.arrays[view].shape[1])))
        return anndata.AnnData(views.arrays[view][rows, :], obs=samples, var=features)

    names = [name.replace("/", "_") for name in views.names]  # HDF5 takes a slash for a folder
    added = {name: modality(view) for view, name in enumerate(names) if data is None or name not in data.mod}
    if data is None:
        return mudata.MuData(added)
    data.mod.update(added)
    data.update()
    return data


_WRITERS: dict[str, Writer] = {
    **dict.fromkeys([".csv", ".csv.gz"], partial(_write_delimited, sep=",")),
    **dict.fromkeys([".tsv", ".tsv.gz"], partial(_write_delimited, sep="\t")),
    ".npy": _write_npy,
    ".parquet": _write_parquet,
    ".h5mu": _write_mudata,
}
_EXTRAS = {".parquet": ("pyarrow", "parquet"), ".h5mu": ("mudata", "mudata")}
SUFFIXES = tuple(_WRITERS)
