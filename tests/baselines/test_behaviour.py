import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import mvframe

METHODS = ["pcafc", "kpca", "cca", "kcca", "gma", "mvda", "mse", "coreg", "mdcr"]
every_method = pytest.mark.parametrize("method", METHODS)


def embed(method, views, classes, **options):
    return mvframe.build(method, random_state=0, **options).fit_transform(views, classes)


# One method for each way to learn and encode; the others differ from these only in their weights.
@parametrize_with_checks([mvframe.build(method) for method in ("pcafc", "kpca", "kcca", "mvda", "mse")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_method
def test_signs_and_codes_follow_the_order_of_rows_and_views(method, views, classes):
    order = np.random.default_rng(1).permutation(len(classes))
    model = mvframe.build(method, n_components=3).fit(views, classes)
    other = mvframe.build(method, n_components=3).fit([x[order] for x in views[::-1]], classes[order])
    assert_allclose(other.transform(views[::-1]), model.transform(views), atol=1e-6)
    assert_allclose(other.transform_views(views[::-1])[::-1], model.transform_views(views), atol=1e-6)


@every_method
def test_a_very_wide_view_costs_no_square_of_its_width(method, views, classes):
    words = sparse.random_array((len(classes), 100_000), density=0.002, rng=0, format="csr")  # 80 GB squared
    assert np.isfinite(embed(method, [views[0], words], classes, n_components=2)).all()


@every_method
def test_the_default_size_adapts_and_an_asked_one_is_refused(method, views, classes):
    assert embed(method, views, classes).shape[1] == (3 if method == "mvda" else 30)
    few = [x[::6] for x in views], classes[::6]
    limit = 3 if method == "mvda" else 7
    assert embed(method, *few).shape[1] == limit
    with pytest.raises(ValueError, match=rf"n_components={limit + 1} is too many: .* at most {limit}\."):
        embed(method, *few, n_components=limit + 1)


@pytest.mark.parametrize("method", ["pcafc", "cca", "gma", "mdcr"])
def test_linear_methods_stop_at_the_number_of_columns(method, views):
    assert embed(method, views[:2], None).shape[1] == 13
    with pytest.raises(ValueError, match="at most 13"):
        embed(method, views[:2], None, n_components=14)


@every_method
def test_normalize_only_scales_the_rows(method, views, classes):
    raw = embed(method, views, classes, normalize=False)
    assert_allclose(embed(method, views, classes), raw / np.linalg.norm(raw, axis=1, keepdims=True))
    assert len(np.unique(embed(method, views, classes, n_components=1))) > 2


@every_method
def test_constant_and_copied_views_and_repeated_rows_work(method, views, classes):
    x = np.vstack([views[1][:-14], np.tile(views[1][0], (14, 1))])
    with pytest.warns(UserWarning, match="constant"):
        model = mvframe.build(method).fit([x, np.ones_like(x), x], classes)
    codes = model.transform_views([x, np.ones_like(x), x])
    assert np.isfinite(codes).all() and not codes[1].any()
    assert pdist(model.transform([x, np.ones_like(x), x])).max() > 0.5


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("kpca", {"n_landmarks": 10}),
        ("kpca", {"kernel__bandwidth": 30.0}),
        ("kcca", {"n_landmarks": 10}),
        ("kcca", {"kernel": ["rbf", "linear", "cosine"]}),
        *((method, {"max_rank": 4}) for method in ("cca", "gma", "mvda", "mdcr")),
    ],
)
def test_options_have_an_effect(method, options, views, classes):
    usual = embed(method, views, classes, n_components=3)
    assert not np.allclose(embed(method, views, classes, n_components=3, **options), usual, atol=1e-3)


@pytest.mark.parametrize("method", ["mse", "coreg", "mdcr"])
def test_too_few_sweeps_warn_and_too_many_neighbours_are_refused(method, views):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        embed(method, views, None, max_iter=1, tol=1e-12)
    with pytest.raises(ValueError, match="at most 47"):
        embed(method, views, None, n_neighbors=48)


def test_kpca_refuses_a_kernel_that_does_not_split_over_the_views(views):
    with pytest.raises(ValueError, match="product over the views"):
        embed("kpca", views, None, kernel="linear")


@pytest.mark.parametrize(
    ("method", "option"), [("kcca", "n_landmarks"), ("kpca", "n_landmarks"), ("cca", "max_rank")]
)
def test_a_fit_too_large_for_memory_is_refused(method, option):
    huge = sparse.eye_array(500_000, format="csr")
    with pytest.raises(ValueError, match=f"GB of memory.*Lower {option}"):
        embed(method, [huge, huge], None, **{option: 10**6})


def test_a_large_eigenproblem_is_iterated_to_the_exact_result():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(600, 3)) * [3, 2, 1]
    views = [shared @ rng.normal(size=(3, 520)) + rng.normal(size=(600, 520)) for _ in range(2)]
    found = mvframe.build("gma", n_components=3, alpha=1, scaling="none", normalize=False).fit_transform(
        views
    )
    assert (
        linalg.subspace_angles(found, PCA(3, svd_solver="full").fit_transform(np.hstack(views))).max() < 1e-3
    )


def test_the_iterative_eigensolver_finds_every_piece_of_a_graph():
    piece = np.arange(1100) % 10
    x = 100 * np.eye(10)[piece] + np.random.default_rng(0).normal(size=(1100, 10))
    embedding = mvframe.build("mse", n_components=9, scaling="none").fit([x]).embedding_
    assert (
        linalg.subspace_angles(embedding, np.eye(10)[piece]).max() < 0.3
    )  # they differ by the samples' degrees
