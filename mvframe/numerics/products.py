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
    is_full = np.diff(b.indptr) > b.shape[1] // 2  # such as denoised landmarks
    thin = b[~is_full] if is_full.any() else b
    pairs = filled_by_column(a) * filled_by_column(thin)
    is_common = pairs > a.shape[0] * (thin.shape[0] / _BLAS_SPEEDUP + 1)
    result = np.zeros((a.shape[0], b.shape[0]), np.result_type(a.dtype, b.dtype))
    common = np.flatnonzero(is_common)
    for cut in chunks(len(common), sum(result.shape)):
        left = a[:, common[cut]].toarray()
        result += left @ (left if b is a else b[:, common[cut]].toarray()).T
    a = _without(a, is_common)
    if thin is b:
        return _with_sparse_products(result, a, b)
    # By column, so that the result stays in the cache.
    result[:, is_full] += a.tocsc() @ b[is_full].toarray().T
    result[:, ~is_full] = _with_sparse_products(np.ascontiguousarray(result[:, ~is_full]), a, thin)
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


def _with_sparse_products(result: Array, a: Matrix, b: Matrix) -> Array:
    """Straight into a dense result, which SciPy would count, compress and expand again."""
    by_column = b.T.tocsr()
    _add_products(a.data, a.indices, a.indptr, by_column.data, by_column.indices, by_column.indptr, result)
    return result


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
