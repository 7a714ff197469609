"""Kernels that are a function of the inner product."""

from typing import ClassVar, Self

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix, squared_norms, unit_rows
from mvframe.numerics.products import inner_products
from mvframe.parts.data import View
from mvframe.parts.validators import real, whole


@attrs.frozen(kw_only=True)
class Linear:
    """The inner product x'y, which makes a kernel method linear."""

    accepts_sparse: ClassVar[bool] = True
    euclidean: ClassVar[bool] = True

    def tuned(self, view: View, /) -> Self:
        return self

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        return inner_products(a, b)


class Cosine(Linear):
    """The cosine of the angle between two rows; 0 for a zero row."""

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        return super().__call__(unit_rows(a), unit_rows(b))


@attrs.frozen(kw_only=True)
class _Affine:
    accepts_sparse: ClassVar[bool] = True
    euclidean: ClassVar[bool] = True

    gamma: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))
    coef0: float = attrs.field(default=1.0, validator=real())

    def tuned(self, view: View, /) -> Self:
        if self.gamma is not None:
            return self
        return attrs.evolve(self, gamma=view.n / float(view.x.map(lambda x: squared_norms(x).sum()).sum()))

    def _affine(self, a: Matrix, b: Matrix) -> Array:
        if self.gamma is None:
            raise ValueError(f"{type(self).__name__} has no gamma yet: give one, or call tuned(view).")
        return float(self.gamma) * inner_products(a, b) + float(self.coef0)


@attrs.frozen(kw_only=True)
class Polynomial(_Affine):
    """(gamma x'y + coef0) ** degree.

    ``gamma=None`` takes one over the mean squared length of the rows.
    """

    degree: int = attrs.field(default=3, validator=whole(1))

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        return self._affine(a, b) ** int(self.degree)


class Sigmoid(_Affine):
    """tanh(gamma x'y + coef0), which is seldom positive definite: its negative eigenvalues are dropped.

    ``gamma=None`` takes one over the mean squared length of the rows.
    """

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        return np.tanh(self._affine(a, b))
