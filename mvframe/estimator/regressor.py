"""The base of methods that predict a number."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.views.container import Views, aligned_labels
from mvframe.views.schema import is_wide


class Regressor(RegressorMixin, Method):
    """The base of methods that predict a number.

    ``data.y`` holds floats, and `combine` returns one for each sample. Samples whose ``y`` is NaN are left out.
    """

    requires_y: ClassVar[bool] = True
    task_name: ClassVar[str] = "supervised.regress"

    def predict(self, X: Any) -> Any:
        """Return the predicted number for each sample in ``X``; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64).reshape(-1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R2 on the samples that have a value."""
        views = self._match(X)
        truth, weights = (aligned_labels(own, views, wide=is_wide(X)) for own in (y, sample_weight))
        known = pd.notna(truth)
        predicted = np.asarray(self.predict(views))[known]
        return r2_score(
            np.asarray(truth)[known], predicted, sample_weight=None if weights is None else weights[known]
        )

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = np.where(pd.isna(y), np.nan, y).astype(np.float64)
        return (views, y) if not np.isnan(y).any() else (views[~np.isnan(y)], y[~np.isnan(y)])

    def _learn(self, data: Data) -> State:
        if not self.has_codes:
            raise TypeError(f"{type(self).__name__} must define encode(state, view, block).")
        return self.learn(data)
