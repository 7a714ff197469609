"""Nearest neighbours: exact for small n and approximate above that, whatever else is installed."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, squared_norms
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import compact_coordinates
from mvframe.numerics.search import cell_search, exact_search

EXACT_UP_TO = 5000  # points, for which cells save no time
_SEARCH_WIDTH = 128  # further principal directions hardly change who is near


def nearest(
    points: Matrix | Rows, k: int, rng: np.random.Generator | None = None, *, queries: Array | None = None
) -> tuple[Array, Array]:
    """Return each point's ``k`` nearest others, nearest first, and the squared distances.

    Ties are settled by the rows' values, not by their order. Above 5,000 points the search is approximate,
    and takes points of over 128 columns in their 128 leading principal directions. With dense ``queries``,
    return exactly their nearest among dense ``points``.
    """
    if queries is not None:
        return exact_search(points, queries, k, np.full(len(queries), -1))
    rows = points if isinstance(points, Rows) else Rows.of(points)
    if not 0 < k < len(rows):
        raise ValueError(f"n_neighbors={k} is too many: {len(rows)} samples allow at most {len(rows) - 1}.")
    if len(rows) > EXACT_UP_TO:
        x, scale = _unit_scale(compact_coordinates(rows, _SEARCH_WIDTH))
        index, distances = cell_search(x.astype(np.float32, copy=False), k, rng or np.random.default_rng(0))
    else:
        x = rows.take()
        x, scale = _unit_scale(x if sparse.issparse(x) else x - x.mean(axis=0))
        order = np.argsort(x @ np.random.default_rng(0).standard_normal(x.shape[1]), kind="stable")
        index, distances = exact_search(x[order], x[order], k, np.arange(len(order)))
        back = np.argsort(order)
        index, distances = order.astype(np.int32)[index[back]], distances[back]
    return index, distances * scale


def neighbor_matrix(index: Array, values: Array, n_columns: int | None = None) -> Matrix:
    """Return the CSR array, square by default, whose row i holds ``values[i]`` in the columns ``index[i]``."""
    n, k = index.shape
    starts = np.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**31 else np.int64)
    return sparse.csr_array((values.flatten(), index.flatten(), starts), (n, n_columns or n))


def _unit_scale(x: Matrix) -> tuple[Matrix, np.float64]:
    """Rescale so that squared distances are near one, where single precision holds them well."""
    scale = np.float64(squared_norms(x).mean() or 1)
    return x * float(scale**-0.5), scale
