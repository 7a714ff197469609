import tracemalloc

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import PositiveSpectrumWarning

import mvframe
from mvframe.plugin import Weights
from samples import make_views

pytestmark = pytest.mark.filterwarnings("ignore:View .* shares nothing")


def embed(**options):
    return mvframe.build("kmsa", **{"n_components": 2, "random_state": 0} | options).fit_transform(
        *make_views(noise=2)
    )


@pytest.mark.parametrize(
    ("base", "change"),
    [
        *[({}, {"graph": name}) for name in mvframe.available("graph") if name != "pca"],
        *[({}, {"kernel": name}) for name in ("linear", "polynomial", "laplacian", "cosine", "chi2")],
        ({}, {"kernel": {"view1": "linear"}}),
        ({}, {"graph": ["pca", "lda", "lpp"]}),
        ({}, {"kernel__bandwidth": 3}),
        ({}, {"weighting": "uniform"}),
        ({}, {"weighting__r": 1.2}),
        ({}, {"fusion": "none"}),
        ({}, {"fusion": "coefficients"}),
        ({}, {"scaling": "none"}),
        ({}, {"n_landmarks": 10}),
        ({}, {"kappa": 5}),
        ({}, {"eta": -0.1}),
        ({}, {"tol": 0.9}),
        ({"n_landmarks": 10}, {"random_state": 1}),
        ({"graph": "lpp"}, {"graph__n_neighbors": 3}),
        ({"graph": "lpp"}, {"graph__ridge": 0.01}),
        ({"graph": "joint"}, {"graph__n_neighbors": 8}),
        ({"graph": "joint"}, {"graph__ridge": 0.01}),
        ({"graph": "lda"}, {"graph__ridge": 10}),
        ({"graph": "spp"}, {"graph__sparsity": 0.8}),
        ({"graph": "spp"}, {"graph__ridge": 0.01}),
    ],
    ids=str,
)
def test_each_option_has_an_effect(base, change):
    assert np.abs(embed(**base | change) - embed(**base)).max() > 1e-4


@pytest.mark.parametrize("graph", ["pca", "lpp", "spp", "lda"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_being_narrow_does_not_raise_a_views_weight(graph, kernel):
    views, y = make_views(n=150, widths=(40, 40, 40), n_classes=12, noise=1)
    noise = np.random.default_rng(1).standard_normal((150, 2))
    model = mvframe.build("kmsa", graph=graph, kernel=kernel, n_components=10, weighting="power")
    model.fit([*views, noise], y)
    assert model.view_weights_.argmin() == 3
    assert [own.shape[1] for own in model.transform_views([*views, noise])] == [10] * 4


def test_a_narrow_view_is_padded_and_limits_no_other():
    views, _ = make_views(widths=(2, 9))
    narrow, wide = mvframe.build("kmsa", kernel="linear", n_components=5).fit(views).transform_views(views)
    assert_array_equal(narrow.any(axis=0), [True, True, False, False, False])
    assert np.linalg.matrix_rank(wide) == 5


@pytest.mark.parametrize("n_landmarks", [30, 512])
def test_an_indefinite_kernel_warns(n_landmarks):
    with pytest.warns(PositiveSpectrumWarning, match="sigmoid.*negative eigenvalues"):
        assert np.isfinite(embed(kernel="sigmoid", n_landmarks=n_landmarks)).all()


def test_supervised_graphs_need_classes():
    views, y = make_views()
    lda = mvframe.build("kmsa", graph="lda")
    for labels, message in [
        (None, "requires y"),
        (np.ones(60), "only one class"),
        (y + 0.5, "continuous"),
        (np.where(y == 0, np.nan, y), "lacks a label for 20"),
        (y[1:], "59 labels for 60"),
    ]:
        with pytest.raises(ValueError, match=message):
            lda.fit(views, labels)
    assert_allclose(
        lda.fit_transform(views, np.array(["b", "c", "a"])[y]), lda.fit_transform(views, y), atol=1e-9
    )
    assert lda.fit_transform(views, [9, *y[1:]]).shape == (60, 3)  # a class of one sample


def test_a_single_column_keeps_its_values():
    assert len(np.unique(mvframe.build("kmsa", graph="lda").fit_transform(*make_views(n_classes=2)))) == 60


def test_a_non_finite_objective_stops_at_once():
    @attrs.frozen
    class Broken:
        def weigh(self, evidence):
            return Weights(shares=np.ones(3) / 3, multipliers=np.ones(3), penalty=np.nan)

    with pytest.raises(ValueError, match="'kmsa.block' reached a non-finite value in iteration 1"):
        embed(weighting=Broken())


def test_alignment_drops_a_view_that_shares_nothing():
    views, _ = make_views(n=150)
    noise = np.random.default_rng(1).standard_normal((150, 20))
    model = mvframe.build("kmsa", weighting="alignment", n_components=3)
    expected = mvframe.build("kmsa", n_components=3).fit_transform(views)
    assert_allclose(model.fit_transform([*views, noise]), expected, atol=1e-6)
    assert model.view_weights_[3] == 0


@pytest.mark.parametrize("graph", ["pca", "joint", "lpp", "spp", "lda"])
def test_no_dense_n_by_n_array_above_the_landmarks(graph):
    views, y = make_views(n=4000, widths=(6, 6))
    model = mvframe.build("kmsa", graph=graph, n_landmarks=32, n_components=2, n_jobs=1).fit(
        [x[:99] for x in views], y[:99]
    )
    tracemalloc.start()
    model.fit_transform(views, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 4000**2


@pytest.mark.parametrize("scaling", ["auto", "standard"])
def test_the_landmarks_never_miss_all_of_a_rare_trait(scaling):
    trait = np.zeros((600, 2))
    trait[7] = 1
    model = mvframe.build("kmsa", n_components=1, n_landmarks=4, scaling=scaling, random_state=0)
    z = model.fit_transform([trait])[:, 0]
    assert np.flatnonzero(abs(z - z[0]) > 1e-6).tolist() == [7]
