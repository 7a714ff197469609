"""The data of a factor model, and the one pass over them that a round of any solver needs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import dense, fits_in_memory, mean_row, principal_axes, reciprocal, side_by_side
from mvframe.plugin import Array, Data, Matrix, Rows

_LEAST_NOISE = 1e-3  # of a feature's variance; else a copied feature is explained infinitely well
_FIT_BY_CHANCE = 4  # values; a feature with hardly more often lies along a factor, so gets more noise
_SINGLE_PRECISION_FROM = 2**21  # values; with fewer, the products are not what takes the time
_TIED = 1.4  # principal directions whose variances differ by less are mixed at random by sampling
_VARIMAX_ROUNDS = 30  # it is only a start


@attrs.frozen(kw_only=True, eq=False)
class Loadings:
    """One view's loadings, features by factors, and each feature's centre and noise precision."""

    mean: Array
    variance: Array
    precision: Array
    centre: Array

    def evidence(self, block: Matrix, gaps: Array | None = None) -> tuple[Array, Array]:
        """What rows say of their factors: the precision times the mean, and the precision, less the prior's.

        Dense rows are centred, and sparse ones are not. Without ``gaps``, all rows have the same precision.
        """
        weighted = self.mean * self.precision[:, None]
        pull = block @ weighted.astype(block.dtype) - (
            self.centre @ weighted if sparse.issparse(block) else 0
        )
        precision = self.mean.T @ weighted + np.diag(self.precision @ self.variance)
        if gaps is None:
            return pull, precision
        some, k = gaps.any(axis=0), len(precision)
        each = weighted[some, :, None] * self.mean[some, None, :]
        each[:, range(k), range(k)] += self.variance[some] * self.precision[some, None]
        lost = gaps[:, some].astype(float) @ each.reshape(len(each), k * k)
        return pull, precision - lost.reshape(len(gaps), k, k)


@attrs.frozen(eq=False)
class Sums:
    """All that the loadings need to know of the factors Z, as expectations summed over the samples.

    For each view, ``cross`` is Y'Z, and ``squares`` is Z'Z: one for all features, or with gaps one for each.
    """

    cross: Sequence[Array]
    squares: Sequence[Array]
    lengths: Array  # the diagonal of Z'Z over all samples
    log_precisions: Array  # the logarithms of the diagonal of each sample's precision
    log_determinant: float
    fourth_powers: Array


@attrs.frozen(kw_only=True, eq=False)
class FactorProblem:
    """Explain each view as Z W' + noise, with at most ``n_factors`` columns in Z.

    A solver's state holds ``"loadings"``, a `Loadings` for each view. ``counts`` and ``totals`` are each feature's
    degrees of freedom and summed squares, and ``floors`` its least noise variance.
    """

    blocks: Sequence[Rows]  # of each view: its rows, with zeros where it has none, and the mask of its gaps
    present: Array
    centres: Sequence[Array]
    counts: Sequence[Array]
    totals: Sequence[Array]
    floors: Sequence[Array]
    n_factors: int

    @classmethod
    def of(cls, data: Data, n_factors: int, n_effects: Sequence[int]) -> FactorProblem:
        """Summarise the views, from each of which ``n_effects`` were removed. Keep them if they fit in memory."""
        summaries = [data.view(v).x.map(_column_sums).sum() for v in range(len(data.views))]
        counts, sums, filled, stored = zip(*summaries, strict=True)
        centres = [total * reciprocal(count) for total, count in zip(sums, counts, strict=True)]
        dtype = np.float32 if sum(map(np.sum, filled)) > _SINGLE_PRECISION_FROM else data.dtype
        blocks, totals, floors = [], [], []
        for v, (centre, count) in enumerate(zip(centres, counts, strict=True)):
            has_gaps = count.min() < data.present[:, v].sum()
            rows = data.views[v].map(partial(centred, centre, dtype, has_gaps), data.present[:, v])
            # They are read in every round, and are all that a fit keeps: so, the whole of the working memory.
            blocks.append(rows.cache() if fits_in_memory(sum(stored) / 8) else rows)
            total = blocks[v].map(partial(_column_squares, centre), data.present[:, v]).sum()
            totals.append(np.where(total > 1e-12 * count * centre**2, total, 0))
            variance = totals[v] * reciprocal(count)
            # A few counts say little of their noise, and would otherwise make factors of single samples.
            is_thin = filled[v] < np.minimum(count / 10, 50)
            least = np.clip((_FIT_BY_CHANCE * reciprocal(count)) ** 2, _LEAST_NOISE, 0.5) * variance
            floors.append(np.maximum(least, is_thin * variance[variance > 0].mean()))
        return cls(
            blocks=blocks,
            present=data.present,
            centres=centres,
            # The centre and each effect use up a value. Else the directions that are left would pass for factors.
            counts=[np.maximum(count - 1 - used, 1) for count, used in zip(counts, n_effects, strict=True)],
            totals=totals,
            floors=floors,
            n_factors=n_factors,
        )

    def start(self) -> list[Loadings]:
        """The leading principal directions of the standardised views; those of like variance turned by varimax."""
        n, spreads, scales = len(self.present), [], []
        for total, count, floor in zip(self.totals, self.counts, self.floors, strict=True):
            spreads.append(np.sqrt(np.maximum(total * reciprocal(count), floor)) * (total > 0))
            # The largest singular value of noise is then the same in each view, so none hides another's factors.
            scales.append(reciprocal(spreads[-1]) / (np.sqrt(count.max()) + np.sqrt(np.count_nonzero(total))))
        joined = self.blocks[0].map(partial(_joined, scales), *self.blocks[1:])
        centre = mean_row(joined)
        axes = principal_axes(joined, centre, self.n_factors).astype(np.float64)
        variances = joined.map(
            lambda x: np.sum((x @ axes.astype(x.dtype) - centre @ axes) ** 2, axis=0)
        ).sum()
        ties = np.split(
            axes * np.sqrt(variances / n), np.flatnonzero(variances[:-1] > _TIED * variances[1:]) + 1, 1
        )
        turned = np.hstack([own @ varimax(own) for own in ties])
        means = np.split(turned, np.cumsum([len(own) for own in scales])[:-1])
        return [
            Loadings(
                mean=mean * reciprocal(scale)[:, None],
                variance=np.zeros_like(mean),
                precision=reciprocal(spread**2) * 2,
                centre=centre,
            )
            for mean, scale, spread, centre in zip(means, scales, spreads, self.centres, strict=True)
        ]

    def sums(self, loadings: Sequence[Loadings], uncertain: bool = True) -> Sums:
        """Find each sample's factors, and sum them up. Without ``uncertain``, their means stand for them."""
        of_block = partial(_block_sums, loadings, uncertain)
        return Sums(*self.blocks[0].map(of_block, *self.blocks[1:], self.present).sum())


def centred(
    centre: Array, dtype: type, has_gaps: bool, block: Matrix, has: Array
) -> tuple[Matrix, Array | None]:
    """The rows as `Loadings.evidence` takes them, and the mask of their gaps."""
    if sparse.issparse(block) and not has_gaps:
        return block.astype(dtype), None
    rows: Array = (dense(block) - centre).astype(dtype, copy=False)
    rows[~has] = 0
    if not has_gaps:
        return rows, None
    gaps = np.isnan(rows)
    rows[gaps] = 0
    return rows, gaps


def _column_sums(block: Matrix) -> tuple[Array, Array, Array, int]:
    """For each column, its values' number and sum, and how many are not zero; and the values stored."""
    if sparse.issparse(block):
        is_known, width = ~np.isnan(block.data), block.shape[1]
        counts = block.shape[0] - np.bincount(block.indices[~is_known], minlength=width)
        columns, values = block.indices[is_known], block.data[is_known]
        filled = np.bincount(columns[values != 0], minlength=width)
        return counts.astype(float), np.bincount(columns, values, width), filled, 2 * block.nnz
    known = ~np.isnan(block)
    sums = block.sum(axis=0, where=known, dtype=np.float64)
    return known.sum(axis=0, dtype=float), sums, (known & (block != 0)).sum(axis=0), block.size


def _column_squares(centre: Array, pair: tuple[Matrix, Array | None], has: Array) -> Array:
    rows = pair[0]
    if not sparse.issparse(rows):
        return np.einsum("ij,ij->j", rows, rows, dtype=np.float64)
    zeros = has.sum() - np.bincount(rows.indices, minlength=len(centre))
    return np.bincount(rows.indices, (rows.data - centre[rows.indices]) ** 2, len(centre)) + zeros * centre**2


def _joined(scales: Sequence[Array], *pairs: tuple[Matrix, Array | None]) -> Matrix:
    return side_by_side(*(x * scale.astype(x.dtype) for (x, _), scale in zip(pairs, scales, strict=True)))


def varimax(loadings: Array) -> Array:
    """The rotation after which each column rests on few rows, and the longest come first."""
    turned = loadings
    for _ in range(_VARIMAX_ROUNDS):
        squares = turned**2
        left, _, right = np.linalg.svd(loadings.T @ (turned * (squares - squares.mean(axis=0))))
        turned = loadings @ (left @ right)
    return (left @ right)[:, np.argsort(-np.sum(turned**2, axis=0))]


def _block_sums(loadings: Sequence[Loadings], uncertain: bool, *inputs: Any) -> tuple[Any, ...]:
    *pairs, present = inputs
    n, k = len(present), loadings[0].mean.shape[1]
    # Samples with the same views share one covariance, unless they have gaps.
    patterns, kind = present, np.arange(n)
    if all(gaps is None for _, gaps in pairs):
        _, first, kind = np.unique(
            np.packbits(present, axis=1).view(f"V{-(-len(pairs) // 8)}").ravel(), True, True
        )
        patterns = present[first]
    pull, precision = np.zeros((n, k)), np.tile(np.eye(k), (len(patterns), 1, 1))
    for v, (own, pair) in enumerate(zip(loadings, pairs, strict=True)):
        own_pull, own_precision = own.evidence(*pair)
        pull += own_pull * present[:, [v]]
        precision += own_precision * patterns[:, v, None, None]
    covariance, sizes = np.linalg.inv(precision), np.bincount(kind)
    factors = pull @ covariance[0] if len(patterns) == 1 else np.einsum("ij,ijk->ik", pull, covariance[kind])
    covariance *= uncertain

    cross, squares = [], []
    for v, (own, (rows, gaps)) in enumerate(zip(loadings, pairs, strict=True)):
        seen = factors * present[:, [v]]
        cross.append((rows.T @ seen.astype(rows.dtype)).astype(np.float64))
        if sparse.issparse(rows):
            cross[v] -= np.outer(own.centre, seen.sum(axis=0))
        squares.append((seen.T @ seen + np.tensordot(sizes * patterns[:, v], covariance, 1))[None])
        if gaps is not None:
            each = (covariance + seen[:, :, None] * seen[:, None, :]).reshape(n, k * k)
            squares[v] = squares[v] - (gaps.T.astype(float) @ each).reshape(gaps.shape[1], k, k)
    lengths = np.sum(factors**2, axis=0) + sizes @ np.einsum("ijj->ij", covariance)
    log_precisions = sizes @ np.log(np.einsum("ijj->ij", precision))
    return (
        cross,
        squares,
        lengths,
        log_precisions,
        sizes @ np.linalg.slogdet(precision)[1],
        np.sum((factors**2) ** 2, axis=0),
    )
