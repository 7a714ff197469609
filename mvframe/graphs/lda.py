"""The graph of linear discriminant analysis."""

from typing import ClassVar

import attrs

from mvframe.data import View
from mvframe.interfaces import Graph
from mvframe.numerics.moments import Scatter
from mvframe.options import real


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
