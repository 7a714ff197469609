"""The variables of a MATLAB file: numbers as arrays, text as arrays of str, cell arrays as lists."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from scipy import sparse

from mvframe.io.records import Request

_HEADER_BYTES = 128
_VARIABLE_TAGS = (14, 15)  # a matrix, or a compressed one


def load_matlab(path: Path, request: Request) -> dict[str, Any]:
    """Return the variables by name. A struct's fields are named `struct.field`."""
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
        while (
            end + 8 <= len(content)
            and (tag := struct.unpack_from(f"{order}II", content, end))[0] in _VARIABLE_TAGS
        ):
            end += 8 + tag[1]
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
        items = [
            np.array("") if item is None or (isinstance(item, np.ndarray) and not item.size) else item
            for item in items
        ]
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
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()].astype(np.int64)
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        if "data" not in node:  # all zeros
            return sparse.csc_array(shape)
        return _checked(
            sparse.csc_array((node["data"][()], node["ir"][()].astype(np.int64), starts), shape=shape)
        )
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
