"""The contract of a reader."""

import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import dense
from mvframe.io.records import Contents, Table
from mvframe.io.source import HasSignature, Reader, Source
from mvframe.testing.contract import case, instance, require
from mvframe.views import Views

_PLAIN_TABLE = [["id", "a", "b"], ["s1", "1.5", "2"], ["s2", "3", "4.5"]]


def check_reader(reader: Any, example: str | os.PathLike[str]) -> None:
    """Check a reader on an example file or folder of its format.

    It must claim the example and leave plain tables to others, and return sound tables, the same each time.
    """
    reader, path = instance("reader", reader), Path(example)
    with case(reader, "the role of a reader"):
        require(isinstance(reader, Reader), "it must define suffixes and read.")
        require(
            isinstance(reader.suffixes, tuple) and all(end == end.lower() for end in reader.suffixes),
            'suffixes must be a tuple in lower case, such as (".abc",).',
        )
    with case(reader, path.name), warnings.catch_warnings(action="ignore"):
        name = path.name.lower().removesuffix(".gz")
        claimed = name.endswith(reader.suffixes) or (path.is_dir() and "/" in reader.suffixes)
        require(claimed, "none of its suffixes ends that name.")
        if isinstance(reader, HasSignature):
            require(reader.recognises(Source(path)), "recognises must be true of the example.")
        first, second = reader.read(Source(path)), reader.read(Source(path))
        _check_contents(first)
        for one, other in zip(first.tables, second.tables, strict=True):
            same = np.array_equal(dense(one.values[:]), dense(other.values[:]), equal_nan=True)
            require(same, f"a second read gave other values for {one.name!r}.")
    if isinstance(reader, HasSignature):
        _check_signature(reader)


def _check_contents(contents: Contents) -> None:
    require(isinstance(contents, Contents), f"read must return Contents, not {type(contents).__name__}.")
    require(contents.tables or contents.obs is not None, "it returned neither tables nor obs.")
    require(not isinstance(contents.notes, str), "notes must be a list of sentences.")
    for table in contents.tables:
        require(isinstance(table, Table), f"each of the tables must be a Table, not {type(table).__name__}.")
        is_matrix = sparse.issparse(table.values) or hasattr(table.values, "dtype")
        require(is_matrix, f"the values of {table.name!r} must be an array or a sparse matrix.")
        if table.is_view:  # Views says what is wrong with a shape, an id or a cell
            Views({table.name: table.values}, index=table.ids, columns={table.name: table.columns})
    if (obs := contents.obs) is not None:
        require(isinstance(obs, pd.DataFrame), "obs must be a data frame.")
        require(obs.index.is_unique, "obs must have one row for each sample.")
        ids = {name for table in contents.tables if table.ids is not None for name in table.ids}
        require(not ids or ids.intersection(obs.index.astype(str)), "obs must be indexed by the tables' ids.")
    has_labels = contents.labels is None or (obs is not None and contents.labels in obs)
    require(has_labels, "labels must name a column of obs.")


def _check_signature(reader: HasSignature) -> None:
    with tempfile.TemporaryDirectory() as folder:
        others = [Path(folder)]
        for name, sep in {"plain.csv": ",", "plain.tsv": "\t", "plain.txt": "\t"}.items():
            others.append(Path(folder, name))
            others[-1].write_text("".join(sep.join(row) + "\n" for row in _PLAIN_TABLE), encoding="utf-8")
        for path in others:
            name = "/" if path.is_dir() else path.name
            if isinstance(reader, Reader) and name.endswith(reader.suffixes):
                with case(reader, "a folder of plain tables" if path.is_dir() else f"the plain table {name}"):
                    require(not reader.recognises(Source(path)), "recognises must be false of other formats.")
