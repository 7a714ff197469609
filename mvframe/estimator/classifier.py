"""The base of methods that learn known classes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.parts.data import Data, class_names_in
from mvframe.parts.interfaces import State
from mvframe.views.container import Views, aligned_labels
from mvframe.views.schema import is_wide


class Classifier(ClassifierMixin, Method):
    """The base of methods that learn known classes.

    ``data.classes()`` counts through the sorted ``classes_``, and `combine` returns a probability for each. Samples
    whose label is None or NaN are left out of the fit, unless the class sets ``allows_unlabelled``.
    """

    requires_y: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = False
    task_name: ClassVar[str] = "supervised.classify"

    def novel(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        """Return True for each sample that is like no training class. A method that defines this has `is_novel`."""
        raise NotImplementedError(f"{type(self).__name__} cannot tell a novel sample.")

    def worth_of_views(self, state: State, /) -> Mapping[str, Sequence[float]] | None:
        """Return the columns of `view_worth_`, each with a value for each view. By default, ``state["view_worth"]``."""
        return state.get("view_worth")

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

    @property
    def view_worth_(self) -> pd.DataFrame:
        """What each view is worth, if the method measures that. A view that the fit left out has NaN."""
        check_is_fitted(self)
        if (worth := self.worth_of_views(self._fitted.state)) is None:
            raise AttributeError(f"{type(self).__name__} does not measure what each view is worth.")
        names = pd.Index(self.view_names_, name="view")
        used = names[list(self._fitted.preprocessor.used)]
        return pd.DataFrame(worth, used).reindex(names)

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
