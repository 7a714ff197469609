"""Classes, numbers and survival from only a few of the features."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri, softmax
from scipy.stats import chi2
from tqdm import tqdm

from mvframe.numerics import dense, sample_rows
from mvframe.plugin import (
    Array,
    Data,
    Matrix,
    Regressor,
    Selecting,
    Selector,
    State,
    SurvivalModel,
    mention,
    option,
    whole,
)
from mvframe_supervised.calibration import class_weights, reweighted, softened
from mvframe_supervised.choosing import Linear, choose_features, columns_of, split_by_view
from mvframe_supervised.covariates import WithClinical
from mvframe_supervised.novelty import Usual, limit_of
from mvframe_supervised.outcomes import Classes, Numbers, Outcome, Times, reach
from mvframe_supervised.scores import added_value, independent_count

_DEFAULT_FEATURES = 20  # about what one targeted assay measures
_MOST_FEATURES = 2000  # a panel's covariance is held, and solved for each combination of views
_FOLDS = 10  # so that "chosen in 7 of 10" can be told from luck, and the folds are nearly the whole fit
_CHOOSING_ROWS = 5000  # further rows hardly change which features lead


class Panelling(WithClinical, Selecting):
    """What the three methods share. They differ in the `Linear` model, and in what they make of its products."""

    described_as: ClassVar[str] = "a linear model on features chosen by forward ridge regression"
    outcome_of: ClassVar[Any]
    linear: ClassVar[Any] = Linear.regression

    n_features: int | None = option(None, whole(1, also=(None,)))

    def learn(self, data: Data, /) -> State:
        outcome, (clinical, state) = self.outcome_of(data), self.clinical_part(data)
        values, has = _columns([x.take() for x in data.views] + [clinical] * bool(state), data.present)
        model = self.linear(values[outcome.known], has[outcome.known], outcome.targets)
        slopes = np.linalg.solve(model.covariance, model.means.T)[: sum(data.widths)]
        slopes -= slopes.mean(axis=1, keepdims=True) * (slopes.shape[1] > 1)  # against the average class
        return state | {"model": attrs.asdict(model), "slopes": slopes}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return dense(block)

    def _scores(self, products: Array, outcome: Any) -> Array:
        return products[0]

    def _tried(
        self, data: Data, outcome: Outcome, emphasis: Array | float = 1
    ) -> tuple[dict[str, Any], Array, Array]:
        """The panel; and for some rows of the outcome, the products from a cross-validation that repeats the choice.

        After the three products comes the number of each sample's features.
        """
        count = self._count(sum(data.widths))
        rows = sample_rows(len(outcome.targets), _CHOOSING_ROWS, data.rng)
        taken, targets = np.flatnonzero(outcome.known)[rows], outcome.targets[rows]
        views, present = [x.take(taken) for x in data.views], data.present[taken]
        clinical, nothing = self.clinical_part(data)[0], np.empty((len(rows), 0))
        given, resampling = nothing if clinical is None else clinical[taken], data.resampling[taken]

        def choose(train: Array, count: int, given: Array) -> Array:
            fixed = np.column_stack([np.ones(len(rows)), np.nan_to_num(given)])[train]
            left = targets[train] - fixed @ np.linalg.lstsq(fixed, targets[train])[0]
            return choose_features([x[train] for x in views], present[train], left * emphasis, count)

        def cross_validate(count: int, given: Array) -> tuple[Array, Array]:
            products, times = np.empty((4, *targets.shape)), np.zeros(len(chosen))
            for test in tqdm(folds, unit=" folds", leave=False, delay=2, disable=not self.verbose):
                panel = choose(train := np.setdiff1d(order, order[test]), count, given)
                values, has = _beside(*columns_of(views, present, panel), given)
                model, test = self.linear(values[train], has[train], targets[train]), order[test]
                products[:3, test] = model.products(values[test], has[test])
                products[3, test] = has[test].sum(1)[:, None]
                times += np.isin(chosen, panel)
            return products, times / len(folds)

        chosen = choose(np.arange(len(rows)), count, given)
        # The folds follow the values, and so not the order in which the samples come.
        order = np.argsort(np.sum(columns_of(views, present, chosen)[0] ** 2, axis=1), kind="stable")
        folds = resampling[order].folds(_FOLDS, np.random.default_rng(0), outcome.strata[rows[order]])
        products, frequencies = cross_validate(count, given)
        state: dict[str, Any] = {"columns": split_by_view(chosen, data.widths), "frequencies": frequencies}
        if clinical is not None:
            has = ~np.isnan(given[:, 0])
            found = (cross_validate(0, given)[0], cross_validate(count, nothing)[0], products)
            scores = (
                outcome.score(rows[has], self._scores(own[:, has], outcome), resampling[has]) for own in found
            )
            state["added_value"] = added_value(*scores)
        return state | {"count": independent_count(targets, resampling.groups)}, rows, products

    def _count(self, width: int) -> int:
        limit = min(width, _MOST_FEATURES)
        if self.n_features is not None and self.n_features > limit:
            raise ValueError(
                f"{mention('n_features', self.n_features)} is too many: the views have {width:,} features, and a "
                f"panel takes at most {_MOST_FEATURES:,}."
            )
        return self.n_features or min(_DEFAULT_FEATURES, limit)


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

    outcome_of: ClassVar[Any] = Classes.of
    linear: ClassVar[Any] = Linear.discriminant

    class_weight: Any = None

    def choose(self, data: Data, /) -> State:
        outcome = Classes.of(data)
        prior, weights = outcome.prior, class_weights(self.class_weight, outcome.prior, data.class_names)
        # A small class counts for more than its size, but not for so much that chance would pick its markers.
        state, rows, products = self._tried(data, outcome, np.sqrt(weights / (prior + 1 / len(prior))))
        distances, wanted = _distances(products), softened(outcome.classes[rows], prior, state["count"])

        def loss(sharpness: float) -> float:
            return -np.sum(wanted * log_softmax(np.log(prior) - sharpness * distances / 2, axis=1))

        # Few features tell less than all, so twice the false alarms of "stack" are the price of finding much.
        usual = Usual.of(*_nearest(distances, products[3, :, 0]), len(prior), false_alarms=0.02)
        sharpness = float(minimize_scalar(loss, bounds=(0, 2)).x)  # near 0 if the panel is noise
        return state | {
            "prior": prior,
            "weights": weights,
            "sharpness": sharpness,
            "usual": attrs.asdict(usual),
        }

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        logits = (
            np.log(state["prior"]) - state["sharpness"] * _distances(_products(state, codes, present)) / 2
        )
        return reweighted(softmax(logits, axis=1), state["weights"])

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        distances = _distances(_products(state, codes, present))
        sizes = _columns(codes, present)[1].sum(axis=1)
        if isinstance(state["usual"], dict):
            return Usual(**state["usual"]).flags(*_nearest(distances, sizes))
        degrees = np.maximum(sizes, 1)  # a file of format 2
        return (distances.min(axis=1) - chi2.mean(degrees)) / chi2.std(degrees) > limit_of(state["usual"])

    def _scores(self, products: Array, outcome: Any) -> Array:
        return softmax(np.log(outcome.prior) - _distances(products) / 2, axis=1) - outcome.prior


class RegressPanel(Panelling, Regressor):
    """Picks a few features as `Panel` does, and predicts a number from those alone, with an interval.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> RegressPanel(n_features=1).fit([x], x[:, 2] + x[:, 0] / 3).features_["feature"].tolist()
    [2]
    """

    outcome_of: ClassVar[Any] = Numbers.of

    def choose(self, data: Data, /) -> State:
        state, rows, (scores, explained, *_) = self._tried(data, outcome := Numbers.of(data))
        # It corrects for the luck of the choice.
        slope = np.clip(np.sum(scores * outcome.targets[rows]) / (np.sum(scores**2) + 1), 0, 2)
        errors = outcome.errors(rows, slope * scores, data.resampling[outcome.known][rows])
        return state | {
            "mean": outcome.mean,
            "slope": slope * outcome.spread,
            "errors": errors,
            "explained": explained.mean(),
        }

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return state["mean"] + state["slope"] * _products(state, codes, present)[0, :, 0]

    def interval(self, state: State, codes: Sequence[Array], present: Array, level: float, /) -> Array:
        """It widens by the variance that a sample's absent features would have explained."""
        scores, explained, _ = _products(state, codes, present)
        lost = np.maximum(state["explained"] - explained, 0) * (state["slope"] * ndtri((1 + level) / 2)) ** 2
        return (
            state["mean"]
            + state["slope"] * scores
            + np.sqrt(reach(state["errors"], level) ** 2 + lost) * [-1, 1]
        )


class RiskPanel(Panelling, SurvivalModel):
    """Picks a few features as `Panel` does, and predicts risk and survival from those alone.

    Examples
    --------
    >>> import mvframe
    >>> x = np.random.default_rng(0).normal(size=(60, 4))
    >>> views = mvframe.Views([x], obs={"days": 100 * np.exp(x[:, 0] / 3 - x[:, 2]), "died": x[:, 1] > -1})
    >>> RiskPanel(time="days", event="died", n_features=1).fit(views).features_["feature"].tolist()
    [2]
    """

    outcome_of: ClassVar[Any] = Times.of

    def choose(self, data: Data, /) -> State:
        state, rows, products = self._tried(data, outcome := Times.of(data))
        slope, baseline = outcome.cox(rows, products[0], state["count"])
        return state | {"slope": slope, "baseline": baseline}

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return state["slope"] * _products(state, codes, present)[0, :, 0]


def _products(state: State, codes: Sequence[Array], present: Array) -> Array:
    return Linear(**state["model"]).products(*_columns(codes, present))


def _columns(codes: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """The panel and any clinical columns side by side, and which of them each sample has."""
    views, clinical = codes[: present.shape[1]], codes[present.shape[1] :]
    values, has = columns_of(views, present, np.arange(sum(own.shape[1] for own in views)))
    return _beside(values, has, clinical[0]) if clinical else (values, has)


def _beside(values: Array, has: Array, clinical: Array) -> tuple[Array, Array]:
    return np.hstack([values, np.nan_to_num(clinical)]), np.hstack([has, ~np.isnan(clinical)])


def _distances(products: Array) -> Array:
    """Each sample's squared Mahalanobis distance to each class."""
    return np.maximum(products[1] + products[2] - 2 * products[0], 0)


def _nearest(distances: Array, sizes: Array) -> tuple[Array, Array]:
    """How close the nearest class is, on a scale that does not depend on the number of features; and that class."""
    return (np.sqrt(sizes) - np.sqrt(distances.min(axis=1)))[:, None], distances.argmin(axis=1)
