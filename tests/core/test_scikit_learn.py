"""Our methods as scikit-learn citizens."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_clusterer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import mvframe
from samples import make_views


def checks_meant_for_classifiers(estimator):
    reason = "it takes whatever has predict_proba for a classifier, with a column for each class of y"
    names = ("check_estimator_sparse_array", "check_estimator_sparse_matrix")
    return dict.fromkeys(names, reason) if is_clusterer(estimator) else {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        mvframe.build("kmsa"),
        mvframe.build("kmsa", graph="lpp"),
        mvframe.build("kmsa", graph="lda"),
        mvframe.build("slesl", n_ages=1),
        mvframe.build("slesl", n_clusters=2, n_ages=1, partitioner="kmeans"),
    ],
    expected_failed_checks=checks_meant_for_classifiers,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def classifier(**options):
    return make_pipeline(
        mvframe.build("kmsa", n_components=3, random_state=0, **options), KNeighborsClassifier(1)
    )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_search_over_a_nested_option(n_jobs):
    views, y = make_views(noise=2.5)
    search = GridSearchCV(classifier(graph="lpp"), {"kmsa__graph__n_neighbors": [2, 30]}, cv=3, n_jobs=n_jobs)
    search.fit(mvframe.Views(views), y)
    by_hand = [
        cross_val_score(classifier(graph="lpp", graph__n_neighbors=k), mvframe.Views(views), y, cv=3).mean()
        for k in (2, 30)
    ]
    assert_allclose(search.cv_results_["mean_test_score"], by_hand)
    assert search.best_estimator_[0].graph.n_neighbors == search.best_params_["kmsa__graph__n_neighbors"]


def test_cross_validation_with_groups_equals_a_loop():
    views, y = make_views(noise=2.5)
    groups = np.arange(60) % 4
    scores = cross_val_score(classifier(), mvframe.Views(views), y, groups=groups, cv=GroupKFold(2))
    for score, (train, test) in zip(scores, GroupKFold(2).split(y, y, groups), strict=True):
        assert score == classifier().fit([x[train] for x in views], y[train]).score(
            [x[test] for x in views], y[test]
        )


def test_train_test_split_keeps_ids_with_their_rows():
    views, _ = make_views()
    train, test = train_test_split(mvframe.Views(views, index=[f"s{i}" for i in range(60)]), random_state=0)
    assert (len(train), len(test)) == (45, 15)
    assert_array_equal(test.arrays[1], views[1][[int(name[1:]) for name in test.index]])


def test_pandas_output_carries_ids_and_names():
    views, _ = make_views()
    ids = [f"s{i}" for i in range(60)]
    frames = {name: pd.DataFrame(x, index=ids) for name, x in zip("abc", views, strict=True)}
    embedding = mvframe.build("kmsa", n_components=2).set_output(transform="pandas").fit_transform(frames)
    assert list(embedding.index) == ids
    assert list(embedding.columns) == ["kmsa0", "kmsa1"]


def test_clone_and_pickle_keep_nested_options_and_state():
    views, _ = make_views()
    model = mvframe.build(
        "kmsa", graph="lpp", graph__n_neighbors=5, kernel=["rbf", "linear", "rbf"], kernel__bandwidth=9
    )
    assert clone(model).get_params()["graph__n_neighbors"] == 5
    assert clone(model).get_params()["kernel__bandwidth"] == 9
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(views))).transform(views), model.transform(views))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grap": "lpp"}, "'grap'.*Valid options:.* graph,"),
        ({"graph": "lpp", "graph__k": 3}, "'k'.*n_neighbors, ridge"),
        ({"graph": "lpp", "graph__n_neighbors": 0}, "n_neighbors must be a whole number of at least 1"),
        ({"graph": "nope"}, "Unknown graph 'nope'.*lpp"),
        ({"graph": 3}, "GraphBuilder"),
        ({"kernel": ["rbf"]}, "1 entries for the 3 views"),
        ({"kernel": {"rna": "rbf"}}, "'rna'.*view0"),
        ({"scaling": "logs"}, "Unknown scaler 'logs'.*tfidf"),
        ({"eta": 1}, "eta must be a number below 0"),
        ({"n_components": 2.5}, "n_components must be a whole number"),
        ({"n_jobs": 1.5}, "n_jobs"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"fusion": "tensor"}, "'kmsa.block' cannot take the fusion 'slesl.tensor'"),
        ({"solver": "admm"}, "'slesl.admm' solves SelfExpressionProblem"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mvframe.build("kmsa", **options).fit(make_views()[0])


def test_a_refit_forgets_the_earlier_fit():
    views, _ = make_views()
    model = mvframe.build("slesl").fit(views)
    assert hasattr(model, "suggested_n_clusters_")
    assert not hasattr(model.set_params(n_clusters=3).fit(views), "suggested_n_clusters_")
