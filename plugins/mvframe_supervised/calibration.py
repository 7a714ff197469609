"""From scores to probabilities that mean what they say, and from those to a user's class weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax

from mvframe.plugin import Array, as_text, mention
from mvframe_supervised.scores import trust_in

_PENALTY = 0.1  # on all but the two scales: it matters only where samples are few
_INTERCEPT = 0.3  # as a score, it is penalised like the others


@attrs.frozen(kw_only=True, eq=False)
class Calibration:
    """A logistic regression on the experts' held-out scores, drawn towards a plain scaling of their ``blend``.

    The blend has the least squared error, which is a safe start with few samples. With many, the likelihood shows
    which experts decide best, and gives them more weight.
    """

    log_prior: Array
    blend: Array
    parameters: Array  # the scales of the blend and the prior, each expert's extra weight, a mixing matrix
    trust: float = 1.0  # the probability that the scores are more than luck

    @classmethod
    def fit(cls, predictions: Array, blend: Array, classes: Array, prior: Array, count: float) -> Calibration:
        """``predictions`` is samples x classes x experts, and the samples are worth ``count`` independent ones."""
        # Classes by samples: sums over a few classes are then several times faster.
        targets, log_prior = softened(classes, prior, count).T.copy(), np.log(prior)
        by_expert = predictions.T.reshape(len(blend), -1)
        inputs = np.vstack([(predictions @ blend).T, np.full(len(classes), _INTERCEPT)])

        def loss(parameters: Array) -> tuple[float, Array]:
            (scale, prior_scale), extra, mixing = np.split(parameters, [2, 2 + len(blend)])
            logits = ((scale * blend + extra) @ by_expert).reshape(targets.shape)
            logits += mixing.reshape(-1, len(prior)).T @ inputs + prior_scale * log_prior[:, None]
            logits -= logits.max(axis=0)
            errors, free = np.exp(logits), parameters[2:]
            errors /= (totals := errors.sum(axis=0))
            errors -= targets
            slopes = np.concatenate([by_expert @ errors.ravel(), (inputs @ errors.T).ravel()])
            scales = [slopes[: len(blend)] @ blend, errors.sum(axis=1) @ log_prior]
            value = _PENALTY * (free @ free) / 2 + np.log(totals).sum() - np.vdot(targets, logits)
            return value, np.concatenate([scales, slopes + _PENALTY * free])

        start = np.concatenate([[5, 1], np.zeros(len(blend) + len(inputs) * len(prior))])
        # Leaving a sample out makes its class rarer, so a negative weight would find a signal in noise.
        lowest = np.full(len(start), -np.inf)
        lowest[0] = lowest[2 : 2 + len(blend)] = 0
        options = {"ftol": 1e-12, "gtol": 1e-5 if len(classes) < 1000 else 0.1}  # of a sum over the samples
        best = minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(lowest, np.inf), options=options
        )
        gain = (-targets.sum(axis=1) @ log_prior - best.fun) * count / max(len(classes), 1)
        return cls(log_prior=log_prior, blend=blend, parameters=best.x, trust=trust_in(gain))

    def __call__(self, predictions: Array) -> Array:
        (scale, prior_scale), extra, mixing = np.split(self.parameters, [2, 2 + len(self.blend)])
        mixing = mixing.reshape(-1, len(self.log_prior))
        logits = predictions @ (scale * self.blend + extra) + (predictions @ self.blend) @ mixing[:-1]
        found = softmax(logits + _INTERCEPT * mixing[-1] + prior_scale * self.log_prior, axis=1)
        return self.trust * found + (1 - self.trust) * np.exp(self.log_prior)


def softened(classes: Array, prior: Array, count: float) -> Array:
    """One-hot rows with a little doubt: n samples without an error do not show an error rate far below 1 / n."""
    doubt = 1 / (count + 2)
    return (1 - doubt) * np.eye(len(prior))[classes] + doubt * prior


def class_weights(asked: Any, shares: Array, class_names: Any) -> Array:
    """Each class's factor, from the option ``class_weight``."""
    names = np.asarray(class_names).tolist()
    if asked is None or asked == "balanced":
        return np.ones(len(shares)) if asked is None else 1 / (len(shares) * shares)
    if not isinstance(asked, Mapping):
        raise ValueError(f"{mention('class_weight')} takes 'balanced' or a weight by class; got {asked!r}.")
    by_name = {as_text(name): weight for name, weight in asked.items()}
    unknown, lacking = by_name.keys() - map(as_text, names), set(map(as_text, names)) - by_name.keys()
    if unknown and lacking:  # otherwise it may name a class that one fold of a cross-validation lacks
        raise ValueError(f"{mention('class_weight')} names {min(unknown)!r}, but the classes are {names}.")
    weights = np.array([by_name.get(as_text(name), 1) for name in names], float)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"{mention('class_weight')} takes weights above zero; got {asked!r}.")
    return weights


def reweighted(probabilities: Array, weights: Array) -> Array:
    """The probabilities if each class were ``weights`` times as common: Bayes' rule."""
    weighted = probabilities * weights
    return weighted / weighted.sum(axis=1, keepdims=True)
