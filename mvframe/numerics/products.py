"""Products of blocks, dense or sparse."""

from functools import reduce
from operator import iadd

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, chunks, spans
from mvframe.compute.threads import parallel_map
from mvframe.numerics.compiling import jit

_BLAS_SPEEDUP = 50  # products in the time that a sparse loop takes for one
_STRIPS = 4  # of the columns, which share out the cores
_BUFFERED = 32  # columns, whose sums stay in the first cache
Compressed = tuple[Array, Array, Array]  # a sparse array's values, indices and starts
_TASK_PRODUCTS = 2**22  # about a millisecond, beside which a hand-over to another thread costs little


def times(x: Matrix, vectors: Array) -> Array:
    """Return ``x @ vectors`` in the precision of the vectors, which may be too large to convert.

    Examples
    --------
    >>> times(sparse.csr_array([[1.0, 2.0]]), np.ones((2, 1), np.float32))
    array([[3.]], dtype=float32)
    """
    if not sparse.issparse(x):
        return x.astype(vectors.dtype, copy=False) @ vectors
    if x.shape[1] != len(vectors):
        raise ValueError(f"A matrix of shape {x.shape} cannot multiply one of shape {vectors.shape}.")
    x, vectors = x.tocsr(), np.ascontiguousarray(vectors)
    values = x.data.astype(vectors.dtype, copy=False)
    result = np.zeros((x.shape[0], vectors.shape[1]), vectors.dtype)
    cuts = spans(len(result), len(result) // (1 + x.nnz * vectors.shape[1] // _TASK_PRODUCTS) + 1)
    parallel_map(lambda cut: _add_rows(values, x.indices, x.indptr[cut.start :], vectors, result[cut]), cuts)
    return result


def through_columns(target: Matrix, source: Matrix, vectors: Array) -> Array:
    """``target @ source.T @ vectors`` for CSC arrays, a column at a time, so that no array grows with the width."""

    def of_columns(cut: slice) -> Array:
        result = np.zeros((target.shape[0], vectors.shape[1]), vectors.dtype)
        ours, theirs = ((x.data, x.indices, x.indptr[cut.start : cut.stop + 1]) for x in (target, source))
        _add_through(ours, theirs, vectors, result)
        return result

    return reduce(iadd, parallel_map(of_columns, spans(source.shape[1], source.shape[1] // _STRIPS + 1)))


@jit
def _add_rows(values: Array, columns: Array, starts: Array, vectors: Array, result: Array) -> None:
    """Four at a time, which with the processor's full vector width makes it twice as fast as SciPy's loop."""
    for row in range(len(result)):
        start, stop = starts[row], starts[row + 1]
        rest = stop - (stop - start) % 4
        for i in range(start, rest, 4):
            a, b, c, d = values[i], values[i + 1], values[i + 2], values[i + 3]
            p, q, r, s = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
            for k in range(vectors.shape[1]):
                result[row, k] += (
                    a * vectors[p, k] + b * vectors[q, k] + c * vectors[r, k] + d * vectors[s, k]
                )
        for i in range(rest, stop):
            a, p = values[i], columns[i]
            for k in range(vectors.shape[1]):
                result[row, k] += a * vectors[p, k]


@jit
def _add_through(target: Compressed, source: Compressed, vectors: Array, result: Array) -> None:
    values, rows, starts = target
    sums = np.empty((_BUFFERED, vectors.shape[1]), vectors.dtype)
    for first in range(0, len(starts) - 1, _BUFFERED):
        count = min(_BUFFERED, len(starts) - 1 - first)
        sums[:] = 0
        _add_rows(source[0], source[1], source[2][first:], vectors, sums[:count])
        for column in range(count):
            for i in range(starts[first + column], starts[first + column + 1]):
                value, row = values[i], rows[i]
                for k in range(vectors.shape[1]):
                    result[row, k] += value * sums[column, k]


def inner_products(a: Matrix, b: Matrix) -> Array:
    """``a @ b.T`` as a C-ordered ndarray."""
    if not (sparse.issparse(a) and sparse.issparse(b)):
        return np.ascontiguousarray(a @ b.T)
    # In counts, a few common columns make most of the products, and BLAS takes those.
    is_common = filled_by_column(a) * filled_by_column(b) > a.shape[0] * (b.shape[0] / _BLAS_SPEEDUP + 1)
    result = np.zeros((a.shape[0], b.shape[0]), np.result_type(a.dtype, b.dtype))
    common = np.flatnonzero(is_common)
    for cut in chunks(len(common), sum(result.shape)):
        left = a[:, common[cut]].toarray()
        result += left @ (left if b is a else b[:, common[cut]].toarray()).T
    # The rest go straight into the dense result, which SciPy would count, compress and expand again.
    rest = _without(a, is_common)
    a, b = rest, (rest if b is a else _without(b, is_common)).T.tocsr()
    _add_products(a.data, a.indices, a.indptr, b.data, b.indices, b.indptr, result)
    return result


def filled_by_column(x: Matrix) -> Array:
    """How many values each column of a CSR array stores."""
    return np.bincount(x.indices, minlength=x.shape[1])


def _without(x: Matrix, columns: Array) -> Matrix:
    """With zeros in the marked columns."""
    if not columns.any():
        return x
    kept = np.flatnonzero(~columns[x.indices])
    starts = np.searchsorted(kept, x.indptr).astype(x.indptr.dtype)
    return sparse.csr_array((x.data[kept], x.indices[kept], starts), x.shape)


@jit
def _add_products(
    a_values: Array,
    a_columns: Array,
    a_starts: Array,
    b_values: Array,
    b_rows: Array,
    b_starts: Array,
    result: Array,
) -> None:
    for row in range(len(result)):
        for i in range(a_starts[row], a_starts[row + 1]):
            value, column = a_values[i], a_columns[i]
            # Unsigned indices spare numba its test for negative ones.
            for j in range(np.uint64(b_starts[column]), np.uint64(b_starts[column + 1])):
                result[row, np.uint64(b_rows[j])] += value * b_values[j]
