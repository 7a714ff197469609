"""What takes the place of the values that cannot be used as they are."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, dense, pad_rows, scale_rows
from mvframe.numerics.summary import Summary
from mvframe.preprocessing.spoiling import Inspection
from mvframe.preprocessing.survey import Ruler, Survey, nonzero_counts, sample_of
from mvframe.views.container import Views

_USUAL_SPREADS = 2


@attrs.frozen(kw_only=True, eq=False)
class Repair:
    """Gives a failed row the ``typical`` values, and cuts a far row back to the usual range."""

    typical: Array  # also stands in for the features that new data lacks
    zero_is_failure: bool = False
    saw_failures: bool = False
    # Only a fit that met far rows looks for them.
    ruler: Ruler | None = None
    limit: float | None = None
    usual_range: Array | None = None  # two rows; None for a scaler that far rows do not harm

    @classmethod
    def fit(
        cls,
        summary: Summary,
        inspection: Inspection,
        *,
        amounts: Matrix | None,
        alters: bool,
        cuts_back: bool,
    ) -> Repair:
        """``amounts`` holds some of the rows, if the scaler takes them as such."""
        is_filled = summary.density >= MOSTLY_ZERO  # a mostly-zero view must keep its zeros
        centre = summary.mean if is_filled else np.zeros_like(summary.mean)
        has_amounts = is_filled and amounts is not None and amounts.shape[0] > 0 and amounts.min() >= 0
        repair = cls(
            typical=_typical_amounts(dense(amounts), summary.least_positive) if has_amounts else centre,
            zero_is_failure=alters and inspection.zero_is_failure,
            saw_failures=alters and bool(inspection.failed.any()),
        )
        if not inspection.far.any():
            return repair
        usual = centre + _USUAL_SPREADS * np.outer([-1, 1], summary.spread)
        return attrs.evolve(
            repair, ruler=inspection.ruler, limit=inspection.limit, usual_range=usual if cuts_back else None
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Repair:
        """The reverse of ``attrs.asdict``."""
        repair, ruler = cls(**plain), plain.get("ruler")
        return attrs.evolve(repair, ruler=Ruler(**ruler)) if ruler else repair

    def inspect(self, views: Views, v: int) -> Inspection:
        """Judge a view of new data by the fit's standards."""
        has = views.present[:, v]
        return Inspection(
            survey=Survey.of(views.arrays[v], has, self.ruler),
            has=has,
            sample=sample_of(views.arrays[v], has),
            ruler=self.ruler,
            limit=self.limit or np.inf,
            zero_is_failure=self.zero_is_failure and not views.presence_is_given,
        )

    def __call__(self, rows: Matrix, given: Matrix, zero_is_data: bool) -> Matrix:
        """Repair ``rows``, which are the ``given`` ones with their gaps filled."""
        if self.ruler is not None and self.usual_range is not None:
            far = self.ruler.distances(given) > self.limit
            rows = _replaced(rows, far, np.clip(dense(rows[far]), *self.usual_range))
        if self.zero_is_failure and not zero_is_data and self.typical.any():
            failed = _zero_rows(given)
            rows = _replaced(rows, failed, np.tile(self.typical, (failed.sum(), 1)))
        return rows


def _typical_amounts(rows: Array, unit: float) -> Array:
    """Each column's mean on a log scale, since a long tail drags the plain mean up. Counts stay whole."""
    typical = unit * np.expm1(np.log1p(rows / unit, dtype=np.float64).mean(axis=0))
    return np.rint(typical) if np.array_equal(rows, np.rint(rows)) else typical


def _zero_rows(block: Matrix) -> Array:
    """This runs on every pass, so the first column rules out most rows."""
    first = dense(block[:, :1])[:, 0]
    suspects = ~(np.abs(first) > 0)
    return pad_rows(nonzero_counts(block[suspects]) == 0, suspects)


def _replaced(rows: Matrix, where: Array, values: Array) -> Matrix:
    if not where.any():
        return rows
    values = values.astype(rows.dtype)
    return scale_rows(rows, ~where) + pad_rows(
        sparse.csr_array(values) if sparse.issparse(rows) else values, where
    )
