"""Blocks that are yet to be computed, and how they become Dask tasks."""

import ctypes
import os
import pickle
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from operator import getitem
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from mvframe.compute.arrays import Array, rows_at_once

_FEWEST_TASKS = 8  # so that several workers have something to do
_MOST_BLOCKS = 16  # in a task; by then, scheduling it costs little beside its work
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as in malloc.h


@attrs.frozen(eq=False)
class Call:
    """``fn(*inputs)``, where an input is a value or another call."""

    fn: Callable[..., Any]
    inputs: tuple[Any, ...] = ()


def evaluate(block: Any, done: dict[int, Any]) -> Any:
    """A block's value. ``done`` holds results by the id of their call, so that a shared input runs once."""
    if not isinstance(block, Call):
        return block
    if id(block) not in done:
        done[id(block)] = block.fn(*(evaluate(source, done) for source in block.inputs))
    return done[id(block)]


def as_task(block: Any, shared_nodes: dict[int, Any]) -> Any:
    """A block's whole chain of calls as one Dask task, since the scheduler's time goes by the task.

    Its Dask inputs and its functions are nodes of their own, so that what a function holds travels once. The
    chain is copied with a placeholder for each of those, and the task fills them in.
    """
    from dask.delayed import delayed

    nodes: list[Any] = []
    placeholders: list[Call] = []
    copies: dict[int, Call] = {}

    def copied(item: Any) -> Any:
        key = id(item)
        if key in copies:
            return copies[key]
        if isinstance(item, Call):
            copies[key] = Call(_apply, tuple(copied(own) for own in (item.fn, *item.inputs)))
        elif callable(item):  # as Dask's delayed values are, too
            if key not in shared_nodes:
                is_node = hasattr(item, "__dask_graph__")
                shared_nodes[key] = item if is_node else delayed(_Sealed(item), traverse=False)
            copies[key] = Call(_apply)
            nodes.append(shared_nodes[key])
            placeholders.append(copies[key])
        elif isinstance(item, np.ndarray) and item.ndim == 1 and item.dtype.kind in "bi" and len(item) > 1:
            # Row numbers and full masks would be most of what is sent.
            if item.dtype == bool and item.all():
                return Call(np.ones, (len(item), bool))
            if np.array_equal(item, np.arange(len(item)) + item[0]) and item.dtype != bool:
                return Call(np.arange, (item[0], item[-1] + 1))
        return copies.get(key, item)

    chain = copied(block)
    return delayed(partial(_evaluate_with, chain, placeholders))(*nodes)


@attrs.define(eq=False, getstate_setstate=False)
class _Sealed:
    """A function that travels as bytes, so that only the workers need the plugins in it, and can name one they lack."""

    fn: Any

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        from cloudpickle import dumps

        return _Sealed, (self.fn if isinstance(self.fn, bytes) else dumps(self.fn),)

    def __call__(self, *inputs: Any) -> Any:
        if isinstance(sealed := self.fn, bytes):
            try:
                self.fn = pickle.loads(sealed)
            except ModuleNotFoundError as error:
                raise ValueError(
                    f"A Dask worker lacks {error.name!r}. Install it on every worker."
                ) from error
        return self.fn(*inputs)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Dask has glibc return each freed array to the system at once, which doubles a task's time. Wait until it ends."""
    threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if not threshold.isdigit() or "MALLOC_MMAP_THRESHOLD_" in os.environ or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, 2**27)
    mallopt(_MMAP_THRESHOLD, 2**25)
    try:
        yield
    finally:
        mallopt(_TRIM_THRESHOLD, int(threshold))
        mallopt(_MMAP_THRESHOLD, 2**17)  # its default


@_reusing_memory()
def _evaluate_with(chain: Any, placeholders: Sequence[Call], *values: Any) -> Any:
    return evaluate(chain, {id(call): value for call, value in zip(placeholders, values, strict=True)})


def _apply(fn: Callable[..., Any], *inputs: Any) -> Any:
    return fn(*inputs)


def blocks_per_task(edges: Array, width: int) -> int:
    """A power of two, so that sums keep their order."""
    most = min(rows_at_once(int(edges[1]) * width), (len(edges) - 1) // _FEWEST_TASKS, _MOST_BLOCKS)
    return 1 << max(most.bit_length() - 1, 0)


def task_sizes(edges: Array, per_task: int) -> list[int]:
    return np.diff([*edges[:-1:per_task], edges[-1]]).tolist()


def blocks_of(array: Any, edges: Array, per_task: int) -> list[Call]:
    chunks = _in_chunks(array, (tuple(task_sizes(edges, per_task)), -1)).to_delayed().ravel()
    blocks = []
    for block, (start, stop) in enumerate(pairwise(edges.tolist())):
        first = int(edges[block - block % per_task])
        blocks.append(Call(getitem, (chunks[block // per_task], slice(start - first, stop - first))))
    return blocks


def _in_chunks(array: Any, chunks: Any) -> Any:
    """The Dask array in other chunks, with a guard on each zarr store that it reads."""
    from dask.array.core import Array as DaskArray
    from dask.array.core import from_array
    from dask.highlevelgraph import HighLevelGraph

    layers = dict(array.dask.layers)
    stores = {
        name: _SharedStore.of(layer[name])
        for name, layer in layers.items()
        if name.startswith("original-") and hasattr(layer.get(name), "store_path")
    }
    if len(layers) == 2 and (store := stores.get(f"original-{array.name}")):
        return from_array(store, chunks, name=False, meta=array._meta)  # with no task for each small chunk
    layers.update({name: {name: store} for name, store in stores.items()})
    graph = HighLevelGraph(layers, array.dask.dependencies)
    return DaskArray(graph, array.name, array.chunks, meta=array._meta).rechunk(chunks)


@attrs.frozen(eq=False)
class _SharedStore:
    """A zarr array that a worker must find before it reads: zarr takes chunks that it cannot see for zeros."""

    array: Any
    shape: tuple[int, ...]
    dtype: Any

    @classmethod
    def of(cls, array: Any) -> "_SharedStore":
        import zarr

        if isinstance(array.store, zarr.storage.LocalStore):  # a worker has another working directory
            array = zarr.open_array(Path(array.store.root).absolute(), path=array.path, mode="r")
        return cls(array, array.shape, array.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @_reusing_memory()
    def __getitem__(self, key: Any) -> Array:
        import zarr

        try:
            is_there = zarr.open_array(self.array.store, path=self.array.path, mode="r").shape == self.shape
        except FileNotFoundError:
            is_there = False
        if not is_there:
            raise unseen(self.array.store_path)
        return np.asarray(self.array[key])


def unseen(path: object) -> FileNotFoundError:
    return FileNotFoundError(
        f"A Dask worker cannot see {path}. Every worker needs the same data at that path."
    )
