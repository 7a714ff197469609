"""A matrix that stays in its file, and is read a range of rows at a time."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Matrix, spans, stack

LOADED_UP_TO_BYTES = 512 * 2**20  # a fit reads its data many times, so what is small is read once
_CELLS_AT_ONCE = 2**23
_WIDEST_GAP = 32  # rows; across a wider one, a second read costs less than reading on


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
        most = max(1, _CELLS_AT_ONCE * self.shape[0] // max(1, self._n_values) // _WIDEST_GAP)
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
