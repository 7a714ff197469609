"""The graph of locality preserving projections (He and Niyogi, 2003)."""

from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole


@attrs.frozen(kw_only=True)
class LPP:
    """Keeps neighbours close: S_ij = exp(-distance^2 / mean) where either sample is among the other's nearest.

    ``n_neighbors=None`` takes 10, or all the others if there are fewer. A larger ``ridge`` gives a smoother
    projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=3.0, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        heat = view.neighbors(self.n_neighbors or min(10, view.n - 1))
        heat.data = np.exp(-heat.data / (heat.data.mean() or 1))  # the mean is zero in categorical views
        similarity = heat.maximum(heat.T)
        degrees = sparse.diags_array(similarity.sum(axis=1), format="csr")
        return Graph(P=degrees - similarity, B=degrees, ridge=self.ridge)
