"""Classes, numbers and survival, from experts that are weighed by how well they predict left-out samples."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Array, Classifier, Data, Matrix, Regressor, State, SurvivalModel
from mvframe_supervised import committee, released
from mvframe_supervised.blending import blended_by_pattern, usable
from mvframe_supervised.calibration import Calibration, class_weights, reweighted
from mvframe_supervised.committee import Committee
from mvframe_supervised.covariates import Clinical, clinical_part, removed_columns
from mvframe_supervised.novelty import Usual, class_centres
from mvframe_supervised.outcomes import Classes, Numbers, Outcome, Times, reach


class Stacking:
    """What the three methods share."""

    described_as: ClassVar[str] = "a stack of ridge regressions (Breiman 1996, Machine Learning 24:49)"
    allows_missing: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return committee.encode(state, view, block)

    def encode_obs(self, state: State, obs: pd.DataFrame, /) -> Array | None:
        return Clinical(**state["clinical"])(obs) if "clinical" in state else None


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
    clinical: Any = None

    def learn(self, data: Data, /) -> State:
        outcome = Classes.of(data)
        weights = class_weights(self.class_weight, outcome.prior, data.class_names)
        fitted, state = _fit(self, data, outcome)
        trial, classes, count = fitted.trial, outcome.classes[fitted.rows], len(outcome.prior)

        def calibrated(predictions: Array, blend: Array, rows: Array) -> State:
            return attrs.asdict(
                Calibration.fit(predictions, blend, classes[rows], outcome.prior, trial.count(rows))
            )

        for record in state["blends"]:
            rows = trial.rows_for(record["pattern"])
            record["calibration"] = calibrated(
                trial.blended(record["pattern"], rows)[..., None], np.ones(1), rows
            )
        rows = trial.rows_for(every := np.ones(trial.present.shape[1], bool))
        complete = calibrated(
            trial.predictions[rows], trial.sums(rows).blend(usable(trial.needs, every))[0], rows
        )
        centres, closeness = zip(
            *(
                class_centres(
                    fitted.coordinates[v], trial.present[:, v], classes, trial.resampling.groups, count
                )
                for v in range(len(data.views))
            ),
            strict=True,
        )
        return (
            state
            | fitted.state(centres)
            | {
                "complete": complete,
                "weights": weights,
                "usual": attrs.asdict(
                    Usual.of(np.column_stack(closeness), classes, count, false_alarms=0.01)
                ),
                "has_centre": np.column_stack([own.any(axis=0) for own in centres]),
            }
        )

    def worth_of_views(self, state: State, /) -> dict[str, list[float]]:
        return released.view_worth(state) if "trial" in state else state["view_worth"]

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return (released if "trial" in state else committee).encode(state, view, block)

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
    >>> Regress().fit([x], 50 + 10 * x[:, 0]).predict([np.eye(1, 4)]).round().tolist()
    [60.0]
    """

    clinical: Any = None

    def learn(self, data: Data, /) -> State:
        outcome = Numbers.of(data)
        fitted, state = _fit(self, data, outcome)
        for record in state["blends"]:
            rows = fitted.trial.rows_for(record["pattern"])
            scores = fitted.trial.held_out(record["pattern"], rows)
            record["errors"] = outcome.errors(fitted.rows[rows], scores, fitted.trial.resampling[rows])
        return state | fitted.state() | {"mean": outcome.mean, "spread": outcome.spread}

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        values = np.empty(len(present))
        for rows, scores, _ in blended_by_pattern(state, *_predictions(state, codes, present)):
            values[rows] = state["mean"] + state["spread"] * scores[:, 0]
        return values

    def interval(self, state: State, codes: Sequence[Array], present: Array, level: float, /) -> Array:
        ends = np.empty((len(present), 2))
        for rows, scores, record in blended_by_pattern(state, *_predictions(state, codes, present)):
            ends[rows] = (
                state["mean"] + state["spread"] * scores + reach(record["errors"], level) * np.array([-1, 1])
            )
        return ends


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

    clinical: Any = None

    def learn(self, data: Data, /) -> State:
        outcome = Times.of(data)
        fitted, state = _fit(self, data, outcome)
        for record in sorted(state["blends"], key=lambda own: -own["pattern"].sum()):
            rows = fitted.trial.rows_for(record["pattern"])
            scores = fitted.trial.blended(record["pattern"], rows)
            record["slope"], baseline = outcome.cox(fitted.rows[rows], scores, fitted.trial.count(rows))
            baseline = state.setdefault("baseline", baseline)  # that of the samples with all views serves all
            record["offset"] = outcome.offset(fitted.rows[rows], record["slope"] * scores[:, 0], baseline)
        return state | fitted.state()

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        risks = np.empty(len(present))
        for rows, scores, record in blended_by_pattern(state, *_predictions(state, codes, present)):
            risks[rows] = record["slope"] * scores[:, 0] + record["offset"]
        return risks


def _fit(model: Stack | Regress | Risk, data: Data, outcome: Outcome) -> tuple[Committee, State]:
    """The experts, and the part of the state that says how to blend them and what each view is worth."""
    clinical, state = clinical_part(data, model.clinical)
    fitted = Committee.fit(
        data,
        outcome.known,
        outcome.targets,
        fixed=removed_columns(data, model.batch, model.adjust),
        clinical=clinical,
        of_classes=isinstance(outcome, Classes),
        strata=outcome.strata,
        verbose=model.verbose,
    )
    worth = fitted.trial.worth(outcome, fitted.rows, len(data.views))
    return fitted, state | worth | {"blends": fitted.trial.blends()}


def _predictions(state: State, codes: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """The experts' predictions, and which sources each sample has."""
    if "clinical" in state:
        present = np.column_stack([present, ~np.isnan(codes[-1][:, 0])])
        codes = [*codes[:-1], committee.encode(state, -1, np.nan_to_num(codes[-1]))]
    return committee.predictions(state, codes), present


def _probabilities(state: State, codes: Sequence[Array], present: Array) -> Array:
    predictions, present = _predictions(state, codes, present)
    probabilities = Calibration(**state["complete"])(predictions)
    partial = np.flatnonzero(~present.all(axis=1))
    for rows, scores, record in blended_by_pattern(state, predictions[partial], present[partial]):
        probabilities[partial[rows]] = Calibration(**record["calibration"])(scores[..., None])
    return probabilities
