"""Step 5: the sparse affinity of an embedding, and the similarities that other steps share."""

from collections.abc import Sequence

import numpy as np

from mvframe.numerics import nearest, neighbor_matrix, reciprocal, scale_rows, top_eigenpairs
from mvframe.plugin import Array, Matrix

_DROPPED_ENERGY = 1e-3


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
