"""The graph of local Fisher discriminant analysis (Sugiyama, 2007)."""

from typing import ClassVar

import attrs
import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import aslinearoperator

from mvframe.graphs.class_neighbors import classmates, laplacian
from mvframe.numerics.moments import Scatter
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole


@attrs.frozen(kw_only=True)
class LFDA:
    """Like lda, but pulls together only nearby classmates, so a class may have several clumps. Needs ``y``.

    The affinity is exp(-distance^2 / (s_i s_j)) where either sample is among the other's nearest classmates,
    and s_i is the distance to the farthest of them. ``n_neighbors=None`` takes 7, or all if there are fewer.
    A larger ``ridge`` gives a smoother projection.
    """

    requires_y: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=0.1, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        n, classes = view.n, view.classes()
        samples, neighbors, distances = links = classmates(view, self.n_neighbors, default=7)
        reach = np.zeros(n)
        np.maximum.at(reach, samples, np.sqrt(distances))
        with np.errstate(divide="ignore", invalid="ignore"):  # a sample among its copies has no reach
            affinity = np.where(distances > 0, np.exp(-distances / (reach[samples] * reach[neighbors])), 1)
        local, sizes = laplacian(n, links, affinity), np.bincount(classes)[classes]
        within = diags_array(1 / sizes) @ local
        # Each pair from two classes weighs 1/n: all pairs, less those within a class.
        between = Scatter(n) - aslinearoperator(diags_array(sizes / n)) @ Scatter(n, classes)
        # Scaling P changes no direction. With lda's trace, the ridge cannot drown it in large classes.
        scale = (n - classes.max() - 1) / within.trace()
        return Graph(P=scale * within, B=between + aslinearoperator(local / n), ridge=self.ridge)
