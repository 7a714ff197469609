from typing import ClassVar, Self

import attrs
from scipy.spatial.distance import cdist, pdist

from mvframe.numerics import dense
from mvframe.plugin import Array, View, real


@attrs.frozen(kw_only=True)
class Cauchy:
    """1 / (1 + ||x - y||^2 / bandwidth). ``bandwidth=None`` takes the mean squared distance."""

    euclidean: ClassVar[bool] = True  # so its models need hold no samples

    bandwidth: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))

    def tuned(self, view: View, /) -> Self:
        if self.bandwidth is not None:
            return self
        distances = pdist(dense(view.sample(256)), "sqeuclidean")
        return attrs.evolve(self, bandwidth=float(distances.mean()) or 1.0)

    def __call__(self, a: Array, b: Array, /) -> Array:
        return 1 / (1 + cdist(a, b, "sqeuclidean") / self.bandwidth)
