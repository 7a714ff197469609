"""A view as coordinates that a ridge regression can use, and from which a model keeps no row."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import linalg, sparse

from mvframe.numerics import column_signs, dense, inner_products, jit, squared_distances, squared_norms
from mvframe.plugin import Array, Matrix, View

_LEADING_AXES = 64  # of curved experts, which are straight along the rest; 32 lost accuracy on Scene15
_LIFT_COLUMNS = 4  # in a view this narrow, a row's length matters as much as its direction


@attrs.frozen(kw_only=True, eq=False)
class Sphere:
    """Centres rows, gives them one more coordinate whose square is ``lift``, and scales them to unit length.

    The lift is negligible in a wide view. In a narrow one it keeps apart the rows that differ only in length.
    """

    centre: Array
    lift: float
    usual_length: float

    @classmethod
    def of(cls, mean: Array, variance: float) -> Sphere:
        variance = variance or 1.0
        lift = variance * min(1, _LIFT_COLUMNS / len(mean))
        return cls(centre=mean, lift=lift, usual_length=(variance + lift) ** 0.5)

    @classmethod
    def around(cls, view: View) -> Sphere:
        return cls.of(view.summary.mean, float(np.sum(view.summary.spread**2)))

    def lengths(self, block: Matrix) -> Array:
        return np.sqrt(np.maximum(squared_distances(block, self.centre), 0) + self.lift)

    def with_lengths(self, block: Matrix, columns: Array) -> Array:
        return np.column_stack([self.lengths(block) / self.usual_length, columns])

    def unit_rows(self, block: Matrix) -> Array:
        lifts = np.full(block.shape[0], self.lift**0.5, block.dtype)
        return np.column_stack([dense(block) - self.centre, lifts]) / self.lengths(block)[:, None]

    def project(self, block: Matrix, axes: Array) -> Array:
        """The unit rows times ``axes``, whose last row is for the lift."""
        if sparse.issparse(block):
            products = block @ axes[:-1] - self.centre @ axes[:-1]
        else:
            products = (block - self.centre) @ axes[:-1]
        return (products + self.lift**0.5 * axes[-1]) / self.lengths(block)[:, None]

    def mixtures(self, block: Matrix, weights: Array) -> Array:
        """Weighted sums of the unit rows, as columns."""
        weights = (weights / self.lengths(block)[:, None]).astype(block.dtype)
        totals = weights.sum(axis=0)
        return np.vstack([block.T @ weights - np.outer(self.centre, totals), self.lift**0.5 * totals])

    def cosines(self, block: Matrix, rows: Matrix) -> Array:
        if sparse.issparse(block) or sparse.issparse(rows):
            products = inner_products(block, rows)
            products -= (block @ self.centre)[:, None]
            products -= rows @ self.centre - self.centre @ self.centre
        else:
            products = (block - self.centre) @ (rows - self.centre).T
        return (products + self.lift) / self.lengths(block)[:, None] / self.lengths(rows)


@attrs.frozen(eq=False)
class Space:
    """The principal axes of one view's unit rows. It serves the fit only, and no model keeps it.

    The axes are ``mixing`` itself or, in a view with more columns than rows, that mixture of the ``rows``.
    """

    sphere: Sphere
    rows: Matrix | None
    mixing: Array
    variances: Array
    n_leading: int  # how many a model keeps

    @classmethod
    def of(cls, sphere: Sphere, rows: Matrix, most: int) -> Space:
        """``most`` limits the number of axes. The rows are in random order."""
        sphere = attrs.evolve(sphere, centre=sphere.centre.astype(rows.dtype))
        if is_narrow := rows.shape[1] < min(rows.shape[0], most):
            units = sphere.unit_rows(rows)
            values, mixing = spectrum(units.T @ units)
        else:
            rows = rows[:most]
            values, vectors = spectrum(sphere.cosines(rows, rows))
            mixing = vectors / np.sqrt(values)
        mixing *= column_signs(mixing).astype(mixing.dtype)
        # From nearly all the axes of a wide view, its rows could be worked out.
        count = min(_LEADING_AXES, len(values) if is_narrow else (len(values) + 3) // 4)
        # They are turned, since one of them may be an outlying sample and little else.
        mixing[:, :count] @= np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
        return cls(sphere, None if is_narrow else rows, mixing, values / rows.shape[0], count)

    def codes(self, block: Matrix) -> Array:
        block = block.astype(self.mixing.dtype, copy=False)
        if self.rows is None:
            return self.sphere.with_lengths(block, self.sphere.project(block, self.mixing))
        return self.sphere.with_lengths(block, self.sphere.cosines(block, self.rows) @ self.mixing)

    def axes(self, weights: Sequence[Array]) -> Array:
        """For `Sphere.project`: what gives the leading coordinates times each of ``weights``, side by side."""
        mixed = np.hstack([self.mixing[:, : len(own)] @ own.astype(self.mixing.dtype) for own in weights])
        return mixed if self.rows is None else self.sphere.mixtures(self.rows, mixed)


def curvature(cosines: Array, bandwidth: float) -> Array:
    """What a Gaussian kernel on unit rows adds to a constant and to the cosines themselves."""
    return bandwidth * np.expm1(cosines / bandwidth) - cosines


def drawn_landmarks(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws from a Gaussian with the mean and covariance of the points, at their usual length.

    They depend on nothing else, so even someone who knows the seed learns no more than that.
    """
    centre = points.mean(axis=0)
    values, vectors = spectrum((points - centre).T @ (points - centre) / len(points))
    noise = rng.standard_normal((count, len(centre)))
    draws = centre + noise @ (vectors * np.sqrt(values)) @ vectors.T
    return draws * np.sqrt(squared_norms(points).mean() / np.maximum(squared_norms(draws), 1e-30))[:, None]


def whitening(kernel: Array) -> Array:
    """What turns the kernel with the landmarks into features whose inner products are the kernel (Nystroem)."""
    jitter = 1e-5 * np.trace(kernel) / len(kernel) + 1e-12
    return linalg.lapack.dtrtri(np.linalg.cholesky(kernel + jitter * np.eye(len(kernel))), lower=True)[0].T


def spectrum(square: Array) -> tuple[Array, Array]:
    """The eigenvalues that stand clear of rounding, largest first, and their vectors."""
    values, vectors = np.linalg.eigh(square) if square.dtype == np.float64 else _single_eigh(square)
    clear = values > values[-1] * max(1e-9, 4 * np.finfo(square.dtype).eps)
    return values[clear][::-1], np.ascontiguousarray(vectors[:, clear][:, ::-1])


@jit
def _single_eigh(square: Array) -> tuple[Array, Array]:
    """NumPy's own would work in double precision, and SciPy's would hold up the other threads."""
    return np.linalg.eigh(square)
