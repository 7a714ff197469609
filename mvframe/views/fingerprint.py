"""A checksum of every value, by which a model knows its training data again."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.views.container import Views


def fingerprint(views: Views) -> list[int]:
    """One number for each view. It depends on the values and their places, and not on how they are stored."""
    places = np.arange(len(views), dtype=np.uint64)
    return [
        int(Rows.of(array).map(_checksum, places, present).sum()) % 2**64
        for array, present in zip(views.arrays, views.present.T, strict=True)
    ]


def row_checksums(views: Views) -> Array:
    """One number for each sample, which two share only if all their values are the same."""
    sums = np.zeros(len(views), np.uint64)
    for array, present in zip(views.arrays, views.present.T, strict=True):
        sums = _scrambled(sums + Rows.of(array).map(partial(_row_sums, bits_of=_exact_bits)).take() * present)
    return sums


def _checksum(block: Matrix, places: Array, present: Array) -> int:
    return int(_scrambled(_row_sums(block, _bits) + _scrambled(places))[present].sum())


def _row_sums(block: Matrix, bits_of: Callable[[Array], Array]) -> Array:
    """Whole numbers that wrap around add up alike in any order, so blocks and sparse storage do not matter."""
    multipliers = _scrambled(np.arange(block.shape[1], dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(block):
        return sparse.csr_array((bits_of(block.data), block.indices, block.indptr), block.shape) @ multipliers
    return bits_of(np.asarray(block)) @ multipliers


def _exact_bits(values: Array) -> Array:
    """The high half is folded into the low one, or two changes of sign would cancel out."""
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _bits(values: Array) -> Array:
    """The values in single precision, with one pattern for all zeros and one for all NaN."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)
    single[np.isnan(single)] = np.nan
    return single.view(np.uint32).astype(np.uint64)


def _scrambled(x: Array) -> Array:
    """The mixing step of the SplitMix64 generator."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
