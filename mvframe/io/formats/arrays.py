"""MATLAB, NumPy and zarr files: formats that hold arrays by name."""

from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.io.archives import verify_members
from mvframe.io.extras import require_extra
from mvframe.io.formats.matlab import load_matlab
from mvframe.io.guessing.label_variables import to_label_table
from mvframe.io.guessing.variables import to_tables
from mvframe.io.records import Contents
from mvframe.io.source import Source

MAP_ABOVE_BYTES = 16 * 2**20


@attrs.frozen
class Matlab:
    """A MATLAB file of any version, with views in a cell array or in a matrix each."""

    suffixes: ClassVar = (".mat",)

    def read(self, source: Source) -> Contents:
        return _contents(load_matlab(source.path, source.request), source)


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
