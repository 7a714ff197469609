"""Array types, and the few operations that must work alike on dense and sparse blocks."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a CSR array; SciPy ships no types

MOSTLY_ZERO = 0.3  # the density under which a view is treated as sparse


def dense(x: Matrix) -> Array:
    """Return a dense or sparse matrix as an ndarray."""
    return x.toarray() if sparse.issparse(x) else np.asarray(x)


def stack(blocks: Sequence[Matrix]) -> Matrix:
    """Join row blocks."""
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def squared_norms(x: Matrix) -> Array:
    """Return the squared length of each row."""
    if not sparse.issparse(x):
        return np.einsum("ij,ij->i", x, x)
    x = x.tocsr()
    return sparse.csr_array((x.data**2, x.indices, x.indptr), x.shape).sum(axis=1)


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
