"""Whether clusters end where the graph has gaps.

The *leak* between two groups is the share of the first one's links that lead to the second, plus the reverse,
counting only links within the two. It is near 0 across a gap, whatever their sizes.
"""

from functools import cache

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, reciprocal, squared_norms
from mvframe.compute.threads import parallel_map
from mvframe.numerics.groups import group_links, indicators
from mvframe.numerics.spectrum import rough_spectrum

_CLEARLY_LESS = 2  # times; a smaller gain is within the noise of the links
_GAP = 0.1  # the largest leak across one; where all clusters blend, no cut is better than k-means'
_APART = 0.01  # two clusters with a smaller leak are never joined
_FEWEST_MEMBERS = 8  # the smallest neighbourhood
_VOTES = 5  # rounds, after which hardly a sample moves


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
    seed = rng.integers(2**32)  # threads cannot share a generator

    @cache
    def cleanest_cut(members: bytes) -> tuple[float, Array]:
        return _cleanest_cut(affinity, np.frombuffer(members, np.intp), fewest, np.random.default_rng(seed))

    for _ in range(labels.max()):
        leak, kept, freed = leakiest_pair(affinity, labels)
        if leak <= _APART:
            break
        joined = np.where(labels == freed, kept, labels)
        cuts = parallel_map(
            cleanest_cut, (np.flatnonzero(joined == own).tobytes() for own in np.unique(joined))
        )
        new_leak, piece = min(cuts, key=lambda cut: cut[0])
        if new_leak >= min(leak / _CLEARLY_LESS, _GAP):
            break
        labels = joined
        labels[piece] = freed
    return labels


def merged_by_distance(
    points: Array, affinity: Matrix, pieces: Array, count: int, power: float = 0.6
) -> Array:
    """Merge the cheapest pair of pieces until ``count`` are left, and let neighbours vote on the boundaries.

    The cost is Ward's, with the sizes to a ``power`` below his 1, which would give up every rare kind.
    """
    labels = np.unique(pieces, return_inverse=True)[1]
    sizes = np.bincount(labels).astype(float)
    means, home = indicators(labels).T @ points / sizes[:, None], np.arange(len(sizes))
    costs = np.array([_merging_costs(means, sizes, piece, power) for piece in home])
    for _ in range(len(sizes) - count):
        kept, freed = np.unravel_index(costs.argmin(), costs.shape)
        means[kept] = np.average(means[[kept, freed]], axis=0, weights=sizes[[kept, freed]])
        sizes[kept], home[home == freed] = sizes[kept] + sizes[freed], kept
        costs[kept] = costs[:, kept] = np.where(
            np.isinf(costs[kept]), np.inf, _merging_costs(means, sizes, kept, power)
        )
        costs[freed] = costs[:, freed] = np.inf
    labels = np.unique(home, return_inverse=True)[1][labels]
    for _ in range(_VOTES):
        voted = (affinity @ indicators(labels)).toarray().argmax(axis=1)
        labels = voted if len(np.unique(voted)) > labels.max() else labels
    return labels


def _merging_costs(means: Array, sizes: Array, piece: int | np.intp, power: float) -> Array:
    costs = squared_norms(means - means[piece]) * (sizes * sizes[piece] / (sizes + sizes[piece])) ** power
    costs[piece] = np.inf
    return costs


def _cleanest_cut(
    affinity: Matrix, rows: Array, fewest: int, rng: np.random.Generator
) -> tuple[float, Array]:
    """The least leak of any threshold on a leading eigenvector among ``rows``, and the rows below it."""
    best = np.inf, rows[:0]
    if len(rows) < 2 * fewest:
        return best
    # The loops keep a row that has no link within its cluster from dividing by zero.
    links = affinity[rows][:, rows].astype(np.float64) + 1e-9 * sparse.eye_array(len(rows))
    degrees, allowed, pairs = links.sum(axis=1), slice(fewest - 1, len(rows) - fewest), links.tocoo()
    for vector in rough_spectrum(links, 3, rng)[1].T:
        order = np.argsort(vector / np.sqrt(degrees), kind="stable")
        places, volumes = np.argsort(order), np.cumsum(degrees[order])[allowed]
        last_end = np.maximum(places[pairs.row], places[pairs.col])
        crossing = volumes - np.cumsum(np.bincount(last_end, pairs.data))[allowed]
        leaks = crossing / volumes + crossing / (degrees.sum() - volumes)
        if leaks.min() < best[0]:
            best = float(leaks.min()), rows[order[: fewest + leaks.argmin()]]
    return best
