"""A classifier that weighs each view by how well it predicts held-out samples."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.plugin import Array, Classifier, Data, Matrix, State
from mvframe_supervised import experts
from mvframe_supervised.calibration import Calibration, class_shares, class_weights, reweighted
from mvframe_supervised.experts import Committee, Trial, patterns
from mvframe_supervised.novelty import class_standards, closeness, exceeds_usual

_SAMPLES_PER_PARAMETER = 10  # of a calibration, which has one for each pair of classes


class Stack(Classifier):
    """Learns known classes from all the views, and gives calibrated probabilities.

    It fits a kernel ridge regression to each view and two to the joined views, and blends them by their
    leave-one-out predictions: anew for each combination of views that a sample has. Unlabelled samples count in
    the scaling, and in batches and links.

    Parameters
    ----------
    class_weight : "balanced" or dict, optional
        Gives the probabilities as if all classes were equally common, or each that many times as common.

    Attributes
    ----------
    classes_ : array
        The classes, in the order of the columns of `predict_proba`.
    view_worth_ : data frame
        For each view, the leave-one-out accuracy with it ``alone``, ``without`` it, and ``with_all`` views.
    """

    allows_missing: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    class_weight: Any = None

    def learn(self, data: Data, /) -> State:
        classes, weights = data.classes(), class_weights(self.class_weight, data)
        prior, known = class_shares(classes), classes >= 0
        targets = np.eye(len(prior))[classes[known]] - prior
        committee = Committee.fit(
            data, known, targets, (["gaussian"], ["cosine", "gaussian"]), classes[known]
        )
        state = {**committee.state, "prior": prior, "weights": weights}
        state["usual"] = attrs.asdict(_Usual.of(committee, classes))
        state["complete"] = attrs.asdict(_Judge.fit(state, np.ones(len(data.views), bool)))
        return state

    def worth_of_views(self, state: State, /) -> dict[str, list[float]]:
        return _view_worth(state)

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return experts.encode(state, view, block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return reweighted(_probabilities(state, codes, present), state["weights"])

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        usual, trial = _Usual(**state["usual"]), Trial(**state["trial"])
        best = _probabilities(state, codes, present).argmax(axis=1)
        shortfalls, flags = usual.shortfalls(codes, best), np.zeros(len(present), bool)
        for pattern, rows in patterns(present):
            known = _strangeness(usual.held_out[trial.rows_for(pattern)], pattern)
            flags[rows] = exceeds_usual(_strangeness(shortfalls[rows], pattern), known)
        return flags


@attrs.frozen(kw_only=True, eq=False)
class _Judge:
    """Turns the experts' predictions into probabilities, for samples with one combination of views."""

    usable: Array  # the experts that need no other view
    calibration: dict[str, Array]

    @classmethod
    def fit(cls, state: State, pattern: Array) -> "_Judge":
        if pattern.all() and "complete" in state:
            return cls(**state["complete"])
        trial = Trial(**state["trial"])
        rows, usable = trial.rows_for(pattern), trial.usable(pattern)
        predictions, classes = trial.predictions[rows][..., usable], trial.targets[rows].argmax(axis=1)
        calibration = Calibration.fit(predictions, trial.blend(pattern)[usable], classes, state["prior"])
        return cls(usable=usable, calibration=attrs.asdict(calibration))

    def __call__(self, predictions: Array) -> Array:
        return Calibration(**self.calibration)(predictions[..., self.usable])


@attrs.frozen(kw_only=True, eq=False)
class _Usual:
    """How close, in each view, the members of each class are to their nearest peers."""

    landmark_classes: Array
    landmark_present: Array
    means: Array
    spreads: Array
    held_out: Array  # the shortfalls of the trial's samples

    @classmethod
    def of(cls, committee: Committee, classes: Array) -> "_Usual":
        own, theirs = classes[committee.trial_rows], classes[committee.landmark_rows]
        present = np.array([landmarks.present for landmarks in committee.by_view])
        is_peer = (own[:, None] == theirs) & (committee.trial_rows[:, None] != committee.landmark_rows)
        values = np.where(
            committee.trial.present, _closeness(committee.trial_codes, is_peer, present), np.nan
        )
        means, spreads = class_standards(values, own, classes.max() + 1)
        return cls(
            landmark_classes=theirs,
            landmark_present=present,
            means=means,
            spreads=spreads,
            held_out=(means[own] - values) / spreads[own],
        )

    def shortfalls(self, codes: Sequence[Array], classes: Array) -> Array:
        """By how many standard deviations each view of each sample is less close to a class than its members are."""
        values = _closeness(codes, classes[:, None] == self.landmark_classes, self.landmark_present)
        return (self.means[classes] - values) / self.spreads[classes]


def _closeness(codes: Sequence[Array], is_peer: Array, present: Array) -> Array:
    return np.column_stack(
        [closeness(x[:, :-1], is_peer & has) for x, has in zip(codes, present, strict=True)]
    )


def _strangeness(shortfalls: Array, pattern: Array) -> Array:
    return np.sum(np.fmax(shortfalls[:, pattern], 0) ** 2, axis=1)


def _probabilities(state: State, codes: Sequence[Array], present: Array) -> Array:
    predictions = experts.predictions(state, codes, present)
    probabilities = np.empty(predictions.shape[:2])
    for pattern, rows in patterns(present):
        probabilities[rows] = _Judge.fit(state, pattern)(predictions[rows])
    return probabilities


def _view_worth(state: State) -> dict[str, list[float]]:
    """All on the same samples where that is possible, so that the figures can be compared."""
    trial = Trial(**state["trial"])
    every = np.ones(trial.present.shape[1], bool)

    def accuracy(pattern: Array) -> float:
        rows = trial.rows_for(every) & trial.rows_for(pattern if pattern.any() else every)
        if not rows.any():
            return np.nan
        best = (
            _held_out_classes(trial, rows, pattern, state["prior"])
            if pattern.any()
            else state["prior"].argmax()
        )
        return float(np.mean(best == trial.targets[rows].argmax(axis=1)))

    singles = np.eye(len(every), dtype=bool)
    return {
        "alone": [accuracy(own) for own in singles],
        "without": [accuracy(~own) for own in singles],
        "with_all": [accuracy(every)] * len(every),
    }


def _held_out_classes(trial: Trial, rows: Array, pattern: Array, prior: Array) -> Array:
    """A calibration would flatter its own samples, so each half gets the other's. Few samples get none."""
    usable = trial.usable(pattern)
    predictions, blend = trial.predictions[rows][..., usable], trial.blend(pattern)[usable]
    classes, scores = trial.targets[rows].argmax(axis=1), prior + predictions @ blend
    if len(classes) >= _SAMPLES_PER_PARAMETER * len(prior) ** 2:
        is_odd = np.argsort(np.argsort(classes, kind="stable")) % 2 == 1
        for half in (is_odd, ~is_odd):
            scores[half] = Calibration.fit(predictions[~half], blend, classes[~half], prior)(
                predictions[half]
            )
    return scores.argmax(axis=1)
