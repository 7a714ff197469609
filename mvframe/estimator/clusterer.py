"""The base of methods that cluster."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from sklearn.base import ClusterMixin, clone
from sklearn.utils.metaestimators import available_if

from mvframe.checks import Tell, ignore
from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.estimator.fitted import Fitted
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.views.container import Views
from mvframe.views.schema import Schema


class Clusterer(ClusterMixin, Method):
    """The base of methods that cluster.

    With `encode`, and a `combine` that returns labels, a method can `predict`. Its state may hold ``labels_``,
    and must if it cannot.
    """

    task_name: ClassVar[str] = "core.cluster"

    @property
    def takes_new_samples(self) -> bool:
        """Whether the method defines both `encode` and `combine`: a mean of codes is no label."""
        return self.has_codes and type(self).combine is not Method.combine

    def memberships(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        """Return each sample's share in each cluster. A method that defines this has `predict_proba`."""
        raise NotImplementedError(f"{type(self).__name__} gives no shares in its clusters.")

    @available_if(lambda model: model.takes_new_samples)
    def predict(self, X: Any) -> Any:
        """Return the cluster of each sample in ``X``; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.int64)

    @available_if(lambda model: type(model).memberships is not Clusterer.memberships)
    def predict_proba(self, X: Any) -> Any:
        """Return each sample's share in each cluster, which sum to one; lazily, for Dask arrays."""
        views = self._match(X)
        state, memberships = self._fitted.state, clone(self).memberships
        count = int(state["labels_"].max()) + 1
        return self._apply(views, lambda *both: memberships(state, *both), [count], np.float64)

    def _fit(self, views: Views, schema: Schema, y: Array | None, tell: Tell) -> Fitted:
        fitted = super()._fit(views, schema, y, tell)
        if "labels_" in fitted.state:
            return fitted
        model = clone(self)._adopt(fitted)
        labels = np.asarray(model.predict(model._match(views, ignore)))
        return attrs.evolve(fitted, state={**fitted.state, "labels_": labels})

    def _learn(self, data: Data) -> State:
        state = self.learn(data)
        if ("labels_" in state or not self.takes_new_samples) and np.shape(state.get("labels_", ())) != (
            data.n,
        ):
            raise TypeError(
                f"{type(self).__name__} must keep 'labels_' in its state, with a label for each sample, or define "
                "encode(state, view, block) and a combine(state, codes, present) that returns labels."
            )
        return state

    def _check_result(self, state: State, result: Array) -> None:
        if result.shape != (1,) or result[0] != int(result[0]):
            raise TypeError(
                f"{type(self).__name__}.combine must return one whole number for each sample, but gave "
                f"{result.tolist()} for one."
            )
