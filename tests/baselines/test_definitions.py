"""Each method against scikit-learn, or against its objective written out with dense matrices."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

import mvframe

D = 3


def plain(method, **options):
    return mvframe.build(method, **{"n_components": D, "scaling": "none", "normalize": False} | options)


def centred(x):
    return x - x.mean(axis=0)


def assert_same_columns(found, expected, atol=1e-7):
    assert_allclose(found * np.sign(np.sum(found * expected, axis=0)), expected, atol=atol)


def assert_same_directions(found, expected, atol=1e-7):
    assert_same_columns(*(x / np.linalg.norm(x, axis=0) for x in (found, expected)), atol)


def top(a, b=None):
    return linalg.eigh(a, b)[1][:, ::-1][:, :D]


def projected(views, stacked):
    """The centred views times their rows of ``stacked``, one above the other."""
    return linalg.block_diag(*map(centred, views)) @ stacked


def ridged_scatter(views, ridge):
    scatters = [centred(x).T @ centred(x) for x in views]
    return linalg.block_diag(
        *(s + ridge * np.trace(s) / np.linalg.matrix_rank(s) * np.eye(len(s)) for s in scatters)
    )


def median_gamma(x):
    return 1 / np.median(pdist(x, "sqeuclidean"))


def heat_graph(x, k):
    """The normalised affinity, and the width of its heat kernel."""
    distances = cdist(x, x, "sqeuclidean") + np.diag(np.full(len(x), np.inf))
    near = distances <= np.sort(distances)[:, [k - 1]]
    width = distances[near].mean()
    heat = np.exp(-distances / width) * (near | near.T)
    return heat / np.sqrt(np.outer(heat.sum(axis=1), heat.sum(axis=1))), width


def best_centred(matrix):
    """The largest tr(Y' matrix Y) over centred, orthonormal Y."""
    basis = linalg.null_space(np.ones((1, len(matrix))))
    return linalg.eigvalsh(basis.T @ matrix @ basis)[-D:].sum()


def test_pcafc_is_pca_of_the_joined_views(views):
    model = plain("pcafc").fit([x[:40] for x in views])
    joined = np.hstack(views)
    assert_same_columns(model.transform(views), PCA(D).fit(joined[:40]).transform(joined))
    assert_allclose(sum(model.transform_views(views)), model.transform(views))


@pytest.mark.parametrize(("kernel", "metric"), [("rbf", "sqeuclidean"), ("laplacian", "cityblock")])
def test_kpca_is_kernel_pca_of_the_joined_views(views, kernel, metric):
    joined = np.hstack(views)
    values = np.exp(-cdist(joined, joined[:40], metric) / np.median(pdist(joined[:40], metric)))
    expected = KernelPCA(D, kernel="precomputed").fit(values[:40])
    model = plain("kpca", kernel=kernel, landmarks="samples").fit([x[:40] for x in views])
    assert_same_columns(model.transform(views), expected.transform(values))


def test_kpca_of_one_view_gives_that_view_the_whole_embedding(views):
    model = plain("kpca", landmarks="samples").fit(views[:1])
    assert_allclose(model.transform_views(views[:1])[0], model.transform(views[:1]), atol=1e-12)


def test_cca_without_a_ridge_is_classical_cca(views):
    expected = CCA(D, tol=1e-14, max_iter=5000).fit(*views[:2]).transform(*views[:2])
    for found, scores in zip(
        plain("cca", ridge=1e-12).fit(views[:2]).transform_views(views[:2]), expected, strict=True
    ):
        assert_same_directions(found, scores, atol=1e-5)


def test_cca_solves_its_generalised_eigenproblem(views):
    joined = centred(np.hstack(views))
    weights = top(joined.T @ joined / len(joined), ridged_scatter(views, 0.5) / len(joined))
    model = plain("cca", ridge=0.5).fit(views)
    assert_same_columns(np.vstack(model.transform_views(views)), projected(views, weights))
    assert_same_columns(model.transform(views), joined @ weights / len(views))


def test_kcca_solves_the_dual_eigenproblem(views):
    kernels = [KernelCenterer().fit_transform(rbf_kernel(x, gamma=median_gamma(x))) for x in views]
    n, joined = len(views[0]), np.hstack(kernels)
    # The constant vector is in no kernel's range, so adding it only makes the constraint invertible.
    constraint = linalg.block_diag(*(k @ k + 2 * np.trace(k) / n * k + 1 for k in kernels))
    expected = linalg.block_diag(*kernels) @ top(joined.T @ joined / n, constraint / n)
    assert_same_columns(
        np.vstack(plain("kcca", ridge=2, landmarks="samples").fit(views).transform_views(views)), expected
    )


def test_gma_solves_its_eigenproblem(views):
    blocks = [[(1 if a is b else 4) * centred(a).T @ centred(b) for b in views] for a in views]
    found = plain("gma", alpha=4).fit(views).transform_views(views)
    assert_same_columns(np.vstack(found), projected(views, top(np.block(blocks))))


def test_mvda_maximises_the_scatter_ratio_of_all_views_codes(views, classes):
    stacked, labels = linalg.block_diag(*map(centred, views)), np.tile(classes, len(views))
    means = np.array([stacked[labels == label].mean(axis=0) for label in labels])
    within = (stacked - means).T @ (stacked - means) + ridged_scatter(views, 0.3) - stacked.T @ stacked
    expected = stacked @ top(means.T @ means, within / len(classes))
    assert_same_columns(
        np.vstack(plain("mvda", ridge=0.3).fit(views, classes).transform_views(views)), expected
    )


def test_mvda_of_one_view_is_lda(views, classes):
    expected = LinearDiscriminantAnalysis().fit_transform(views[1], classes)
    assert_same_directions(plain("mvda", ridge=1e-12).fit_transform([views[1]], classes), expected)


def test_mse_is_optimal_in_its_embedding_and_in_its_weights(views):
    model = plain("mse", n_neighbors=6, r=2.5, tol=1e-13).fit(views)
    y, weights = model.embedding_, model.view_weights_
    laplacians = [np.eye(len(y)) - heat_graph(x, 6)[0] for x in views]
    costs = np.array([np.trace(y.T @ laplacian @ y) for laplacian in laplacians])
    assert_allclose(y.T @ y, np.eye(D), atol=1e-10)
    assert_allclose(model.objective_history_[-1], weights**2.5 @ costs, rtol=1e-5)
    assert_allclose(
        weights**2.5 @ costs, -best_centred(-np.tensordot(weights**2.5, laplacians, 1)), rtol=1e-5
    )
    others = np.random.default_rng(0).dirichlet(np.ones(3), 5000)
    assert weights.sum() == pytest.approx(1)
    assert weights**2.5 @ costs <= (others**2.5 @ costs).min()
    assert (np.diff(model.objective_history_) < 1e-12).all()


def test_coreg_leaves_no_view_anything_to_gain(views):
    model = plain("coreg", n_neighbors=6, coupling=0.1, tol=1e-13, max_iter=1000).fit(views)
    bases, graphs = model.view_embeddings_, [np.eye(len(x)) + heat_graph(x, 6)[0] for x in views]
    for basis, graph in zip(bases, graphs, strict=True):
        matrix = graph + 0.1 * sum(other @ other.T for other in bases if other is not basis)
        assert_allclose(np.trace(basis.T @ matrix @ basis), best_centred(matrix), rtol=1e-7)
    own = sum(np.trace(basis.T @ graph @ basis) for basis, graph in zip(bases, graphs, strict=True))
    shared = sum(np.trace(a @ a.T @ b @ b.T) for a, b in combinations(bases, 2))
    assert_allclose(model.objective_history_[-1], own + 0.1 * shared, rtol=1e-6)
    assert (np.diff(model.objective_history_) > -1e-12).all()


def test_a_new_row_takes_the_heat_weighted_mean_of_its_nearest_training_rows(views):
    model = plain("coreg", n_neighbors=5).fit([x[:40] for x in views])
    for x, places, found in zip(views, model.view_embeddings_, model.transform_views(views), strict=True):
        distances = cdist(x, x[:40], "sqeuclidean")
        heat = np.exp(-distances / heat_graph(x[:40], 5)[1]) * (distances <= np.sort(distances)[:, [4]])
        assert_allclose(found, heat @ places / heat.sum(axis=1, keepdims=True), atol=1e-6)


def test_mdcr_leaves_no_view_anything_to_gain(views):
    model = plain("mdcr", n_neighbors=6, coupling=3, tol=1e-13, max_iter=1000).fit(views)
    n = len(views[0])
    codes = [code / np.sqrt(n) for code in model.transform_views(views)]
    for x, code in zip(map(centred, views), codes, strict=True):
        x = x / np.sqrt(np.linalg.norm(linalg.eigvalsh(x.T @ x)[-D:]))
        basis, own = np.linalg.pinv(x, rtol=1e-10) @ code, x.T @ heat_graph(x, 6)[0] @ x
        pull = sum(x.T @ other @ other.T @ x for other in codes if other is not code)
        matrix = own / linalg.eigvalsh(x.T @ x)[-D:].sum() + 3 / (len(views) - 1) * pull
        assert_allclose(basis.T @ basis, np.eye(D), atol=1e-8)
        assert_allclose(np.trace(basis.T @ matrix @ basis), linalg.eigvalsh(matrix)[-D:].sum(), rtol=1e-7)
    assert_same_columns(model.transform(views), PCA(D).fit_transform(np.sqrt(n) * np.hstack(codes)))
    assert (np.diff(model.objective_history_) > -1e-12).all()
