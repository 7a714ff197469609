"""The base of methods that learn known classes."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from mvframe.compute.arrays import Array
from mvframe.estimator.predictor import Predictor
from mvframe.parts.data import Data, class_names_in
from mvframe.parts.interfaces import State
from mvframe.views.container import Views


class Classifier(ClassifierMixin, Predictor):
    """The base of methods that learn known classes.

    ``data.classes()`` counts through the sorted ``classes_``, and `combine` returns a probability for each. Samples
    whose label is None or NaN are left out of the fit, unless the class sets ``allows_unlabelled``.
    """

    task_name: ClassVar[str] = "supervised.classify"

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        """Return True for each sample that is like no training class. A method that defines this has `is_novel`."""
        raise NotImplementedError(f"{type(self).__name__} cannot tell a novel sample.")

    @property
    def flags_novel_samples(self) -> bool:
        """Whether the method defines `novel`."""
        return type(self).novel is not Classifier.novel

    @available_if(lambda model: model.flags_novel_samples)
    def is_novel(self, X: Any) -> Any:
        """Return True for each sample in ``X`` that is like no training class; lazily, for Dask arrays."""
        views = self._match(X)
        state, novel = self._fitted.state, clone(self).novel
        return self._apply(views, lambda *both: novel(state, *both), [], bool)

    def predict_proba(self, X: Any) -> Any:
        """Return each sample's probability of each of ``classes_``; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each sample in ``X``."""
        best = np.asarray(self.predict_proba(X).argmax(axis=1))
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the samples that have a label."""
        truth, predicted, weights = self._scored(X, y, sample_weight)
        return accuracy_score(truth.tolist(), predicted.tolist(), sample_weight=weights)

    def _outcome(self, views: Views, y: Array | None) -> Array:
        class_names_in(y)
        return np.asarray(y)

    def _learn(self, data: Data) -> State:
        names = class_names_in(data.y)
        return {**super()._learn(attrs.evolve(data, class_names=names)), "classes_": names}

    def _check_result(self, state: State, result: Array) -> None:
        count = len(state["classes_"])
        if result.shape != (1, count) or result.min() < 0 or abs(result.sum() - 1) > 1e-3:
            raise TypeError(
                f"{type(self).__name__}.combine must return {count} probabilities that sum to one for each "
                f"sample, but gave {result.round(3).tolist()} for one."
            )
