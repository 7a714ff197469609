"""A checksum of every value, by which a model knows its training data again."""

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
        sums = _scrambled(sums + Rows.of(array).map(_row_sums).take() * present)
    return sums


def _checksum(block: Matrix, places: Array, present: Array) -> int:
    return int(_scrambled(_row_sums(block) + _scrambled(places))[present].sum())


def _row_sums(block: Matrix) -> Array:
    """Whole numbers that wrap around add up alike in any order, so blocks and sparse storage do not matter."""
    multipliers = _scrambled(np.arange(block.shape[1], dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(block):
        return sparse.csr_array((_bits(block.data), block.indices, block.indptr), block.shape) @ multipliers
    return _bits(np.asarray(block)) @ multipliers


def _bits(values: Array) -> Array:
    """One pattern for all zeros and one for all NaN. The halves are folded, or two changes of sign would cancel."""
    exact = values.astype(np.float64)
    exact += 0.0
    exact[np.isnan(exact)] = np.nan
    bits = exact.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits


def _scrambled(x: Array) -> Array:
    """The mixing step of the SplitMix64 generator."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
