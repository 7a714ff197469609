"""The yardstick: scikit-learn on the joined views, prepared with care. It uses none of our numerical code."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.views import Views

_DENSE_CELLS = 2**24
_SCORES_FOR_LDA = 200


class CarefulPCA(BaseEstimator):
    """PCA of the joined views, with unit rows."""

    def __init__(self, n_components: int = 30, random_state: int | None = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, views: Views, y: Any = None) -> Self:
        self.join_ = _fit_join(views)
        self.pca_ = _fit_pca(self.join_(views), self.n_components, self.random_state)
        return self

    def transform(self, views: Views) -> Array:
        return _unit_rows(self.pca_.transform(self.join_(views)))


class CarefulLDA(CarefulPCA):
    """Shrunken LDA on 200 principal components of the joined views, with unit rows."""

    def fit(self, views: Views, y: Any = None) -> Self:
        self.join_ = _fit_join(views)
        joined = self.join_(views)
        self.pca_ = _fit_pca(joined, _SCORES_FOR_LDA, self.random_state)
        d = min(self.n_components, self.pca_.n_components_, len(np.unique(y)) - 1)
        self.lda_ = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3, n_components=d)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of small classes, which the shrinkage is there for
            self.lda_.fit(self.pca_.transform(joined), y)
        return self

    def transform(self, views: Views) -> Array:
        return _unit_rows(self.lda_.transform(self.pca_.transform(self.join_(views))))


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
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Graph is not fully connected"
            )  # nothing that a user can change
            self.labels_ = spectral.fit_predict(_fit_join(views)(views))
        return self


def _fit_join(training: Views) -> Callable[[Views], Matrix]:
    """Learn to scale each view, give it unit rows and put the views side by side. What is missing is zero."""
    scalers = [_fit_scaler(x[np.flatnonzero(has), :]) for x, has in _with_presence(training)]

    def join(views: Views) -> Matrix:
        blocks = [
            sparse.diags_array(has.astype(float)) @ scale(x)
            for scale, (x, has) in zip(scalers, _with_presence(views), strict=True)
        ]
        if any(map(sparse.issparse, blocks)) and len(training) * training.shape[1] > _DENSE_CELLS:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack([dense(block) for block in blocks])

    return join


def _with_presence(views: Views) -> list[tuple[Matrix, Array]]:
    return list(zip(views.arrays, views.present.T, strict=True))


def _fit_scaler(x: Matrix) -> Callable[[Matrix], Matrix]:
    """tf-idf for a view that is non-negative and over 70% zeros, and z-scores for any other."""
    values = x.data if sparse.issparse(x) else dense(x)
    if not (values < 0).any() and np.count_nonzero(values) < 0.3 * np.prod(x.shape):
        tfidf = TfidfTransformer().fit(_log_counts(x))
        return lambda new: tfidf.transform(_log_counts(new))
    scaler = StandardScaler().fit(dense(x))
    return lambda new: normalize(np.nan_to_num(scaler.transform(dense(new))))


def _log_counts(x: Matrix) -> Matrix:
    counts = sparse.csr_array(x if sparse.issparse(x) else dense(x), dtype=float)
    return sparse.csr_array((np.log1p(np.fmax(counts.data, 0)), counts.indices, counts.indptr), counts.shape)


def _fit_pca(joined: Matrix, most: int, seed: int | None) -> PCA:
    n, width = joined.shape
    return PCA(min(most, n - 1, width - sparse.issparse(joined)), random_state=seed).fit(joined)


def _unit_rows(scores: Array) -> Array:
    return normalize(scores) if scores.shape[1] > 1 else scores
