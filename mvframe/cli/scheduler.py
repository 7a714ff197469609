"""Running a command on a Dask cluster."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from mvframe.cli.console import note
from mvframe.compute.arrays import Array, Matrix, is_sparse
from mvframe.compute.rows import block_edges
from mvframe.compute.tasks import unseen
from mvframe.parts.extras import require_extra
from mvframe.views import Views

_CONNECT_SECONDS = 10  # Dask waits 30, which looks like a hang


@attrs.frozen
class _NpyFile:
    """A memory-mapped view that travels as its path: a pickled memory map would carry all its data."""

    path: str
    transposed: bool
    shape: tuple[int, ...]
    dtype: Any
    ndim = 2

    def __getitem__(self, key: Any) -> Array:
        if not Path(self.path).exists():
            raise unseen(self.path)
        stored = np.load(self.path, mmap_mode="r")
        return np.array((stored.T if self.transposed else stored).reshape(self.shape)[key], order="C")


@contextmanager
def on_cluster(views: Views, address: str | None) -> Iterator[Views]:
    """Connect to a scheduler and yield the views as Dask arrays. Without an address, yield them as they are."""
    if not address:
        yield views
        return
    distributed = require_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        note(f"Connected to {address}. Workers: {len(client.nthreads())}.")
        if all(map(is_sparse, views.arrays)):
            note("Every view is sparse, so the work stays on this machine.")
        yield as_dask(views)


def as_dask(views: Views) -> Views:
    """Return the dense views as Dask arrays, cut where a fit will cut them. Sparse views stay as they are."""
    from_array = require_extra("dask.array", "dask").from_array
    width = sum(array.shape[1] for array in views.arrays if not is_sparse(array))
    chunks = (tuple(np.diff(block_edges(len(views), width)).tolist()), -1)
    lazy = copy.copy(views)
    lazy.arrays = [
        x if is_sparse(x) else from_array(_portable(x), chunks, name=False, meta=np.empty((0, 0), x.dtype))
        for x in views.arrays
    ]
    return lazy


def _portable(array: Matrix) -> Any:
    """Swap a memory map for its path. A zarr array already travels as one."""
    mapped = array
    while isinstance(mapped, np.ndarray) and not isinstance(mapped, np.memmap):
        mapped = mapped.base
    if not isinstance(mapped, np.memmap) or mapped.filename is None:
        return array
    transposed = array.strides != np.load(mapped.filename, mmap_mode="r").strides
    return _NpyFile(str(mapped.filename), transposed, array.shape, array.dtype)
