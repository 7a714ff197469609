"""From scores to probabilities that mean what they say, and from those to a user's class weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from mvframe.plugin import Array, Data, mention

_MIXING_PENALTY = 0.1
_INTERCEPT = 0.3  # as a score, it is penalised like the others


@attrs.frozen(kw_only=True, eq=False)
class Calibration:
    """A logistic regression on held-out class scores, drawn towards a plain scaling of each class's own score."""

    log_prior: Array
    parameters: Array  # the scale of the scores, that of the prior, and a matrix that mixes the scores

    @classmethod
    def fit(cls, scores: Array, classes: Array, prior: Array) -> Calibration:
        targets, log_prior, inputs = softened(classes, prior), np.log(prior), _with_intercept(scores)

        def loss(parameters: Array) -> tuple[float, Array]:
            logs = log_softmax(cls(log_prior=log_prior, parameters=parameters)._logits(scores), axis=1)
            errors, mixing = np.exp(logs) - targets, parameters[2:]
            scales = [np.sum(errors * scores), errors.sum(axis=0) @ log_prior]
            gradient = np.concatenate([scales, (inputs.T @ errors).ravel() + _MIXING_PENALTY * mixing])
            return _MIXING_PENALTY * (mixing @ mixing) / 2 - np.sum(targets * logs), gradient

        start = np.concatenate([[5, 1], np.zeros(inputs.shape[1] * len(prior))])
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-12})
        return cls(log_prior=log_prior, parameters=best.x)

    def __call__(self, scores: Array) -> Array:
        return softmax(self._logits(scores), axis=1)

    def _logits(self, scores: Array) -> Array:
        mixing = self.parameters[2:].reshape(-1, len(self.log_prior))
        scaled = self.parameters[0] * scores + self.parameters[1] * self.log_prior
        return scaled + _with_intercept(scores) @ mixing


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
