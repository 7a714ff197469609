"""What the scalers for counts and other amounts need to know of a view."""

from functools import partial

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, map_cells
from mvframe.parts.data import View
from mvframe.parts.spelling import mention

_SAMPLED_CELLS = 2**23


def some_rows(view: View) -> Matrix:
    """All the rows of a small view, and otherwise enough to show how its values are spread."""
    return view.sample(int(np.clip(_SAMPLED_CELLS // view.width, 200, 2000)))


def nonzero_values(block: Matrix) -> Array:
    values = block.data if sparse.issparse(block) else block
    return values[values != 0].astype(np.float64)


def require_amounts(view: View, scaler: str) -> None:
    if view.summary.low < 0:
        raise ValueError(
            f"{mention('scaling', scaler)} is for counts and other amounts, but view {view.name!r} has "
            "negative values."
        )


def count_unit(view: View) -> float | None:
    """The smallest value, if all the others are whole multiples of it."""
    unit = view.summary.least_positive
    is_counts = view.summary.high < 1e9 * unit and view.x.map(partial(_count_fractions, unit=unit)).sum() == 0
    return unit if is_counts else None


def log_unit(view: View) -> float:
    """What log(1 + x) should take for 1: a single count, or else the 10th percentile of the non-zero values."""
    if unit := count_unit(view):
        return unit
    values = nonzero_values(some_rows(view))
    return float(np.quantile(values, 0.1)) if values.size else view.summary.least_positive


def logarithm(block: Matrix, unit: float) -> Matrix:
    """log(1 + x / unit). A negative value, which only new data can hold, keeps its sign."""
    units = np.full(block.shape[1], unit, block.dtype)
    return map_cells(block, lambda x, own: np.copysign(np.log1p(np.abs(x) / own), x), units)


def _count_fractions(block: Matrix, unit: float) -> int:
    """How many values are not whole multiples of ``unit``, allowing for single precision."""
    ratios = nonzero_values(block) / unit
    return int(np.count_nonzero(np.abs(ratios - np.rint(ratios)) > np.minimum(1e-6 * ratios, 0.01)))
