"""The base of methods that predict how soon an event, such as death or relapse, will happen."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone

from mvframe.checks import Tell, ignore
from mvframe.compute.arrays import Array
from mvframe.estimator.fitted import Fitted
from mvframe.estimator.predictor import Predictor
from mvframe.numerics.survival import baseline_hazard, concordant_pairs, hazard_at
from mvframe.parts.spelling import mention
from mvframe.views.container import Views, aligned_labels
from mvframe.views.follow_up import follow_up
from mvframe.views.schema import Schema, is_wide


class SurvivalModel(Predictor):
    """The base of methods that predict the risk of an event.

    ``data.y`` has two columns: the time, and 1 if the event happened then or 0 if the sample was last seen then.
    `combine` returns each sample's log hazard ratio. The curves use Breslow's baseline on the training samples,
    unless the state has a ``baseline`` of its own, from `mvframe.numerics.baseline_hazard`.

    Parameters
    ----------
    time : str or list of str
        The column of ``obs`` with the time; or two, until the event and until the last visit.
    event : str
        The column that says whether the event happened. Without these options, ``y`` holds the time and the event.
    """

    task_name: ClassVar[str] = "supervised.risk"

    time: Any = None
    event: Any = None

    @property
    def obs_columns(self) -> Sequence[str]:
        return [name for name in (*np.atleast_1d(self.time).tolist(), self.event) if name is not None]

    def predict(self, X: Any) -> Any:
        """Return each sample's risk as a log hazard ratio, so higher is worse; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64).reshape(-1)

    def predict_survival(self, X: Any, times: Any) -> Any:
        """Return each sample's probability of being still without the event, in a column for each of ``times``.

        After the last event of the fit, the curve stays level.
        """
        risks, times = self.predict(X), np.atleast_1d(np.asarray(times, float))
        if times.ndim != 1 or not (times >= 0).all():
            raise ValueError(f"times must be a list of numbers that are not negative; got {times!r:.80}.")
        return np.exp(-np.exp(risks)[:, None] * hazard_at(times, self._fitted.state["baseline"]))

    def score(self, X: Any, y: Any = None) -> float:
        """Return Harrell's concordance on the samples that have a follow-up: 0.5 is chance, and 1 is perfect."""
        views = self._match(X)
        outcome = self._outcome(views, aligned_labels(y, views, wide=is_wide(X)))
        known = ~np.isnan(outcome[:, 0])
        right, pairs = concordant_pairs(
            outcome[known, 0], outcome[known, 1], np.asarray(self.predict(views))[known]
        )
        return float(right.sum() / (pairs.sum() or np.nan))

    @property
    def event_times_(self) -> Array:
        """The times at which the curves step down."""
        return self._fitted.state["baseline"][0]

    def _outcome(self, views: Views, y: Array | None) -> Array:
        if y is not None and (y.shape[1:] == (2,) or self.time is None):
            table, names = pd.DataFrame(y, views.index), ("time", "event")
            if table.shape[1] != 2:
                raise ValueError(f"y must have two columns, the time and the event, but has shape {y.shape}.")
            # scikit-survival puts the event first, as booleans.
            found = follow_up(
                table.set_axis(names[::-1] if table.dtypes.iloc[0].kind == "b" else names, axis=1),
                *names,
                strict=True,
            )
        elif self.time is None or self.event is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Name the columns of obs "
                f"with {mention('time')} and {mention('event')}."
            )
        else:
            found = follow_up(views.obs, self.time, self.event, strict=True)
        return np.column_stack([found.time, found.event])

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        views, outcome = super()._training_samples(views, y)
        time, event = np.asarray(outcome).T
        if not np.any((time > time[event == 1].min()) | ((time == time[event == 1].min()) & (event == 0))):
            raise ValueError(
                "No sample was followed for longer than the first event, so none has a lower risk."
            )
        return views, outcome

    def _fit(self, views: Views, schema: Schema, y: Array | None, tell: Tell) -> Fitted:
        fitted = super()._fit(views, schema, y, tell)
        if "baseline" in fitted.state:
            return fitted
        outcome, model = self._outcome(views, y), clone(self).set_params(views=None)._adopt(fitted)
        known = ~np.isnan(outcome[:, 0])
        risks = np.asarray(model.predict(model._match(views, ignore)))[known]
        baseline = baseline_hazard(outcome[known, 0], outcome[known, 1], risks)
        return attrs.evolve(fitted, state={**fitted.state, "baseline": baseline})
