import random

import attrs
import igraph
import numpy as np
from scipy import sparse

from mvframe.plugin import Array, PartitionProblem, real


@attrs.frozen(kw_only=True)
class Communities:
    """Leiden communities of the affinity. A higher ``resolution`` gives more of them."""

    resolution: float = attrs.field(default=1.0, validator=real(above=0))

    def partition(self, problem: PartitionProblem, /) -> Array:
        links = sparse.triu(problem.affinity, format="coo")
        graph = igraph.Graph(len(problem.embedding), np.column_stack(links.coords))
        igraph.set_random_number_generator(random.Random(int(problem.rng.integers(2**32))))
        found = graph.community_leiden("modularity", links.data, resolution=self.resolution)
        return np.array(found.membership)
