"""The methods in a comparison, and how each is fitted on equal terms."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.utils import get_tags

from mvframe.compute.arrays import Array
from mvframe.estimator import Reducer
from mvframe.estimator.building import build
from mvframe.estimator.fit import embeds_new_samples
from mvframe.views import Views

#: Names, or a dict from the name of a row to a method's name or an estimator.
Methods: TypeAlias = str | Sequence[str] | Mapping[str, str | BaseEstimator]


@runtime_checkable
class _Clusters(Protocol):
    def fit_predict(self, X: Any) -> Array: ...


def named_models(methods: Methods) -> dict[str, BaseEstimator]:
    if isinstance(methods, str):
        methods = [methods]
    pairs = methods.items() if isinstance(methods, Mapping) else [(name, name) for name in methods]
    models = {}
    for name, method in pairs:
        if not (isinstance(name, str) and isinstance(method, str | BaseEstimator)):
            raise TypeError(f"For methods, list names or give a dict {{name: estimator}}; got {method!r}.")
        models[name] = build(method) if isinstance(method, str) else method
    return models


def is_supervised(model: BaseEstimator) -> bool:
    return bool(get_tags(model).target_tags.required)


def fit_embedding(
    model: BaseEstimator, views: Views, classes: Array | None, dimension: int, seed: int
) -> BaseEstimator:
    """Fit a copy with ``dimension`` components or, if it refuses that many, with the fewer that it allows."""
    if not embeds_new_samples(model):
        raise TypeError(
            f"{type(model).__name__} gives no embedding of new samples. Compare it on clustering."
        )

    def fit(d: int | None) -> BaseEstimator:
        return _with_defaults(model, n_components=d, random_state=seed).fit(views, classes)

    dimension = min(dimension, len(views) - 1)
    try:
        return fit(dimension)
    except ValueError:
        discriminants = [len(np.unique(classes)) - 1] if classes is not None and is_supervised(model) else []
        for fewer in [*(d for d in discriminants if d < dimension), None]:  # None lets the method choose
            with suppress(ValueError, TypeError):
                fitted = fit(fewer)
                if fitted.transform(views[:1]).shape[1] < dimension:
                    return fitted
        raise


def find_clusters(model: BaseEstimator, views: Views, n_clusters: int, dimension: int, seed: int) -> Array:
    """Cluster with a copy of the model. A method that only embeds is followed by k-means."""
    if is_supervised(model):
        raise ValueError("It learns from the labels, so they cannot score its clusters.")
    if isinstance(model, _Clusters):
        return np.asarray(_with_defaults(model, n_clusters=n_clusters, random_state=seed).fit_predict(views))
    if isinstance(model, Reducer) and not model.takes_new_samples:
        embedding = _with_defaults(model, n_components=dimension, random_state=seed).fit_transform(views)
    else:
        embedding = fit_embedding(model, views, None, dimension, seed).transform(views)
    return KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(np.asarray(embedding))


def _with_defaults(model: BaseEstimator, **options: Any) -> BaseEstimator:
    """A copy with those of the options that the model has, unless the user has set them."""
    declared, given = signature(type(model)).parameters, model.get_params(deep=False)
    unset = [name for name in options if name in declared and given[name] == declared[name].default]
    return clone(model).set_params(**{name: options[name] for name in unset})
