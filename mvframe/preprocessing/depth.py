"""Whether scaling has left a view of counts dominated by each sample's total."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from mvframe.compute.arrays import Array, Matrix
from mvframe.numerics.products import inner_products
from mvframe.parts.interfaces import Scaler
from mvframe.parts.registry import name_of
from mvframe.parts.spelling import mention
from mvframe.preprocessing.scalers.amounts import (
    FEWEST_FOR_A_PROFILE,
    Log,
    TfIdf,
    nonzero_values,
    totals_vary,
)
from mvframe.preprocessing.survey import evenly_spaced

_ROWS = 300
_FEWEST_ROWS = 20
_LEADING = 2
_FOLLOWS = 0.9


def depth_warning(view: str, scaler: Scaler, sample: Matrix, scale: Callable[[Matrix], Matrix]) -> str | None:
    """Say so if a leading principal component of the scaled rows follows the raw rows' totals."""
    rows = sample[evenly_spaced(sample.shape[0], _ROWS)]
    if rows.shape[0] < _FEWEST_ROWS or rows.shape[1] < FEWEST_FOR_A_PROFILE or rows.min() < 0:
        return None
    # In other measurements, such as sizes, the total is often the very thing of interest.
    values, totals = nonzero_values(rows), rows.sum(axis=1, dtype=np.float64)
    are_amounts = isinstance(scaler, TfIdf | Log) or np.array_equal(values, np.rint(values))
    if not (are_amounts and totals_vary(totals)):
        return None
    correlations = _rank_correlations(totals, scale(rows).astype(np.float64))
    if correlations.max() < _FOLLOWS:
        return None
    other = "lognorm" if isinstance(scaler, TfIdf) else "tfidf"
    return (
        f"View {view!r}: after the scaling {name_of(scaler)!r}, its principal component {correlations.argmax() + 1} "
        f"follows the row totals, such as sequencing depth (rank correlation {correlations.max():.2f}). If that is "
        f"no biology, drop the samples with the lowest totals, or try {mention('scaling', other)}."
    )


def _rank_correlations(totals: Array, scaled: Matrix) -> Array:
    products = inner_products(scaled, scaled)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    components = np.linalg.eigh(products)[1][:, : -_LEADING - 1 : -1]
    return np.abs(np.corrcoef(stats.rankdata([totals, *components.T], axis=1))[0, 1:])
