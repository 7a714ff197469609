"""Ridge regression whose strength needs no search: leave-one-out errors follow from one eigendecomposition."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.numerics import top_eigenpairs
from mvframe.plugin import Array

_STRENGTHS = np.logspace(-3, 3, 13)  # for kernels that are about 1 between a sample and itself


@attrs.frozen(kw_only=True, eq=False)
class Ridge:
    """A regression on the features F = K @ ``basis``, for which F'F is diag(``variances``) and F'Y is ``cross``."""

    basis: Array
    variances: Array
    cross: Array

    @classmethod
    def of(cls, square: Array, targets: Array, moments: tuple[Array, Array] | None) -> Ridge:
        """From the landmarks' kernel and targets and, if there are more samples, K'K and K'Y over all."""
        values, vectors = top_eigenpairs(square, len(square))
        clear = values > 1e-7 * values.max(initial=0)
        values, basis = values[clear], vectors[:, clear] / np.sqrt(values[clear])
        if moments is None:
            return cls(basis=basis, variances=values, cross=values[:, None] * (basis.T @ targets))
        values, rotation = top_eigenpairs(basis.T @ moments[0] @ basis, len(values))
        basis = basis @ rotation
        return cls(basis=basis, variances=np.maximum(values, 0), cross=basis.T @ moments[1])

    def best(self, features: Array, targets: Array, *, each_column: bool) -> tuple[Array, Array]:
        """The kernel's coefficients, and the leave-one-out predictions of some training rows, at the best strength."""
        squares = features**2

        def held_out(strength: float) -> Array:
            shrink = 1 / (self.variances + strength)
            fitted, leverage = features @ (shrink[:, None] * self.cross), (squares @ shrink)[:, None]
            return (fitted - leverage * targets) / np.maximum(1 - leverage, 1e-9)

        tried = np.stack([held_out(strength) for strength in _STRENGTHS])
        errors = np.sum((tried - targets) ** 2, axis=1)
        best = errors.argmin(axis=0) if each_column else np.full(errors.shape[1], errors.sum(axis=1).argmin())
        coefficients = self.basis @ (self.cross / (self.variances[:, None] + _STRENGTHS[best]))
        return coefficients, np.take_along_axis(tried, best[None, None], axis=0)[0]
