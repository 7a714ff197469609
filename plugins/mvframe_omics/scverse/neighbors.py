"""The neighbour graph of an embedding, weighted as UMAP and scanpy expect."""

import numpy as np
from scipy import sparse

from mvframe.numerics import nearest, neighbor_matrix
from mvframe.plugin import Array, Matrix

N_NEIGHBORS = 15  # as in scanpy, which counts a sample among its own neighbours
_HALVINGS = 40


def neighbor_graph(embedding: Array) -> tuple[Matrix, Matrix]:
    """Return the distances to each sample's nearest others, and the symmetric strengths of these links.

    A sample's links fade from 1 for the nearest, at the rate that makes them sum to log2(k). Two samples are then
    linked if either is linked to the other (McInnes, Healy and Melville 2018, section 3.1).
    """
    k = min(N_NEIGHBORS, len(embedding))
    index, squared = nearest(np.asarray(embedding, np.float64), k - 1)
    distances = np.sqrt(np.maximum(squared, 0))
    links = neighbor_matrix(index, _faded(distances - distances[:, :1], np.log2(k)))
    return neighbor_matrix(index, distances), sparse.csr_array(links + links.T - links.multiply(links.T))


def _faded(excess: Array, total: float) -> Array:
    excess = excess / np.maximum(excess.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    low, high = np.full((2, len(excess), 1), [[[1e-3]], [[1e3]]])
    for _ in range(_HALVINGS):
        width = np.sqrt(low * high)
        too_wide = np.exp(-excess / width).sum(axis=1, keepdims=True) > total
        low, high = np.where(too_wide, low, width), np.where(too_wide, width, high)
    return np.exp(-excess / high)
