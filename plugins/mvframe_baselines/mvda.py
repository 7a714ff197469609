"""Multi-view discriminant analysis."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from mvframe.plugin import Array, Data, State, option, real
from mvframe_baselines.algebra import by_view, whitening
from mvframe_baselines.projection import LinearProjection, Moments


class MvDA(LinearProjection):
    """Multi-view discriminant analysis (Kan et al.): LDA with all views projected into one space. Needs ``y``.

    Maximises the scatter between classes against the scatter within them, where a class holds its samples'
    codes from every view. c classes give at most c - 1 components. The consensus is the mean of the codes.

    Parameters
    ----------
    ridge : float
        Added to the scatter within classes, as a multiple of each view's mean variance.
    """

    requires_y: ClassVar[bool] = True

    ridge: float = option(1.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        classes, views = data.classes(), range(len(data.views))
        counts = np.bincount(classes)
        limits = {f"{len(counts)} classes": len(counts) - 1, "the views' features": sum(moments.sizes)}
        d = self._dimension(data.n, limits)
        members = sparse.csr_array(((len(views) * counts[classes]) ** -0.5, (np.arange(data.n), classes)))

        def class_sums(v: int) -> Array:
            return moments.centred(v).map(lambda block, own: own.T @ block, members).sum()

        # The two scatters add up to the views' own, so whitening leaves an SVD of the class means.
        white = data.map_views(lambda v: whitening(moments.products[v][v], self.ridge, moments.sizes[v]))
        means = np.hstack(data.map_views(lambda v: class_sums(v) @ white[v]))
        _, spreads, directions = np.linalg.svd(means, full_matrices=False)
        within = np.maximum(1 - spreads[:d] ** 2, np.finfo(float).eps)
        vectors = by_view(directions[:d].T * np.sqrt(data.n / within), moments.sizes)
        return [white[v] @ vectors[v] for v in views], {}
