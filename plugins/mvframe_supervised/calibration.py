"""From scores to probabilities that mean what they say, and from those to a user's class weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax, softmax

from mvframe.plugin import Array, Data, mention

_PENALTY = 0.1
_INTERCEPT = 0.3  # as a score, it is penalised like the others


@attrs.frozen(kw_only=True, eq=False)
class Calibration:
    """A logistic regression on the experts' held-out scores, drawn towards a plain scaling of their ``blend``.

    The blend has the least squared error, which is a safe start with few samples. With many, the likelihood shows
    which experts decide best, and gives them more weight.
    """

    log_prior: Array
    blend: Array
    parameters: (
        Array  # the scale of the blend, that of the prior, each expert's extra weight, a mixing matrix
    )

    @classmethod
    def fit(cls, predictions: Array, blend: Array, classes: Array, prior: Array) -> Calibration:
        """``predictions`` is samples x classes x experts."""
        targets, log_prior, scores = softened(classes, prior), np.log(prior), predictions @ blend
        inputs, by_expert = _with_intercept(scores), predictions.reshape(-1, len(blend))

        def loss(parameters: Array) -> tuple[float, Array]:
            model, free = cls(log_prior=log_prior, blend=blend, parameters=parameters), parameters[2:]
            logs = log_softmax(model._logits(predictions), axis=1)
            errors = np.exp(logs) - targets
            scales = [np.sum(errors * scores), errors.sum(axis=0) @ log_prior]
            slopes = np.concatenate([errors.ravel() @ by_expert, (inputs.T @ errors).ravel()])
            gradient = np.concatenate([scales, slopes + _PENALTY * free])
            return _PENALTY * (free @ free) / 2 - np.sum(targets * logs), gradient

        start = np.concatenate([[5, 1], np.zeros(len(blend) + inputs.shape[1] * len(prior))])
        # Leaving a sample out makes its class rarer, so a negative weight would find a signal in noise.
        lowest = np.full(len(start), -np.inf)
        lowest[0] = lowest[2 : 2 + len(blend)] = 0
        best = minimize(
            loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(lowest, np.inf), options={"ftol": 1e-12}
        )
        return cls(log_prior=log_prior, blend=blend, parameters=best.x)

    def __call__(self, predictions: Array) -> Array:
        return softmax(self._logits(predictions), axis=1)

    def _logits(self, predictions: Array) -> Array:
        (scale, prior_scale), extra, mixing = np.split(self.parameters, [2, 2 + len(self.blend)])
        mixed = _with_intercept(predictions @ self.blend) @ mixing.reshape(-1, len(self.log_prior))
        return predictions @ (scale * self.blend + extra) + prior_scale * self.log_prior + mixed


def softened(classes: Array, prior: Array) -> Array:
    """One-hot rows with a little doubt: n samples without an error do not show an error rate far below 1 / n."""
    doubt = 1 / (len(classes) + 2)
    return (1 - doubt) * np.eye(len(prior))[classes] + doubt * prior


def class_shares(classes: Array) -> Array:
    return np.bincount(classes[classes >= 0]) / np.count_nonzero(classes >= 0)


def class_weights(asked: Any, data: Data) -> Array:
    """Each class's factor, from the option ``class_weight``."""
    shares, names = class_shares(data.classes()), np.asarray(data.class_names).tolist()
    if asked is None or asked == "balanced":
        return np.ones(len(shares)) if asked is None else 1 / (len(shares) * shares)
    if not isinstance(asked, Mapping):
        raise ValueError(f"{mention('class_weight')} takes 'balanced' or a weight by class; got {asked!r}.")
    by_name = {_as_text(name): weight for name, weight in asked.items()}
    unknown, lacking = by_name.keys() - map(_as_text, names), set(map(_as_text, names)) - by_name.keys()
    if unknown and lacking:  # otherwise it may name a class that one fold of a cross-validation lacks
        raise ValueError(f"{mention('class_weight')} names {min(unknown)!r}, but the classes are {names}.")
    weights = np.array([by_name.get(_as_text(name), 1) for name in names], float)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"{mention('class_weight')} takes weights above zero; got {asked!r}.")
    return weights


def reweighted(probabilities: Array, weights: Array) -> Array:
    """The probabilities if each class were ``weights`` times as common: Bayes' rule."""
    weighted = probabilities * weights
    return weighted / weighted.sum(axis=1, keepdims=True)


def _as_text(name: object) -> str:
    """The command line gives every class as text, and labels with gaps turn 1 into 1.0."""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def _with_intercept(scores: Array) -> Array:
    return np.column_stack([scores, np.full(len(scores), _INTERCEPT)])
