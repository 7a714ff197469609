"""Distances between all rows of two blocks, dense or sparse."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, spans, squared_norms
from mvframe.numerics.compiling import jit
from mvframe.numerics.products import inner_products

_DENSE_CELLS = 2**21


def squared_euclidean(a: Matrix, b: Matrix, factor: float = 1.0) -> Array:
    """``factor`` times the squared distances."""
    if not (sparse.issparse(a) or sparse.issparse(b)):
        centre = b.mean(axis=0)  # far from the origin, |a|^2 + |b|^2 - 2 a.b would cancel badly
        a, b = a - centre, b - centre
    products = inner_products(a, b)
    norms = [squared_norms(x).astype(products.dtype, copy=False) for x in (a, b)]
    _products_to_distances(products, norms[0], norms[1], products.dtype.type(factor))
    return products


def manhattan(a: Matrix, b: Matrix, factor: float = 1.0) -> Array:
    """``factor`` times the l1 distances."""
    return _by_dense_tiles(_manhattan, a, b, factor)


def chi_squared(a: Matrix, b: Matrix, factor: float = 1.0) -> Array:
    """``factor`` times the sums of (a - b)^2 / (|a| + |b|)."""
    return _by_dense_tiles(_chi_squared, a, b, factor)


def _by_dense_tiles(loop: Callable[[Array, Array], Array], a: Matrix, b: Matrix, factor: float) -> Array:
    result = np.empty((a.shape[0], b.shape[0]), np.result_type(a.dtype, b.dtype))
    size = max(_DENSE_CELLS // a.shape[1], 1)
    for rows in spans(a.shape[0], size):
        for columns in spans(b.shape[0], size):
            left, right = (np.ascontiguousarray(dense(x), result.dtype) for x in (a[rows], b[columns]))
            result[rows, columns] = factor * loop(left, right)
    return result


@jit
def _products_to_distances(products: Array, left: Array, right: Array, factor: float) -> None:
    zero = products.dtype.type(0)
    for i in range(len(left)):
        for j in range(len(right)):
            products[i, j] = factor * max(left[i] + right[j] - products[i, j] - products[i, j], zero)


@jit
def _manhattan(a: Array, b: Array) -> Array:
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for column in range(a.shape[1]):
                total += abs(a[i, column] - b[j, column])
            result[i, j] = total
    return result


@jit
def _chi_squared(a: Array, b: Array) -> Array:
    result = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            total = 0.0
            for column in range(a.shape[1]):
                x, y = a[i, column], b[j, column]
                total += (x - y) ** 2 / (abs(x) + abs(y) + 1e-300)  # two zeros add nothing
            result[i, j] = total
    return result
