"""The parts of an AnnData or a MuData on disk, each read only when it is needed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Array, Matrix, StoredMatrix, require_extra
from mvframe_omics.matrices import checked
from mvframe_omics.scverse.libraries import anndata, load, quietly


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yield the root group of an HDF5 file or a zarr store."""
    if path.is_dir():
        yield require_extra("zarr", "zarr").open_group(str(path), mode="r")
    else:
        with h5py.File(path) as root:
            yield root


@contextmanager
def in_todays_layout(root: Any, path: Path) -> Iterator[Any]:
    """Before anndata 0.7, obs was one array of records. Only anndata knows those files, and it reads them whole."""
    if not hasattr(root["obs"], "dtype"):
        yield root
        return
    with h5py.File(io.BytesIO(), "w") as copy:
        with quietly():
            anndata().io.write_elem(copy, "converted", load(path))
        yield copy["converted"]


def element(node: Any) -> Any:
    with quietly():
        return anndata().io.read_elem(node)


def names_in(frame: Any) -> pd.Index:
    """The index of a stored data frame, without reading its columns."""
    return pd.Index(element(frame[frame.attrs["_index"]]))


def is_matrix(node: Any) -> bool:
    kind = node.attrs.get("encoding-type")
    return kind in ("csr_matrix", "csc_matrix", "dataframe") or getattr(node, "ndim", 0) == 2


def matrix(node: Any, path: Path) -> Any:
    """A matrix of numbers that is stored row by row stays on disk if it is large."""
    if node.name.startswith("/converted/"):
        return checked(element(node))
    if node.attrs.get("encoding-type") == "csr_matrix":
        n, width = map(int, node.attrs["shape"])
        starts, data = node["indptr"][:].astype(np.int64), node["data"]
        if len(starts) != n + 1:
            raise ValueError(f"{node.name} does not have the {n} rows that it announces")
        read = _RowsInFile(path.absolute(), node.name, width, starts)
        return StoredMatrix(read, (n, width), data.dtype, data.shape[0]).loaded_if_small()
    if hasattr(node, "dtype") and node.dtype.kind in "biuf":
        read = _RowsInFile(path.absolute(), node.name, node.shape[1])
        return StoredMatrix(read, node.shape, node.dtype).loaded_if_small()
    return checked(element(node))


@attrs.frozen(eq=False)
class _RowsInFile:
    """It opens the file for each block, so it keeps no lock on it and can travel to a worker."""

    path: Path
    place: str
    width: int
    starts: Array | None = None  # of each row among the values, if the matrix is sparse

    def __call__(self, rows: slice) -> Matrix:
        try:
            with opened(self.path) as root:
                return self._read(root[self.place.lstrip("/")], rows)
        except (MemoryError, PermissionError):
            raise
        except Exception as error:  # this may be long after read_views has returned
            reason = " ".join(str(error).split())
            raise ValueError(f"{self.path.name} is damaged, or has changed: {reason}.") from error

    def _read(self, node: Any, rows: slice) -> Matrix:
        if self.starts is None:
            return node[rows]
        starts = self.starts[rows.start : rows.stop + 1]
        data, indices = (node[part][starts[0] : starts[-1]] for part in ("data", "indices"))
        # SciPy would widen the indices to the type of the starts.
        starts = (starts - starts[0]).astype(np.int32 if len(data) < 2**31 else np.int64)
        return checked(sparse.csr_array((data, indices, starts), (len(starts) - 1, self.width)))
