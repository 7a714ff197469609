"""Predicting with the "stack" and "translate" models of files of format 2, which hold their training samples."""

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.plugin import Array, Matrix, Resampling, State
from mvframe_supervised.blending import Trial, blended, patterns, usable
from mvframe_supervised.calibration import Calibration
from mvframe_supervised.novelty import limit_of
from mvframe_supervised.spaces import Sphere


def encode(state: State, view: int, block: Matrix) -> Array:
    """The cosines with the stored samples and, last, the relative length."""
    own = state["by_view"][view]
    sphere = Sphere(centre=own["centre"], lift=own["lift"], usual_length=own["usual_length"])
    cosines = sphere.cosines(block, own["rows"]) * own["present"]
    return np.column_stack([cosines, sphere.lengths(block) / sphere.usual_length])


def scores(state: State, codes: Sequence[Array], present: Array) -> Array:
    trial, predictions = _trial(state, is_pooled=False), _predictions(state, codes, present)
    found = np.empty(predictions.shape[:2])
    for pattern, rows in patterns(present):
        weights = trial.sums(trial.rows_for(pattern)).blend(usable(trial.needs, pattern))
        found[rows] = blended(predictions[rows], weights)
    return found


def probabilities(state: State, codes: Sequence[Array], present: Array) -> Array:
    trial, predictions = _trial(state, is_pooled=True), _predictions(state, codes, present)
    found = np.empty(predictions.shape[:2])
    for pattern, rows in patterns(present):
        tried, experts = trial.rows_for(pattern), usable(trial.needs, pattern)
        if pattern.all():
            calibration = Calibration(**state["complete"]["calibration"])
        else:
            blend, classes = trial.sums(tried).blend(experts)[0, experts], trial.targets[tried].argmax(axis=1)
            calibration = Calibration.fit(
                trial.predictions[tried][..., experts], blend, classes, state["prior"], len(classes)
            )
        found[rows] = attrs.evolve(calibration, trust=1)(predictions[rows][..., experts])
    return found


def novel(state: State, codes: Sequence[Array], present: Array) -> Array:
    usual, trial = state["usual"], _trial(state, is_pooled=True)
    best, closeness = probabilities(state, codes, present).argmax(axis=1), []
    for own, has in zip(codes, usual["landmark_present"], strict=True):
        cosines = np.where((best[:, None] == usual["landmark_classes"]) & has, own[:, :-1], -np.inf)
        closeness.append(np.ma.masked_invalid(np.sort(cosines)[:, -3:]).mean(axis=1).filled(np.nan))
    shortfalls = (usual["means"][best] - np.column_stack(closeness)) / usual["spreads"][best]
    flags = np.zeros(len(present), bool)
    for pattern, rows in patterns(present):
        new, known = (
            np.sum(np.fmax(own[:, pattern], 0) ** 2, axis=1)
            for own in (shortfalls[rows], usual["held_out"][trial.rows_for(pattern)])
        )
        flags[rows] = new > limit_of(known)
    return flags


def view_worth(state: State) -> dict[str, list[float]]:
    """As that release gave it: the blend has seen the samples that it is scored on, which flatters a small study."""
    trial, prior = _trial(state, is_pooled=True), state["prior"]
    singles = np.eye(trial.present.shape[1], dtype=bool)
    every = np.ones(len(singles), bool)

    def accuracy(pattern: Array) -> float:
        rows = trial.rows_for(every) & trial.rows_for(pattern if pattern.any() else every)
        classes, experts = trial.targets[rows].argmax(axis=1), usable(trial.needs, pattern)
        if not (pattern.any() and rows.any()):
            return float(np.mean(classes == prior.argmax())) if rows.any() else np.nan
        predictions = trial.predictions[rows][..., experts]
        blend = trial.sums(trial.rows_for(pattern)).blend(experts)[0, experts]
        scores, is_odd = prior + predictions @ blend, np.argsort(np.argsort(classes, kind="stable")) % 2 == 1
        for half in (is_odd, ~is_odd) if len(classes) >= 10 * len(prior) ** 2 else ():
            other = Calibration.fit(predictions[~half], blend, classes[~half], prior, np.sum(~half))
            scores[half] = attrs.evolve(other, trust=1)(predictions[half])
        return float(np.mean(scores.argmax(axis=1) == classes))

    return {
        "alone": list(map(accuracy, singles)),
        "without": list(map(accuracy, ~singles)),
        "with_all": [accuracy(every)] * len(every),
    }


def _trial(state: State, is_pooled: bool) -> Trial:
    alone = Resampling(np.arange(len(state["trial"]["targets"])))
    return Trial(**state["trial"], rows=alone.groups, resampling=alone, is_pooled=is_pooled, folds=[])


def _predictions(state: State, codes: Sequence[Array], present: Array) -> Array:
    found = []
    for expert in state["experts"]:
        kernel = np.zeros((len(present), len(expert["landmarks"])))
        for v, lengths in zip(expert["views"], expert["lengths"], strict=True):
            cosines = codes[v].take(expert["landmarks"], axis=1) / len(expert["views"])
            kernel += cosines * lengths * codes[v][:, -1:] if expert["shape"] == "linear" else cosines
        if expert["shape"] == "gaussian":
            kernel = np.exp((kernel - 1) / expert["bandwidth"])
        found.append(kernel @ expert["coefficients"])
    return np.stack(found, axis=-1)
