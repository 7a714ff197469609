"""Projections under which the views vary together: CCA, kernel CCA and GMA."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from mvframe.numerics import parallel_map
from mvframe.plugin import Array, Data, KernelFeatures, State, one_of, option, real, slot, whole
from mvframe_baselines.algebra import by_view, leading_vectors, whitening
from mvframe_baselines.projection import LinearProjection, Moments, Projection


class MCCA(LinearProjection):
    """Canonical correlation analysis of any number of views, with a ridge.

    Maximises sum_{v,u} wv' Cvu wu subject to sum_v wv' (Cvv + ev I) wv = 1, for the covariances C. The
    consensus is the mean of the views' codes.

    Parameters
    ----------
    ridge : float
        ev, as a multiple of the view's mean variance. Near zero is classical CCA, which overfits wide views.
    """

    ridge: float = option(1.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d = self._dimension_within(data, moments)
        return _canonical_weights(moments, data.n, d, self.ridge, moments.sizes), {}


class KCCA(Projection):
    """Kernel canonical correlation analysis: "cca" on each view's kernel features.

    Parameters
    ----------
    kernel : str or Kernel, or one per view
        "rbf", "linear", "polynomial", "laplacian", "cosine", "chi2" or "sigmoid".
    landmarks : str
        "drawn" makes them up from the mean and covariance, so that the model holds no sample. "samples" takes
        real ones, which gives the exact kernel up to ``n_landmarks`` samples.
    n_landmarks : int
        The most points with which the kernel compares a sample.
    ridge : float
        Added to each view's centred kernel matrix, as a multiple of its mean diagonal.
    """

    _encoder: ClassVar[type[KernelFeatures]] = KernelFeatures

    kernel: Any = slot("kernel", "core.rbf", per_view=True)
    landmarks: str = option("drawn", one_of("drawn", "samples"))
    n_landmarks: int = option(512, whole(2))
    ridge: float = option(3.0, real(above=0))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        return 5 * (len(widths) * min(n, self.n_landmarks)) ** 2, "Lower n_landmarks, or fit on a subset."

    def _features(self, data: Data, view: int) -> KernelFeatures:
        kernel, samples = data.parts["kernel"][view], self.landmarks == "samples"
        return KernelFeatures.fit(kernel, data.view(view), self.n_landmarks, samples=samples)

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d = self._dimension_within(data, moments)
        return _canonical_weights(moments, data.n, d, self.ridge, [data.n] * len(data.views)), {}


class GMA(LinearProjection):
    """Generalized multiview analysis (Sharma et al.), in its PCA form.

    Maximises sum_v wv' Cvv wv + alpha sum_{v != u} wv' Cvu wu subject to sum_v wv' wv = 1, for the covariances
    C. The consensus is the mean of the views' codes.

    Parameters
    ----------
    alpha : float
        What covariance between views counts, against variance within them. 1 gives the directions of "pcafc".
    """

    alpha: float = option(10.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        blocks = [
            [product if u == v else self.alpha * product for u, product in enumerate(row)]
            for v, row in enumerate(moments.products)
        ]
        vectors = leading_vectors(np.block(blocks), self._dimension_within(data, moments))
        return by_view(vectors, moments.sizes), {}


def _canonical_weights(moments: Moments, n: int, d: int, ridge: float, ranks: Sequence[int]) -> list[Array]:
    """Once each view is whitened, the canonical directions are the principal directions of them all."""
    products, views = moments.products, range(len(ranks))
    white = parallel_map(lambda v: whitening(products[v][v], ridge, ranks[v]), views)

    def whitened(pair: tuple[int, int]) -> Array:
        v, u = pair
        return white[v].T @ products[v][u] @ white[u]

    pairs = list(combinations_with_replacement(views, 2))
    upper = dict(zip(pairs, parallel_map(whitened, pairs), strict=True))
    joined = np.block([[upper[v, u] if v <= u else upper[u, v].T for u in views] for v in views])
    vectors = by_view(leading_vectors(joined, d), moments.sizes)
    return [np.sqrt(n) * white[v] @ vectors[v] for v in views]
