"""Each graph against a dense statement of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.linear_model import Lasso
from sklearn.preprocessing import normalize

from mvframe.graphs.supervised import LDA
from mvframe.graphs.unsupervised import LPP, PCA, SPP
from samples import as_view, make_views

N = 40
I = np.eye(N)  # noqa: E741
(X,), Y = make_views(n=N, widths=(30,), noise=2)


def test_pca_and_lda():
    assert_allclose(PCA().build(as_view(X)).P @ I, 1 / N - I)
    graph = LDA().build(as_view(X, Y))
    assert_allclose(graph.P @ I, I - (Y[:, None] == Y) / np.bincount(Y)[Y])
    assert_allclose(graph.B @ I, I - 1 / N)


def test_lpp():
    distances = cdist(X, X, "sqeuclidean") + np.diag([np.inf] * N)
    near = distances <= np.sort(distances)[:, [9]]
    similarity = np.exp(-distances / distances[near].mean()) * (near | near.T)
    graph = LPP().build(as_view(X))
    assert_allclose(graph.B @ I, np.diag(similarity.sum(axis=1)), atol=1e-6)
    assert_allclose(graph.P @ I, graph.B @ I - similarity, atol=1e-6)


def test_spp():
    x, codes = normalize(X - X.mean(axis=0)), np.zeros((N, N))
    for i in range(N):
        atoms = np.argsort(-x @ x[i])[1:13]
        lasso = Lasso(0.1 * np.abs(x[atoms] @ x[i]).max() / x.shape[1], fit_intercept=False, tol=1e-12)
        codes[i, atoms] = lasso.fit(x[atoms].T, x[i]).coef_
    assert_allclose(SPP(n_neighbors=12).build(as_view(X)).P @ I, (I - codes).T @ (I - codes), atol=1e-4)


@pytest.mark.parametrize("levels", [2, 4])
def test_ties_are_bounded_and_not_settled_by_row_order(levels):
    rng = np.random.default_rng(0)
    x, order = rng.integers(levels, size=(200, 3)) / 7, rng.permutation(200)
    graph, shuffled = LPP().build(as_view(x)), LPP().build(as_view(x[order]))
    assert graph.P.nnz <= 200 * 21
    assert_allclose(x[order].T @ shuffled.P @ x[order], x.T @ graph.P @ x, atol=1e-9)
