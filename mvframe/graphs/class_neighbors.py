"""Nearest neighbours within a sample's class and outside it, for the supervised local graphs."""

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, squared_norms
from mvframe.graphs.spp import local_coordinates
from mvframe.numerics.neighbors import EXACT_UP_TO, nearest
from mvframe.parts.data import View

#: Three arrays with one item for each link: a sample, its neighbour, and their squared distance.
Links = tuple[Array, Array, Array]


def classmates(view: View, asked: int | None, default: int) -> Links:
    """Link each sample to its nearest in its own class; in a small class, to all the others."""
    classes = view.classes()
    if asked and asked > (limit := np.bincount(classes).max() - 1):
        raise ValueError(f"n_neighbors={asked} is too many: the largest class allows at most {limit}.")
    points = view.x.take() if view.n <= EXACT_UP_TO else local_coordinates(view)
    found = []
    for members in _members(classes):
        if k := min(asked or default, len(members) - 1):
            index, distances = nearest(points[members], k, view.rng)
            found.append((members, members[index], distances))
    if not found:
        raise ValueError(f"Every class has only one sample in view {view.name!r}; this graph needs pairs.")
    return _joined(found)


def rivals(view: View, asked: int | None, default: int) -> Links:
    """Link each sample to its nearest in the other classes: exactly among 5,000, and a sample of more."""
    classes = view.classes()
    if asked and asked > (limit := view.n - np.bincount(classes).min()):
        raise ValueError(f"n_rivals={asked} is too many: the other classes allow at most {limit}.")
    points = local_coordinates(view)
    scale = float(squared_norms(points).mean())
    points = points * scale**-0.5
    # The search gives ties to the first row, so the rows go in an order that only their values decide.
    direction = np.random.default_rng(0).standard_normal(view.width)
    order = np.argsort(view.x.map(lambda block: block @ direction).take(), kind="stable")
    found = []
    for label, members in enumerate(_members(classes)):
        others = order[classes[order] != label]
        k = min(asked or default, len(others))
        if len(others) > max(EXACT_UP_TO, k):
            others = view.rng.choice(others, max(EXACT_UP_TO, k), replace=False)
        index, distances = nearest(points[others], k, queries=points[members])
        found.append((members, others[index], distances * np.float64(scale)))
    return _joined(found)


def laplacian(n: int, links: Links, weights: Array | float = 1.0) -> Matrix:
    """D - S, where S holds a link's weight whichever of its two samples chose the other."""
    samples, neighbors, _ = links
    chosen = sparse.csr_array((np.broadcast_to(weights, samples.shape), (samples, neighbors)), (n, n))
    similarity = chosen.maximum(chosen.T)
    return sparse.diags_array(similarity.sum(axis=1), format="csr") - similarity


def _members(classes: Array) -> list[Array]:
    return np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])


def _joined(found: list[tuple[Array, Array, Array]]) -> Links:
    return (
        np.concatenate([np.repeat(members, index.shape[1]) for members, index, _ in found]),
        np.concatenate([index.ravel() for _, index, _ in found]),
        np.concatenate([distances.ravel() for _, _, distances in found]),
    )
