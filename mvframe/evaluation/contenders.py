"""The methods in a comparison, fitted on equal terms, and the yardstick: scikit-learn on the same prepared views."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize
from sklearn.utils import get_tags

from mvframe.compute.arrays import Array, Matrix, dense, rows_at_once
from mvframe.estimator import Reducer
from mvframe.estimator.building import build
from mvframe.estimator.fit import Fit, embeds_new_samples
from mvframe.explain.coordinates import Unlearned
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
        return with_defaults(model, n_components=d, random_state=seed).fit(views, classes)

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
        return np.asarray(with_defaults(model, n_clusters=n_clusters, random_state=seed).fit_predict(views))
    if isinstance(model, Reducer) and not model.takes_new_samples:
        embedding = with_defaults(model, n_components=dimension, random_state=seed).fit_transform(views)
    else:
        embedding = fit_embedding(model, views, None, dimension, seed).transform(views)
    return KMeans(n_clusters, n_init=10, random_state=seed).fit_predict(np.asarray(embedding))


def with_defaults(model: BaseEstimator, **options: Any) -> BaseEstimator:
    """A copy with those of the options that the model has, unless the user has set them."""
    declared, given = signature(type(model)).parameters, model.get_params(deep=False)
    unset = [name for name in options if name in declared and given[name] == declared[name].default]
    return clone(model).set_params(**{name: options[name] for name in unset})


class Preparation(Unlearned):
    """The prepared views, as matrices for scikit-learn."""

    def each(self, views: Views) -> list[Matrix]:
        """Each view scaled, with unit rows. What is missing is zero."""
        fit = Fit.of(self)
        return [normalize(rows.take()) for rows in fit.fitted.preprocessor.apply(fit.match(views)).views]

    def joined(self, views: Views) -> Matrix:
        """The same, side by side."""
        blocks = self.each(views)
        is_large = Fit.of(self).fitted.n_samples > rows_at_once(views.shape[1] / 2)
        if is_large and any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])


class CarefulPCA(BaseEstimator):
    """PCA of the joined views, with unit rows."""

    def __init__(self, n_components: int = 30, random_state: int | None = None, adjust: Any = None) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.adjust = adjust

    def fit(self, views: Views, y: Any = None) -> Self:
        self.preparation_ = Preparation(random_state=self.random_state, adjust=self.adjust).fit(views)
        self.pca_ = _fit_pca(self.preparation_.joined(views), self.n_components, self.random_state)
        return self

    def transform(self, views: Views) -> Array:
        return _unit_rows(self.pca_.transform(self.preparation_.joined(views)))


class CarefulLDA(CarefulPCA):
    """Shrunken LDA on 200 principal components of the joined views, with unit rows."""

    def fit(self, views: Views, y: Any = None) -> Self:
        self.preparation_ = Preparation(random_state=self.random_state, adjust=self.adjust).fit(views)
        joined = self.preparation_.joined(views)
        self.pca_ = _fit_pca(joined, 200, self.random_state)
        d = min(self.n_components, self.pca_.n_components_, len(np.unique(y)) - 1)
        self.lda_ = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3, n_components=d)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of small classes, which the shrinkage is there for
            self.lda_.fit(self.pca_.transform(joined), y)
        return self

    def transform(self, views: Views) -> Array:
        return _unit_rows(self.lda_.transform(self.pca_.transform(self.preparation_.joined(views))))


class CarefulSpectral(ClusterMixin, BaseEstimator):
    """Spectral clustering of the joined views' nearest-neighbour graph."""

    def __init__(self, n_clusters: int = 8, random_state: int | None = None, adjust: Any = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.adjust = adjust

    def fit(self, views: Views, y: Any = None) -> Self:
        spectral = SpectralClustering(
            self.n_clusters,
            affinity="nearest_neighbors",
            n_neighbors=min(10, len(views) - 1),
            random_state=self.random_state,
        )
        joined = Preparation(random_state=self.random_state, adjust=self.adjust).fit(views).joined(views)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Graph is not fully connected")  # a user can do nothing
            self.labels_ = spectral.fit_predict(joined)
        return self


def _fit_pca(joined: Matrix, most: int, seed: int | None) -> PCA:
    n, width = joined.shape
    return PCA(min(most, n - 1, width - sparse.issparse(joined)), random_state=seed).fit(joined)


def _unit_rows(scores: Array) -> Array:
    return normalize(scores) if scores.shape[1] > 1 else scores
