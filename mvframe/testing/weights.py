"""The contracts of the parts that weigh: a weighting for the views, and a pace for the samples."""

from typing import Any

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Evidence, Weighting, Weights
from mvframe.parts.pace import Lesson, Pace
from mvframe.testing.contract import call_on_copies, case, close, require, require_array, sound_part

_SUPPORTS = ([0.0], [1.0, 1.0], [20.0, 9.0, 20.0], [30.0, -1.0, 4.5, 30.0, 2.0])
_AGES = (0.1, 1.0, 2.0, 3.0, 50.0)


def check_weighting(weighting: Any, /) -> None:
    """Check that a weighting's shares lie on the simplex and minimise the objective that it reports."""
    part, rng = sound_part("weighting", weighting), np.random.default_rng(0)
    for support in map(np.array, _SUPPORTS):
        m = len(support)
        with case(part, f"{m} view(s) with support {support.tolist()}"):
            costs = np.exp(rng.standard_normal((100, m)) * np.repeat([0, 0.1, 0.5, 2], 25)[:, None])
            answers = [_weights(part, own, support) for own in costs]
            require(
                all(close(answer.trust, answers[0].trust) for answer in answers),
                "trust changes with the costs, so the objective could rise. Take it from support and voices alone.",
            )
            # Every answer is feasible for all costs, so none may beat the one given for them.
            objectives = np.array([costs @ answer.multipliers + answer.penalty for answer in answers])
            require(
                (objectives.diagonal() <= objectives.min(axis=0) + 1e-9 * costs.max(axis=1)).all(),
                "its weights for other costs give a lower multipliers @ costs + penalty. Return the "
                "minimiser, and report any regularizer of the weights as penalty.",
            )
            require(
                close(_weights(part, costs[-1, ::-1], support[::-1]).shares, answers[-1].shares[::-1]),
                "the shares depend on the order of the views. Treat all views alike.",
            )
    with case(part, "costs from 1e-6 to 1e6"):
        for extreme in ([1e-6, 1.0, 1e6], [1e6, 2e6, 3e6]):
            _weights(part, np.array(extreme), np.full(3, 10.0))


def check_pace(pace: Any, /) -> None:
    """Check that a pace's weights lie in [0, 1], fall with the loss and rise with the age."""
    part = sound_part("pace", pace)
    losses = np.concatenate([[-1e12], np.arange(-40, 81) / 8, [1e3, 1e12]])
    order = np.random.default_rng(0).permutation(len(losses))
    with case(part, "losses from -1e12 to 1e12, zero among them"):
        weights = np.array([_sample_weights(part, losses, age) for age in _AGES])
        require((np.diff(weights, axis=1) <= 1e-12).all(), "a higher loss gets more weight. Put easy first.")
        require((np.diff(weights, axis=0) >= -1e-12).all(), "a weight falls with age. Let more in with age.")
        require(weights[:, 0].all(), "even the easiest sample gets no weight. Let some in at every age.")
    with case(part, "shuffled losses"):
        require(
            close(_sample_weights(part, losses[order], _AGES[1]), weights[1, order]),
            "the weights do not follow the samples. Return them in the order of the losses.",
        )


def _weights(part: Weighting, costs: Array, support: Array) -> Weights:
    voices = np.clip(1 - (support.max() - support) / 20, 0, 1)
    weights = call_on_copies(
        lambda c, s, v: part.weigh(Evidence(costs=c, support=s, voices=v)), costs, support, voices
    )
    require(isinstance(weights, Weights), f"weigh must return Weights, not {type(weights).__name__}.")
    for name in ("shares", "multipliers", "trust"):
        require_array(getattr(weights, name), costs.shape, name)
        require((getattr(weights, name) >= 0).all(), f"{name} must not be negative.")
    require(close(weights.shares.sum(), 1), "shares must sum to one. Divide them by their sum.")
    require(0 < weights.trust.max() <= 1, "trust must lie in [0, 1], and be positive for some view.")
    require(np.isfinite(weights.penalty), "penalty is NaN or infinite. For 0 log 0, see scipy.special.xlogy.")
    return weights


def _sample_weights(part: Pace, losses: Array, age: float) -> Array:
    weights = call_on_copies(lambda own: part.weigh_samples(Lesson(losses=own, age=age)), losses)
    require_array(weights, losses.shape, "the result")
    require(((weights >= 0) & (weights <= 1)).all(), "weights must lie in [0, 1]. Clip them.")
    return weights
