"""Communities of the affinity graph, by igraph's Leiden algorithm."""

import random

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array
from mvframe.partitioners.boundaries import leakiest_pair
from mvframe.parts.extras import require_extra
from mvframe.parts.interfaces import PartitionProblem
from mvframe.parts.options import real

_RESOLUTIONS = 1e-3, 1e3
_HALVINGS = 12


@attrs.frozen(kw_only=True)
class Leiden:
    """The communities of highest modularity (Traag et al. 2019). It needs the extra ``leiden``.

    Parameters
    ----------
    resolution : float, optional
        More gives more clusters, and ``n_clusters`` is then ignored; scanpy's default is 1. None searches for
        the resolution that gives ``n_clusters``.
    """

    resolution: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))

    def partition(self, problem: PartitionProblem, /) -> Array:
        igraph = require_extra("igraph", "leiden")
        links, seed = sparse.triu(problem.affinity, 1), int(problem.rng.integers(2**32))
        graph = igraph.Graph(len(problem.embedding), np.column_stack([links.row, links.col]))
        weights = links.data.tolist()

        def communities(resolution: float) -> Array:
            igraph.set_random_number_generator(random.Random(seed))
            try:
                return np.array(graph.community_leiden("modularity", weights, resolution).membership)
            finally:
                igraph.set_random_number_generator(random)  # its default

        if self.resolution is not None:
            return communities(self.resolution)
        (low, high), labels = _RESOLUTIONS, communities(_RESOLUTIONS[1])
        for _ in range(_HALVINGS):
            if labels.max() < problem.n_clusters:
                break
            middle = (low * high) ** 0.5
            if (found := communities(middle)).max() + 1 >= problem.n_clusters:
                high, labels = middle, found
            else:
                low = middle
        for _ in range(labels.max() + 1 - problem.n_clusters):  # no resolution may give that very count
            _, kept, freed = leakiest_pair(problem.affinity, labels)
            labels[labels == freed] = kept
        return labels
