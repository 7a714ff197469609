"""The one pass over a view's values as they were given, and the rows that it shows would spoil a fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.checks import Finding
from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    dense,
    map_values,
    pad_rows,
    rows_at_once,
    spans,
    stack,
)
from mvframe.compute.rows import BLOCK_ROWS, Rows
from mvframe.numerics.sampling import evenly_spaced, sample_rows
from mvframe.numerics.summary import Summary
from mvframe.parts.spelling import first_few, mention
from mvframe.views.container import Views, filled_rows

FEWEST_TO_JUDGE = 10  # rows; fewer do not show what is usual
_MEASURED_COLUMNS = 64  # enough for a steady median
# Far rows lie this many times further out than all the others. A long tail has no such jump. The more rows
# there are, the likelier they are a cluster, so the jump must grow with their number, up to one beyond doubt.
_JUMP_PER_ROW, _SURE_JUMP = 8, 100
_STRAY_SHARE = 0.05  # so few rows of zeros are no group that a result would miss, whatever they mean
_CROWD = 10  # copies of one sample: more than a bootstrap sample has
_COARSE_BELOW = 50  # columns; in more, different samples do not agree by chance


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
    def of(cls, array: Matrix, unmasked: Array) -> Ruler | None:
        """It is made before the pass, so it comes from the first block of rows alone."""
        first = np.flatnonzero(unmasked)[:BLOCK_ROWS]
        if len(first) < FEWEST_TO_JUDGE:
            return None
        sample = Rows.of(array).take(first[evenly_spaced(len(first), sample_size(array.shape[1], 500))])
        counts = nonzero_counts(sample)[has := filled_rows(sample)]
        if len(counts) < FEWEST_TO_JUDGE:
            return None
        if counts.mean() < MOSTLY_ZERO * sample.shape[1]:
            return cls(columns=np.arange(0), centre=np.zeros(0), reach=np.zeros(0))
        columns = evenly_spaced(sample.shape[1], _MEASURED_COLUMNS)
        values = dense(sample[:, columns])[has][counts > 0].astype(np.float64)
        centre = _quantile(values.T, 0.5)
        deviations = np.abs(values - centre).T
        reach = _quantile(deviations, 0.9)
        has_a_tail = (reach > 0) & (_quantile(deviations, 1.0) > reach)  # which a category has not
        return cls(columns=columns[has_a_tail], centre=centre[has_a_tail], reach=reach[has_a_tail])

    def distances(self, block: Matrix) -> Array:
        if not self.columns.size:
            return np.nan_to_num(map_values(block, partial(np.abs, dtype=np.float64)).sum(axis=1))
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
    """What the pass finds. Absent rows have no cells that count, distance 0 and checksum 0."""

    has: Array  # the rows that are there
    nonzero: Array  # cells in each row
    distances: Array  # of each row, if there is a ruler
    checksums: Array  # of each row, in a thorough pass
    gaps: Array  # empty cells in each column
    is_finite: bool
    summary: Summary | None  # in a thorough pass, of the blocks that are finite
    is_drawn: Array  # the random rows that `sample` holds
    sample: Matrix

    @classmethod
    def of(cls, array: Matrix, unmasked: Array, ruler: Ruler | None, thorough: bool) -> Survey:
        drawn = np.zeros(len(unmasked), bool)
        drawn[sample_rows(unmasked, sample_size(array.shape[1]))] = True
        of_block = partial(_survey_block, ruler=ruler, thorough=thorough)
        return Rows.of(array).map(of_block, unmasked, drawn).sum()

    def __add__(self, other: Survey) -> Survey:
        by_row = ("has", "nonzero", "distances", "checksums", "is_drawn", "sample")
        both = self.summary and other.summary and self.summary + other.summary
        return Survey(
            **{name: stack([getattr(self, name), getattr(other, name)]) for name in by_row},
            gaps=self.gaps + other.gaps,
            is_finite=self.is_finite and other.is_finite,
            summary=both or self.summary or other.summary,
        )


@attrs.frozen(kw_only=True, eq=False)
class Inspection:
    """A view's survey, and the standards by which its rows are judged."""

    survey: Survey
    ruler: Ruler | None
    limit: float  # of the distance; infinite if no row is far
    zero_is_failure: bool

    @classmethod
    def of(cls, views: Views, v: int, zero_is_data: bool, is_kernel: bool = False) -> Inspection:
        """Take the standards from the view itself. In a kernel, a sample may well be like all others, or none."""
        array, unmasked = views.arrays[v], views.unmasked[:, v]
        ruler = None if is_kernel else Ruler.of(array, unmasked)
        survey = Survey.of(array, unmasked, ruler, thorough=True)
        filled = survey.nonzero > 0
        zero_is_data = zero_is_data or is_kernel or bool(views.categories[v])
        zero_is_failure = not zero_is_data and _are_well_filled(survey.nonzero[filled], array.shape[1])
        judged = survey.distances[filled if zero_is_failure else survey.has]
        limit = np.inf if ruler is None else _limit(judged, by_totals=not ruler.columns.size)
        return cls(survey=survey, ruler=ruler, limit=limit, zero_is_failure=zero_is_failure)

    @property
    def failed(self) -> Array:
        return self.survey.has & (self.survey.nonzero == 0) & self.zero_is_failure

    @property
    def far(self) -> Array:
        return (self.survey.distances > self.limit) & ~self.failed

    @property
    def sound(self) -> Array:
        return self.survey.has & ~self.failed & ~self.far

    def findings(
        self, view: str, ids: pd.Index, *, if_far: str, if_failed: str, zeros_are_settled: bool
    ) -> Iterator[Finding]:
        """``if_far`` and ``if_failed`` say what becomes of such rows."""
        if len(far := ids[self.far]):
            fault = _rows_are(view, far, "far out of scale, as if in another unit")
            yield Finding("outlier", f"{fault} {if_far}", view, far)
        if len(failed := ids[self.failed]):
            fault = _rows_are(
                view, failed, "all zero where the others are well filled, as after a failed assay"
            )
            real = f"If the zeros are real, say so with {mention('zeros', 'real')}."
            matters = not zeros_are_settled and len(failed) > max(3, _STRAY_SHARE * self.survey.has.sum())
            if matters:
                if_failed = f"If nothing was measured there, give {mention('zeros', 'missing')}."
            yield Finding("failed assay", f"{fault} {if_failed} {real}", view, failed, refuses=matters)


def first_copies(surveys: Sequence[Survey], y: Array | None = None) -> Array | None:
    """For each sample, the first one with the same values and label. None if there are no copies."""
    sums = np.zeros(len(surveys[0].has), np.uint64)
    for survey in surveys:
        sums = _scrambled(sums + survey.checksums)
    if pd.Index(sums).is_unique:
        return None
    keys = pd.DataFrame({"values": sums})
    if y is not None:
        keys = keys.join(pd.DataFrame(np.reshape(y, (len(y), -1))))
    groups = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    firsts = np.unique(groups, return_index=True)[1]
    is_chance = len(firsts) < FEWEST_TO_JUDGE or _is_coarse(surveys, is_original(firsts[groups]))
    return None if len(firsts) == len(sums) or is_chance else firsts[groups]


def are_crowding(firsts: Array) -> bool:
    """Whether the copies are so many that a sample's nearest neighbours would be only its own copies."""
    return bool(np.bincount(firsts).max() >= _CROWD or is_original(firsts).mean() <= 0.5)


def is_original(firsts: Array) -> Array:
    return firsts == np.arange(len(firsts))


def copies_among(ids: pd.Index, firsts: Array, treatment: str = "") -> Finding:
    copies = ids[~is_original(firsts)]
    text = f"{len(copies):,} samples are exact copies (duplicates) of earlier ones: {first_few(copies.tolist())}."
    return Finding("duplicate", f"{text} {treatment}".strip(), ids=copies, is_note=not treatment)


def fingerprint(checksums: Array, present: Array) -> int:
    """One number for a view. It depends on the values and their places, and not on how they are stored."""
    places = np.arange(len(checksums), dtype=np.uint64)
    return int(_scrambled(checksums + _scrambled(places))[present].sum())


def row_checksums(block: Matrix) -> Array:
    """Whole numbers that wrap around add up alike in any order, so blocks and sparse storage do not matter."""
    multipliers = _scrambled(np.arange(block.shape[1], dtype=np.uint64)) | np.uint64(1)
    if sparse.issparse(block):
        return sparse.csr_array((_bits(block.data), block.indices, block.indptr), block.shape) @ multipliers
    cuts = spans(len(block), max(2**15 // block.shape[1], 1)) or [slice(0)]  # that stay in the cache
    return np.concatenate([_bits(np.asarray(block[cut])) @ multipliers for cut in cuts])


def sample_size(width: int, most: int = 2000) -> int:
    """Enough rows to show how a view's values are spread."""
    return min(rows_at_once(width, least=50), most)


def nonzero_counts(block: Matrix) -> Array:
    """How many cells of each row are neither zero nor empty."""
    if sparse.issparse(block):
        block = block.tocsr()
        blank = np.flatnonzero(~(np.abs(block.data) > 0))
        return (np.diff(block.indptr) - np.diff(np.searchsorted(blank, block.indptr))).astype(np.int32)
    return np.count_nonzero((block > 0) | (block < 0), axis=1).astype(np.int32)


def is_finite(block: Matrix) -> bool:
    return bool(np.isfinite(block.data if sparse.issparse(block) else block).all())


def _survey_block(
    block: Matrix, unmasked: Array, drawn: Array, ruler: Ruler | None, thorough: bool
) -> Survey:
    block = sparse.csr_array(block) if sparse.issparse(block) else np.asarray(block)
    has = unmasked & filled_rows(block)
    rows, gaps, summary = block if has.all() else block[has], np.zeros(block.shape[1], np.int32), None
    if not (finite := is_finite(rows)):
        is_empty = rows != rows
        gaps += is_empty.sum(axis=0)
    elif thorough and has.any():
        summary = Summary.of_block(rows if rows.dtype.kind == "f" else rows.astype(np.float64))
    return Survey(
        has=has,
        nonzero=pad_rows(nonzero_counts(rows), has),
        distances=np.zeros(len(has), np.float32) if ruler is None else pad_rows(ruler.distances(rows), has),
        checksums=pad_rows(row_checksums(rows), has) if thorough else np.zeros(0, np.uint64),
        gaps=gaps,
        is_finite=finite,
        summary=summary,
        is_drawn=drawn & has,
        sample=block[drawn & has],
    )


def _rows_are(view: str, ids: pd.Index, fault: str) -> str:
    rows = "1 row is" if len(ids) == 1 else f"{len(ids):,} rows are"
    return f"View {view!r}: {rows} {fault}: {first_few(ids.tolist())}."


def _are_well_filled(nonzero: Array, width: int) -> bool:
    """Whether nearly all these rows have so many values that a row with none is no matter of chance."""
    return len(nonzero) >= FEWEST_TO_JUDGE and bool(np.quantile(nonzero, 0.05) >= np.clip(width / 4, 3, 100))


def _limit(distances: Array, by_totals: bool) -> float:
    """The middle of the last jump among the furthest tenth. Totals, as of words, vary widely by nature."""
    furthest = np.sort(distances)[::-1][: len(distances) // 10 + 1]
    outer, inner = furthest[:-1], furthest[1:]
    needed = _SURE_JUMP if by_totals else np.minimum(_JUMP_PER_ROW * np.arange(1, len(furthest)), _SURE_JUMP)
    jumps = np.flatnonzero((inner > 0) & (outer / needed > inner))
    return float(np.sqrt(outer[jumps[-1]]) * np.sqrt(inner[jumps[-1]])) if jumps.size else np.inf


def _is_coarse(surveys: Sequence[Survey], distinct: Array) -> bool:
    """Whether different samples may well agree by chance, as in a few columns of categories or ratings."""
    width = sum(survey.sample.shape[1] for survey in surveys)
    if width >= _COARSE_BELOW:
        return False
    tables = [pd.DataFrame(dense(survey.sample)[distinct[survey.is_drawn]]) for survey in surveys]
    return width == 1 or all(table.nunique().max() <= len(table) / 2 for table in tables)


def _quantile(values: Array, share: float) -> Array:
    """Of each row's finite values. NumPy's own loops over the rows in Python, once there is a NaN."""
    finite = np.isfinite(values)
    ordered = np.sort(np.where(finite, values, np.nan), axis=1)
    return ordered[np.arange(len(values)), (share * (finite.sum(axis=1) - 1)).astype(int)]


def _bits(values: Array) -> Array:
    """One pattern for all zeros and one for all NaN. The halves are folded, or two changes of sign would cancel."""
    exact = np.add(values, 0.0, dtype=np.float64)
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
