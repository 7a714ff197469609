"""Classes, numbers and survival, from experts that are weighed by how well they predict left-out samples."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.plugin import Array, Classifier, Data, Matrix, Regressor, State, SurvivalModel
from mvframe_supervised import committee, released
from mvframe_supervised.blending import by_pattern, usable
from mvframe_supervised.calibration import Calibration, class_weights, reweighted
from mvframe_supervised.committee import Committee
from mvframe_supervised.covariates import WithClinical
from mvframe_supervised.novelty import Usual, class_centres
from mvframe_supervised.outcomes import Classes, Numbers, Outcome, Times, reach


class Stacking(WithClinical):
    """What the three methods share."""

    described_as: ClassVar[str] = "a stack of ridge regressions (Breiman 1996, Machine Learning 24:49)"
    accepts_sparse: ClassVar[bool] = True

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return (released if "trial" in state else committee).encode(state, view, block)

    def _committee(self, data: Data, outcome: Outcome) -> tuple[Committee, dict[str, Any]]:
        """The experts, and the part of the state that says what each view is worth."""
        clinical, state = self.clinical_part(data)
        fitted = Committee.fit(self, data, outcome.known, outcome.targets, outcome.strata, clinical)
        return fitted, state | fitted.trial.worth(outcome, len(data.views))


class Stack(Stacking, Classifier):
    """Learns known classes from all the views, and gives calibrated probabilities.

    It fits a straight and a curved ridge regression to each view and to the joined views, and blends them by their
    predictions of left-out samples: anew for each combination of views that a sample has. Unlabelled samples count
    in the scaling, and in batches and links.

    Parameters
    ----------
    class_weight : "balanced" or dict, optional
        Gives the probabilities as if all classes were equally common, or each that many times as common.
    clinical : str or list of str, optional
        Columns of ``obs`` that predict beside the views, and are not shrunk. See ``added_value_``.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> Stack().fit([x], np.where(x[:, 0] > 0, "up", "down")).predict([2 * np.eye(1, 4)]).tolist()
    ['up']
    """

    class_weight: Any = None

    def learn(self, data: Data, /) -> State:
        outcome = Classes.of(data)
        weights = class_weights(self.class_weight, outcome.prior, data.class_names)
        fitted, state = self._committee(data, outcome)
        trial, classes = fitted.trial, outcome.classes[fitted.trial.rows]
        centres, closeness = zip(
            *(class_centres(trial, fitted.codes, v) for v in range(len(data.views))), strict=True
        )
        state |= fitted.state(centres)
        for record in state["blends"]:
            rows = trial.rows_for(pattern := record["pattern"])
            predictions = trial.predictions[rows]
            blend = trial.sums(rows).blend(usable(trial.needs, pattern))[0]
            if not pattern.all():  # this one may serve other patterns too, so it knows only the blended score
                predictions, blend = predictions @ blend[:, None], np.ones(1)
            calibration = Calibration.fit(predictions, blend, classes[rows], outcome.prior, trial.count(rows))
            record["calibration"] = attrs.asdict(calibration)
        usual = Usual.of(np.column_stack(closeness), classes, len(weights), false_alarms=0.01)
        has_centre = np.column_stack([own.any(axis=0) for own in centres])
        return state | {"weights": weights, "usual": attrs.asdict(usual), "has_centre": has_centre}

    def worth_of_views(self, state: State, /) -> dict[str, list[float]]:
        return released.view_worth(state) if "trial" in state else state["view_worth"]

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        found = (released.probabilities if "trial" in state else _probabilities)(state, codes, present)
        return reweighted(found, state["weights"])

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        if "trial" in state:
            return released.novel(state, codes, present)
        best = _probabilities(state, codes, present).argmax(axis=1)
        columns = np.arange(len(best)), best - len(state["weights"])
        closeness = np.column_stack([own[columns] for own in codes[: present.shape[1]]])
        return Usual(**state["usual"]).flags(
            np.where(present & state["has_centre"][best], closeness, np.nan), best
        )


class Regress(Stacking, Regressor):
    """Predicts a number from all the views, with an interval, by the experts of `Stack`.

    An interval spans the errors that were made on left-out samples with the same views.

    Parameters
    ----------
    clinical : str or list of str, optional
        Columns of ``obs`` that predict beside the views, and are not shrunk. See ``added_value_``.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> Regress().fit([x], 50 + 10 * x[:, 0] + x[:, 1]).predict([np.eye(1, 4)]).round().tolist()
    [60.0]
    """

    def learn(self, data: Data, /) -> State:
        outcome = Numbers.of(data)
        fitted, state = self._committee(data, outcome)
        trial, state = fitted.trial, state | fitted.state()
        for record in state["blends"]:
            rows = trial.rows_for(record["pattern"])
            scores = trial.held_out(record["pattern"], rows)
            record["errors"] = outcome.errors(trial.rows[rows], scores, trial.resampling[rows])
        return state | {"mean": outcome.mean, "spread": outcome.spread}

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        scores = by_pattern(state, *_predictions(state, codes, present), lambda scores, _: scores)
        return state["mean"] + state["spread"] * scores[:, 0]

    def interval(self, state: State, codes: Sequence[Array], present: Array, level: float, /) -> Array:
        def ends(scores: Array, record: State) -> Array:
            return (
                state["mean"] + state["spread"] * scores + reach(record["errors"], level) * np.array([-1, 1])
            )

        return by_pattern(state, *_predictions(state, codes, present), ends)


class Risk(Stacking, SurvivalModel):
    """Predicts the risk of an event, and a survival curve, by the experts of `Stack`.

    The experts learn who had the event earlier than expected. A Cox model on their predictions of left-out samples
    turns the blend into a log hazard ratio.

    Parameters
    ----------
    clinical : str or list of str, optional
        Columns of ``obs`` that predict beside the views, and are not shrunk. See ``added_value_``.

    Examples
    --------
    >>> import mvframe
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> views = mvframe.Views([x], obs={"days": 100 * np.exp(-x[:, 0]), "died": x[:, 1] > -1})
    >>> Risk(time="days", event="died").fit(views).score(views) > 0.9
    True
    """

    def learn(self, data: Data, /) -> State:
        outcome = Times.of(data)
        fitted, state = self._committee(data, outcome)
        trial, state = fitted.trial, state | fitted.state()
        for record in state["blends"]:
            rows = trial.rows_for(record["pattern"])
            scores = (
                trial.predictions[rows] @ trial.sums(rows).blend(usable(trial.needs, record["pattern"]))[0]
            )
            record["slope"], baseline = outcome.cox(trial.rows[rows], scores, trial.count(rows))
            baseline = state.setdefault("baseline", baseline)  # that of the samples with all views serves all
            record["offset"] = outcome.offset(trial.rows[rows], record["slope"] * scores[:, 0], baseline)
        return state

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        found = _predictions(state, codes, present)
        return by_pattern(
            state, *found, lambda scores, record: record["slope"] * scores[:, 0] + record["offset"]
        )


def _predictions(state: State, codes: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """The experts' predictions, and which sources each sample has."""
    if "clinical" in state:
        present = np.column_stack([present, ~np.isnan(codes[-1][:, 0])])
        codes = [*codes[:-1], committee.encode(state, -1, np.nan_to_num(codes[-1]))]
    return committee.predictions(state, codes), present


def _probabilities(state: State, codes: Sequence[Array], present: Array) -> Array:
    predictions, present = _predictions(state, codes, present)
    probabilities = Calibration(**state["blends"][0]["calibration"])(predictions)
    if (partial := ~present.all(axis=1)).any():
        probabilities[partial] = by_pattern(
            state,
            predictions[partial],
            present[partial],
            lambda scores, record: Calibration(**record["calibration"])(scores[..., None]),
        )
    return probabilities
