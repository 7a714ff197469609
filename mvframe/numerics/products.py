"""Inner products between all rows of two blocks, dense or sparse."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, chunks
from mvframe.numerics.compiling import jit

_BLAS_SPEEDUP = 50  # products in the time that a sparse loop takes for one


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
    a, b = _without(a, is_common), b.T.tocsr()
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
