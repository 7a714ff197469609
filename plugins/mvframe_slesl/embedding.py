"""Steps 4 and 5: from the views' codes to one embedding and its affinity, and each sample's share in a cluster."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.special import softmax

from mvframe.numerics import (
    column_signs,
    indicators,
    nearest,
    neighbor_matrix,
    reciprocal,
    scale_rows,
    smoothed,
    squared_norms,
    top_eigenpairs,
    unit_rows,
)
from mvframe.plugin import Array, Matrix

_JOINED_WIDTH = 120  # or three times the clusters, if that is more: twice a view's latent width
_EMBEDDING_WIDTH = 40  # or twice the clusters; the further directions are noise
_SEARCH_WIDTH = 60  # a view's latent width
_NEIGHBORS = 6  # so few that they share a sample's cluster, however small
_HEIGHT = 5.0  # of the dome, over points whose variance is one: it shortens few distances by a fifth
_DROPPED_ENERGY = 1e-3  # changes no neighbour


def embedded(
    codes: Sequence[Array], weights: Array, n_clusters: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The axes among the weighted, joined codes, and the unit rows along them."""
    joined = unit_rows(weighted_join(codes, weights))
    axes = leading_axes(joined, max(_JOINED_WIDTH, 3 * n_clusters))
    axes = axes @ _smooth_axes(unit_rows(joined @ axes), rng)[:, : max(_EMBEDDING_WIDTH, 2 * n_clusters)]
    axes *= column_signs(joined @ axes)
    return axes, unit_rows(joined @ axes)


def on_dome(points: Array) -> Array:
    """Unit rows whose angles follow the points' distances: the points are seen from far above their centre."""
    return unit_rows(np.column_stack([points, np.full(len(points), _HEIGHT, points.dtype)]))


def _smooth_axes(scores: Array, rng: np.random.Generator) -> Array:
    """Directions in which all samples differ much and neighbours little, best first.

    Noise differs as much between neighbours as between strangers, so its directions come last and are short.
    """
    n, width = scores.shape
    leading = scores[:, :_SEARCH_WIDTH]
    # Evened out a little, or the strongest direction alone would choose the neighbours.
    index, _ = most_similar(leading / np.linalg.norm(leading, axis=0) ** 0.3, min(_NEIGHBORS, n - 1), rng)
    links, x = symmetric(neighbor_matrix(index, np.ones(index.shape))), scores.astype(np.float64)
    total, local = x.T @ x, x.T @ (links.sum(axis=1)[:, None] * x - links @ x)
    ridge = (np.trace(local) + 1e-6 * np.trace(total)) / width
    axes = linalg.eigh(total, local / ridge + np.eye(width))[1]
    return axes[:, ::-1].astype(scores.dtype)


def leading_axes(x: Array, max_width: int) -> Array:
    """The fewest directions, up to ``max_width``, that keep nearly all inner products of the rows."""
    values, axes = top_eigenpairs((x.T @ x).astype(np.float64), x.shape[1])
    needed = np.searchsorted(np.cumsum(values), (1 - _DROPPED_ENERGY) * values.sum()) + 1
    return axes[:, : min(needed, max_width)].astype(x.dtype)


def weighted_join(codes: Sequence[Array], weights: Array) -> Array:
    return np.hstack([scale_rows(own, np.sqrt(weight)) for own, weight in zip(codes, weights.T, strict=True)])


def most_similar(
    points: Array, k: int, rng: np.random.Generator | None = None, queries: Array | None = None
) -> tuple[Array, Array]:
    """The ``k`` points of highest cosine with each other point, or with each query, and those cosines."""
    index, distances = nearest(
        _on_sphere(points), k, rng, queries=None if queries is None else _on_sphere(queries)
    )
    return index, 1 - distances / 2


def link_weights(similarities: Array) -> Array:
    """Weights that sum to one for all but the last neighbour, by their lead over it; equal if all tie."""
    leads = similarities[:, :-1] - similarities[:, -1:]
    leads[leads[:, 0] <= 1e-9] = 1
    return leads / leads.sum(axis=1, keepdims=True)


def consensus_affinity(embedding: Array, k: int, rng: np.random.Generator) -> Matrix:
    index, similarities = most_similar(embedding, min(k + 1, len(embedding) - 1), rng)
    if index.shape[1] <= k:  # every other sample is a neighbour, so there is no runner-up
        return symmetric(neighbor_matrix(index, np.full(index.shape, 1 / index.shape[1])))
    return symmetric(neighbor_matrix(index[:, :-1], link_weights(similarities)))


def symmetric(links: Matrix) -> Matrix:
    affinity = (links + links.T).tocsr()
    affinity.data /= 2
    affinity.sort_indices()
    return affinity


def _on_sphere(x: Array) -> Array:
    """Unit rows; zero rows get an axis of their own, at right angles to all others."""
    lengths = np.linalg.norm(x, axis=1)
    unit = scale_rows(x, reciprocal(lengths))
    return np.column_stack([unit, lengths == 0])


def memberships_of(embedding: Array, affinity: Matrix, labels: Array) -> Array:
    """Each sample's share in each cluster, largest in its own.

    It is the mean of two opinions: where two random steps on the graph end, which doubts too much in noisy
    data, and a Gaussian around each cluster's mean, which doubts too little where clusters are not round.
    """
    members = indicators(labels)
    shares = smoothed(affinity, members.toarray(), 2) + _by_distance(embedding, members)
    shares[np.arange(len(labels)), labels] = 1.001 * shares.max(axis=1)
    return scale_rows(shares, 1 / shares.sum(axis=1)).astype(np.float32)


def _by_distance(embedding: Array, members: Matrix) -> Array:
    sizes = members.sum(axis=0)
    means = members.T @ embedding / sizes[:, None]
    deviations = embedding - members @ means
    scatter = deviations.T @ deviations / len(embedding)
    # Twice the variance along a typical deviation: the clusters were drawn to fit these very samples.
    variance = 2 * np.sum(scatter**2) / (np.trace(scatter) + 1e-9) + 1e-6
    return softmax((embedding @ means.T - squared_norms(means) / 2) / variance + np.log(sizes), axis=1)
