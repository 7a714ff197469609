"""Classes, numbers and survival from only a few of the features."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri, softmax
from scipy.stats import chi2

from mvframe.numerics import dense, sample_rows
from mvframe.plugin import (
    Array,
    Data,
    Matrix,
    Regressor,
    Resampling,
    Selecting,
    Selector,
    State,
    SurvivalModel,
    mention,
    option,
    whole,
)
from mvframe_supervised.calibration import class_weights, reweighted, softened
from mvframe_supervised.choosing import Discriminant, Linear, choose_features, columns_of, split_by_view
from mvframe_supervised.covariates import Clinical, clinical_part
from mvframe_supervised.novelty import Usual, limit_of
from mvframe_supervised.outcomes import Classes, Numbers, Outcome, Times, reach
from mvframe_supervised.scores import added_value, independent_count

_DEFAULT_FEATURES = 20  # about what one targeted assay measures
_MOST_FEATURES = 2000  # a panel's covariance is held, and solved for each combination of views
_FOLDS = 10  # so that "chosen in 7 of 10" can be told from luck, and the folds are nearly the whole fit
_CHOOSING_ROWS = 5000  # further rows hardly change which features lead

Predict = Callable[[Array, Array, Array, Array], Array]


@attrs.frozen(kw_only=True, eq=False)
class _Choice:
    """A panel, and what a cross-validation that repeats the choice makes of the ``rows`` of an outcome."""

    state: State
    rows: Array
    resampling: Resampling
    held_out: Array
    count: float  # of independent samples


class Panelling:
    """What the three methods share."""

    described_as: ClassVar[str] = "a linear model on features chosen by forward ridge regression"
    allows_missing: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = True

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return dense(block)

    def encode_obs(self, state: State, obs: pd.DataFrame, /) -> Array | None:
        return Clinical(**state["clinical"])(obs) if "clinical" in state else None


class Panel(Panelling, Selector):
    """Picks a few features across the views, and then classifies by those alone.

    Features are added one at a time, each for what it adds to the others. The classifier is a linear
    discriminant analysis. Its probabilities are calibrated by a cross-validation that repeats the choice.

    Parameters
    ----------
    n_features : int, optional
        The size of the panel. None takes 20, or all the features if there are fewer.
    class_weight : "balanced" or dict, optional
        Counts all classes equally, or each by its weight, in the choice and in the probabilities.
    clinical : str or list of str, optional
        Columns of ``obs`` that predict beside the panel, which is chosen to add to them. See ``added_value_``.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> Panel(n_features=1).fit([x], x[:, 2] > 0).features_["feature"].tolist()
    [2]
    """

    n_features: int | None = option(None, whole(1, also=(None,)))
    class_weight: Any = None
    clinical: Any = None

    def choose(self, data: Data, /) -> State:
        outcome = Classes.of(data)
        prior, weights = outcome.prior, class_weights(self.class_weight, outcome.prior, data.class_names)

        def predict(values: Array, has: Array, train: Array, rows: Array) -> Array:
            model = Discriminant.fit(values[train], has[train], outcome.classes[rows[train]], len(prior))
            distances = model.distances(values[~train], has[~train])
            return np.column_stack([distances, _closeness(distances, has[~train])])

        # A small class counts for more than its size, but not for so much that chance would pick its markers.
        targets = outcome.targets * np.sqrt(weights / (prior + 1 / len(prior)))
        choice = _choose(
            self, data, outcome, targets, predict, lambda found: _posterior(found[:, :-1], prior, 1) - prior
        )
        distances, closeness = np.split(choice.held_out, [-1], axis=1)
        wanted = softened(outcome.classes[choice.rows], prior, choice.count)

        def loss(sharpness: float) -> float:
            return -np.sum(wanted * log_softmax(np.log(prior) - sharpness * distances / 2, axis=1))

        # Few features tell less than all, so twice the false alarms of "stack" are the price of finding much.
        usual = Usual.of(closeness, distances.argmin(axis=1), len(prior), false_alarms=0.02)
        sharpness = float(minimize_scalar(loss, bounds=(0, 2)).x)  # near 0 if the panel is noise
        return choice.state | {"sharpness": sharpness, "usual": attrs.asdict(usual)}

    def learn(self, data: Data, /) -> State:
        outcome = Classes.of(data)
        values, has, state = _training_columns(self, data, outcome)
        model = Discriminant.fit(values, has, outcome.classes, len(outcome.prior))
        return state | {
            "model": attrs.asdict(model),
            "prior": outcome.prior,
            "weights": class_weights(self.class_weight, outcome.prior, data.class_names),
            "slopes": model.slopes()[: sum(data.widths)],
            "sharpness": 1.0,  # until that from `choose` takes its place
        }

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        distances = Discriminant(**state["model"]).distances(*_columns(codes, present))
        return reweighted(_posterior(distances, state["prior"], state["sharpness"]), state["weights"])

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        values, has = _columns(codes, present)
        distances = Discriminant(**state["model"]).distances(values, has)
        if isinstance(state["usual"], dict):
            return Usual(**state["usual"]).flags(
                _closeness(distances, has)[:, None], distances.argmin(axis=1)
            )
        degrees = np.maximum(has.sum(axis=1), 1)  # a file of format 2
        return (distances.min(axis=1) - chi2.mean(degrees)) / chi2.std(degrees) > limit_of(state["usual"])


class RegressPanel(Panelling, Regressor, Selecting):
    """Picks a few features as `Panel` does, and predicts a number from those alone, with an interval.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> RegressPanel(n_features=1).fit([x], x[:, 2] + x[:, 0] / 3).features_["feature"].tolist()
    [2]
    """

    n_features: int | None = option(None, whole(1, also=(None,)))
    clinical: Any = None

    def choose(self, data: Data, /) -> State:
        outcome = Numbers.of(data)
        choice = _choose_linear(self, data, outcome)
        scores, targets = choice.held_out[:, 0], outcome.targets[choice.rows, 0]
        sums = np.array([scores * targets, scores**2])
        by_group = np.array([np.bincount(choice.resampling.groups, own) for own in sums])
        # The slope that corrects for the luck of the choice, and for each sample one from the other groups.
        slope, slopes = (
            np.clip(cross / (square + 1), 0, 2)
            for cross, square in (sums.sum(axis=1), sums.sum(axis=1, keepdims=True) - by_group)
        )
        errors = outcome.errors(
            choice.rows, (scores * slopes[choice.resampling.groups])[:, None], choice.resampling
        )
        return choice.state | {
            "slope": slope * outcome.spread,
            "errors": errors,
            "usual_loss": choice.held_out[:, 1].mean(),
        }

    def learn(self, data: Data, /) -> State:
        outcome = Numbers.of(data)
        return _learn_linear(self, data, outcome) | {"mean": outcome.mean}

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return (
            state["mean"] + state["slope"] * Linear(**state["model"]).predict(*_columns(codes, present))[:, 0]
        )

    def interval(self, state: State, codes: Sequence[Array], present: Array, level: float, /) -> Array:
        scores, loss = Linear(**state["model"]).predict(*_columns(codes, present)).T
        further = np.maximum(loss - state["usual_loss"], 0) * (state["slope"] * ndtri((1 + level) / 2)) ** 2
        half = np.sqrt(reach(state["errors"], level) ** 2 + further)
        return (state["mean"] + state["slope"] * scores)[:, None] + np.outer(half, [-1, 1])


class RiskPanel(Panelling, SurvivalModel, Selecting):
    """Picks a few features as `Panel` does, and predicts risk and survival from those alone.

    Examples
    --------
    >>> import mvframe
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> views = mvframe.Views([x], obs={"days": 100 * np.exp(x[:, 0] / 3 - x[:, 2]), "died": x[:, 1] > -1})
    >>> RiskPanel(time="days", event="died", n_features=1).fit(views).features_["feature"].tolist()
    [2]
    """

    n_features: int | None = option(None, whole(1, also=(None,)))
    clinical: Any = None

    def choose(self, data: Data, /) -> State:
        outcome = Times.of(data)
        choice = _choose_linear(self, data, outcome)
        slope, baseline = outcome.cox(choice.rows, choice.held_out, choice.count)
        return choice.state | {"slope": slope, "baseline": baseline}

    def learn(self, data: Data, /) -> State:
        return _learn_linear(self, data, Times.of(data))

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return state["slope"] * Linear(**state["model"]).predict(*_columns(codes, present))[:, 0]


AnyPanel = Panel | RegressPanel | RiskPanel


def _choose(
    model: AnyPanel,
    data: Data,
    outcome: Outcome,
    targets: Array,
    predict: Predict,
    as_scores: Callable[[Array], Array],
) -> _Choice:
    """``predict(values, has, train, rows)`` fits to the rows marked ``train``, and gives the others' results."""
    count, rows = (
        _count(model.n_features, sum(data.widths)),
        sample_rows(len(targets), _CHOOSING_ROWS, data.rng),
    )
    taken = np.flatnonzero(outcome.known)[rows]
    views, present, resampling = (
        [x.take(taken) for x in data.views],
        data.present[taken],
        data.resampling[taken],
    )
    clinical, nothing = clinical_part(data, model.clinical)[0], np.empty((len(rows), 0))
    given = nothing if clinical is None else clinical[taken]
    folds = resampling.folds(_FOLDS, np.random.default_rng(0), outcome.strata[rows])

    def choose(train: Array, count: int, given: Array) -> Array:
        fixed = np.column_stack([np.ones(len(rows)), np.nan_to_num(given)])[train]
        left = targets[rows[train]] - fixed @ np.linalg.lstsq(fixed, targets[rows[train]])[0]
        return choose_features([x[train] for x in views], present[train], left, count)

    def cross_validate(count: int, given: Array) -> tuple[Array, list[Array]]:
        trains = [~np.isin(np.arange(len(rows)), test) for test in folds]
        panels = [choose(train, count, given) for train in trains]
        found = [
            predict(*_beside(*columns_of(views, present, panel), given), train, rows)
            for train, panel in zip(trains, panels, strict=True)
        ]
        return np.vstack(found)[np.argsort(np.concatenate(folds))], panels

    chosen, (held_out, panels) = choose(np.ones(len(rows), bool), count, given), cross_validate(count, given)
    state: State = {
        "columns": split_by_view(chosen, data.widths),
        "frequencies": np.mean([np.isin(chosen, panel) for panel in panels], axis=0),
    }
    if clinical is not None:
        found = cross_validate(0, given)[0], cross_validate(count, nothing)[0], held_out
        has = ~np.isnan(given[:, 0])
        state["added_value"] = added_value(
            *(outcome.score(rows[has], as_scores(own[has]), resampling[has]) for own in found)
        )
    worth = independent_count(outcome.targets[rows], resampling.groups)
    return _Choice(state=state, rows=rows, resampling=resampling, held_out=held_out, count=worth)


def _choose_linear(model: AnyPanel, data: Data, outcome: Outcome) -> _Choice:
    targets = outcome.targets

    def predict(values: Array, has: Array, train: Array, rows: Array) -> Array:
        return Linear.fit(values[train], has[train], targets[rows[train]]).predict(
            values[~train], has[~train]
        )

    return _choose(model, data, outcome, targets, predict, lambda found: found)


def _learn_linear(model: AnyPanel, data: Data, outcome: Outcome) -> State:
    values, has, state = _training_columns(model, data, outcome)
    linear = Linear.fit(values, has, outcome.targets)
    # The slope of 1 stands until that from `choose` takes its place.
    return state | {
        "model": attrs.asdict(linear),
        "slopes": linear.slopes()[: sum(data.widths)],
        "slope": 1.0,
    }


def _count(asked: int | None, width: int) -> int:
    limit = min(width, _MOST_FEATURES)
    if asked is not None and asked > limit:
        raise ValueError(
            f"{mention('n_features', asked)} is too many: the views have {width:,} features, and a "
            f"panel takes at most {_MOST_FEATURES:,}."
        )
    return asked or min(_DEFAULT_FEATURES, limit)


def _training_columns(model: AnyPanel, data: Data, outcome: Outcome) -> tuple[Array, Array, State]:
    clinical, state = clinical_part(data, model.clinical)
    codes = [x.take() for x in data.views] + ([] if clinical is None else [clinical])
    values, has = _columns(codes, data.present)
    return values[outcome.known], has[outcome.known], state


def _columns(codes: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """The panel and any clinical columns side by side, and which of them each sample has."""
    views, clinical = codes[: present.shape[1]], codes[present.shape[1] :]
    values, has = columns_of(views, present, np.arange(sum(own.shape[1] for own in views)))
    return _beside(values, has, clinical[0]) if clinical else (values, has)


def _beside(values: Array, has: Array, clinical: Array) -> tuple[Array, Array]:
    return np.hstack([values, np.nan_to_num(clinical)]), np.hstack([has, ~np.isnan(clinical)])


def _posterior(distances: Array, prior: Array, sharpness: float) -> Array:
    return softmax(np.log(prior) - sharpness * distances / 2, axis=1)


def _closeness(distances: Array, has: Array) -> Array:
    """To the nearest class, on a scale that does not depend on the number of features."""
    return np.sqrt(has.sum(axis=1)) - np.sqrt(np.maximum(distances.min(axis=1), 0))
