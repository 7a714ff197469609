"""Lazy row blocks, computed on threads or on Dask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, stack
from mvframe.compute.calls import Call, as_dask_task, evaluate
from mvframe.compute.stored import is_sparse
from mvframe.compute.threads import parallel_results

BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**23
_CACHED_VALUES = 2**24


def is_dask(array: object) -> bool:
    return hasattr(array, "to_delayed") and hasattr(array, "chunks")


def block_edges(n_rows: int, width: int) -> Array:
    """Edges depend on the shape alone, never on the workers, so every runner adds the same partial sums."""
    size = int(np.clip(_BLOCK_CELLS // max(width, 1), 32, BLOCK_ROWS))
    return np.append(np.arange(0, n_rows, size), n_rows)


class Rows:
    """A matrix as a fixed sequence of row blocks.

    Nothing is computed until `sum`, `take`, `collect` or `cache` asks for it, and then only a few blocks are
    in memory at once. The same code runs on arrays, memory maps, zarr stores and Dask clusters.
    """

    def __init__(self, blocks: Sequence[Any], edges: Array, on_dask: bool = False) -> None:
        self._blocks = blocks
        self._edges = edges
        self._on_dask = on_dask

    @classmethod
    def of(cls, array: Any, edges: Array | None = None) -> Rows:
        """Cut an array, sparse matrix, memory map, zarr array or Dask array into blocks."""
        if edges is None:
            edges = block_edges(array.shape[0], 1 if is_sparse(array) else array.shape[-1])
        if is_dask(array):
            chunked = array.rechunk((tuple(np.diff(edges).tolist()), -1))
            return cls(list(chunked.to_delayed().ravel()), edges, on_dask=True)
        cuts = [slice(start, stop) for start, stop in pairwise(edges.tolist())]
        if isinstance(array, np.ndarray):
            return cls([array[cut] for cut in cuts], edges)
        read = partial(_row_range, array) if isinstance(array, sparse.csr_array) else array.__getitem__
        return cls([Call(partial(read, cut)) for cut in cuts], edges)

    def __len__(self) -> int:
        return int(self._edges[-1])

    @property
    def n_blocks(self) -> int:
        """The number of blocks."""
        return len(self._blocks)

    def map(self, fn: Callable[..., Any], *aligned: Any) -> Rows:
        """Apply ``fn`` to each block and the matching blocks of ``aligned`` (other Rows, or arrays)."""
        sources = [self, *(a if isinstance(a, Rows) else Rows.of(a, self._edges) for a in aligned)]
        if any(not np.array_equal(source._edges, self._edges) for source in sources):
            raise ValueError("Rows.map needs Rows with the same block edges.")
        blocks = [Call(fn, inputs) for inputs in zip(*(source._blocks for source in sources), strict=True)]
        return Rows(blocks, self._edges, any(source._on_dask for source in sources))

    def where(self, keep: Array) -> Rows:
        """Keep the rows marked in a boolean mask."""
        if keep.all():
            return self
        sizes = np.add.reduceat(keep, self._edges[:-1], dtype=np.intp)
        selected = self.map(lambda block, rows: block[rows], keep)._blocks
        blocks = [block for block, size in zip(selected, sizes, strict=True) if size]
        return Rows(blocks, np.cumsum([0, *sizes[sizes > 0]]), self._on_dask)

    def sum(self) -> Any:
        """Add up the blocks' values; tuples and lists add item by item."""
        if not self._on_dask:
            return _tree_sum(self._results(), _add)
        from dask.delayed import delayed

        return _tree_sum(self._delayed(), delayed(_add)).compute()

    def collect(self) -> list[Any]:
        """Return each block's value."""
        return list(self._results())

    def cache(self) -> Rows:
        """Compute the blocks once and keep them, in memory or on the Dask workers."""
        if not self._on_dask:
            return Rows(self.collect(), self._edges)
        from dask.base import persist

        return Rows(persist(*self._delayed()), self._edges, on_dask=True)

    @property
    def is_small(self) -> bool:
        """Whether all the blocks together take little memory, judged by the first."""
        first = Rows(self._blocks[:1], self._edges[:2], self._on_dask).take()
        return first.size / first.shape[0] * len(self) <= _CACHED_VALUES  # if sparse, its stored values

    def cache_if_small(self) -> Rows:
        """`cache`, unless that would take much memory."""
        return self.cache() if self.n_blocks == 1 or self.is_small else self

    def take(self, index: Array | None = None) -> Matrix:
        """Gather the rows ``index``, or all rows, as one matrix."""
        if index is not None:
            wanted, order = np.unique(index, return_inverse=True)
            keep = np.zeros(len(self), bool)
            keep[wanted] = True
            return self.where(keep).take()[order]
        results = self._results()
        first = next(results)
        if sparse.issparse(first):
            return stack([first, *results])
        # Filled as the blocks arrive: joining them afterwards would need twice the memory.
        whole = np.empty((len(self), *first.shape[1:]), first.dtype)
        whole[: len(first)] = first
        for (start, stop), block in zip(pairwise(self._edges[1:]), results, strict=True):
            whole[start:stop] = block
        return whole

    def as_array(self, row_shape: Sequence[int], dtype: Any) -> Any:
        """Return the blocks as a lazy Dask array if they live on Dask, and otherwise as an ndarray."""
        if not self._on_dask:
            return self.take()
        from dask.array.core import concatenate, from_delayed

        blocks = zip(self._delayed(), np.diff(self._edges).tolist(), strict=True)
        return concatenate([from_delayed(block, (size, *row_shape), dtype) for block, size in blocks])

    def _results(self) -> Iterator[Any]:
        if not self._on_dask:
            return parallel_results(lambda block: evaluate(block, {}), self._blocks)
        from dask.base import compute

        return iter(compute(*self._delayed()))

    def _delayed(self) -> list[Any]:
        shared: dict[int, Any] = {}
        return [as_dask_task(block, shared) for block in self._blocks]


def _row_range(x: Matrix, cut: slice) -> Matrix:
    """Several times faster than ``x[cut]``, which tests every value's column."""
    starts = x.indptr[cut.start : cut.stop + 1]
    stored = slice(starts[0], starts[-1])
    parts = x.data[stored].copy(), x.indices[stored].copy(), starts - starts[0]
    return sparse.csr_array(parts, (len(starts) - 1, x.shape[1]))


def _add(a: Any, b: Any) -> Any:
    if isinstance(a, tuple | list):
        return tuple(_add(left, right) for left, right in zip(a, b, strict=True))
    return a + b


def _tree_sum(values: Iterable[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add neighbours pairwise, holding one partial sum per level of the tree."""
    partials: list[Any] = []
    for count, value in enumerate(values, start=1):
        while count % 2 == 0:
            value = add(partials.pop(), value)
            count //= 2
        partials.append(value)
    total = partials.pop()
    while partials:
        total = add(partials.pop(), total)
    return total
