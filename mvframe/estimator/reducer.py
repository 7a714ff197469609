"""The base of methods that embed."""

import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if

from mvframe.checks import ignore
from mvframe.estimator.base import Method, float_type, joined_once
from mvframe.exceptions import DataWarning
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.views.container import Views, in_another_order


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Method):
    """The base of methods that embed.

    One without `encode` keeps ``embedding_`` in its state, and has no `transform`.
    """

    task_name: ClassVar[str] = "core.embed"

    def transform(self, X: Any) -> Any:
        """Return the consensus embedding of the samples in ``X``; lazily, for Dask arrays."""
        views = self._match(X)
        return self._as_asked(self._combined(views, float_type(views)), views)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from ``X`` and return its consensus embedding."""
        X = joined_once(X)
        self.fit(X, y)
        if isinstance(X, Views | pd.DataFrame) and in_another_order(y, X.index):
            warnings.warn(
                "y lists the samples in another order than the views. It was matched by id here, but the later "
                "steps of a Pipeline, and scores, go by position: give them y.loc[mvframe.Views(X).index].",
                DataWarning,
                stacklevel=2,
            )
        views = self._match(X, ignore)
        return (
            self.transform(views) if self.takes_new_samples else self._as_asked(self.embedding_.copy(), views)
        )

    def _learn(self, data: Data) -> State:
        state = self.learn(data)
        if not self.has_codes and np.shape(state.get("embedding_", ()))[:-1] != (data.n,):
            raise TypeError(
                f"{type(self).__name__} must define encode(state, view, block), or keep 'embedding_' in its "
                "state, with a row for each sample."
            )
        return state

    def _as_asked(self, embedding: Any, views: Views) -> Any:
        chosen = (
            vars(self).get("_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        )
        # scikit-learn finds ids only in a single frame; it keeps those of a frame that it is handed.
        return pd.DataFrame(np.asarray(embedding), views.index) if chosen == "pandas" else embedding

    @property
    def _n_features_out(self) -> int:
        return self._fitted.output_shape[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


# Not a decorator: scikit-learn wraps `transform` when the class is made, which would undo it.
Reducer.transform = available_if(lambda model: model.takes_new_samples)(Reducer.transform)  # type: ignore[method-assign]
