"""Scaling of one view, decided from its values and never from how they are stored."""

from __future__ import annotations

from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, unit_rows
from mvframe.compute.rows import Rows

SCALINGS = ("auto", "standard", "tfidf", "none")
MOSTLY_ZERO = 0.3  # the filled share under which a view is treated as sparse
_WORTH_COMPRESSING = 0.05  # below this share, sparse products beat BLAS


@attrs.frozen(kw_only=True, eq=False)
class Scaler:
    """A fitted scaling: ``(x - centre) * factor``, and for tf-idf a logarithm before and unit rows after."""

    kind: str
    filled_share: float
    centre: Array | None = None
    factor: Array | None = None
    count_unit: float | None = None

    def __call__(self, block: Matrix, keep_sparse: bool) -> Matrix:
        if not keep_sparse or self.filled_share >= MOSTLY_ZERO:
            block = dense(block)
        elif self.filled_share < _WORTH_COMPRESSING:
            block = sparse.csr_array(block)
        if self.factor is None:
            return block
        if sparse.issparse(block):
            values = self._weigh(block.data, self.factor[block.indices])
            block = sparse.csr_array((values, block.indices, block.indptr), block.shape)
        else:
            block = self._weigh(block if self.centre is None else block - self.centre, self.factor)
        return unit_rows(block) if self.kind == "tfidf" else block

    def _weigh(self, values: Array, factor: Array) -> Array:
        if self.count_unit is not None:
            values = np.copysign(np.log1p(np.abs(values) / self.count_unit), values)
        return values * factor


@attrs.frozen(kw_only=True, eq=False)
class Summary:
    """Column statistics of a view's present rows."""

    n: int
    mean: Array
    squares: Array  # summed squared deviations from the mean
    nonzero: Array
    low: float
    high: float
    least_positive: float

    @classmethod
    def of(cls, rows: Rows) -> Summary:
        # Added pairwise like any other block result, which also keeps the variance accurate.
        return rows.map(_summarise).sum()

    def __add__(self, other: Summary) -> Summary:
        n = self.n + other.n
        gap = other.mean - self.mean
        return Summary(
            n=n,
            mean=self.mean + gap * other.n / n,
            squares=self.squares + other.squares + gap**2 * self.n * other.n / n,
            nonzero=self.nonzero + other.nonzero,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            least_positive=min(self.least_positive, other.least_positive),
        )

    @property
    def spread(self) -> Array:
        """Standard deviations, with zero for columns that differ only by rounding."""
        deviation = np.sqrt(self.squares / self.n)
        return np.where(deviation > 1e-12 * np.abs(self.mean), deviation, 0.0)


def fit_scaler(kind: str, rows: Rows, summary: Summary, dtype: type, name: str) -> Scaler:
    share = float(summary.nonzero.mean() / summary.n)
    if kind == "auto":
        kind = "tfidf" if summary.low >= 0 and share < MOSTLY_ZERO else "standard"
    if kind == "none":
        return Scaler(kind=kind, filled_share=share)
    if kind == "standard":
        # Centring would fill a mostly-zero view, and changes no distance.
        centre: Array | None = None if share < MOSTLY_ZERO else summary.mean.astype(dtype)
        return Scaler(
            kind=kind, filled_share=share, centre=centre, factor=reciprocal(summary.spread).astype(dtype)
        )
    if summary.low < 0:
        raise ValueError(f"scaling='tfidf' is for counts, but view {name!r} has negative values.")
    unit = summary.least_positive
    is_counts = summary.high < 1e9 * unit and rows.map(partial(_count_fractions, unit=unit)).sum() == 0
    idf = np.log((1 + summary.n) / (1 + summary.nonzero)) + 1
    return Scaler(
        kind=kind, filled_share=share, factor=idf.astype(dtype), count_unit=unit if is_counts else None
    )


def _summarise(block: Matrix) -> Summary:
    n, width = block.shape
    if sparse.issparse(block):
        values, columns = block.data, block.indices
        mean = np.bincount(columns, values, width) / n
        squares = np.bincount(columns, (values - mean[columns]) ** 2, width).astype(np.float64)
        squares += (n - np.bincount(columns, minlength=width)) * mean**2
        nonzero = np.bincount(columns[values != 0], minlength=width)
    else:
        values = block
        mean = block.mean(axis=0, dtype=np.float64)
        deviations = block - mean
        squares = np.einsum("ij,ij->j", deviations, deviations)
        nonzero = np.count_nonzero(block, axis=0)
    low = float(values.min(initial=0))
    return Summary(
        n=n,
        mean=mean,
        squares=squares,
        nonzero=nonzero,
        low=low,
        high=float(values.max(initial=0)),
        least_positive=float(values[values > 0].min(initial=np.inf)) if low >= 0 else np.inf,
    )


def _count_fractions(block: Matrix, unit: float) -> int:
    """How many values are not whole multiples of ``unit``, allowing for single precision."""
    ratios = (block.data if sparse.issparse(block) else block[block != 0]).astype(np.float64) / unit
    return int(np.count_nonzero(np.abs(ratios - np.rint(ratios)) > np.minimum(1e-6 * ratios, 0.01)))
