"""The graph of neighbours that all the views find together."""

from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, pad_rows, reciprocal, scale_rows, squared_norms
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import compact_coordinates, principal_axes
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.numerics.reliability import earned_voices
from mvframe.parts.data import Data
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole

_COMPONENTS = 60  # of each view, and of them all
_SPREAD_SHARE = 0.1  # of the total scatter in B, which bounds how far a direction is stretched


@attrs.frozen(kw_only=True)
class Joint:
    """Keeps close, in every view, the samples that are nearest in all the views together.

    Such neighbours are of one kind more often than a single view's, so what parts them is mostly noise, and
    each direction is measured in units of that noise. ``n_neighbors=None`` takes 3, or all the others if there
    are fewer. A larger ``ridge`` gives a smoother projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=2.0, validator=real(above=0))

    def build_all(self, data: Data, /) -> list[Graph]:
        places = _joint_places(data)
        if data.present.all():
            return [self._among(places, data.view(0).rng)] * len(data.views)
        return [self._among(places[has], data.view(v).rng) for v, has in enumerate(data.present.T)]

    def _among(self, places: Array, rng: np.random.Generator) -> Graph:
        k = self.n_neighbors or min(3, len(places) - 1)
        neighbors, _ = nearest(places, k, rng)
        links = neighbor_matrix(neighbors, np.full(neighbors.shape, 1 / (2 * k)))
        links = links + links.T
        laplacian = sparse.diags_array(links.sum(axis=1), format="csr") - links
        constraint = laplacian + _SPREAD_SHARE * sparse.eye_array(len(places), format="csr")
        return Graph(P=laplacian, B=constraint, ridge=self.ridge)


def _joint_places(data: Data) -> Array:
    """The samples in the leading principal directions of the views side by side, each with its earned voice."""
    amplitudes = np.sqrt(earned_voices(data.views, data.present)).tolist()

    def own_places(v: int) -> Array:
        directions = _directions(compact_coordinates(data.view(v).x, _COMPONENTS))
        return pad_rows(amplitudes[v] * directions, data.present[:, v])

    joined = np.hstack(data.map_views(own_places))
    joined -= joined.mean(axis=0)
    axes = principal_axes(Rows.of(joined), np.zeros(joined.shape[1]), _COMPONENTS)
    scores = joined @ axes.astype(joined.dtype)
    # Half way to equal spreads, so that the weaker directions also have a say.
    return _directions(scores / np.sqrt(scores.std(axis=0)))


def _directions(centred: Array) -> Array:
    """Rows of about length one. With few columns they keep some of their length, which then says much."""
    squares = squared_norms(centred)
    return scale_rows(centred, reciprocal(np.sqrt(squares + squares.mean() / centred.shape[1])))
