"""Exact nearest neighbours: BLAS for the products, numba for the selection."""

import numpy as np

from mvframe.compute.arrays import Array, Matrix, dense, spans, squared_norms
from mvframe.compute.threads import parallel_map
from mvframe.numerics.compiling import jit

_QUERY_ROWS = 256
_POINT_ROWS = 2048  # so that a tile of products stays in the cache
_RUN = 32


def empty_result(n_queries: int, k: int) -> tuple[Array, Array]:
    return np.full((n_queries, k), -1, np.int32), np.full((n_queries, k), np.inf, np.float32)


def exact_search(points: Matrix, queries: Matrix, k: int, own: Array) -> tuple[Array, Array]:
    """Each query's ``k`` nearest points but for ``own[i]``, with the squared distances. Ties go to the first."""
    index, distances = empty_result(queries.shape[0], k)
    point_norms, query_norms = squared_norms(points), squared_norms(queries)
    tiles = [(cut, points[cut].T) for cut in spans(points.shape[0], _POINT_ROWS)]

    def search(cut: slice) -> None:
        block, rows = queries[cut], np.arange(cut.start, cut.stop)
        for tile, transposed in tiles:
            products = np.ascontiguousarray(dense(block @ transposed))
            keep_nearest(products, rows, query_norms, own, tile.start, point_norms[tile], index, distances)

    # With few points, such as cell centres, small tasks would spend their time waiting for the GIL.
    parallel_map(search, spans(queries.shape[0], _QUERY_ROWS * (4 if points.shape[0] < 512 else 1)))
    return index, distances


@jit
def keep_nearest(
    products: Array,
    rows: Array,
    query_norms: Array,
    own: Array,
    first_point: int,
    point_norms: Array,
    index: Array,
    distances: Array,
) -> None:
    """Merge a tile of products, of the queries ``rows`` with consecutive points, into the sorted lists."""
    k, n_points = index.shape[1], products.shape[1]
    for i in range(len(rows)):
        row, product = rows[i], products[i]
        best, found, norm = distances[row], index[row], query_norms[row]
        for start in range(0, n_points, _RUN):
            # Few runs hold a nearer point. Counting them vectorises; inserting does not.
            run, norms = product[start : start + _RUN], point_norms[start : start + _RUN]
            limit, nearer = best[k - 1] - norm, 0
            for j in range(len(run)):
                nearer += norms[j] - run[j] - run[j] < limit
            if nearer == 0:
                continue
            for j in range(len(run)):
                exact = norm + norms[j] - run[j] - run[j]
                # Rounded, so that distances which differ only by rounding error tie.
                distance = np.float32(exact if exact > 1e-12 else 0.0)
                if distance < best[k - 1] and first_point + start + j != own[row]:
                    place = k - 1
                    while place > 0 and best[place - 1] > distance:
                        best[place], found[place] = best[place - 1], found[place - 1]
                        place -= 1
                    best[place], found[place] = distance, first_point + start + j
