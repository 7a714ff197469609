"""What happens to one view's values, a block at a time: checked, filled, repaired and scaled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
from scipy import sparse

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, dense, pad_rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaler, Scaling, State
from mvframe.parts.registry import label, name_of
from mvframe.preprocessing.cleaner import Cleaner, is_finite
from mvframe.preprocessing.depth import depth_warning
from mvframe.preprocessing.drift import Scale
from mvframe.preprocessing.extremes import require_usable_range
from mvframe.preprocessing.repair import Repair
from mvframe.preprocessing.scalers.amounts import CentredLogRatio, Log, LogNorm, TfIdf, chosen
from mvframe.preprocessing.scalers.plain import AsGiven, Mixed, Rank
from mvframe.preprocessing.spoiling import Inspection

_WORTH_COMPRESSING = 0.05  # below this density, sparse products beat BLAS
_FOR_AMOUNTS = (TfIdf, Log, LogNorm, CentredLogRatio)
_LEAVE_FAR_ROWS = (TfIdf, LogNorm, CentredLogRatio, Rank, AsGiven)  # they tame them, or must not


@attrs.frozen(kw_only=True, eq=False)
class ViewPreprocessor:
    """Turns raw blocks of one view into scaled ones."""

    cleaner: Cleaner
    repair: Repair
    density: float
    scaler: Scaler
    scaler_state: State
    reason: str  # why it has this scaler
    scale: Scale | None = None  # of the training values, to hold new ones against
    depth_warning: str | None = None

    @classmethod
    def fit(
        cls, cleaner: Cleaner, scaling: Scaling, raw: View, ids: Array, inspection: Inspection, sample: Matrix
    ) -> ViewPreprocessor | None:
        """Learn from a view's sound rows, of which ``sample`` holds some. A constant view gives None."""
        view = with_medians = _cleaned(raw, cleaner, ids)
        require_usable_range(view.name, view.summary)
        if not view.summary.spread.any():
            return None
        # A mean is no count and no category, and would hide what the view holds.
        if inspection.survey.gaps.any():
            with_medians = _cleaned(raw, attrs.evolve(cleaner, fill=None).filling(raw.x, ids, "median"), ids)
        choice = chosen(scaling, with_medians, has_categories=any(cleaner.categories.values()))
        scaler, are_amounts = choice.scaler, isinstance(choice.scaler, _FOR_AMOUNTS)
        rows = cleaner.sampled(sample)
        fitted = cls(
            cleaner=cleaner,
            repair=Repair.fit(
                view.summary,
                inspection,
                amounts=rows if are_amounts else None,
                alters=not isinstance(scaler, AsGiven),
                cuts_back=not isinstance(scaler, _LEAVE_FAR_ROWS),
            ),
            density=view.summary.density,
            scaler=scaler,
            scaler_state=scaler.learn(with_medians if are_amounts or isinstance(scaler, Mixed) else view),
            reason=choice.reason,
        )
        if inspection.is_kernel:
            return fitted
        warning = depth_warning(view.name, scaler, rows, lambda own: fitted._scaled(fitted._stored(own)))
        scale = Scale.of(cleaner.numbers(sample), are_amounts)
        return attrs.evolve(fitted, scale=scale, depth_warning=warning)

    @property
    def is_as_given(self) -> bool:
        return isinstance(self.scaler, AsGiven)

    @property
    def description(self) -> str:
        """The scaling, and why."""
        return f"{name_of(self.scaler)} ({self.reason})"

    def __call__(self, block: Matrix, present: Array, ids: Array, zero_is_data: bool = False) -> Matrix:
        """Return all rows, scaled, with zeros in the absent ones."""
        if not present.all():
            block, ids = block[present], ids[present]
        rows = self._stored(self.cleaner(block, ids))
        if present.any():
            rows = self._scaled(self.repair(rows, block, zero_is_data))
        return pad_rows(rows, present)

    def as_plain(self) -> dict[str, Any]:
        """Dicts in place of our records. The scaler stays a part."""
        records: dict[str, Any] = {"cleaner": self.cleaner, "repair": self.repair, "scale": self.scale}
        return attrs.asdict(self, recurse=False) | {
            name: own and attrs.asdict(own) for name, own in records.items()
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> ViewPreprocessor:
        records: dict[str, Any] = {
            "cleaner": Cleaner(**plain["cleaner"]),
            "repair": Repair.from_plain(plain["repair"]),
            "scale": plain["scale"] and Scale(**plain["scale"]),
        }
        return cls(**plain | records)

    def _stored(self, block: Matrix) -> Matrix:
        """The block dense or compressed, whichever suits the training values."""
        if not self.cleaner.keep_sparse or self.density >= MOSTLY_ZERO:
            return dense(block)
        return sparse.csr_array(block) if self.density < _WORTH_COMPRESSING else block

    def _scaled(self, block: Matrix) -> Matrix:
        same_storage: Callable[[Matrix], Matrix] = sparse.csr_array if sparse.issparse(block) else dense
        scaled = same_storage(self.scaler.scale(self.scaler_state, block)).astype(block.dtype, copy=False)
        if scaled.shape != block.shape or not is_finite(scaled):
            fault = "values that are not finite" if scaled.shape == block.shape else "another shape"
            raise ValueError(f"The scaler {label(self.scaler)} gives {fault} on view {self.cleaner.name!r}.")
        return scaled


def _cleaned(raw: View, cleaner: Cleaner, ids: Array) -> View:
    rows = raw.x.map(cleaner, ids)
    return attrs.evolve(raw, x=rows if cleaner.keep_sparse else rows.map(dense))
