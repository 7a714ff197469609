"""The parts of an AnnData or a MuData on disk, each read only when it is needed."""

import io
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import attrs
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Array, Matrix, StoredMatrix, require_extra, stored_by_columns
from mvframe_omics.matrices import checked


def anndata() -> ModuleType:
    return require_extra("anndata", "mudata")


def mudata() -> ModuleType:
    return require_extra("mudata", "mudata")


@contextmanager
def quietly() -> Iterator[None]:
    """Their warnings are about their own future and about which program wrote a file."""
    with (
        warnings.catch_warnings(action="ignore"),
        pd.option_context("future.infer_string", False),  # older readers cannot open pandas 3's default text
        anndata().settings.override(allow_write_nullable_strings=True),  # but an input may hold it already
    ):
        yield


def load(path: Path) -> Any:
    """Return the AnnData or the MuData in a file or a zarr store."""
    with quietly():
        if path.is_dir():
            require_extra("zarr", "zarr")
            return mudata().read_zarr(path)
        return _load_h5mu(path) if path.suffix.lower() == ".h5mu" else anndata().read_h5ad(path)


def _load_h5mu(path: Path) -> Any:
    with h5py.File(path) as root:
        unmarked = [group.name for group in root["mod"].values() if "encoding-type" not in group.attrs]
    if not unmarked:
        return mudata().read_h5mu(path)
    # mudata 0.4 fails on modalities that do not say what they are, as in files from before anndata 0.8.
    with TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder, path.name))
        with h5py.File(copy, "r+") as root:
            for name in unmarked:
                root[name].attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        return mudata().read_h5mu(copy)


def is_store(path: Path) -> bool:
    """Whether this is a zarr group with the parts of an AnnData or a MuData."""
    is_group = any((path / marker).is_file() for marker in (".zgroup", "zarr.json"))
    return is_group and (path / "obs").is_dir() and (path / "var").is_dir()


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
    """A matrix of numbers stays on disk if it is large."""
    if node.name.startswith("/converted/"):
        return checked(element(node))
    if node.attrs.get("encoding-type") == "csr_matrix":
        n, width = map(int, node.attrs["shape"])
        starts, data = node["indptr"][:].astype(np.int64), node["data"]
        if len(starts) != n + 1:
            raise ValueError(f"{node.name} does not have the {n} rows that it announces")
        read = _RowsInFile(path.absolute(), node.name, width, starts)
        return StoredMatrix(read, (n, width), data.dtype, data.shape[0]).loaded_if_small()
    if node.attrs.get("encoding-type") == "csc_matrix":
        stored = anndata().io.sparse_dataset(node)
        return stored_by_columns(
            lambda cut: checked(stored[:, cut]), stored.shape, stored.dtype, node["data"].shape[0]
        )
    if hasattr(node, "dtype") and node.dtype.kind in "biuf":
        read = _RowsInFile(path.absolute(), node.name, node.shape[1])
        return StoredMatrix(read, node.shape, node.dtype).loaded_if_small()
    return checked(element(node))


@attrs.frozen(eq=False)
class _RowsInFile:
    """It opens the file for each block, so it keeps no lock on it and can travel to a worker.

    anndata's own reader would read where all the rows start each time, which makes a pass quadratic.
    """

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
