"""Dense, sparse and stored matrices, the operations that work alike on them, and the one budget for memory."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import psutil
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a CSR array; SciPy ships no types

MOSTLY_ZERO = 0.3  # the density under which a view is treated as sparse
# Values in one temporary array: 64 MiB. It is no setting, so that where the work is cut, and with that the
# rounding of every sum, depends on the shape alone.
_CHUNK_VALUES = 2**23
LOADED_UP_TO_BYTES = 512 * 2**20  # a fit reads its data many times, so what is small is read once
_WIDEST_GAP = 32  # rows; across a wider one, a second read costs less than reading on


def dense(x: Matrix) -> Array:
    """Return a dense or sparse matrix as an ndarray."""
    return x.toarray() if sparse.issparse(x) else np.asarray(x)


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """Join row blocks."""
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def side_by_side(*blocks: Matrix) -> Matrix:
    """Join the columns of blocks that have the same rows. The result is sparse if any of them is."""
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def squared_norms(x: Matrix) -> Array:
    """Return the squared length of each row."""
    return map_values(x, np.square).sum(axis=1) if sparse.issparse(x) else np.einsum("ij,ij->i", x, x)


def squared_distances(x: Matrix, centre: Array) -> Array:
    """Return each row's squared distance from ``centre``. Sparse rows stay so, and may round to just below zero."""
    if sparse.issparse(x):
        return squared_norms(x) - 2 * (x @ centre) + centre @ centre
    return squared_norms(x - centre.astype(x.dtype, copy=False))


def nonzero_values(x: Matrix) -> Array:
    values = x.data if sparse.issparse(x) else x
    return values[values != 0].astype(np.float64, copy=False)


def map_values(x: Matrix, fn: Callable[[Array], Array]) -> Matrix:
    """Apply a function that keeps zeros to the cells; to the stored ones, if sparse. It copies no indices."""
    if not sparse.issparse(x):
        return fn(x)
    x = x.tocsr()
    return sparse.csr_array((fn(x.data), x.indices, x.indptr), x.shape)


def scale_rows(x: Matrix, factors: Array) -> Matrix:
    """Multiply row i by ``factors[i]``, keeping the storage and the precision."""
    factors = factors.astype(x.dtype, copy=False)
    if sparse.issparse(x):
        return sparse.csr_array(
            (x.data * np.repeat(factors, np.diff(x.indptr)), x.indices, x.indptr), x.shape
        )
    return x * factors[:, None]


def map_cells(x: Matrix, fn: Callable[[Array, Array], Array], by_column: Array) -> Matrix:
    """Apply ``fn(values, their columns' entries of by_column)`` to the cells; to the stored ones, if sparse."""
    if sparse.issparse(x):
        return sparse.csr_array((fn(x.data, by_column[x.indices]), x.indices, x.indptr), x.shape)
    return fn(x, by_column)


def reciprocal(values: Array) -> Array:
    """Return 1 / values, with 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def unit_rows(x: Matrix) -> Matrix:
    """Give each row length one; zero rows stay zero."""
    return scale_rows(x, reciprocal(np.sqrt(squared_norms(x))))


def pad_rows(values: Matrix, where: Array) -> Matrix:
    """Place ``values`` in the rows marked by ``where``, with zeros in the others."""
    if values.shape[0] == len(where):
        return values
    if sparse.issparse(values):
        starts = np.zeros(len(where) + 1, values.indptr.dtype)
        np.cumsum(pad_rows(np.diff(values.indptr), where), out=starts[1:])
        return sparse.csr_array((values.data, values.indices, starts), (len(where), values.shape[1]))
    full = np.zeros((len(where), *values.shape[1:]), values.dtype)
    full[where] = values
    return full


def spans(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into slices of at most ``size``."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def rows_at_once(width: float, least: int = 1) -> int:
    """Return how many rows of ``width`` values one temporary array may hold, and ``least`` if that is more.

    Examples
    --------
    >>> rows_at_once(1024), rows_at_once(10**6, least=200)
    (8192, 200)
    """
    return max(int(_CHUNK_VALUES // max(width, 1)), least)


def chunks(n: int, width: float) -> list[slice]:
    """Cut ``n`` rows of ``width`` values into slices of `rows_at_once`.

    Examples
    --------
    >>> chunks(10_000, 1024)
    [slice(0, 8192, None), slice(8192, 10000, None)]
    """
    return spans(n, rows_at_once(width))


def fits_in_memory(n_values: float) -> bool:
    """Say whether to keep so many values, and not compute them again. No result may depend on the answer.

    They may take a quarter of scikit-learn's ``working_memory``, since a fit keeps a few such things.

    Examples
    --------
    >>> fits_in_memory(10**6), fits_in_memory(10**9)
    (True, False)
    """
    from sklearn import get_config  # here, so that commands which only read start without it

    return 8 * n_values <= get_config()["working_memory"] * 2**20 / 4


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise a ValueError with the estimate and the ``advice`` if ``what`` needs more memory than is free.

    Examples
    --------
    >>> require_memory(8 * 1000**2, "A kernel on 1,000 samples", "Fit on a subset.")
    """
    if n_bytes > 8 * _CHUNK_VALUES and n_bytes > (free := _free_bytes()):
        raise ValueError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container may be allowed less than the machine has
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


@attrs.frozen(eq=False)
class StoredMatrix:
    """A large matrix on disk. ``read`` returns a slice of its rows; ``nnz`` counts the values of a sparse one."""

    read: Callable[[slice], Matrix]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    nnz: int | None = None
    ndim = 2

    def loaded_if_small(self) -> Matrix:
        """Return the values themselves, unless they would take over 512 MiB."""
        size = self._n_values * (self.dtype.itemsize + (0 if self.nnz is None else 4))
        return self if size > LOADED_UP_TO_BYTES else self._rows(slice(0, self.shape[0]))

    def __getitem__(self, key: Any) -> Matrix:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        all_columns = isinstance(columns, slice) and columns == slice(None)
        if all_columns and isinstance(rows, slice) and rows.step is None:
            return self._rows(slice(*rows.indices(self.shape[0])[:2]))
        wanted, order = np.unique(np.arange(self.shape[0])[rows], return_inverse=True)
        most = rows_at_once(_WIDEST_GAP * self._n_values / max(self.shape[0], 1))
        runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > _WIDEST_GAP) + 1)
        pieces = [run[cut] for run in runs for cut in spans(len(run), most)]
        blocks = [self._rows(slice(own[0], own[-1] + 1))[own - own[0]][:, columns] for own in pieces]
        return stack(blocks or [self._rows(slice(0, 0))[:, columns]])[order]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        whole = self[:]
        return np.asarray(whole if self.nnz is None else whole.toarray(), dtype)

    @property
    def _n_values(self) -> int:
        return self.shape[0] * self.shape[1] if self.nnz is None else self.nnz

    def _rows(self, cut: slice) -> Matrix:
        if self.nnz is None:
            return np.asarray(self.read(cut))
        block = sparse.csr_array(self.read(cut))
        block.sum_duplicates()
        return block


def is_sparse(array: Any) -> bool:
    """Whether a view's blocks are sparse, be it in memory or on disk."""
    return sparse.issparse(array) or (isinstance(array, StoredMatrix) and array.nnz is not None)
