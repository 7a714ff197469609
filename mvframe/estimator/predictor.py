"""What methods that predict an outcome share, and the bases of those that predict a number or a survival time."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.estimator.preparing import Training
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.views.container import Views, aligned_labels
from mvframe.views.follow_up import numbers_in
from mvframe.views.schema import is_wide


class Predictor(Method):
    """The base of methods that learn an outcome of each sample.

    Samples without one are left out of the fit, unless the class sets ``allows_unlabelled``.
    """

    requires_y: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = False

    def worth_of_views(self, state: State, /) -> Mapping[str, Sequence[float]] | None:
        """Return the columns of `view_worth_`, each with a value for each view. By default, ``state["view_worth"]``."""
        return state.get("view_worth")

    @property
    def view_worth_(self) -> pd.DataFrame:
        """The held-out score with each view ``alone``, ``without`` it and ``with_all``, if the method measures that.

        A view that the fit left out has NaN.
        """
        check_is_fitted(self)
        return self._by_view(self.worth_of_views(self._fitted.state))

    @property
    def view_worth_intervals_(self) -> pd.DataFrame:
        """`view_worth_` with each score's ``value``, and the ``lower`` and ``upper`` end of its 95% interval."""
        check_is_fitted(self)
        ranges = self._fitted.state.get("view_worth_intervals")
        ends = list(enumerate(["value", "lower", "upper"]))
        return self._by_view(
            ranges and {(key, end): np.array(ranges[key])[:, i] for key in ranges for i, end in ends}
        )

    @property
    def added_value_(self) -> pd.DataFrame:
        """The held-out score of the ``clinical`` columns, the ``views`` and ``both``, and what the views ``added``.

        Each has a 95% interval. Only a model that was given clinical columns has this.
        """
        check_is_fitted(self)
        if (scores := self._fitted.state.get("added_value")) is None:
            raise AttributeError(
                f"{type(self).__name__} was not given clinical columns to compare the views with."
            )
        return pd.DataFrame(scores, ["score", "lower", "upper"]).T.rename_axis("from")

    def _by_view(self, columns: Mapping[Any, Any] | None) -> pd.DataFrame:
        if columns is None:
            raise AttributeError(f"{type(self).__name__} does not measure what each view is worth.")
        names = pd.Index(self.view_names_, name="view")
        return pd.DataFrame(columns, names[list(self._fitted.preprocessor.used)]).reindex(names)

    def _outcome(self, views: Views, y: Array | None) -> Array:
        """The outcome as `learn` gets it, or the error that says why nothing can be learned from it."""
        raise NotImplementedError

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        outcome = self._outcome(views, y)
        known = pd.notna(outcome).reshape(len(outcome), -1).all(axis=1)
        return (views, outcome) if self.allows_unlabelled or known.all() else (views[known], outcome[known])

    def _learn(self, data: Data) -> State:
        if not self.has_codes:
            raise TypeError(f"{type(self).__name__} must define encode(state, view, block).")
        return self.learn(data)

    def _revealing(self, state: State, data: Data, training: Training) -> list[str]:
        """What is learned of an outcome that only one sample has, such as a class of one, is that sample's row."""
        y = np.asarray(data.y)[pd.notna(data.y).reshape(data.n, -1).all(axis=1)]
        if "classes_" in state:
            lone = [
                f"the class {name}, which has one sample"
                for name, n in pd.Series(y).value_counts().items()
                if n == 1
            ]
        else:
            squares = (y - y.mean()) ** 2
            lone = ["the outlying outcome of one sample"] * bool(
                y.ndim == 1 and squares.max() > 0.8 * squares.sum()
            )
        return [*super()._revealing(state, data, training), *lone]

    def _check_result(self, state: State, result: Array) -> None:
        if result.shape not in ((1,), (1, 1)):
            raise TypeError(
                f"{type(self).__name__}.combine must return one number for each sample, but gave the shape "
                f"{result.shape} for one."
            )

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array | None]:
        """The outcomes, predictions and weights of the samples that have an outcome. A series goes by id."""
        views = self._match(X)
        truth, weights = (aligned_labels(own, views, wide=is_wide(X)) for own in (y, sample_weight))
        if truth is None or not (known := pd.notna(truth)).any():
            raise ValueError("Scoring needs y, but no sample has a value.")
        return (
            truth[known],
            np.asarray(self.predict(views))[known],
            None if weights is None else weights[known],
        )


class Regressor(RegressorMixin, Predictor):
    """The base of methods that predict a number.

    ``data.y`` holds floats, and `combine` returns one for each sample.
    """

    task_name: ClassVar[str] = "supervised.regress"

    def interval(self, state: State, codes: Sequence[Array], present: Array, level: float, /) -> Array:
        """Return each sample's lower and upper end. A method that defines this has `predict_interval`."""
        raise NotImplementedError(f"{type(self).__name__} gives no intervals.")

    def predict(self, X: Any) -> Any:
        """Return the predicted number for each sample in ``X``; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64).reshape(-1)

    @available_if(lambda model: type(model).interval is not Regressor.interval)
    def predict_interval(self, X: Any, level: float = 0.9) -> Any:
        """Return two columns, between which the true number lies for a share ``level`` of new samples."""
        if not 0 < level < 1:
            raise ValueError(f"level is a share between 0 and 1, such as 0.9; got {level!r}.")
        views = self._match(X)
        state, interval = self._fitted.state, clone(self).interval
        return self._apply(
            views, lambda codes, present: interval(state, codes, present, level), [2], np.float64
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R2 on the samples that have a value."""
        truth, predicted, weights = self._scored(X, y, sample_weight)
        return r2_score(truth.astype(float), predicted, sample_weight=weights)

    def _outcome(self, views: Views, y: Array | None) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if y.ndim != 1:
            raise ValueError(f"y must hold one number for each sample, but has shape {y.shape}.")
        values = numbers_in(pd.Series(y), "The target")
        if np.isinf(values).any():
            raise ValueError(
                f"The target of sample {views.index[np.isinf(values)].tolist()[0]!r} is infinite."
            )
        if len(distinct := np.unique(values[~np.isnan(values)])) < min(len(values), 2):
            what = "is constant" if len(distinct) else "has no values"
            raise ValueError(f"The target {what}, so there is nothing to predict.")
        return values
