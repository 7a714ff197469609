"""Paces: how a standardised loss z and the age become a sample's weight."""

import attrs
import numpy as np
from scipy.special import expit

from mvframe.plugin import Array, Lesson


@attrs.frozen(kw_only=True)
class Logistic:
    """A smooth step: 1 / (1 + exp(z - age))."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        return expit(lesson.age - lesson.losses)


@attrs.frozen(kw_only=True)
class Hard:
    """In or out: 1 if z <= age, and otherwise 0."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        return (lesson.losses <= lesson.age).astype(float)


@attrs.frozen(kw_only=True)
class Linear:
    """A ramp: 1 - z / (2 age), clipped to [0, 1]."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        return np.clip(1 - lesson.losses / (2 * lesson.age), 0, 1)


@attrs.frozen(kw_only=True)
class Mixture:
    """Full weight up to z = age / 2, then (2 age / z - 1) / 3 down to 0."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        return np.maximum((2 * lesson.age / np.maximum(lesson.losses, lesson.age / 2) - 1) / 3, 0)


@attrs.frozen(kw_only=True)
class NoPace:
    """Every sample keeps weight 1, and the fit takes a single pass."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        return np.ones(len(lesson.losses))
