"""The graph of marginal Fisher analysis (Yan et al., 2007)."""

from typing import ClassVar

import attrs

from mvframe.graphs.class_neighbors import classmates, laplacian, rivals
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole


@attrs.frozen(kw_only=True)
class MFA:
    """Pulls each sample to its nearest classmates, and away from its nearest in other classes. Needs ``y``.

    ``n_neighbors=None`` takes 5 classmates and ``n_rivals=None`` takes 20 others, or all if there are fewer.
    Rivals are counted for each sample rather than for each class, so the margin grows with the data. A larger
    ``ridge`` gives a smoother projection.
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
