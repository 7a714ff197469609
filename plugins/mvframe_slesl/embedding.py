"""Step 4: from the views' codes to one embedding, in the directions that hold clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from mvframe.numerics import column_signs, neighbor_matrix, unit_rows
from mvframe.plugin import Array
from mvframe_slesl.affinity import leading_axes, most_similar, symmetric, weighted_join

_JOINED_WIDTH = 120  # or three times the clusters, if that is more
_EMBEDDING_WIDTH = 40  # or twice the clusters
_SEARCH_WIDTH = 60
_NEIGHBORS = 6


def embedded(
    codes: Sequence[Array], weights: Array, n_clusters: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The axes among the weighted, joined codes, and the unit rows along them."""
    joined = unit_rows(weighted_join(codes, weights))
    axes = leading_axes(joined, max(_JOINED_WIDTH, 3 * n_clusters))
    axes = axes @ _smooth_axes(unit_rows(joined @ axes), rng)[:, : max(_EMBEDDING_WIDTH, 2 * n_clusters)]
    axes *= column_signs(joined @ axes)
    return axes, unit_rows(joined @ axes)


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
