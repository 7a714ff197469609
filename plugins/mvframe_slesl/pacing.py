"""Step 3: a row loses weight when it is unlike the rows of the samples that the other views call its neighbours.

A pace turns the standardised loss z and the age into the weight.
"""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.special import expit

from mvframe.numerics import neighbor_matrix, unit_rows
from mvframe.plugin import Array, Lesson, Pace
from mvframe_slesl.embedding import most_similar, weighted_join

_WITNESS_WIDTH = 160  # leading directions of all the other views together; further ones choose no neighbour
_LEAST_WEIGHT = 0.1  # so that a row can earn its weight back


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


@attrs.frozen(kw_only=True, eq=False)
class Losses:
    """Of the rows of one view that can be judged, and the loss that a random pairing would have."""

    view: int
    rows: Array
    values: Array
    chance: float


def measured_losses(
    codes: Sequence[Array], weights: Array, present: Array, k: int, seed: int
) -> list[Losses]:
    """From each view's unit codes and the current (n, m) weights."""
    result = []
    for v in range(len(codes)):
        judged = can_be_judged(present, v)
        if judged.sum() > 2:
            own, others = codes[v][judged], witnesses(codes, weights, v)[judged]
            found = most_similar(others, min(k, len(own) - 1), np.random.default_rng(seed))
            around = neighbourhoods(own, *found)
            chance = 1 - own.mean(axis=0) @ around.mean(axis=0)
            result.append(
                Losses(view=v, rows=judged, values=1 - np.einsum("ij,ij->i", own, around), chance=chance)
            )
    return result


def paced_weights(losses: Sequence[Losses], present: Array, pace: Pace, age: float) -> Array:
    """The (n, m) weights at this age. A sample with a single view counts as typical, and an absent row as 0."""
    result = present * _weigh(np.zeros(1), 1.0, pace, age)
    for own in losses:
        result[own.rows, own.view] = _weigh(own.values, own.chance, pace, age)
    return result


def can_be_judged(present: Array, view: int) -> Array:
    return present[:, view] & (present.sum(axis=1) >= min(2, present.shape[1]))


def witnesses(codes: Sequence[Array], weights: Array, view: int) -> Array:
    """The other views' joined codes. A view's own would vouch for a swapped row."""
    others = [v for v in range(len(codes)) if v != view] or [view]
    width = max(_WITNESS_WIDTH // len(others), 10)
    return weighted_join([codes[v][:, :width] for v in others], weights[:, others])


def neighbourhoods(codes: Array, index: Array, similarities: Array) -> Array:
    """The direction of the similarity-weighted mean of each row's neighbours among ``codes``."""
    return unit_rows(
        neighbor_matrix(index, np.maximum(similarities, 0).astype(codes.dtype), len(codes)) @ codes
    )


def _weigh(losses: Array, chance: float, pace: Pace, age: float) -> Array:
    """The pace's weights, except that a row keeps its weight until its loss nears that of a random pairing."""
    losses = losses.astype(np.float64)
    median = np.median(losses)
    spread = max(1.4826 * np.median(np.abs(losses - median)), 1e-6)
    paced = pace.weigh_samples(Lesson(losses=(losses - median) / spread, age=age))
    way_to_chance = (losses - median) / max(chance - median, 1e-6)
    return np.maximum(np.maximum(paced, expit(6 - 10 * way_to_chance)), _LEAST_WEIGHT)
