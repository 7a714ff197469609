"""The base of methods that learn known classes."""

from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.parts.data import Data, class_names_in
from mvframe.parts.interfaces import State
from mvframe.views.container import Views
from mvframe.views.labels import aligned_labels
from mvframe.views.wide import is_wide


class Classifier(ClassifierMixin, Method):
    """The base of methods that learn known classes.

    ``data.classes()`` counts through the sorted ``classes_``, and `combine` returns a probability for each. Samples
    whose label is None or NaN are left out of the fit, unless the class sets ``allows_unlabelled``.
    """

    requires_y: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = False

    def predict_proba(self, X: Any) -> Any:
        """Return each sample's probability of each of ``classes_``; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each sample in ``X``."""
        best = np.asarray(self.predict_proba(X).argmax(axis=1))
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the samples that have a label."""
        views = self._match(X)
        labels = np.asarray(aligned_labels(y, views, wide=is_wide(X)))
        known = pd.notna(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return accuracy_score(
            labels[known].tolist(), self.predict(views)[known].tolist(), sample_weight=weights
        )

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        class_names_in(y)
        labelled = pd.notna(y)
        return (
            (views, y)
            if self.allows_unlabelled or y is None or labelled.all()
            else (views[labelled], y[labelled])
        )

    def _learn(self, data: Data) -> State:
        if not self.has_codes:
            raise TypeError(f"{type(self).__name__} must define encode(state, view, block).")
        names = class_names_in(data.y)
        return {**self.learn(attrs.evolve(data, class_names=names)), "classes_": names}

    def _check_result(self, state: State, result: Array) -> None:
        count = len(state["classes_"])
        if result.shape != (1, count) or result.min() < 0 or abs(result.sum() - 1) > 1e-3:
            raise TypeError(
                f"{type(self).__name__}.combine must return {count} probabilities that sum to one for each "
                f"sample, but gave {result.round(3).tolist()} for one."
            )
