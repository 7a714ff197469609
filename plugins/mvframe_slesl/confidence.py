"""How firmly each sample belongs to its cluster."""

import numpy as np
from scipy.special import softmax

from mvframe.numerics import indicators, scale_rows, smoothed, squared_norms
from mvframe.plugin import Array, Matrix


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
