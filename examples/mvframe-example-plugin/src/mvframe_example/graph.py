import attrs
from scipy.sparse import csgraph

from mvframe.numerics import Scatter
from mvframe.plugin import Graph, View, whole


@attrs.frozen(kw_only=True)
class Mutual:
    """Keeps two samples close only if each is among the other's ``n_neighbors`` nearest (None takes 10)."""

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))

    def build(self, view: View, /) -> Graph:
        k = self.n_neighbors or min(10, view.n - 1)
        chosen = view.neighbors(k)
        chosen.data[:] = 1 / k
        return Graph(P=csgraph.laplacian(chosen.minimum(chosen.T)), B=Scatter(view.n))
