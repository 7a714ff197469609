"""Rows in another unit, rows of zeros and copies of rows: each is named, and spoils no other sample's result."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

import mvframe
from preparation import Joined, deep_counts, warnings_of
from samples import make_counts, make_views, with_holes

METHODS = ["slesl", "kmsa", "pcafc"]


def clusters(method, X, **options):
    if method == "slesl":
        return mvframe.build("slesl", n_clusters=3, random_state=0, **options).fit_predict(X)
    embedding = mvframe.build(method, n_components=2, random_state=0, **options).fit_transform(X)
    return KMeans(3, n_init=5, random_state=0).fit_predict(embedding)


def with_a_far_row():
    views, y = make_views()
    views = [x + 50 for x in views]
    views[0][7] *= 1000
    return views, y


@pytest.mark.parametrize("method", METHODS)
def test_a_row_in_another_unit(method):
    views, y = with_a_far_row()
    named = mvframe.Views(views, index=[f"s{i}" for i in range(60)])
    with pytest.warns(UserWarning, match="'view0': 1 row is far out of scale.*'s7'") as caught:
        labels = clusters(method, named)
    assert len(caught) == 1
    assert adjusted_rand_score(np.delete(y, 7), np.delete(labels, 7)) > 0.95


@pytest.mark.filterwarnings("ignore:.*far out of scale")
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_other_rows_are_scaled_as_without_it(store):
    x = with_a_far_row()[0][0]
    x[20] = np.nan
    found = Joined().fit_transform([store(x), make_views()[0][1]])[:, :8]
    assert_allclose(np.delete(found, [7, 20], 0), stats.zscore(np.delete(x, [7, 20], 0)), atol=1e-9)
    assert_allclose(found[7], 2)


@pytest.mark.parametrize("method", METHODS)
def test_thirty_rows_repeated_thirty_times(method):
    views, y = make_views(n=30)
    rows = np.random.default_rng(0).permutation(np.arange(900) % 30)
    with pytest.warns(UserWarning, match="870 samples are exact copies.*the 30 distinct"):
        assert adjusted_rand_score(y[rows], clusters(method, [x[rows] for x in views])) > 0.95


def test_copies_with_other_labels_or_of_coarse_values_are_no_fault():
    rng = np.random.default_rng(0)
    assert warnings_of(Joined().fit, [rng.integers(1, 5, (400, 2))]) == []
    assert warnings_of(Joined().fit, [np.tile(make_views()[0][0], (2, 1))], np.arange(120) // 60) == []


def with_a_failed_assay():
    protein, y = deep_counts(n=90)
    rna = 3 * np.tile(np.eye(3), 4)[y] + 0.4 * np.random.default_rng(0).standard_normal((90, 12))
    protein[:27] = 0
    return {"rna": rna, "protein": protein}, y


@pytest.mark.parametrize("method", METHODS)
def test_rows_of_zeros_after_a_failed_assay(method):
    views, y = with_a_failed_assay()
    with pytest.raises(ValueError, match="'protein': 27 rows are all zero.*zeros='missing'.*zeros='real'"):
        clusters(method, views)
    with pytest.warns(UserWarning, match="'protein': 27 rows are all zero.*0, 1, 2") as caught:
        labels = clusters(method, views, zeros="missing")
    assert len(caught) == 1
    assert adjusted_rand_score(y, labels) > 0.95


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_failed_rows_equal_missing_ones_also_in_new_data(store, tmp_path):
    views, _ = with_a_failed_assay()
    missing = views | {"protein": np.where(views["protein"].any(axis=1)[:, None], views["protein"], np.nan)}
    views["protein"] = store(views["protein"])
    model = mvframe.build("kmsa", n_components=2, random_state=0, zeros="missing")
    expected = model.fit_transform(missing)
    with pytest.warns(UserWarning, match="count as missing"):
        assert_allclose(model.fit_transform(views), expected, atol=1e-6)
    mvframe.save(model, tmp_path / "model.mvf")
    with pytest.warns(UserWarning, match="1 row is all zero"):
        found = mvframe.load(tmp_path / "model.mvf").transform(mvframe.Views(views)[26:28])
    assert_allclose(found, expected[26:28], atol=1e-6)


def test_doses_of_zero_for_the_untreated_are_refused_until_they_are_called_real():
    rng = np.random.default_rng(0)
    treated = np.arange(100) % 2
    views = {"rna": rng.normal(size=(100, 20)), "dose": rng.normal(5, 1, (100, 6)) * treated[:, None]}
    with pytest.raises(ValueError, match="'dose': 50 rows are all zero"):
        mvframe.build("slesl", n_clusters=2).fit(views)
    assert (
        adjusted_rand_score(treated, mvframe.build("slesl", n_clusters=2, zeros="real").fit_predict(views))
        > 0.95
    )


def test_present_says_that_zeros_are_data():
    x = make_views()[0][0] + 5
    x[:9] = 0
    views, model = mvframe.Views([x], present=np.ones((60, 1), bool)), Joined()
    assert warnings_of(model.fit, views) == []
    assert_allclose(model.transform(views), stats.zscore(x))


def test_clean_data_gets_no_warning():
    rng = np.random.default_rng(0)
    words = make_counts()[0][0].toarray()
    words[:5] = 0
    rare_class = rng.standard_normal((200, 20)) + 12 * (np.arange(200) < 6)[:, None]
    for views in (
        with_holes(make_views()[0])[0],
        [words],
        [rare_class],
        [rng.standard_t(2, (300, 10))],
        [pd.DataFrame(rng.integers(2, size=(200, 12)))],
    ):
        assert warnings_of(Joined().fit_transform, views) == []


def test_a_kernel_is_not_judged_like_measurements():
    kernel = rbf_kernel(np.random.default_rng(0).standard_normal((70, 20)), gamma=5)
    model = mvframe.build("kmsa", n_components=2, kernel="precomputed")
    assert warnings_of(model.fit, [kernel[:50, :50]]) == []
    assert warnings_of(model.transform, [kernel[50:, :50]]) == []


@pytest.mark.filterwarnings("ignore:.*(far out of scale|all zero)")
def test_dask_gives_what_arrays_give():
    array = pytest.importorskip("dask.array")
    views, _ = with_a_far_row()
    views[1][:9] = 0
    lazy = Joined(zeros="missing").fit_transform([array.from_array(x, chunks=25) for x in views])
    assert_array_equal(lazy.compute(), Joined(zeros="missing").fit_transform(views))
