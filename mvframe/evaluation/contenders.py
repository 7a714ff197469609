"""The methods in a comparison, fitted on equal terms, and the yardstick: scikit-learn on the same prepared views."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any, Self, TypeAlias

import attrs
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils import get_tags

from mvframe.compute.arrays import Array, Matrix, dense, rows_at_once
from mvframe.estimator import Reducer
from mvframe.estimator.building import build
from mvframe.estimator.fit import Fit, embeds_new_samples
from mvframe.explain.inputs import Unlearned
from mvframe.views import Views

#: Names, or a dict from the name of a row to a method's name or an estimator.
Methods: TypeAlias = str | Sequence[str] | Mapping[str, str | BaseEstimator]


def named_models(methods: Methods) -> dict[str, BaseEstimator]:
    names = [methods] if isinstance(methods, str) else methods
    pairs = names.items() if isinstance(names, Mapping) else zip(names, names, strict=True)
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
        raise TypeError(f"{type(model).__name__} gives no embedding of new samples. Try it on clustering.")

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
    if hasattr(model, "fit_predict"):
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


@attrs.define(slots=False, eq=False, repr=False)
class CarefulPCA(BaseEstimator):
    """PCA of the joined views, with unit rows."""

    n_components: int = 30
    random_state: int | None = None
    adjust: Any = None

    def fit(self, views: Views, y: Any = None) -> Self:
        self.preparation_ = Preparation(random_state=self.random_state, adjust=self.adjust).fit(views)
        joined = self.preparation_.joined(views)
        self.steps_ = self._fit(joined, y, min(len(views) - 1, joined.shape[1] - sparse.issparse(joined)))
        return self

    def transform(self, views: Views) -> Array:
        scores = self.steps_.transform(self.preparation_.joined(views))
        return normalize(scores) if scores.shape[1] > 1 else scores

    def _fit(self, joined: Matrix, y: Any, rank: int) -> Any:
        return PCA(min(self.n_components, rank), random_state=self.random_state).fit(joined)


class CarefulLDA(CarefulPCA):
    """Shrunken LDA on 200 principal components of the joined views, with unit rows."""

    def _fit(self, joined: Matrix, y: Any, rank: int) -> Any:
        d = min(self.n_components, rank, 200, len(np.unique(y)) - 1)
        lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3, n_components=d)
        # It warns of small classes, which the shrinkage is for.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return make_pipeline(PCA(min(200, rank), random_state=self.random_state), lda).fit(joined, y)


@attrs.define(slots=False, eq=False, repr=False)
class CarefulSpectral(ClusterMixin, BaseEstimator):
    """Spectral clustering of the joined views' nearest-neighbour graph."""

    n_clusters: int = 8
    random_state: int | None = None
    adjust: Any = None

    def fit(self, views: Views, y: Any = None) -> Self:
        graph = {"affinity": "nearest_neighbors", "n_neighbors": min(10, len(views) - 1)}
        spectral = SpectralClustering(self.n_clusters, random_state=self.random_state, **graph)
        joined = Preparation(random_state=self.random_state, adjust=self.adjust).fit(views).joined(views)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Graph is not fully connected")  # a user can do nothing
            self.labels_ = spectral.fit_predict(joined)
        return self
