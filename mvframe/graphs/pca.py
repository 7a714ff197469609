"""The graph of principal component analysis."""

from typing import ClassVar

import attrs

from mvframe.numerics.moments import Scatter
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph


@attrs.frozen(kw_only=True)
class PCA:
    """Keeps the most variance: P = -(I - 11'/n), with orthonormal projections."""

    allows_sampling: ClassVar[bool] = True
    streams: ClassVar[bool] = True

    def build(self, view: View, /) -> Graph:
        return Graph(P=-Scatter(view.n))
