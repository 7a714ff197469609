"""A first guess of how many clusters there are, judged from the views' latent rows before any graph is learned."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from mvframe.numerics import group_links, parallel_map, reciprocal, silhouette, smoothed, unit_rows
from mvframe.plugin import Array, Matrix
from mvframe_slesl.embedding import consensus_affinity, embedded, weighted_join
from mvframe_slesl.learning import LatentSpace

_ROWS = 2000  # Ward's tree is quadratic, and the tests that follow see all the rows
_FEW_NEIGHBORS = 10  # the usual graph
_CELLS = 600  # groups of near samples that stand for them in the eigenproblem
_MEASURED = 10  # the likeliest counts, and the smallest
_FAINT_GAP = 0.02  # keeps the ratio of two eigenvalues near one from being noise


def most_suggested(n: int) -> int:
    return max(min(n // 4, 150), 2)


def suggest_n_clusters(
    spaces: Sequence[LatentSpace], weights: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Every candidate number of clusters and its weighted eigenvalue gap, largest first.

    The gap alone flits between coarse and fine counts. It is weighted by two more signs of a natural count: the
    clusters of Ward's tree are compact there, and the next merge costs much more than the last.
    """
    rows = np.sort(rng.permutation(len(weights))[:_ROWS])
    n, counts = len(rows), np.arange(2, most_suggested(len(rows)) + 1)
    if n < 4:
        return counts, np.zeros(1)
    codes = [unit_rows(space.coordinates[rows, : space.n_latent]) for space in spaces]
    _, embedding = embedded(codes, weights[rows], 2, rng)
    # Wide neighbourhoods, which reach across the fine structure within a cluster.
    reach = min(n // 4, int(n**0.5))
    affinity = consensus_affinity(embedding, reach, rng)
    points = unit_rows(smoothed(affinity, embedding, 3))
    tree = ward(points)

    def cut(count: int) -> Array:
        return fcluster(tree, count, "maxclust") - 1

    # The embedding makes too much of near-duplicates, and the plain rows are noisy: a gap must show in both.
    plain = consensus_affinity(weighted_join(codes, weights[rows]), min(reach, _FEW_NEIGHBORS), rng)
    cells = cut(_CELLS)
    gaps = np.sqrt(
        np.prod(parallel_map(lambda graph: _gaps(graph, cells, counts), [affinity, plain]), axis=0)
    )
    heights = tree[::-1, 2] + 1e-6
    jumps = np.log(heights[counts - 2] / heights[counts - 1])
    # Where fine clusters are wholly apart, the graph shows no gap at the coarse count that joins them.
    is_coarser = counts < counts[gaps.argmax()]
    promise = np.maximum(gaps, is_coarser * gaps.max() / 10) * np.sqrt(jumps)
    # Compactness is slow to measure and changes slowly with the count, so unlikely counts take their neighbours'.
    measured = np.union1d(counts[np.argsort(-promise)[:_MEASURED]], [*counts[:_MEASURED], counts[-1]])
    compactness = [
        max(silhouette(points, labels, 1), 0) ** 2 * max(silhouette(embedding, labels, 1), 0)
        for labels in map(cut, measured)
    ]
    weighted = promise * np.interp(counts, measured, compactness)
    order = np.argsort(-weighted, kind="stable")
    return counts[order], weighted[order]


def _gaps(affinity: Matrix, cells: Array, counts: Array) -> Array:
    """After each count, how much further from one the next eigenvalue lies, as the logarithm of a ratio."""
    links = group_links(affinity, cells)
    scale = reciprocal(np.sqrt(links.sum(axis=1)))
    values = np.pad(np.linalg.eigvalsh(links * scale * scale[:, None])[::-1].clip(0), (0, counts[-1]))
    above, below = values[counts - 1], values[counts]
    # Far down the spectrum, knots of two or three samples leave wide gaps that are not between clusters.
    return np.log((1 + _FAINT_GAP - below) / (1 + _FAINT_GAP - above)) * above**2
