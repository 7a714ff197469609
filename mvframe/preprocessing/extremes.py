"""Values near the limits of floating point."""

from collections.abc import Iterable

import numpy as np

from mvframe.compute.arrays import Matrix
from mvframe.numerics.summary import Summary
from mvframe.preprocessing.scalers.amounts import nonzero_values

_LEAST_SIZE = 1e-150  # its square is about the least that double precision holds
_SINGLE_RANGE = 1e15  # from its inverse to itself, squares and their sums fit in single precision
_ROUNDING = 1e-15  # arithmetic alone makes equal values differ by this share


def require_usable_range(view: str, summary: Summary) -> None:
    """Refuse a view that would pass for constant, or for infinite, only because of its size."""
    if not np.isfinite(summary.squares).all():
        raise ValueError(f"View {view!r} has values so large that their squares overflow. Rescale it.")
    size = max(summary.high, -summary.low)
    if 0 < size < _LEAST_SIZE:
        raise ValueError(
            f"View {view!r} has values so small, at most {size:.0e}, that their squares underflow. Rescale it."
        )
    deviations = np.sqrt(summary.squares / summary.n)
    if not summary.spread.any() and (deviations > _ROUNDING * np.abs(summary.mean)).any():
        raise ValueError(
            f"View {view!r} varies by only {deviations.max():.0e} around values near {size:.0e}, which is too "
            "close to rounding error. Subtract its offset, or leave it out."
        )


def suit_single_precision(samples: Iterable[Matrix]) -> bool:
    """Whether views with such rows can be scaled in single precision."""
    sizes = [np.abs(nonzero_values(rows)) for rows in samples]
    largest = [own.max(initial=0, where=np.isfinite(own)) for own in sizes]
    return all(own == 0 or 1 / _SINGLE_RANGE < own < _SINGLE_RANGE for own in largest)
