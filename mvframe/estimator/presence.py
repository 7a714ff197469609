"""Whether the samples have the views that a method needs."""

import warnings
from collections.abc import Sequence

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Traits
from mvframe.parts.registry import registry


def require_some_view(present: Array, ids: Array) -> None:
    lacking = np.flatnonzero(~present.any(axis=1))
    if lacking.size:
        raise ValueError(
            f"Sample {ids[lacking[:1]].tolist()[0]!r} has no view: all its usable rows are missing."
        )


def require_every_view(present: Array, ids: Array, names: Sequence[str], method: str) -> None:
    if not present.all():
        row, view = np.argwhere(~present)[0]
        able = [e.name for e, other in registry().loadable("method") if Traits.of(other).allows_missing]
        raise ValueError(
            f"{method} cannot take missing views, and sample {ids[[row]].tolist()[0]!r} lacks "
            f"{names[view]!r} (absent or all NaN). These methods can: {', '.join(sorted(able))}."
        )


def warn_of_isolated_views(present: Array, names: Sequence[str]) -> None:
    if len(names) > 1 and not present.all():
        shared = present[present.sum(axis=1) > 1].any(axis=0)
        for view in np.flatnonzero(~shared).tolist():
            warnings.warn(
                f"View {names[view]!r} shares no sample with any other view, so the results for its samples "
                "cannot be compared with the rest.",
                stacklevel=4,
            )
