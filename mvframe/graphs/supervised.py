"""The graphs that pull each class together."""

from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from mvframe.compute.arrays import Array, Matrix, squared_norms
from mvframe.graphs.unsupervised import local_coordinates
from mvframe.numerics.moments import Scatter
from mvframe.numerics.neighbors import EXACT_UP_TO, nearest
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.options import real, whole

#: Three arrays with one item for each link: a sample, its neighbour, and their squared distance.
Links = tuple[Array, Array, Array]


@attrs.frozen(kw_only=True)
class LDA:
    """Pulls each class together: the scatter within classes against the total scatter. Needs ``y``.

    With c classes there are c - 1 useful directions. A larger ``ridge`` gives a smoother projection.
    """

    requires_y: ClassVar[bool] = True
    streams: ClassVar[bool] = True

    ridge: float = attrs.field(default=0.1, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        classes = view.classes()
        return Graph(
            P=Scatter(view.n, classes), B=Scatter(view.n), ridge=self.ridge, max_components=int(classes.max())
        )


@attrs.frozen(kw_only=True)
class MFA:
    """Pulls each sample to its nearest classmates, and away from its nearest in other classes. Needs ``y``.

    ``n_neighbors=None`` takes 5 classmates and ``n_rivals=None`` takes 20 others, or all if there are fewer.
    Rivals are counted for each sample rather than for each class, so the margin grows with the data. A larger
    ``ridge`` gives a smoother projection. Yan et al., 2007.
    """

    requires_y: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    n_rivals: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=0.1, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        within = laplacian(view.n, classmates(view, self.n_neighbors, default=5))
        between = laplacian(view.n, rivals(view, self.n_rivals, default=20))
        # Adding P to B changes no direction, and keeps the ratio in [0, 1] as it is for lda.
        return Graph(P=within, B=within + between, ridge=self.ridge)


@attrs.frozen(kw_only=True)
class LFDA:
    """Like lda, but pulls together only nearby classmates, so a class may have several clumps. Needs ``y``.

    The affinity is exp(-distance^2 / (s_i s_j)) where either sample is among the other's nearest classmates,
    and s_i is the distance to the farthest of them. ``n_neighbors=None`` takes 7, or all if there are fewer.
    A larger ``ridge`` gives a smoother projection. Sugiyama, 2007.
    """

    requires_y: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=0.1, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        n, classes = view.n, view.classes()
        samples, neighbors, distances = links = classmates(view, self.n_neighbors, default=7)
        reach = np.zeros(n)
        np.maximum.at(reach, samples, np.sqrt(distances))
        with np.errstate(divide="ignore", invalid="ignore"):  # a sample among its copies has no reach
            affinity = np.where(distances > 0, np.exp(-distances / (reach[samples] * reach[neighbors])), 1)
        local, sizes = laplacian(n, links, affinity), np.bincount(classes)[classes]
        within = sparse.diags_array(1 / sizes) @ local
        # Each pair from two classes weighs 1/n: all pairs, less those within a class.
        between = Scatter(n) - aslinearoperator(sparse.diags_array(sizes / n)) @ Scatter(n, classes)
        # Scaling P changes no direction. With lda's trace, the ridge cannot drown it in large classes.
        scale = (n - classes.max() - 1) / within.trace()
        return Graph(P=scale * within, B=between + aslinearoperator(local / n), ridge=self.ridge)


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
