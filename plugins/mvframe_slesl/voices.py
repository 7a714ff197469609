"""Which views SLESL listens to, and how loudly."""

import warnings
from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import earned_voices
from mvframe.plugin import Array, Data, Rows, mention

_FAINTEST = 0.01


def voices_of(views: Sequence[Rows], present: Array, names: Sequence[str]) -> Array:
    """Each view's voice, from 0 to 1, with a warning for each view that has none."""
    voices = earned_voices(views, present)
    for view in np.flatnonzero(voices < _FAINTEST).tolist():
        warnings.warn(
            f"View {names[view]!r} looks like noise: its columns agree neither with each other nor with another "
            f"view, so it has no say in the clusters. {mention('weighting', 'uniform')} gives it one.",
            stacklevel=2,
        )
    voices[voices < _FAINTEST] = 0
    # A sample that has no other view must still be placed.
    voices[present[~present[:, voices > 0].any(axis=1)].any(axis=0)] = _FAINTEST
    return voices


def with_views(data: Data, positions: Array) -> Data:
    return attrs.evolve(
        data,
        views=[data.views[v] for v in positions],
        names=[data.names[v] for v in positions],
        widths=[data.widths[v] for v in positions],
        present=data.present[:, positions],
    )
