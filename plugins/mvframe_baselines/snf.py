"""Similarity network fusion (Wang et al. 2014)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import euclidean_distances

from mvframe.numerics import neighbor_matrix
from mvframe.plugin import Array, Clusterer, Data, Matrix, State, option, real, require_memory, whole

_DEFAULT_NEIGHBORS = 20  # as in the paper
_WORKING_NETWORKS = 10  # n x n float32 arrays in use at once, beside two for each view
_TINY = np.finfo(np.float32).tiny  # keeps copies and lone samples from dividing by zero


class SNF(Clusterer):
    """Similarity network fusion: spectral clusters of the views' networks, each diffused through the others.

    In every round, a view's network P becomes S (the mean of the other views' P) S', where S holds the
    view's own links to each sample's nearest neighbours. It labels only the samples that it was fitted on.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    n_neighbors : int, optional
        The size of a neighbourhood, the sample included. None takes 20, or the mean size of a cluster if
        that is less.
    mu : float
        The width of the similarity, relative to the distances within a neighbourhood.
    n_rounds : int
        Rounds of diffusion.

    Attributes
    ----------
    labels_ : (n,) array
        Each sample's cluster.
    affinity_ : (n, n) array
        The fused network.
    embedding_ : (n, n_clusters) array
        The network's spectral embedding, which k-means divides.
    """

    described_as: ClassVar[str] = "similarity network fusion (Wang et al. 2014)"
    accepts_sparse: ClassVar[bool] = True

    n_clusters: int = option(2, whole(1))
    n_neighbors: int | None = option(None, whole(2, also=(None,)))
    mu: float = option(0.5, real(above=0))
    n_rounds: int = option(20, whole(1))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        for name, asked in {"n_clusters": self.n_clusters, "n_neighbors": self.n_neighbors or 0}.items():
            if asked > n:
                raise ValueError(f"{name}={asked} is too many: {n} samples allow at most {n}.")
        require_memory(
            4 * n**2 * (2 * len(widths) + _WORKING_NETWORKS),
            f"SNF, which compares every pair of the {n:,} samples,",
            "Use the method 'slesl', or fit on a subset.",
        )

    def learn(self, data: Data, /) -> State:
        k = self.n_neighbors or int(np.clip(data.n // self.n_clusters, 2, _DEFAULT_NEIGHBORS))
        affinities = [affinity(view.take(), k, self.mu) for view in data.views]
        fused = fuse(affinities, k, self.n_rounds)
        seed = data.rng.integers(2**31)
        embedding = spectral_embedding(
            fused.astype(np.float64), n_components=self.n_clusters, drop_first=False, random_state=seed
        )
        labels = KMeans(self.n_clusters, n_init=10, random_state=seed).fit_predict(embedding).astype(np.int64)
        return {"labels_": labels, "affinity_": fused, "embedding_": embedding}


def affinity(x: Matrix, k: int, mu: float) -> Array:
    """exp(-d / (mu e)), where e is the mean of the squared distance d and of both ends' mean d to their nearest."""
    squares = euclidean_distances(x.astype(np.float64), squared=True)
    local = np.partition(squares, k - 1, axis=1)[:, :k].sum(axis=1) / (k - 1)
    widths = mu * (squares + local + local[:, None]) / 3
    return np.exp(-squares / np.maximum(widths, _TINY)).astype(np.float32)


def fuse(affinities: Sequence[Array], k: int, n_rounds: int) -> Array:
    """The mean of the views' networks after diffusion."""
    networks = [_normalized(own) for own in affinities]
    if len(networks) == 1:
        return networks[0]
    walks = [_nearest_links(own, k) for own in affinities]
    for _ in range(n_rounds):
        total = sum(networks)
        for view, walk in enumerate(walks):
            # The sum of the others serves for their mean, since the result is normalised.
            networks[view] = _normalized(walk @ (walk @ (total - networks[view])).T)
    return np.mean(networks, axis=0)


def _normalized(affinity: Array) -> Array:
    """A symmetric network in which a sample gives half its weight to itself, and half to the others."""
    network = affinity.copy()
    np.fill_diagonal(network, 0)
    network /= np.maximum(2 * network.sum(axis=1, keepdims=True), _TINY)
    np.fill_diagonal(network, 0.5)
    return (network + network.T) / 2


def _nearest_links(affinity: Array, k: int) -> Matrix:
    """Each sample's ``k`` strongest links, scaled to sum to one."""
    nearest = np.argpartition(-affinity, k - 1, axis=1)[:, :k]
    weights = np.take_along_axis(affinity, nearest, axis=1)
    return neighbor_matrix(nearest, weights / weights.sum(axis=1, keepdims=True))
