"""What SLESL says about its own result, and whom it listens to."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score, roc_auc_score, silhouette_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize

import mvframe
from mvframe.numerics import silhouette
from samples import make_views


def slesl(**options):
    return mvframe.build("slesl", **{"n_clusters": 3, "random_state": 0} | options)


@pytest.mark.parametrize("max_samples", [20_000, 200])
def test_wrong_samples_have_low_confidence(max_samples, tmp_path):
    views, y = make_views(n=400, noise=4.5)
    model = slesl(max_samples=max_samples).fit(views)
    is_right = contingency_matrix(model.labels_, y).argmax(axis=1)[model.labels_] == y
    assert roc_auc_score(is_right, model.confidence_) > 0.7
    shares = model.predict_proba(views)
    assert_allclose(shares.sum(axis=1), 1, atol=1e-5)
    assert_array_equal(shares.argmax(axis=1), model.predict(views))
    mvframe.save(model, tmp_path / "model.mvf")
    assert_array_equal(mvframe.load(tmp_path / "model.mvf").predict_proba(views), shares)


@pytest.mark.parametrize("max_samples", [20_000, 200])
def test_the_runners_up_nest_and_hold_both_planted_levels(max_samples):
    rng = np.random.default_rng(0)
    fine = rng.permutation(np.arange(300) % 6)
    centres = 2 * rng.standard_normal((2, 3, 30)).repeat(2, axis=1) + rng.standard_normal((2, 6, 30))
    views = [own[fine] + rng.standard_normal((300, 30)) for own in centres]
    model = slesl(n_clusters="auto", max_samples=max_samples).fit(views)
    levels = dict(zip(model.suggested_n_clusters_[:5], model.nested_labels_.T, strict=True))
    assert adjusted_rand_score(fine, levels[6]) > 0.95
    assert adjusted_rand_score(fine // 2, levels[3]) > 0.95
    for finer, coarser in zip(sorted(levels)[1:], sorted(levels), strict=False):
        assert (np.count_nonzero(contingency_matrix(levels[finer], levels[coarser]), axis=1) == 1).all()


def test_tight_groups_with_no_gap_between_them_do_not_set_the_count(shared_data):
    """The five sports hold dozens of running stories, each of a few very similar articles."""
    news = mvframe.read_views(shared_data / "files" / "BBCSport_fea_gt.mat")
    assert adjusted_rand_score(news.labels, slesl(n_clusters="auto").fit_predict(news.views)) > 0.65


@pytest.mark.parametrize("width", [1, 50])
def test_a_view_of_noise_has_no_say(width):
    views, y = make_views(n=200)
    noise = np.random.default_rng(1).standard_normal((200, width))
    with pytest.warns(UserWarning, match="'view3' looks like noise"):
        model = slesl().fit([*views, noise])
    assert model.view_weights_[3] == 0
    assert adjusted_rand_score(y, model.predict([*views, noise])) > 0.97


def test_a_signal_that_one_view_alone_has_counts():
    (left, right), first = make_views(n=240, widths=(20, 20), n_classes=2)
    (alone,), second = make_views(n=240, widths=(20,), n_classes=2, seed=1)
    assert (
        adjusted_rand_score(2 * first + second, slesl(n_clusters=4).fit_predict([left, right, alone])) > 0.95
    )


def test_a_column_with_two_modes_counts_though_no_other_view_shares_it():
    views, y = make_views(n=240, widths=(20, 20), n_classes=2)
    rng = np.random.default_rng(1)
    mode = rng.random(240) < 0.2
    model = slesl(n_clusters=4).fit([*views, (7 * mode + rng.standard_normal(240))[:, None]])
    assert adjusted_rand_score(2 * y + mode, model.labels_) > 0.95


def test_a_saved_model_assigns_new_samples_but_rebuilds_none(tmp_path):
    views, y = make_views(n=300, widths=(40,), noise=2.5)
    model = slesl().fit([views[0][:150]])
    mvframe.save(model, tmp_path / "model.mvf")
    loaded = mvframe.load(tmp_path / "model.mvf")
    assert_array_equal(loaded.predict([views[0][150:]]), model.predict([views[0][150:]]))
    assert adjusted_rand_score(y[150:], loaded.predict([views[0][150:]])) > 0.9
    with zipfile.ZipFile(tmp_path / "model.mvf") as file:
        arrays = [np.load(file.open(name)) for name in file.namelist() if name.endswith(".npy")]
    places = [own for own in arrays if own.ndim == 2 and own.shape[1] == model.embedding_.shape[1]]
    assert max(np.max(normalize(own) @ model.embedding_.T) for own in places if len(own) < 40) < 0.9


def test_two_samples_make_two_clusters():
    assert sorted(slesl(n_clusters=2).fit_predict([np.array([[1.0, -2], [3, 5]])] * 2)) == [0, 1]


def test_the_silhouette_is_scikit_learns():
    (x,), y = make_views(widths=(5,))
    assert silhouette(normalize(x), y, 1) == pytest.approx(silhouette_score(x, y, metric="cosine"))
