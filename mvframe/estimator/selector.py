"""The bases of methods that pick a few features and then need only those."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mvframe.checks import Finding, Tell, ignore, warn_or_refuse
from mvframe.compute.arrays import Array
from mvframe.estimator.base import Method
from mvframe.estimator.classifier import Classifier
from mvframe.estimator.fitted import Fitted
from mvframe.estimator.predictor import Predictor
from mvframe.estimator.refitting import fit_on_part, narrowed
from mvframe.parts.data import Data, class_names_in
from mvframe.parts.interfaces import State
from mvframe.parts.options import slot
from mvframe.views.container import Views
from mvframe.views.schema import Schema
from mvframe.views.selection import Selection


class Selecting(Predictor):
    """Makes a `Regressor` or `SurvivalModel` pick a few features and then need only those. List it after that base.

    `choose` sees all the features. The chosen ones are then prepared anew, as if there were no others, for
    `learn`, `encode` and `combine`. So the default scaling is "columnwise", in which no feature depends on another.
    """

    needs_columns: ClassVar[bool] = True

    scaling: Any = slot("scaler", "core.columnwise", per_view=True)

    def choose(self, data: Data, /) -> State:
        """Return a state with ``columns``: for each view, the sorted positions of the features to keep.

        Blocks may be sparse, and samples may lack views. The other entries are added to
        the state from `learn`. For `features_`, that may hold ``slopes`` (chosen features by classes, or in one
        column), a ``slope`` that multiplies them, and ``frequencies``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define choose(data).")

    def _fit(self, views: Views, whole: Schema, y: Array | None, tell: Tell) -> Fitted:
        views, labels = self._training_samples(views, y)
        shared = {name: value for name, value in self.get_params(deep=False).items() if name in _SHARED}
        shared["views"] = None
        first = _FirstPass(**shared, selector=self)._fit(views, whole, labels, tell)
        choice, used = dict(first.state), first.preprocessor.used
        features = {v: own for v, own in zip(used, choice.pop("columns"), strict=True) if len(own)}
        selection = Selection(whole=whole, views=list(features), features=features)
        part = selection.take(views, range(len(views.names)), type(self).__name__)
        # The scalers are those of the whole views, which the chosen features need not resemble.
        second = narrowed(self, selection, scaling=[used[view].scaler for view in features])
        second._choice = choice
        fitted = fit_on_part(second, part, labels, selection, ignore)
        return attrs.evolve(fitted, revealing=[*(fitted.revealing or ()), *(first.revealing or ())])

    def _learn(self, data: Data) -> State:
        return {**super()._learn(data), **self._choice}

    @property
    def features_(self) -> pd.DataFrame:
        """The chosen features, strongest first: their ``view``, ``feature``, ``weight``, ``class`` and ``frequency``.

        A feature without a name goes by its position. Its weight is what one standard deviation adds to the
        prediction, to the log hazard, or to the log odds of the class that it changes most. Its frequency is the
        share of the folds of a cross-validation that chose it too.
        """
        check_is_fitted(self)
        return _feature_table(self._fitted)

    def _match(self, X: Any, tell: Tell = warn_or_refuse) -> Views:
        views = super()._match(X, tell)
        if views is not X and (blank := np.count_nonzero(~views.unmasked.any(axis=1))):
            text = (
                f"{blank:,} samples have none of the views that {type(self).__name__} uses, {views.names}. They "
                "get the result of the average sample."
            )
            tell(Finding("view", text))
        return views

    def _check_presence(self, present: Array, ids: Array, names: Sequence[str]) -> None:
        """A sample may well have only views from which nothing was chosen."""
        if not self.allows_missing:
            super()._check_presence(present, ids, names)

    def _choose(self, data: Data) -> State:
        return self.choose(data)


class Selector(Classifier, Selecting):
    """The base of classifiers that pick a few features and then need only those. See `Selecting`."""

    def _choose(self, data: Data) -> State:
        return self.choose(attrs.evolve(data, class_names=class_names_in(data.y)))


_SHARED = frozenset(attrs.fields_dict(Method))


class _FirstPass(Method):
    """Prepares all the features for a selector's choice."""

    allows_missing: ClassVar[bool] = True
    requires_y: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True
    needs_columns: ClassVar[bool] = True

    scaling: Any = slot("scaler", "core.columnwise", per_view=True)
    selector: Selecting

    def learn(self, data: Data, /) -> State:
        return self.selector._choose(data)


def _feature_table(fitted: Fitted) -> pd.DataFrame:
    selection, state = fitted.selection, fitted.state
    assert selection is not None and selection.features is not None
    whole = selection.whole
    table = pd.DataFrame(
        [
            (whole.names[view], name if whole.columns[view] else position)
            for view, positions in selection.features.items()
            for name, position in zip(selection.names(view), positions.tolist(), strict=True)
        ],
        columns=["view", "feature"],
    )
    slopes = state.get("slopes", np.full((len(table), 1), np.nan))
    # With two classes the slopes are each other's negatives, and the class that a feature rises in is named.
    marked = (slopes if slopes.shape[1] == 2 else np.abs(slopes)).argmax(axis=1)
    table = table.assign(weight=slopes[np.arange(len(table)), marked] * state.get("slope", 1))
    if "classes_" in state:
        table["class"] = state["classes_"][marked]
    if "frequencies" in state:
        table["frequency"] = state["frequencies"]
    return table.sort_values("weight", key=np.abs, ascending=False, kind="stable", ignore_index=True)
