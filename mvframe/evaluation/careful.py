"""The yardstick: scikit-learn on the joined views, given the same preparation as our methods."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.estimator.fit import Fit
from mvframe.explain.coordinates import Unlearned
from mvframe.views import Views

_DENSE_CELLS = 2**24
_SCORES_FOR_LDA = 200


class Preparation(Unlearned):
    """The prepared views, as matrices for scikit-learn."""

    def each(self, views: Views) -> list[Matrix]:
        """Each view scaled, with unit rows. What is missing is zero."""
        fit = Fit.of(self)
        return [normalize(rows.take()) for rows in fit.fitted.preprocessor.apply(fit.match(views)).views]

    def joined(self, views: Views) -> Matrix:
        """The same, side by side."""
        blocks = self.each(views)
        is_large = Fit.of(self).fitted.n_samples * views.shape[1] > _DENSE_CELLS
        if is_large and any(map(sparse.issparse, blocks)):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])


class CarefulPCA(BaseEstimator):
    """PCA of the joined views, with unit rows."""

    def __init__(self, n_components: int = 30, random_state: int | None = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, views: Views, y: Any = None) -> Self:
        self.preparation_ = Preparation(random_state=self.random_state).fit(views)
        self.pca_ = _fit_pca(self.preparation_.joined(views), self.n_components, self.random_state)
        return self

    def transform(self, views: Views) -> Array:
        return _unit_rows(self.pca_.transform(self.preparation_.joined(views)))


class CarefulLDA(CarefulPCA):
    """Shrunken LDA on 200 principal components of the joined views, with unit rows."""

    def fit(self, views: Views, y: Any = None) -> Self:
        self.preparation_ = Preparation(random_state=self.random_state).fit(views)
        joined = self.preparation_.joined(views)
        self.pca_ = _fit_pca(joined, _SCORES_FOR_LDA, self.random_state)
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

    def __init__(self, n_clusters: int = 8, random_state: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, views: Views, y: Any = None) -> Self:
        spectral = SpectralClustering(
            self.n_clusters,
            affinity="nearest_neighbors",
            n_neighbors=min(10, len(views) - 1),
            random_state=self.random_state,
        )
        joined = Preparation(random_state=self.random_state).fit(views).joined(views)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Graph is not fully connected")  # a user can do nothing
            self.labels_ = spectral.fit_predict(joined)
        return self


def _fit_pca(joined: Matrix, most: int, seed: int | None) -> PCA:
    n, width = joined.shape
    return PCA(min(most, n - 1, width - sparse.issparse(joined)), random_state=seed).fit(joined)


def _unit_rows(scores: Array) -> Array:
    return normalize(scores) if scores.shape[1] > 1 else scores
