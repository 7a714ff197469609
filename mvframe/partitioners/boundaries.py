"""Whether clusters end where the graph has gaps.

The *leak* between two groups is the share of the first one's links that lead to the second, plus the reverse,
counting only links within the two. It is near 0 across a gap, whatever their sizes.
"""

from functools import cache

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, reciprocal
from mvframe.numerics.groups import group_links
from mvframe.numerics.spectrum import rough_spectrum

_CLEARLY_LESS = 2  # times
_GAP = 0.1  # the largest leak across one; where all clusters blend, no cut is better than k-means'
_APART = 0.01  # two clusters with a smaller leak are never joined
_FEWEST_MEMBERS = 8


def leakiest_pair(affinity: Matrix, labels: Array) -> tuple[float, int, int]:
    """The largest leak between two clusters, and those clusters."""
    links = group_links(affinity, labels)
    shares = links * reciprocal(links + links.diagonal())
    leaks, used = shares + shares.T, np.bincount(labels) > 0
    leaks[~np.triu(np.outer(used, used), 1)] = -1
    first, second = np.unravel_index(leaks.argmax(), leaks.shape)
    return float(leaks[first, second]), int(first), int(second)


def moved_to_gaps(affinity: Matrix, labels: Array, rng: np.random.Generator) -> Array:
    """Join the leakiest pair of clusters and cut another at a gap, for as long as that leaks clearly less.

    k-means favours clusters of one size, so it halves a large class and puts two small ones together.
    """
    # A group far smaller than a neighbourhood, or than the others, is a knot of near-duplicates and no cluster.
    neighbourhood, mean_size = int(np.median(np.diff(affinity.indptr))), len(labels) // (labels.max() + 1)
    fewest = max(_FEWEST_MEMBERS, neighbourhood // 2, mean_size // 20)

    @cache
    def cleanest_cut(members: bytes) -> tuple[float, Array]:
        return _cleanest_cut(affinity, np.frombuffer(members, np.intp), fewest, rng)

    for _ in range(labels.max()):
        leak, kept, freed = leakiest_pair(affinity, labels)
        if leak <= _APART:
            break
        joined = np.where(labels == freed, kept, labels)
        cuts = [cleanest_cut(np.flatnonzero(joined == cluster).tobytes()) for cluster in np.unique(joined)]
        new_leak, piece = min(cuts, key=lambda cut: cut[0])
        if new_leak >= min(leak / _CLEARLY_LESS, _GAP):
            break
        labels = joined
        labels[piece] = freed
    return labels


def _cleanest_cut(
    affinity: Matrix, rows: Array, fewest: int, rng: np.random.Generator
) -> tuple[float, Array]:
    """The least leak of any threshold on a leading eigenvector among ``rows``, and the rows below it."""
    best = np.inf, rows[:0]
    if len(rows) < 2 * fewest:
        return best
    # The loops keep a row that has no link within its cluster from dividing by zero.
    links = affinity[rows][:, rows].astype(np.float64) + 1e-9 * sparse.eye_array(len(rows))
    degrees, allowed = links.sum(axis=1), slice(fewest - 1, len(rows) - fewest)
    for vector in rough_spectrum(links, 3, rng)[1].T:
        order = np.argsort(vector / np.sqrt(degrees))
        volumes = np.cumsum(degrees[order])[allowed]
        backwards = sparse.tril(links[order][:, order], -1).sum(axis=1)
        crossing = volumes - np.cumsum(2 * backwards + links.diagonal()[order])[allowed]
        leaks = crossing / volumes + crossing / (degrees.sum() - volumes)
        if leaks.min() < best[0]:
            best = float(leaks.min()), rows[order[: fewest + leaks.argmin()]]
    return best
