"""The searches for nearest neighbours: exact, by BLAS and a compiled selection, and among a few k-means cells."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, spans, squared_norms
from mvframe.compute.threads import parallel_map
from mvframe.numerics.compiling import jit

_QUERY_ROWS = 256  # in one task
_POINT_ROWS = 2048  # so that a tile of products stays in the cache
_RUN = 32  # points that are checked at once, which fill a few vector registers
_SLACK = 1e-4  # on a bound, well above the rounding of single precision
_RECALL = 0.95  # of the true neighbours; the few that are missed change no cluster
_MAX_CANDIDATES = 4096  # per sample, which keeps the search linear in n where no cells can reach the recall
_RECALL_SAMPLE = 128  # points, whose neighbours measure the recall to about a percent
_LLOYD_STEPS = 4  # the cells need not be good clusters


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
    lanes = np.empty((k // 16 + 1) * _RUN, np.float32)
    for i in range(len(rows)):
        row, product = rows[i], products[i]
        best, found, norm = distances[row], index[row], query_norms[row]
        if found[0] < 0 and n_points >= 4 * len(lanes):
            bound = _bound(product, point_norms, k, lanes)  # it spares most insertions
            best[:] = (abs(norm + bound) + _SLACK * (norm + 1)) * (1 + _SLACK)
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


@jit
def _bound(product: Array, point_norms: Array, k: int, lanes: Array) -> float:
    """A squared distance, less the query's norm, within which lie over ``k`` points: each the nearest of a lane."""
    lanes[:] = np.inf
    for start in range(0, len(product), len(lanes)):
        run, norms = product[start : start + len(lanes)], point_norms[start : start + len(lanes)]
        for j in range(len(run)):
            lanes[j] = min(lanes[j], np.float32(norms[j] - run[j] - run[j]))
    bound = np.inf
    for lane in lanes:  # np.partition would take seconds to compile
        if lane < bound:
            below = 0
            for j in range(len(lanes)):
                below += lanes[j] <= lane
            bound = lane if below > k else bound
    return bound


def cell_search(points: Array, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each point's ``k`` nearest others, with the squared distances."""
    n = len(points)
    cell_size = max(int(np.sqrt(n)), 128, 2 * k)
    order, edges, centres = _cells(points, cell_size, rng)
    points = points[order]
    n_probes = min(_probes_for_recall(points, edges, centres, k, rng), max(_MAX_CANDIDATES // cell_size, 2))
    probes = _closest(centres, points, n_probes)
    index, distances = empty_result(n, k)
    norms, own = squared_norms(points), np.arange(n)
    parallel_map(
        lambda cut: _search_cells(points, norms, own, edges, probes, cut.start, cut.stop, index, distances),
        spans(n, _POINT_ROWS),
    )
    short = np.flatnonzero(index[:, -1] < 0)  # their cells held fewer than k others
    index[short], distances[short] = exact_search(points, points[short], k, short)
    back = np.argsort(order)
    return order.astype(np.int32)[index[back]], distances[back]


def _closest(centres: Array, points: Array, k: int) -> Array:
    return exact_search(centres, points, k, np.full(len(points), -1))[0]


def _cells(points: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """An order in which each cell is a run of points, the runs' edges, and their centres."""
    n_cells = max(len(points) // size, 1)
    sample = points[rng.choice(len(points), min(len(points), 32 * n_cells), replace=False)]
    centres, shape = sample[:n_cells].copy(), (n_cells, len(sample))
    for _ in range(_LLOYD_STEPS):  # by hand, to run on our threads
        home = _closest(centres, sample, 1)[:, 0]
        members = sparse.csc_array((np.ones(len(home), points.dtype), home, np.arange(len(home) + 1)), shape)
        centres += members @ sample
        centres /= 1 + np.bincount(home, minlength=n_cells)[:, None]
    home = _closest(centres, points, 1)[:, 0]
    order = np.argsort(home, kind="stable")
    # A crowded cell, such as one of identical rows, is cut up so that it cannot make the search quadratic.
    place_in_cell = np.arange(len(points)) - np.searchsorted(home[order], home[order])
    starts = np.flatnonzero(place_in_cell % (2 * size) == 0)
    return order, np.append(starts, len(points)), centres[home[order][starts]]


def _probes_for_recall(points: Array, edges: Array, centres: Array, k: int, rng: np.random.Generator) -> int:
    """How many cells, nearest first, hold most true neighbours of a sample of the points."""
    sample = rng.choice(len(points), _RECALL_SAMPLE, replace=False)
    true_cells = np.searchsorted(edges, exact_search(points, points[sample], k, sample)[0], side="right") - 1
    rank_of_cell = np.argsort(_closest(centres, points[sample], len(centres)), axis=1)
    return int(np.quantile(np.take_along_axis(rank_of_cell, true_cells, axis=1), _RECALL)) + 1


@jit
def _search_cells(
    points: Array,
    norms: Array,
    own: Array,
    edges: Array,
    probes: Array,
    start: int,
    stop: int,
    index: Array,
    distances: Array,
) -> None:
    """Search for the points start..stop, with one matrix product for all of them that probe a cell."""
    bounds = np.zeros(len(edges), np.int64)
    for row in range(start, stop):
        for cell in probes[row]:
            bounds[cell + 1] += 1
    bounds = np.cumsum(bounds)
    visitors, filled = np.empty(bounds[-1], np.int64), bounds.copy()
    for row in range(start, stop):
        for cell in probes[row]:
            visitors[filled[cell]] = row
            filled[cell] += 1
    queries = np.empty((stop - start, points.shape[1]), points.dtype)
    for cell in range(len(edges) - 1):
        rows, first, last = visitors[bounds[cell] : bounds[cell + 1]], edges[cell], edges[cell + 1]
        if len(rows):
            for i in range(len(rows)):
                for j in range(points.shape[1]):
                    queries[i, j] = points[rows[i], j]
            products = np.dot(queries[: len(rows)], points[first:last].T)
            keep_nearest(products, rows, norms, own, first, norms[first:last], index, distances)
