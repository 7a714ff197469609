"""MATLAB, NumPy and zarr files: formats that hold arrays by name."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.plugin import Contents, Request, Source, require_extra, verify_members
from mvframe_datasets.variables import to_label_table, to_tables

MAP_ABOVE_BYTES = 16 * 2**20  # a smaller file is read whole, so that it is not kept open
_HEADER_BYTES = 128  # of a MATLAB file before version 7.3
_VARIABLE_TAGS = (14, 15)  # a matrix, or a compressed one


@attrs.frozen
class Matlab:
    """A MATLAB file of any version, with views in a cell array or in a matrix each."""

    suffixes: ClassVar = (".mat",)

    def read(self, source: Source) -> Contents:
        return _contents(_load_matlab(source.path, source.request), source)


@attrs.frozen
class Numpy:
    """One NumPy array, several, or a sparse matrix. Pickled objects, which could run code, are refused."""

    suffixes: ClassVar = (".npy", ".npz")

    def read(self, source: Source) -> Contents:
        if source.path.suffix.lower() == ".npz":
            verify_members(source.path)
        size = source.path.stat().st_size
        try:
            stored = np.load(source.path, mmap_mode="r", allow_pickle=False)
            if isinstance(stored, np.memmap):
                if stored.offset + stored.nbytes != size:
                    raise EOFError("its header does not fit its size")
                arrays = {source.name: stored if size > MAP_ABOVE_BYTES else np.array(stored)}
            else:
                with stored:
                    is_sparse = {"format", "shape", "data"} <= set(stored)
                    arrays = {source.name: sparse.load_npz(source.path)} if is_sparse else dict(stored)
        except ValueError as error:  # NumPy's own advice is to allow pickles
            raise ValueError(
                f"{source.path.name} is damaged, or holds pickled Python objects, which could run code and are "
                "never loaded. Save each view as its own array of numbers, and text as arrays of str."
            ) from error
        return _contents(arrays, source)


@attrs.frozen
class Zarr:
    """A zarr array, or the arrays of a group. Matrices stay on disk."""

    suffixes: ClassVar = (".zarr",)

    def read(self, source: Source) -> Contents:
        zarr = require_extra("zarr", "zarr")
        store = zarr.open(str(source.path), mode="r")
        arrays = {source.name: store} if isinstance(store, zarr.Array) else dict(sorted(store.arrays()))
        for name, array in arrays.items():
            if array.dtype.kind in "OST":  # text of any length, which NumPy cannot convert by itself
                arrays[name] = np.array(array[...].tolist()).astype(str)
            elif array.ndim == 1:
                arrays[name] = array[:]
        return _contents(arrays, source)


def _contents(variables: dict[str, Any], source: Source) -> Contents:
    if source.request.wanted == "labels":
        return Contents(tables=[to_label_table(variables, source.path.name, source.request)])
    return Contents(tables=to_tables(variables, source.name, source.path.name, source.request))


def _load_matlab(path: Path, request: Request) -> dict[str, Any]:
    """Return the variables by name. A struct's fields are named `struct.field`.

    pymatreader would take one sample for one feature, since it drops axes of length 1.
    """
    import h5py
    import scipy.io

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            variables = {name: _from_v73(file[name]) for name in file if not name.startswith("#")}
    else:
        stored = scipy.io.loadmat(_without_tail(path, request), spmatrix=False)
        variables = {name: _from_v5(value) for name, value in stored.items() if not name.startswith("__")}
    return dict(_flatten(variables))


def _without_tail(path: Path, request: Request) -> io.BytesIO:
    """MATLAB stops at the last variable, where SciPy fails on whatever bytes follow."""
    content, end = path.read_bytes(), _HEADER_BYTES
    if order := {b"IM": "<", b"MI": ">"}.get(content[end - 2 : end]):
        while end + 8 <= len(content):
            tag, size = struct.unpack_from(f"{order}II", content, end)
            if tag not in _VARIABLE_TAGS:
                break
            end += 8 + size
        if end > _HEADER_BYTES and (tail := content[end:]):
            if tail.strip(b"\0 \r\n"):
                request.warn(
                    f"{path.name}: ignored {len(tail)} bytes after the last variable. It may be damaged."
                )
            content = content[:end]
    return io.BytesIO(content)


def _flatten(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _cell(items: list[Any]) -> Any:
    """A cell array of single strings or numbers is a vector; one that wraps another is the inner one."""
    if len(items) == 1 and isinstance(items[0], list):
        return items[0]
    if any(isinstance(item, np.ndarray) and item.dtype.kind == "U" and item.size == 1 for item in items):
        items = [np.array("") if item is None or getattr(item, "size", 1) == 0 else item for item in items]
    if items and all(isinstance(item, np.ndarray) and item.size == 1 for item in items):
        return np.array([item.item() for item in items])
    return items


def _checked(matrix: Any) -> Any:
    matrix.check_format()  # a damaged row number would crash SciPy later
    return matrix


def _from_v5(value: Any) -> Any:
    if sparse.issparse(value):
        return _checked(value.tocsc())
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        structs = [{name: _from_v5(item[name]) for name in value.dtype.names} for item in value.flat]
        if len(structs) == 1:
            return structs[0]
        return {name: _cell([struct[name] for struct in structs]) for name in value.dtype.names}
    if value.dtype == object:
        return _cell([_from_v5(item) for item in value.ravel(order="F")])
    return value


def _from_v73(node: Any) -> Any:
    """HDF5 holds each MATLAB array transposed, and cell arrays as references."""
    import h5py

    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()].astype(np.int64)
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        if "data" not in node:  # all zeros
            return sparse.csc_array(shape)
        rows = node["ir"][()].astype(np.int64)
        return _checked(sparse.csc_array((node["data"][()], rows, starts), shape=shape))
    if isinstance(node, h5py.Group):
        return {name: _from_v73(node[name]) for name in node}
    if node.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in node.attrs:
        return None
    value = node[()]
    if h5py.check_ref_dtype(node.dtype):
        return _cell([_from_v73(node.file[reference]) for reference in value.flat])
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(["".join(map(chr, line)) for line in value.T])
    return value.T
