"""The graph of neighbourhood preserving embedding (He, Cai, Yan and Zhang, 2005)."""

from typing import ClassVar

import attrs
import numpy as np

from mvframe.compute.arrays import Array, spans
from mvframe.compute.threads import parallel_map
from mvframe.graphs.spp import local_coordinates, reconstruction_graph
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole

_DAMPING = 1e-3  # of the trace, so that neighbours which repeat or outnumber the columns get one answer


@attrs.frozen(kw_only=True)
class NPE:
    """Keeps the weights, summing to one, that best rebuild each sample from its nearest others.

    ``n_neighbors=None`` takes 10, or all the others if there are fewer. A larger ``ridge`` gives a smoother
    projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=3.0, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        k = self.n_neighbors or min(10, view.n - 1)
        neighbors, distances = nearest(view.x, k, view.rng)
        points = local_coordinates(view)

        def weigh(cut: slice) -> Array:
            offsets = (points[neighbors[cut]] - points[cut, None]).astype(np.float64, copy=False)
            offsets[distances[cut] == 0] = 0  # what parts a sample from its copies is only rounding
            grams = offsets @ offsets.mT
            traces = np.trace(grams, axis1=1, axis2=2)
            grams += np.where(traces > 0, _DAMPING * traces, 1)[:, None, None] * np.eye(k)
            weights = np.linalg.solve(grams, np.ones(k))
            return weights / weights.sum(axis=1, keepdims=True)

        weights = np.concatenate(parallel_map(weigh, spans(view.n, 128)))
        return reconstruction_graph(neighbor_matrix(neighbors, weights), self.ridge)
