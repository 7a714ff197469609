"""Step 4: a row loses weight when it is unlike the rows of the samples that the other views call its neighbours."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from mvframe.numerics import neighbor_matrix, unit_rows
from mvframe.plugin import Array, Lesson, Pace
from mvframe_slesl.affinity import most_similar, weighted_join

_LEAST_WEIGHT = 0.1


def paced_weights(
    codes: Sequence[Array], weights: Array, present: Array, k: int, pace: Pace, age: float, seed: int
) -> Array:
    """The next (n, m) weights, from each view's unit codes and the current weights."""

    result = unjudged_weights(present, pace, age)
    for v in range(len(codes)):
        judged = can_be_judged(present, v)
        if judged.sum() > 2:
            own, others = codes[v][judged], witnesses(codes, weights, v)[judged]
            found = most_similar(others, min(k, len(own) - 1), np.random.default_rng(seed))
            around = neighbourhoods(own, *found)
            chance = 1 - own.mean(axis=0) @ around.mean(axis=0)
            result[judged, v] = weigh(1 - np.einsum("ij,ij->i", own, around), chance, pace, age)
    return result


def unjudged_weights(present: Array, pace: Pace, age: float) -> Array:
    """A sample with a single view counts as typical, and an absent row has weight 0."""
    return present * weigh(np.zeros(1), 1.0, pace, age)


def can_be_judged(present: Array, view: int) -> Array:
    return present[:, view] & (present.sum(axis=1) >= min(2, present.shape[1]))


def witnesses(codes: Sequence[Array], weights: Array, view: int) -> Array:
    """The other views' joined codes. A view's own would vouch for a swapped row."""
    others = [v for v in range(len(codes)) if v != view] or [view]
    return weighted_join([codes[v] for v in others], weights[:, others])


def neighbourhoods(codes: Array, index: Array, similarities: Array) -> Array:
    """The direction of the similarity-weighted mean of each row's neighbours among ``codes``."""
    return unit_rows(
        neighbor_matrix(index, np.maximum(similarities, 0).astype(codes.dtype), len(codes)) @ codes
    )


def weigh(losses: Array, chance: float, pace: Pace, age: float) -> Array:
    """The pace's weights, except that a row keeps its weight until its loss nears that of a random pairing."""
    losses = losses.astype(np.float64)
    median = np.median(losses)
    spread = max(1.4826 * np.median(np.abs(losses - median)), 1e-6)
    paced = pace.weigh_samples(Lesson(losses=(losses - median) / spread, age=age))
    way_to_chance = (losses - median) / max(chance - median, 1e-6)
    return np.maximum(np.maximum(paced, expit(6 - 10 * way_to_chance)), _LEAST_WEIGHT)
