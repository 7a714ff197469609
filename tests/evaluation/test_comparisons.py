import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import average_precision_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, normalize

import mvframe
from mvframe import evaluation
from mvframe.evaluation import (
    compare_classification,
    compare_clustering,
    compare_retrieval,
    summarize,
)

QUICK = {"dimensions": 4, "train_shares": 0.5, "repeats": 2}


@pytest.fixture
def spy():
    """An outsider's estimator that embeds a sample as its faint view, and notes the rows that it is fitted on."""

    class Spy(BaseEstimator):
        fits = []  # noqa: RUF012

        def fit(self, views, y):
            self.fits.append((views.index.to_numpy(), y))
            return self

        def transform(self, views):
            return views.arrays[1]

    return Spy()


def test_accuracy_is_that_of_the_rows_kept_from_the_fit(views, classes, spy):
    results = compare_classification(views, classes, {"spy": spy}, dimensions=4, train_shares=0.3, repeats=3)
    assert len({tuple(train) for train, _ in spy.fits}) == 3
    for (train, _), accuracy in zip(spy.fits, results.query("method == 'spy'")["accuracy"], strict=True):
        assert np.unique(classes[train], return_counts=True)[1].tolist() == [3, 6, 9]
        assert list(classes[train]) != sorted(classes[train])
        test, x = np.setdiff1d(np.arange(60), train), views["faint"]
        assert accuracy == KNeighborsClassifier(1).fit(x[train], classes[train]).score(x[test], classes[test])


def test_all_methods_meet_the_same_splits_and_a_seed_repeats_them(views, classes, spy):
    def run(seed):
        return compare_classification(views, classes, {"a": spy, "b": spy}, **QUICK, random_state=seed)

    pd.testing.assert_frame_equal(run(np.random.default_rng(1)), run(np.random.default_rng(1)))
    run(2)
    trained_on = [tuple(train) for train, _ in spy.fits]
    assert trained_on[:2] == trained_on[2:4] != trained_on[-2:]


def test_retrieval_holds_out_a_tenth_of_each_class(views, classes, spy):
    results = compare_retrieval(views, classes, {"spy": spy}, n_retrieved=[1, 500], repeats=1)
    assert np.unique(classes[spy.fits[0][0]], return_counts=True)[1].tolist() == [9, 18, 27]
    everything = results[results["n_retrieved"] == 54]
    assert everything["method"].tolist() == ["spy", "careful PCA"]
    assert_allclose(everything["recall"], 1)
    assert_allclose(everything["precision"], (1 * 9 + 2 * 18 + 3 * 27) / 6 / 54)


def test_retrieval_scores_against_one_query_at_a_time(views, classes, spy):
    found = compare_retrieval(views, classes, {"spy": spy}, n_retrieved=5, repeats=1).iloc[0]
    gallery, x = spy.fits[0][0], views["faint"]
    distances = {row: np.abs(x[gallery] - x[row]).sum(axis=1) for row in np.setdiff1d(range(60), gallery)}
    pairs = [(own, classes[gallery] == classes[row]) for row, own in distances.items()]
    hits = np.array([relevant[np.argsort(own)[:5]].sum() for own, relevant in pairs])
    precision, recall = hits.mean() / 5, np.mean(hits / [relevant.sum() for _, relevant in pairs])
    average = np.mean([average_precision_score(relevant, -own) for own, relevant in pairs])
    expected = [precision, recall, 2 / (1 / precision + 1 / recall), average]
    assert found[["precision", "recall", "f1", "map"]].tolist() == pytest.approx(expected)


def test_clustering_takes_clusterers_and_embeddings_but_no_supervised_method(views, classes):
    summary = summarize(
        compare_clustering([views["clear"]] * 2, classes, ["slesl", "pcafc", "mvda"], repeats=1)
    )
    summary = summary.set_index("method")
    assert (
        summary.loc[["slesl", "pcafc", "careful spectral"], ["accuracy", "nmi", "ari", "purity"]] > 0.9
    ).all(axis=None)
    assert "learns from the labels" in summary.loc["mvda", "error"]


def test_methods_get_the_dimensions_that_they_allow(views, classes):
    methods = {
        "cca": "cca",
        "mvda": "mvda",
        "lda": mvframe.build("kmsa", graph="lda"),
        "own": mvframe.build("cca", n_components=3),
    }
    results = compare_classification(
        views, classes, methods, dimensions=[1, 5, 25], train_shares=0.5, repeats=1
    )
    assert results.groupby("method")["n_components"].agg(list).to_dict() == {
        "cca": [1, 5, 21],
        "mvda": [1, 2, 2],
        "lda": [1, 2, 2],
        "own": [3, 3, 3],
        "careful PCA": [1, 5, 21],
        "careful PCA + LDA": [1, 2, 2],
    }


def test_missing_views_are_scored_where_present_and_a_failure_is_only_a_row(views, classes):
    views["clear"][::4] = np.nan
    results = compare_classification(views, classes, ["kmsa", "cca", "slesl"], each_view=True, **QUICK)
    summary = summarize(results).set_index(["method", "view"])
    assert summary.loc[("kmsa", "clear"), "accuracy"] > 0.95 > summary.loc[("kmsa", "faint"), "accuracy"]
    assert summary.loc[("careful PCA", "consensus"), "accuracy"] > 0.7
    assert summary["runs"].tolist() == [2, 2, 2, 0, 0, 2]
    assert "cannot take missing views" in summary.loc[("cca", "consensus"), "error"]
    assert "gives no embedding" in summary.loc[("slesl", "consensus"), "error"]


def test_labels_join_by_id_and_samples_without_one_are_left_out(views, classes, spy):
    ids = [f"s{i}" for i in range(60)]
    frames = {name: pd.DataFrame(x, ids) for name, x in views.items()}
    labels = pd.Series(classes, ids).mask(np.arange(60) < 4)[::-1]
    results = compare_classification(frames, labels, {"spy": spy}, **QUICK)
    assert not set(spy.fits[0][0]) & set(ids[:4]) and len(spy.fits[0][0]) == 28
    assert results.query("method == 'careful PCA'")["accuracy"].min() > 0.9


def test_a_class_of_one_sample_only_trains(views, classes, spy):
    classes[0] = "odd"
    assert compare_classification(views, classes, {"spy": spy}, **QUICK)["error"].isna().all()
    assert all(0 in train for train, _ in spy.fits)


def test_careful_pca_is_the_stated_recipe(views, classes, spy):
    x, counts = views["faint"], np.random.default_rng(0).poisson(0.2, (60, 40))
    results = compare_classification([sparse.csr_array(counts), x], classes, {"spy": spy}, **QUICK)
    for (train, _), accuracy in zip(spy.fits, results["accuracy"][2:], strict=True):
        words = TfidfTransformer().fit(np.log1p(counts[train])).transform(np.log1p(counts)).toarray()
        joined = np.hstack([words, normalize(StandardScaler().fit(x[train]).transform(x))])
        z, test = normalize(PCA(4).fit(joined[train]).transform(joined)), np.setdiff1d(range(60), train)
        assert accuracy == KNeighborsClassifier(1).fit(z[train], classes[train]).score(z[test], classes[test])


def test_summarize_by_hand():
    results = pd.DataFrame(
        {"method": ["b", "b", "b", "a"], "accuracy": [0.2, 0.4, np.nan, 1], "error": [None, None, "no", None]}
    )
    first, second = summarize(results).to_dict("records")
    assert first == pytest.approx(
        {"method": "b", "accuracy": 0.3, "accuracy_std": 0.02**0.5, "runs": 2, "error": "no"}
    )
    assert (second["method"], second["runs"]) == ("a", 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": None}, "y is None"),
        ({"y": np.zeros(60)}, "only one class"),
        ({"y": np.linspace(0, 1, 60)}, "ids or measurements"),
        ({"y": [0, 1]}, "60 samples"),
        ({"methods": ["nope"]}, "Unknown method 'nope'"),
        ({"methods": [PCA()]}, "give a dict"),
        ({"train_shares": 30}, "fractions between 0 and 1"),
        ({"dimensions": [0, 2]}, "dimensions takes whole numbers"),
        ({"repeats": 0}, "repeats must be"),
    ],
)
def test_mistakes_are_refused(views, classes, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare_classification(**{"X": views, "y": classes, "methods": ["cca"]} | change)


def test_plots_draw_the_means_and_leave_out_failures(views, classes):
    left, middle, right = Figure().subplots(1, 3)
    results = compare_classification(
        [views["faint"]], classes, ["cca", "slesl"], **QUICK | {"dimensions": [1, 3]}
    )
    assert evaluation.plot_accuracy(results, ax=left) is left
    assert [text.get_text() for text in left.get_legend().get_texts()] == ["cca", "careful PCA"]
    runs = results["accuracy"][:4].to_numpy()
    assert_allclose(left.lines[0].get_xydata(), [[1, runs[:2].mean()], [3, runs[2:].mean()]])
    evaluation.plot_spread(results, ax=middle)
    assert [text.get_text() for text in middle.get_xticklabels()][:2] == ["cca, d = 1", "cca, d = 3"]
    evaluation.plot_precision_recall(compare_retrieval(views, classes, "cca", repeats=1), ax=right)
    assert right.lines[0].get_xdata()[-1] == 1
    with pytest.raises(ValueError, match="have the scores: accuracy"):
        evaluation.plot_precision_recall(results, ax=right)


def test_a_subject_is_never_split_so_random_labels_score_by_chance(spy):
    rng, subject = np.random.default_rng(0), np.arange(120) // 3
    tables = [rng.normal(size=(40, 20))[subject] + 0.3 * rng.normal(size=(120, 20)) for _ in range(2)]
    views, y = mvframe.Views(tables, obs={"tank": subject}), subject % 2
    for groups in ("tank", None):
        found = compare_classification(views, y, {"spy": spy}, groups=groups, **QUICK)
        assert (found["lower"] < 0.5).all() and (found["upper"] - found["lower"] > 0.3).all()
    assert all(set(np.bincount(subject[train])) == {0, 3} for train, _ in spy.fits)
    assert compare_classification(views, y, {"spy": spy}, groups="none", **QUICK)["accuracy"].mean() > 0.8
    for groups in (subject, None):
        assert evaluation.neighbor_accuracy(tables[0], y, groups=groups) < 0.65
    assert evaluation.neighbor_accuracy(tables[0], y, groups="none") == 1


def test_adjust_reaches_every_method(views, classes, spy):
    given = mvframe.Views(views, obs={"site": classes})
    assert compare_classification(given, classes, "pcafc", adjust="site", **QUICK)["accuracy"].max() < 0.6
    with pytest.raises(ValueError, match="'spy' has no option adjust"):
        compare_classification(given, classes, {"spy": spy}, adjust="site")
