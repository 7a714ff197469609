"""The interface of a kind that the SLESL bundle declares. It is here because plugins import it from the core."""

from typing import Protocol, runtime_checkable

import attrs

from mvframe.compute.arrays import Array


@attrs.frozen(kw_only=True, eq=False)
class Lesson:
    """Robustly standardised ``losses``, and the ``age`` (positive) that learning has reached."""

    losses: Array
    age: float


@runtime_checkable
class Pace(Protocol):
    """Lets easy samples in first."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        """Return weights in [0, 1] that fall with the loss and rise with the age."""
