"""Kernels of the form exp(-distance / bandwidth)."""

from collections.abc import Callable
from typing import ClassVar, Self

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix, stack
from mvframe.kernels import distances
from mvframe.parts.data import View
from mvframe.parts.validators import real

_BANDWIDTH_ROWS = 512


@attrs.frozen(kw_only=True)
class _Exponential:
    accepts_sparse: ClassVar[bool] = True
    distance: ClassVar[Callable[..., Array]]

    bandwidth: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))

    def tuned(self, view: View, /) -> Self:
        if self.bandwidth is not None:
            return self
        sample = view.sample(_BANDWIDTH_ROWS)
        pairs = self._nonzero_distances(sample)
        if pairs.size == 0:  # nearly all rows are alike, and the sample missed the others
            gaps = view.x.map(lambda block: type(self).distance(block, sample[:1])[:, 0]).take()
            pairs = self._nonzero_distances(stack([sample[:1], view.x.take(gaps.argmax(keepdims=True))]))
        return attrs.evolve(self, bandwidth=float(np.median(pairs)) if pairs.size else 1.0)

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        if self.bandwidth is None:
            raise ValueError(f"{type(self).__name__} has no bandwidth yet: give one, or call tuned(view).")
        exponents = type(self).distance(a, b, -1 / self.bandwidth)
        return np.exp(exponents, out=exponents)

    def _nonzero_distances(self, x: Matrix) -> Array:
        x = x.astype(np.float64, copy=False)
        between = type(self).distance(x, x)
        rounding = max(1e-12 * between.max(), 4 * between.diagonal().max())
        return between[np.triu(between > rounding, 1)]


class RBF(_Exponential):
    """The Gaussian kernel exp(-||x - y||^2 / bandwidth).

    ``bandwidth=None`` takes the median of the non-zero squared distances.
    """

    euclidean: ClassVar[bool] = True
    distance = distances.squared_euclidean


class Laplacian(_Exponential):
    """exp(-sum |x - y| / bandwidth).

    ``bandwidth=None`` takes the median of the non-zero distances.
    """

    distance = distances.manhattan


class Chi2(_Exponential):
    """exp(-sum (x - y)^2 / (|x| + |y|) / bandwidth), made for histograms with ``scaling="none"``.

    The absolute values compare positive and negative parts separately, which keeps it a valid kernel on
    z-scores. ``bandwidth=None`` takes the median of the non-zero distances.
    """

    distance = distances.chi_squared
