"""Methods and parts that are not shaped like KMSA."""

from functools import partial
from typing import ClassVar, Protocol, runtime_checkable

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import mvframe
from mvframe import explain, plots, testing
from mvframe.estimator import Fit
from mvframe.graphs.unsupervised import LPP
from mvframe.parts.registry import registry
from mvframe.plugin import Classifier, Clusterer, Reducer, slot
from mvframe.report import render_report
from samples import make_views, with_holes

VIEWS, Y = make_views()


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))


def reloaded(model, folder):
    mvframe.save(model, folder / "model.mvf", include_samples=True)
    return mvframe.load(folder / "model.mvf")


def joined(data):
    return np.hstack([rows.take() for rows in data.views])


class Map(Reducer):
    def learn(self, data):
        return {"embedding_": PCA(2).fit_transform(joined(data))}


class Means(Classifier):
    def learn(self, data):
        codes, views = data.classes(), [rows.take() for rows in data.views]
        return {"means": [[x[codes == c].mean(axis=0) for c in np.unique(codes)] for x in views]}

    def encode(self, state, view, block):
        return euclidean_distances(block, np.array(state["means"][view]), squared=True)

    def combine(self, state, codes, present):
        return np.eye(codes[0].shape[1])[sum(codes).argmin(axis=1)]


def test_a_method_without_encode_embeds_only_its_training_samples(tmp_path):
    mvframe.register("method", "map", Map)
    testing.check_method("map")
    model = mvframe.build("map")
    assert_allclose(model.fit_transform(VIEWS), PCA(2).fit_transform(scale(np.hstack(VIEWS))), atol=1e-9)
    assert not hasattr(model, "transform") and not hasattr(model, "transform_views")
    assert len(explain.component_features(reloaded(model, tmp_path), VIEWS, top=1)) == 2 * 3
    assert "An embedding of 60 samples" in render_report(model, VIEWS)
    with pytest.raises(ValueError, match="samples that it was fitted on"):
        explain.component_features(model, [x[::-1] for x in VIEWS])


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (Reducer, {}, "must define encode.*or keep 'embedding_'"),
        (Clusterer, {}, "must keep 'labels_'"),
        (
            Clusterer,
            {"encode": lambda self, state, view, block: block[:, :1]},
            "a combine.*that returns labels",
        ),
        (
            Clusterer,
            {
                "encode": lambda self, state, view, block: block[:, :1],
                "combine": lambda self, state, codes, present: codes[0][:, 0],
            },
            "one whole number for each sample",
        ),
        (Classifier, {"encode": lambda self, state, view, block: block[:, :3]}, "3 probabilities"),
    ],
)
def test_an_unfinished_method_is_refused(base, members, message):
    with pytest.raises(TypeError, match=message):
        type("Unfinished", (base,), {"learn": lambda self, data: {}, **members})().fit(VIEWS, Y)


def test_a_classifier_takes_text_labels_with_gaps(tmp_path):
    mvframe.register("method", "means", Means)
    views, y = make_views(noise=4)
    labels = np.array(["oak", "ash", "elm"], object)[y]
    given = np.where(np.arange(60) < 40, labels, None)
    model = reloaded(Means(scaling="none").fit(views, given), tmp_path)
    expected = NearestCentroid().fit(np.hstack(views)[:40], labels[:40]).predict(np.hstack(views))
    assert is_classifier(model) and model.classes_.tolist() == ["ash", "elm", "oak"]
    assert_array_equal(model.predict(views), expected)
    assert model.score(views, given) == np.mean(expected[:40] == labels[:40]) < 1


def test_a_method_may_ask_to_see_the_gaps():
    class Counter(Reducer):
        accepts_gaps: ClassVar[bool] = True

        def learn(self, data):
            return {"mask_": data.view(0).gaps.take(), "rows_": data.views[0].take()}

        def encode(self, state, view, block):
            return np.isnan(block).sum(axis=1, keepdims=True)

    x = VIEWS[0].copy()
    x[3, 1] = x[3, 2] = x[9, 0] = np.nan
    model = Counter().fit([x])
    assert_array_equal(model.mask_, np.isnan(x))
    assert_allclose(model.rows_[:, 3:], scale(x[:, 3:]))
    assert model.transform([x[2:5]]).ravel().tolist() == [0, 2, 0]
    assert not Counter(impute="mean").fit([x]).mask_.any()


def test_a_graph_builder_may_see_all_the_views():
    calls = []

    @attrs.frozen
    class Each:
        def build_all(self, data):
            calls.append(list(data.names))
            return [LPP().build(data.view(v)) for v in range(len(data.views))]

    views, _ = with_holes(VIEWS)
    embed = partial(mvframe.build, "kmsa", n_components=3, random_state=0)
    assert_array_equal(embed(graph=Each()).fit_transform(views), embed(graph="lpp").fit_transform(views))
    assert calls == [["view0", "view1", "view2"]]


def test_a_bundle_may_declare_a_kind():
    @runtime_checkable
    class Squash(Protocol):
        def squash(self, x): ...

    @attrs.frozen
    class Clip:
        limit: float = 1.0

        def squash(self, x):
            return np.clip(x, -self.limit, self.limit)

    class Squashed(Reducer):
        squash: object = slot("squash", "local.clip")

        def learn(self, data):
            return {"embedding_": data.parts["squash"].squash(joined(data))}

    mvframe.register("kind", "squash", Squash)
    mvframe.register("squash", "clip", Clip)
    assert mvframe.available("squash") == ["clip"]
    assert Squashed().set_params(squash__limit=0.5).fit_transform(VIEWS).max() == 0.5
    with pytest.raises(TypeError, match="the Squash interface"):
        Squashed(squash=3).fit(VIEWS)


def cosines(z):
    return z @ z.T


def kmsa(**options):
    return mvframe.build(
        "kmsa", n_components=3, random_state=0, scaling="none", landmarks="samples", **options
    )


@pytest.mark.parametrize("n_landmarks", [512, 20])
def test_precomputed_and_callable_kernels_equal_the_named_one(n_landmarks, tmp_path):
    train, new = [x[:45] for x in VIEWS], [x[45:] for x in VIEWS]
    expected = kmsa(n_landmarks=n_landmarks, kernel__bandwidth=100.0).fit(train).transform(new)
    gaussian = partial(rbf_kernel, gamma=0.01)
    model = kmsa(n_landmarks=n_landmarks, kernel=["precomputed", gaussian, "precomputed"])
    model.fit([gaussian(train[0]), train[1], sparse.csr_array(gaussian(train[2]))])
    found = reloaded(model, tmp_path).transform(
        [gaussian(new[0], train[0]), new[1], gaussian(new[2], train[2])]
    )
    assert_allclose(cosines(found), cosines(expected), atol=1e-6)


def test_a_precomputed_kernel_follows_ids_folds_and_missing_views():
    kernel = rbf_kernel(VIEWS[0], gamma=0.01)
    ids = [f"s{i}" for i in range(60)]
    model = mvframe.build("kmsa", n_components=3, kernel="precomputed", graph="lpp")
    expected = model.fit_transform([kernel])
    assert model.scaling_ == ["none"]
    assert_allclose(model.fit_transform([pd.DataFrame(kernel, ids, ids).iloc[:, ::-1]]), expected, atol=1e-6)

    def folds(model, views):
        model.set_params(weighting="power")  # "earned" judges a view by its columns, which a kernel lacks
        return cross_val_score(make_pipeline(model, KNeighborsClassifier(1)), mvframe.Views(views), Y, cv=2)

    views, present = with_holes(make_views(noise=3)[0][:2])
    kernel = np.where(present[:, [0]], rbf_kernel(np.nan_to_num(views[0]), gamma=0.01), np.nan)
    assert_array_equal(
        folds(kmsa(kernel=["precomputed", "rbf"], kernel__bandwidth=100.0), [kernel, views[1]]),
        folds(kmsa(kernel__bandwidth=100.0), views),
    )


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"kernel": "precomputed"}, VIEWS[0], "a column for each of the 60 training samples, but has 8"),
        (
            {"kernel": "precomputed"},
            np.roll(rbf_kernel(VIEWS[0]), 1, axis=1),
            "not symmetric",
        ),
        ({"kernel": "precomputed"}, euclidean_distances(VIEWS[0]), "looks like distances"),
        ({"kernel": "precomputed", "scaling": "standard"}, rbf_kernel(VIEWS[0]), "cannot scale it"),
        (
            {"kernel": lambda a, b: rbf_kernel(a, b, gamma=1 / len(b))},
            VIEWS[0],
            "another value beside other rows",
        ),
        ({"kernel": lambda a, b: np.sum(a * b[0])}, VIEWS[0], "a value for each pair of rows"),
    ],
)
def test_a_kernel_that_would_mislead_is_refused(options, x, message):
    with pytest.raises(ValueError, match=message):
        mvframe.build("kmsa", **options).fit([x])


def test_one_changed_value_is_not_the_training_data():
    views, _ = make_views(n=300)
    fit = Fit.of(mvframe.build("slesl", n_clusters=3, random_state=0).fit(views))
    for store in (sparse.csr_array, np.asfortranarray):
        assert fit.is_training(fit.match([store(x) for x in views]))
    other = np.flatnonzero(fit.model.labels_ != fit.model.labels_[1])[1]
    swapped = [x.copy() for x in views]
    for x in swapped:
        x[[1, other]] = x[[other, 1]]
    assert fit.labels(fit.match(swapped))[1] == fit.model.labels_[other]
    views[2][2, 3] += 1e-3
    assert not fit.is_training(fit.match(views))


def test_reordered_rows_far_from_zero_are_not_the_training_data():
    views = [x + 1e9 for x in VIEWS]
    fit = Fit.of(mvframe.build("slesl", n_clusters=3, random_state=0).fit(views))
    assert not fit.is_training(fit.match([x[::-1] for x in views]))


def test_explanations_and_plots_take_a_pipeline():
    wide = np.hstack(VIEWS)
    pipeline = make_pipeline(StandardScaler(), kmsa(views=[8, 6, 10])).fit(wide)
    pd.testing.assert_frame_equal(
        explain.view_shares(pipeline, wide), explain.view_shares(pipeline[-1], scale(wide))
    )
    widths = [bar.get_width() for bar in plots.view_weights(pipeline).patches]
    assert_allclose(widths, pipeline[-1].view_weights_)


def test_the_bundles_and_the_outer_ring_import_as_users_expect():
    from mvframe_kmsa import KMSA
    from mvframe_slesl import SLESL

    assert (type(mvframe.build("kmsa")), type(mvframe.build("slesl"))) == (KMSA, SLESL)
    assert mvframe.__getattr__("explain") is explain
