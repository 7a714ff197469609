"""The number of clusters, from the gaps between the affinity's eigenvalues."""

import numpy as np

from mvframe.numerics import graph_spectrum
from mvframe.plugin import Array, Matrix

_MOST_SUGGESTED = 150


def suggest_n_clusters(affinity: Matrix, rng: np.random.Generator) -> tuple[Array, Array]:
    """Every candidate number of clusters and the weighted eigenvalue gap after it, largest first."""
    most = max(min(affinity.shape[0] // 4, _MOST_SUGGESTED), 2)
    values, _ = graph_spectrum(affinity, most + 1, rng)
    # Far down the spectrum, knots of two or three samples leave wide gaps that are not between clusters.
    gaps = (-np.diff(values, append=values[-1]) * np.maximum(values, 0) ** 2)[1:most]
    order = np.argsort(-gaps, kind="stable")
    return order + 2, gaps[order]
