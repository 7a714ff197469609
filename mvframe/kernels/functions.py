"""The built-in kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import kernel_metrics

from mvframe.compute.arrays import Array, Matrix, chunks, dense, rows_at_once, squared_norms, stack, unit_rows
from mvframe.numerics.compiling import jit
from mvframe.numerics.products import inner_products
from mvframe.parts.data import View
from mvframe.parts.options import real, whole

_PAIRED_ROWS = 512  # their 130,000 pairs give a steady median
_TRIAL_ROWS = 16  # enough to notice that a function looks at the other rows


def pair_sample(view: View) -> Matrix:
    """Rows whose pairs stand for all pairs; fewer, if they are dense and very wide."""
    is_dense = not sparse.issparse(view.x.take(np.zeros(1, int)))
    return view.sample(min(_PAIRED_ROWS, rows_at_once(is_dense * view.width / 2, least=24)))


def squared_euclidean(a: Matrix, b: Matrix, factor: float = 1.0) -> Array:
    """``factor`` times the squared distances."""
    if not (sparse.issparse(a) or sparse.issparse(b)):
        centre = b.mean(axis=0)  # far from the origin, |a|^2 + |b|^2 - 2 a.b would cancel badly
        a, b = a - centre, b - centre
    products = inner_products(a, b)
    norms = [squared_norms(x).astype(products.dtype, copy=False) for x in (a, b)]
    _products_to_distances(products, norms[0], norms[1], products.dtype.type(factor))
    return products


def manhattan(a: Matrix, b: Matrix, factor: float = 1.0, relative: bool = False) -> Array:
    """``factor`` times the l1 distances; if ``relative``, times the sums of (a - b)^2 / (|a| + |b|)."""
    result = np.empty((a.shape[0], b.shape[0]), np.result_type(a.dtype, b.dtype))
    for rows in chunks(*a.shape):
        for columns in chunks(*b.shape):
            left, right = (np.ascontiguousarray(dense(x), result.dtype) for x in (a[rows], b[columns]))
            result[rows, columns] = factor * _summed_gaps(left, right, relative)
    return result


@jit
def _products_to_distances(products: Array, left: Array, right: Array, factor: float) -> None:
    zero = products.dtype.type(0)
    for i in range(len(left)):
        for j in range(len(right)):
            products[i, j] = factor * max(left[i] + right[j] - products[i, j] - products[i, j], zero)


@jit
def _summed_gaps(a: Array, b: Array, relative: bool) -> Array:
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for column in range(a.shape[1]):
                x, y = a[i, column], b[j, column]
                # Two zeros add nothing.
                total += (x - y) ** 2 / (abs(x) + abs(y) + 1e-300) if relative else abs(x - y)
            result[i, j] = total
    return result


@attrs.frozen(kw_only=True)
class _Exponential:
    accepts_sparse: ClassVar[bool] = True
    distance: ClassVar[Callable[..., Array]]

    bandwidth: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))

    def tuned(self, view: View, /) -> Self:
        if self.bandwidth is not None:
            return self
        sample = pair_sample(view)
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
    distance = squared_euclidean


class Laplacian(_Exponential):
    """exp(-sum |x - y| / bandwidth).

    ``bandwidth=None`` takes the median of the non-zero distances.
    """

    distance = manhattan


class Chi2(_Exponential):
    """exp(-sum (x - y)^2 / (|x| + |y|) / bandwidth), made for histograms with ``scaling="none"``.

    The absolute values compare positive and negative parts separately, which keeps it a valid kernel on
    z-scores. ``bandwidth=None`` takes the median of the non-zero distances.
    """

    distance = staticmethod(partial(manhattan, relative=True))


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


@attrs.frozen(kw_only=True)
class Pairwise:
    """Any function k(a, b) of two tables, or one of scikit-learn's kernels by name, with its ``keywords``.

    ``kernel=rbf_kernel`` stands for this part. A model file can hold scikit-learn's kernels, but no other function.
    """

    function: str | Callable[..., Array] = "rbf"
    keywords: dict[str, Any] = attrs.Factory(dict)

    def tuned(self, view: View, /) -> Self:
        kernel, sample = self._named(), dense(view.x.take(np.arange(min(view.n, _TRIAL_ROWS))))
        whole, half = kernel(sample, sample), len(sample) // 2
        # Fits and new samples call it on other sets of rows, so a width taken from those would differ each time.
        if not np.allclose(
            kernel(sample[:half], sample[half:]), whole[:half, half:], atol=1e-3 * np.ptp(whole)
        ):
            raise ValueError(
                f"The kernel function gives a pair of rows in view {view.name!r} another value beside other rows. "
                "Fix its width or scale beforehand, as with functools.partial."
            )
        return kernel

    def __call__(self, a: Array, b: Array, /) -> Array:
        function = kernel_metrics()[self.function] if isinstance(self.function, str) else self.function
        values = np.array(dense(function(a, b, **self.keywords)), np.result_type(a, b))
        if values.shape != (len(a), len(b)):
            raise ValueError(
                f"A kernel function takes two tables and returns a value for each pair of rows: here "
                f"{(len(a), len(b))}, not {values.shape}."
            )
        return values

    def _named(self) -> Self:
        """The same kernel by its name in scikit-learn, if it has one."""
        function, keywords = self.function, self.keywords
        if isinstance(function, partial) and not function.args:
            keywords = function.keywords | keywords
            function = function.func
        for name, known in kernel_metrics().items():
            if function in (name, known):
                return attrs.evolve(self, function=name, keywords=keywords)
        if isinstance(function, str):
            raise ValueError(
                f"scikit-learn has no kernel {function!r}. Choose from: {', '.join(kernel_metrics())}."
            )
        return self
