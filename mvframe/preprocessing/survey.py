"""One look at a view's values as they were given: rows of zeros, rows far out of scale, and empty cells."""

from __future__ import annotations

from functools import partial, reduce

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, dense
from mvframe.compute.rows import Rows, is_dask

_MEASURED_COLUMNS = 64
_SAMPLED_ROWS = 500


@attrs.frozen(kw_only=True, eq=False)
class Ruler:
    """Measures how far a row lies from the usual ones.

    The distance is a median over the columns, so that it takes a whole row to be far, and not one wild cell.
    A mostly-zero view has no such ``columns``, and is measured by each row's total.
    """

    columns: Array
    centre: Array
    reach: Array  # nine tenths of a column's values lie this close to its centre

    @classmethod
    def of(cls, sample: Matrix) -> Ruler:
        counts = nonzero_counts(sample)
        if counts.mean() < MOSTLY_ZERO * sample.shape[1]:
            return cls(columns=np.arange(0), centre=np.zeros(0), reach=np.zeros(0))
        columns = evenly_spaced(sample.shape[1], _MEASURED_COLUMNS)
        values = dense(sample[:, columns])[counts > 0].astype(np.float64)
        centre = _quantile(values.T, 0.5)
        deviations = np.abs(values - centre).T
        reach = _quantile(deviations, 0.9)
        has_a_tail = (reach > 0) & (_quantile(deviations, 1.0) > reach)  # which a category has not
        return cls(columns=columns[has_a_tail], centre=centre[has_a_tail], reach=reach[has_a_tail])

    def distances(self, block: Matrix) -> Array:
        if not self.columns.size:
            return np.nan_to_num(abs(block.astype(np.float64)).sum(axis=1))
        dtype = np.float32 if block.dtype == np.float32 else np.float64
        values = dense(block if len(self.columns) == block.shape[1] else block[:, self.columns])
        with np.errstate(all="ignore"):  # what overflows is far all the same
            deviations = np.abs(values - self.centre.astype(dtype))
            deviations /= self.reach.astype(dtype)
        deviations.sort(axis=1)  # NaN comes last
        middle = np.full(len(values), (len(self.columns) - 1) // 2)
        holed = np.flatnonzero(np.isnan(deviations[:, -1]))
        middle[holed] = np.maximum(np.count_nonzero(deviations[holed] >= 0, axis=1) - 1, 0) // 2
        return np.nan_to_num(deviations[np.arange(len(values)), middle])


@attrs.frozen(kw_only=True, eq=False)
class Survey:
    """What one pass finds. Absent rows have no cells that count, and distance 0."""

    nonzero: Array  # cells in each row
    distances: Array  # of each row, if there is a ruler
    gaps: Array  # empty cells in each column

    @classmethod
    def of(cls, array: Matrix, has: Array, ruler: Ruler | None) -> Survey:
        nonzero, distances, gaps = zip(
            *Rows.of(array).map(partial(_survey_block, ruler=ruler), has).collect(), strict=True
        )
        return cls(
            nonzero=np.concatenate(nonzero), distances=np.concatenate(distances), gaps=reduce(np.add, gaps)
        )


def sampled_rows(among: Array) -> Array:
    """Evenly spaced positions from those marked: all of them, if there are few."""
    rows = np.flatnonzero(among)
    return rows[evenly_spaced(len(rows), _SAMPLED_ROWS)]


def sample_of(array: Matrix, among: Array) -> Matrix:
    if not among.any():
        return np.zeros((0, array.shape[1]))
    rows = sampled_rows(among)
    # Dask's own indexing makes several tasks for every chunk.
    return Rows.of(array).take(rows) if is_dask(array) else Rows.of(array[rows, :]).take()


def evenly_spaced(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def nonzero_counts(block: Matrix) -> Array:
    """How many cells of each row are neither zero nor empty."""
    if sparse.issparse(block):
        block = block.tocsr()
        blank = np.flatnonzero(~(np.abs(block.data) > 0))
        return (np.diff(block.indptr) - np.diff(np.searchsorted(blank, block.indptr))).astype(np.int32)
    return np.count_nonzero((block > 0) | (block < 0), axis=1).astype(np.int32)


def _survey_block(block: Matrix, has: Array, ruler: Ruler | None) -> tuple[Array, Array, Array]:
    block = block if sparse.issparse(block) else np.asarray(block)
    present = block if has.all() else block[has]
    if sparse.issparse(block):
        gaps = np.bincount(present.indices[np.isnan(present.data)], minlength=block.shape[1])
    else:
        is_empty = np.isnan(present)
        gaps = is_empty.sum(axis=0) if is_empty.any() else np.zeros(block.shape[1], int)
    distances = np.zeros(len(has)) if ruler is None else np.where(has, ruler.distances(block), 0)
    return nonzero_counts(block) * has, distances, gaps


def _quantile(values: Array, share: float) -> Array:
    """Of each row's finite values. NumPy's own loops over the rows in Python, once there is a NaN."""
    finite = np.isfinite(values)
    ordered = np.sort(np.where(finite, values, np.nan), axis=1)
    return ordered[np.arange(len(values)), (share * (finite.sum(axis=1) - 1)).astype(int)]
