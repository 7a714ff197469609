import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import mvframe
from mvframe.plugin import Data, Rows
from samples import make_counts, make_views, with_holes


def slesl(**options):
    return mvframe.build("slesl", **{"n_clusters": 3, "random_state": 0} | options)


@pytest.mark.parametrize("data", [make_views, make_counts])
@pytest.mark.parametrize("n", [150, 1300])
def test_finds_and_predicts_clusters(data, n):
    views, y = data(n=n + 60)
    model = slesl().fit([x[:n] for x in views])
    assert adjusted_rand_score(y, [*model.labels_, *model.predict([x[n:] for x in views])]) > 0.97
    assert sparse.issparse(model.affinity_)
    assert (model.affinity_ != model.affinity_.T).nnz == 0
    assert model.residual_history_[-1] <= model.tol
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


@settings(max_examples=8)
@given(st.integers(0, 999), st.permutations(range(3)), st.sampled_from(["tensor", "none"]))
def test_results_follow_rows_and_views(seed, view_order, fusion):
    views, _ = make_views(noise=1.5, seed=seed)
    order = np.random.default_rng(seed).permutation(60)
    model, moved = (
        slesl(fusion=fusion).fit(views),
        slesl(fusion=fusion).fit([views[v][order] for v in view_order]),
    )
    assert adjusted_rand_score(model.labels_[order], moved.labels_) == 1
    assert_allclose(moved.embedding_, model.embedding_[order], atol=1e-5)
    assert_allclose(moved.sample_weights_, model.sample_weights_[order][:, view_order], atol=1e-5)


@pytest.mark.parametrize("max_samples", [20_000, 300])
def test_swapped_rows_get_low_weights(max_samples):
    views, y = make_views(n=600, widths=(20, 20, 20), n_classes=6)
    rows = np.flatnonzero(y[:100] != y[100:200])
    views[1][rows] = views[1][rows + 100]
    weights = slesl(n_clusters=6, max_samples=max_samples).fit(views).sample_weights_
    assert roc_auc_score(np.isin(np.arange(600), rows), -weights[:, 1]) > 0.97


def test_mean_imputed_rows_do_not_form_clusters():
    views, y = make_views(n=300, widths=(20, 20, 20), n_classes=6)
    holed, present = with_holes(views, share=0.6)
    filled = [np.where(np.isnan(x), np.nanmean(x, axis=0), x) for x in holed]
    model = slesl(n_clusters=6).fit(filled)
    assert adjusted_rand_score(y, model.labels_) > 0.95
    assert_array_equal(model.transform_views(filled)[0].any(axis=1), present[:, 0])


@pytest.mark.parametrize("n", [120, 900])
def test_a_view_that_two_samples_have_does_no_harm(n):
    views, y = make_views(n=n)
    views[2][2:] = np.nan
    assert adjusted_rand_score(y, slesl().fit_predict(views)) > 0.95


def test_auto_on_published_incomplete_data_is_near_the_six_topics(shared_data):
    news = mvframe.read_views(shared_data / "files" / "3sources_416_incomplete.mat")
    labels = slesl(n_clusters="auto").fit_predict(news.views)
    assert adjusted_rand_score(news.labels, labels) > 0.45
    assert adjusted_rand_score(news.views.present @ [1, 2, 4], labels) < 0.05


def test_learning_on_a_sample_describes_every_row():
    views, y = make_views(n=5000, noise=1.5)
    views, present = with_holes(views)
    full, sampled = slesl(n_ages=1).fit(views), slesl(n_ages=1, max_samples=1500).fit(views)
    assert adjusted_rand_score(y, sampled.labels_) > adjusted_rand_score(y, full.labels_) - 0.02
    assert_array_equal(sampled.sample_weights_ > 0, present)
    assert_allclose(np.linalg.norm(sampled.embedding_, axis=1), 1, atol=1e-5)
    links = sampled.affinity_.tocoo()
    assert len(set(links.row)) == 5000
    assert np.mean(y[links.row] == y[links.col]) > 0.85


@pytest.mark.parametrize("n_classes", [3, 7])
def test_auto_suggests_the_planted_number(n_classes):
    model = slesl(n_clusters="auto").fit(make_views(n=280, widths=(30, 30), n_classes=n_classes, noise=1)[0])
    assert model.n_clusters_ == model.suggested_n_clusters_[0] == len(set(model.labels_)) == n_classes
    assert (np.diff(model.suggestion_gaps_[1:]) <= 0).all()


@pytest.mark.parametrize(
    "change",
    [{"pace": name} for name in ("hard", "linear", "mixture", "none")]
    + [
        {"n_latent": 2},
        {"n_neighbors": 4},
        {"fusion": "none"},
        {"n_ages": 1},
        {"rho": 3},
        {"gamma": 0.6},
        {"tol": 0.5},
    ],
    ids=str,
)
def test_each_option_has_an_effect(change):
    views, _ = make_views(noise=2.5)
    assert abs(slesl(**change).fit(views).affinity_ - slesl().fit(views).affinity_).max() > 1e-4


def test_tsvd_warns_and_reads_the_row_order():
    views, y = make_views(n=150, widths=(20, 20), noise=6)
    order = np.argsort(y)
    with pytest.warns(UserWarning, match="order of the rows"):
        shuffled = adjusted_rand_score(y, slesl(fusion="tsvd").fit_predict(views))
        by_class = adjusted_rand_score(y[order], slesl(fusion="tsvd").fit_predict([x[order] for x in views]))
    assert by_class > shuffled + 0.2


def test_a_fusion_that_the_solver_cannot_take_names_both():
    with pytest.raises(ValueError, match="'slesl.admm' cannot take the fusion 'kmsa.embeddings'"):
        slesl(fusion="embeddings").fit(make_views()[0])


@pytest.mark.parametrize("partitioner", ["consensus", "spectral"])
def test_of_more_pieces_than_clusters_the_nearest_are_joined(partitioner):
    rng = np.random.default_rng(0)
    fine = np.arange(240) % 6
    centres = 2 * rng.standard_normal((2, 2, 30)).repeat(3, axis=1) + rng.standard_normal((2, 6, 30))
    views = [own[fine] + 0.1 * rng.standard_normal((240, 30)) for own in centres]
    labels = slesl(n_clusters=2, n_neighbors=10, partitioner=partitioner).fit_predict(views)
    assert adjusted_rand_score(fine // 3, labels) == 1


def test_fewer_distinct_samples_than_clusters_warns():
    with pytest.warns(UserWarning, match=r"distinct clusters \(2\)"):
        labels = slesl(n_clusters=4).fit_predict([np.eye(2)[np.arange(40) % 2]] * 2)
    assert adjusted_rand_score(np.arange(40) % 2, labels) == 1


def test_a_rare_trait_gets_into_the_learning_sample():
    views, y = make_views(n=600)
    trait = np.zeros((600, 1))
    trait[7] = 1
    model = slesl(max_samples=60, weighting="uniform").fit([*views, trait])
    assert np.abs(model.transform_views([*views, trait])[3][7]).max() > 0.1
    assert adjusted_rand_score(y, model.labels_) > 0.9


def test_the_few_samples_that_tie_views_together_are_learned_on():
    (left, right), y = make_views(n=3000, widths=(10, 10))
    left[1500:-30], right[:1500] = np.nan, np.nan
    _, learned = Data(
        views=[Rows.of(np.nan_to_num(x)) for x in (left, right)],
        names=["left", "right"],
        widths=[10, 10],
        present=~np.isnan([left[:, 0], right[:, 0]]).T,
        dtype=float,
        y=y,
        rng=np.random.default_rng(0),
    ).sampled(600)
    assert (learned.n, learned.present.all(axis=1).sum()) == (600, 30)
