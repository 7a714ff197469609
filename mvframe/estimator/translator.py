"""The base of methods that predict one view from the others."""

from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from mvframe.checks import Tell, ignore, warn_or_refuse
from mvframe.checks.subjects import resampling_of
from mvframe.checks.survey import Inspection
from mvframe.compute.arrays import Array, dense, require_memory
from mvframe.estimator.base import Method
from mvframe.estimator.fitted import Fitted
from mvframe.estimator.refitting import fit_on_part, narrowed
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.parts.spelling import mention
from mvframe.views.container import Views
from mvframe.views.conversion import cell_name
from mvframe.views.schema import Schema
from mvframe.views.selection import Selection

_FOLDS = 5  # as in the commands
_FEWEST_SAMPLES = 10  # two for each fold
_ENOUGH_HELD_OUT = 2000  # samples; further folds are skipped
_BYTES_PER_CELL = 32  # the target, a fold of it, its predictions and a method's working copy


class Translator(Method):
    """The base of methods that predict one view from the others.

    ``data.views`` are the other views, and ``data.y`` is the target as a dense matrix in its own units, in which
    `combine` returns it too. Samples that lack the target, or have nothing else, are left out of the fit.

    Parameters
    ----------
    target : str
        The name of the view to predict.
    """

    task_name: ClassVar[str] = "supervised.translate"

    target: Any = None

    def _fit(self, views: Views, whole: Schema, y: Array | None, tell: Tell) -> Fitted:
        """Learn the target view from the others, and cross-validate that. ``y`` is ignored."""
        target = self._position(views.names)
        selection = Selection(whole=whole, views=[v for v in range(len(views.names)) if v != target])
        views, values = self._pairs(views, target, tell)
        if len(views) < _FEWEST_SAMPLES:
            raise ValueError(
                f"{type(self).__name__} needs {_FEWEST_SAMPLES} samples that have both {views.names[target]!r} and "
                f"another view, but there are {len(views)}."
            )
        sources = selection.take(views, range(len(views.names)), type(self).__name__)
        filled = self._filled(values, views, target)
        fitted = fit_on_part(narrowed(self, selection), sources, filled, selection, tell)
        scores = self._cross_validate(sources, values, filled, selection)
        return attrs.evolve(fitted, state={**fitted.state, "feature_scores": scores})

    def predict(self, X: Any) -> Any:
        """Return the target view of the samples in ``X``, in its own units; lazily, for Dask arrays."""
        return self._combined(self._match(X), np.float64)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean R2 over the target's features, on the samples of ``X`` that have it."""
        selection, target = self._layout
        views, values = self._pairs(
            selection.whole.match(X, self.views, type(self).__name__), target, warn_or_refuse
        )
        if len(views) < 2:
            raise ValueError(
                f"Scoring needs 2 samples that have both {views.names[target]!r} and another view."
            )
        return float(np.nanmean(_r2(values, np.asarray(self.predict(views)))))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the target's features."""
        selection, target = self._layout
        return np.array(selection.names(target), object)

    @property
    def target_(self) -> str:
        """The name of the view that is predicted."""
        selection, target = self._layout
        return selection.whole.names[target]

    @property
    def feature_scores_(self) -> pd.Series:
        """Each target feature's cross-validated R2, in its own units. A constant feature has NaN."""
        names = pd.Index(self.get_feature_names_out(), name="feature")
        return pd.Series(self._fitted.state["feature_scores"], names, name="r2")

    @property
    def _layout(self) -> tuple[Selection, int]:
        """The views that are used, and the position of the one that is not."""
        check_is_fitted(self)
        selection = self._fitted.selection
        assert selection is not None
        return selection, min(set(range(len(selection.whole.names))) - set(selection.views))

    def _position(self, names: list[str]) -> int:
        if len(names) < 2:
            raise ValueError(
                f"{type(self).__name__} predicts one view from others, but there is only {names}."
            )
        if str(self.target) not in names:
            raise ValueError(
                f"{mention('target')} must name the view to predict, one of {names}; got {self.target!r}."
            )
        return names.index(str(self.target))

    def _pairs(self, views: Views, target: int, tell: Tell) -> tuple[Views, Array]:
        """The samples that have the target and another view, and their target. A failed assay is no target."""
        has, array = views.present[:, target], views.arrays[target]
        require_memory(
            _BYTES_PER_CELL * int(has.sum()) * array.shape[1],
            f"Learning the {array.shape[1]:,} features of {views.names[target]!r}",
            "Keep only the features of interest in that view, or fit on fewer samples.",
        )
        usable = has & (views.present.sum(axis=1) > 1)
        inspection = Inspection.of(views, target, views.presence_is_given or self.zeros == "real")
        inspection = attrs.evolve(inspection, limit=np.inf)
        for finding in inspection.findings(
            views.names[target],
            views.index,
            if_far="",
            if_failed="They are left out.",
            zeros_are_settled=self.zeros is not None,
        ):
            tell(finding)
        usable &= ~inspection.failed
        views = views if usable.all() else views[usable]
        return views, dense(views.arrays[target]).astype(np.result_type(array.dtype, np.float32), copy=False)

    def _filled(self, values: Array, views: Views, target: int) -> Array:
        stray = np.argwhere(np.isinf(values) if self.impute else ~np.isfinite(values))
        if stray.size:
            row, column = stray[0]
            place = cell_name(views.names[target], views.index[row], column, views.columns[target])
            advice = f"empty (NaN). To fill single cells, fit with {mention('impute', 'mean')}"
            raise ValueError(f"{place} is {'infinite' if np.isinf(values[row, column]) else advice}.")
        if not np.isnan(values).any():
            return values
        strategy = "median" if self.impute == "median" else "mean"
        return np.asarray(SimpleImputer(strategy=strategy, keep_empty_features=True).fit_transform(values))

    def _cross_validate(self, sources: Views, values: Array, filled: Array, selection: Selection) -> Array:
        tested, predicted = [], []
        folds = resampling_of(sources, self.groups).folds(_FOLDS, np.random.default_rng(0))
        quiet = narrowed(self, selection, verbose=False)
        for test in tqdm(folds, unit=" folds", leave=False, delay=1, disable=not self.verbose):
            train = np.setdiff1d(np.arange(len(sources)), test)
            model = clone(quiet)._adopt(fit_on_part(quiet, sources[train], filled[train], selection, ignore))
            predicted.append(np.asarray(model.predict(model._match(sources[test], ignore))))
            tested.append(test)
            if sum(map(len, tested)) >= _ENOUGH_HELD_OUT:
                break
        return _r2(values[np.concatenate(tested)], np.concatenate(predicted))

    def _learn(self, data: Data) -> State:
        if not self.has_codes:
            raise TypeError(f"{type(self).__name__} must define encode(state, view, block).")
        target = np.reshape(np.asarray(data.y), (data.n, -1))
        return {**self.learn(attrs.evolve(data, y=target)), "target_width": target.shape[1]}

    def _check_result(self, state: State, result: Array) -> None:
        if result.shape != (1, state["target_width"]):
            raise TypeError(
                f"{type(self).__name__}.combine must return the target's {state['target_width']} features for each "
                f"sample, but gave the shape {result.shape} for one."
            )


def _r2(truth: Array, predicted: Array) -> Array:
    """For each column, over its known cells."""
    known = ~np.isnan(truth)
    means = np.nansum(truth, axis=0, dtype=np.float64) / np.maximum(known.sum(axis=0), 1)
    errors, spread = (np.nansum((truth - guess) ** 2, axis=0) for guess in (predicted, means))
    varies = np.fmax.reduce(truth, axis=0) > np.fmin.reduce(truth, axis=0)
    return 1 - errors / np.where(varies, spread, np.nan)
