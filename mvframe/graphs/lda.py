"""The graph of linear discriminant analysis."""

from typing import ClassVar

import attrs

from mvframe.numerics.moments import Scatter
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real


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
