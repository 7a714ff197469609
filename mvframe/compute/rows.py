"""Lazy row blocks, computed on threads or on Dask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from operator import getitem
from typing import Any

import numpy as np
from scipy import sparse

from mvframe.compute import tasks
from mvframe.compute.arrays import Array, Matrix, fits_in_memory, is_sparse, rows_at_once, spans, stack
from mvframe.compute.tasks import Call, evaluate
from mvframe.compute.threads import parallel_results

BLOCK_ROWS = 4096  # enough for fast products, and few enough for the cache and for sharing out the cores


def is_dask(array: object) -> bool:
    return hasattr(array, "to_delayed") and hasattr(array, "chunks")


def block_edges(n_rows: int, width: int) -> Array:
    """Edges depend on the shape alone, never on the workers, so every runner adds the same partial sums."""
    size = min(rows_at_once(width, least=8), BLOCK_ROWS)
    return np.append(np.arange(0, n_rows, size), n_rows)


class Rows:
    """A matrix as a fixed sequence of row blocks.

    Nothing is computed until `sum`, `take`, `collect` or `cache` asks for it, and then only a few blocks are
    in memory at once. The same code runs on arrays, memory maps, zarr stores and Dask clusters.
    """

    def __init__(self, blocks: Sequence[Any], edges: Array, on_dask: bool = False, per_task: int = 1) -> None:
        self._blocks = blocks
        self._edges = edges
        self._on_dask = on_dask
        self._per_task = per_task  # blocks in one Dask task; a power of two, so that sums keep their order

    @classmethod
    def of(cls, array: Any, edges: Array | None = None) -> Rows:
        """Cut an array, sparse matrix, memory map, zarr array or Dask array into blocks."""
        if edges is None:
            edges = block_edges(array.shape[0], 1 if is_sparse(array) else array.shape[-1])
        if is_dask(array):
            per_task = tasks.blocks_per_task(edges, array.shape[-1])
            return cls(tasks.blocks_of(array, edges, per_task), edges, on_dask=True, per_task=per_task)
        cuts = [slice(start, stop) for start, stop in pairwise(edges.tolist())]
        if isinstance(array, np.ndarray):
            return cls([array[cut] for cut in cuts], edges)
        read = partial(row_range, array) if isinstance(array, sparse.csr_array) else array.__getitem__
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
        per_task = [source._per_task for source in sources if source._on_dask]
        return Rows(blocks, self._edges, bool(per_task), min(per_task, default=1))

    def where(self, keep: Array) -> Rows:
        """Keep the rows marked in a boolean mask, or those at some ascending positions."""
        if keep.dtype != bool:
            positions, keep = keep, np.zeros(len(self), bool)
            keep[positions] = True
        if keep.all():
            return self
        sizes = np.add.reduceat(keep, self._edges[:-1], dtype=np.intp)
        selected = self.map(lambda block, rows: block[rows], keep)._blocks
        blocks = [block for block, size in zip(selected, sizes, strict=True) if size]
        return Rows(blocks, np.cumsum([0, *sizes[sizes > 0]]), self._on_dask, self._per_task)

    def sum(self) -> Any:
        """Add up the blocks' values; tuples and lists add item by item."""
        if not self._on_dask:
            return _tree_sum(self._results())
        from dask.delayed import delayed

        return _tree_sum(self._delayed(_tree_sum), delayed(_add)).compute()

    def collect(self) -> list[Any]:
        """Return each block's value."""
        return list(self._results())

    def cache(self) -> Rows:
        """Compute the blocks once and keep them, in memory or on the Dask workers."""
        if not self._on_dask:
            return Rows(self.collect(), self._edges)
        from dask.base import persist

        groups = persist(*self._delayed(list))
        places = [divmod(block, self._per_task) for block in range(self.n_blocks)]
        blocks = [Call(getitem, (groups[group], place)) for group, place in places]
        return Rows(blocks, self._edges, on_dask=True, per_task=self._per_task)

    @property
    def is_small(self) -> bool:
        """Whether all the blocks together take little memory, judged by the first."""
        first = Rows(self._blocks[:1], self._edges[:2], self._on_dask)
        values = first.map(lambda block: block.size).sum()  # if sparse, the stored ones
        return fits_in_memory(values / len(first) * len(self))

    def cache_if_small(self) -> Rows:
        """`cache`, unless that would take much memory."""
        return self.cache() if self.n_blocks == 1 or self.is_small else self

    def take(self, index: Array | None = None) -> Matrix:
        """Gather the rows ``index``, or all rows, as one matrix."""
        if index is not None:
            wanted, order = np.unique(index, return_inverse=True)
            return self.where(wanted).take()[order]
        results = self._results()
        first = next(results)
        if sparse.issparse(first):
            return stack([first, *results])
        return self._filled([own] for own in chain([first], results))[0]

    def take_each(self) -> list[Array]:
        """Gather blocks that are tuples of arrays, as one array for each item."""
        return self._filled(self._results())

    def _filled(self, blocks: Iterable[Sequence[Array]]) -> list[Array]:
        """As the blocks arrive: joining them afterwards would need twice the memory."""
        wholes: list[Array] = []
        for (start, stop), items in zip(pairwise(self._edges), blocks, strict=True):
            wholes = wholes or [np.empty((len(self), *own.shape[1:]), own.dtype) for own in items]
            for whole, own in zip(wholes, items, strict=True):
                whole[start:stop] = own
        return wholes

    def as_array(self, row_shape: Sequence[int], dtype: Any) -> Any:
        """Return the blocks as a lazy Dask array if they live on Dask, and otherwise as an ndarray."""
        if not self._on_dask:
            return self.take()
        from dask.array.core import concatenate, from_delayed

        blocks = zip(self._delayed(stack), tasks.task_sizes(self._edges, self._per_task), strict=True)
        return concatenate([from_delayed(block, (size, *row_shape), dtype) for block, size in blocks])

    def _results(self) -> Iterator[Any]:
        if not self._on_dask:
            return parallel_results(lambda block: evaluate(block, {}), self._blocks)
        from dask.base import compute

        return chain.from_iterable(compute(*self._delayed(list)))

    def _delayed(self, join: Callable[[Any], Any]) -> list[Any]:
        """One task for every few blocks: a single block takes less time to compute than to schedule."""
        shared: dict[int, Any] = {}
        groups, joined = spans(self.n_blocks, self._per_task), partial(_joined, join)
        return [tasks.as_task(Call(joined, tuple(self._blocks[group])), shared) for group in groups]


def _joined(join: Callable[[Any], Any], *blocks: Any) -> Any:
    return join(blocks)


def row_range(x: Matrix, cut: slice) -> Matrix:
    """Several times faster than ``x[cut]``, which tests every value's column."""
    starts = x.indptr[cut.start : cut.stop + 1]
    stored = slice(starts[0], starts[-1])
    parts = x.data[stored].copy(), x.indices[stored].copy(), starts - starts[0]
    return sparse.csr_array(parts, (len(starts) - 1, x.shape[1]))


def _add(a: Any, b: Any) -> Any:
    if isinstance(a, tuple | list):
        return tuple(_add(left, right) for left, right in zip(a, b, strict=True))
    return a + b


def _tree_sum(values: Iterable[Any], add: Callable[[Any, Any], Any] = _add) -> Any:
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
