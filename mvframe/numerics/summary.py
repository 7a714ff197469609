"""Statistics of each column, gathered block by block."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.compute.rows import Rows
from mvframe.numerics.compiling import jit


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
        return rows.map(cls.of_block).sum()

    @staticmethod
    def of_block(block: Matrix) -> Summary:
        n, width = block.shape
        if sparse.issparse(block):
            values = block.data
            mean, squares, nonzero = _of_stored(values, block.indices, n, width)
        else:
            values = block
            mean = block.mean(axis=0, dtype=np.float64)
            deviations = block - mean
            squares = np.einsum("ij,ij->j", deviations, deviations)
            nonzero = np.count_nonzero(block, axis=0)
        # Far from zero, the rounding of the mean would pass for variation. The deviations show that error.
        if (far := np.flatnonzero((nonzero == n) & (np.sqrt(squares / n) < 1e-9 * np.abs(mean)))).size:
            deviations = dense(block[:, far]) - mean[far]
            mean[far] += deviations.mean(axis=0)
            squares[far] = n * deviations.var(axis=0)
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
    def density(self) -> float:
        """The share of cells that are not zero."""
        return float(self.nonzero.mean() / self.n)

    @property
    def spread(self) -> Array:
        """Standard deviations, with zero for columns that differ only by rounding."""
        deviation = np.sqrt(self.squares / self.n)
        return np.where(deviation > 1e-14 * np.abs(self.mean), deviation, 0.0)

    @property
    def indicators(self) -> Array:
        """Mark the columns that hold zero and one other value, such as 1."""
        share = self.nonzero / self.n
        two_valued = np.isclose(self.spread * np.sqrt(share), np.abs(self.mean) * np.sqrt(1 - share), 1e-6, 0)
        return two_valued & (self.spread > 0)


@jit
def _of_stored(values: Array, columns: Array, n: int, width: int) -> tuple[Array, Array, Array]:
    mean, squares, nonzero = np.zeros(width), np.zeros(width), np.zeros(width, np.int64)
    for i in range(len(values)):
        mean[columns[i]] += values[i]
        nonzero[columns[i]] += values[i] != 0
    mean /= n
    for i in range(len(values)):
        squares[columns[i]] += (values[i] != 0) * (values[i] - mean[columns[i]]) ** 2
    return mean, squares + (n - nonzero) * mean**2, nonzero
