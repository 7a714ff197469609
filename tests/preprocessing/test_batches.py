"""batch= removes a site's effect inside fit and transform."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mvframe
from mvframe import Views, explain
from mvframe.estimator.fit import Fit
from mvframe.plugin import Reducer
from samples import make_counts, make_views, with_holes

pytestmark = pytest.mark.filterwarnings("error")


class AsPrepared(Reducer):
    """Hands back the rows that a method is given."""

    def learn(self, data):
        return {}

    def encode(self, state, view, block):
        return block


def shifted(n=180, n_sites=2, size=4.0):
    clean, y = make_views(n, (20, 15))
    rng = np.random.default_rng(1)
    site = rng.integers(n_sites, size=n)
    arrays = [x + size * rng.standard_normal((n_sites, x.shape[1]))[site] for x in clean]
    return Views(arrays, obs={"site": site}), y, clean


def error_against(clean, corrected):
    """The share of the clean variance that is wrong, apart from one shift of all rows."""
    return np.var(corrected - clean, axis=0).sum() / np.var(clean, axis=0).sum()


def test_clusters_follow_the_classes_and_no_longer_the_site():
    views, y, _ = shifted()
    slesl = mvframe.build("slesl", n_clusters=3, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # the sites break the graph into pieces
        assert ari(y, slesl.fit_predict(views)) < 0.6
    assert ari(y, slesl.set_params(batch="site").fit_predict(views)) == 1
    assert ari(y, slesl.predict(views)) == 1


def test_a_class_that_one_batch_lacks_is_not_taken_for_its_effect():
    views, y, clean = shifted(360)
    keep = (views.obs["site"] == 0).to_numpy() | (y != 0)
    site, x = views.obs["site"][keep].to_numpy(), views.arrays[0][keep]
    corrected = AsPrepared(batch="site", scaling="none").fit_transform(Views([x], obs={"site": site}))
    centred = x - pd.DataFrame(x).groupby(site).transform("mean").to_numpy()
    assert error_against(clean[0][keep], corrected) < error_against(clean[0][keep], centred) / 5


def test_two_kinds_of_batch_that_go_together_are_both_removed():
    (clean,), _ = make_views(300, (20,))
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=300)
    plate = np.where(rng.random(300) < 0.6, site, rng.integers(3, size=300))
    x = clean + 3 * rng.standard_normal((2, 20))[site] + 3 * rng.standard_normal((3, 20))[plate]
    views = Views([x], obs={"site": site, "plate": plate})
    assert (
        error_against(clean, AsPrepared(batch=["site", "plate"], scaling="none").fit_transform(views)) < 0.02
    )
    assert error_against(clean, AsPrepared(batch="site", scaling="none").fit_transform(views)) > 0.5


def test_an_effect_that_differs_between_classes_is_removed():
    (clean,), y = make_views(600, (20,), noise=0.3)
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=600)
    x = clean + site[:, None] * 0.7 * rng.standard_normal((3, 20))[y]
    corrected = AsPrepared(batch="site", scaling="none").fit_transform(Views([x], obs={"site": site}))

    def gaps(rows):
        return [
            np.linalg.norm(rows[(y == k) & (site == 0)].mean(0) - rows[(y == k) & (site == 1)].mean(0))
            for k in range(3)
        ]

    assert max(np.divide(gaps(corrected), gaps(x))) < 0.25


def test_batches_without_an_effect_change_little():
    views, _, clean = shifted(n_sites=6, size=0)
    codes = AsPrepared(batch="site", scaling="none").fit(Views(clean[:1], obs=views.obs))
    assert error_against(clean[0], codes.transform(Views(clean[:1], obs=views.obs))) < 0.01


def test_rows_of_known_batches_stand_alone_and_survive_saving(tmp_path):
    views, _, _ = shifted()
    gappy = Views(with_holes(views.arrays)[0], obs=views.obs)
    model = mvframe.build("kmsa", n_components=3, batch="site", random_state=0)
    embedding = model.fit_transform(gappy)
    np.testing.assert_allclose(model.transform(gappy[[5]]), embedding[[5]], atol=1e-8)
    has = gappy.present[:, 1]
    alone = Views(
        {"view1": gappy.arrays[1][has]}, obs={"site": views.obs["site"][has].astype(str).to_numpy()}
    )
    np.testing.assert_allclose(
        model.transform_views(alone)[1], model.transform_views(gappy)[1][has], atol=1e-8
    )
    mvframe.save(model, tmp_path / "model.mvf")
    np.testing.assert_array_equal(mvframe.load(tmp_path / "model.mvf").transform(gappy), embedding)


def test_the_order_of_the_rows_does_not_matter():
    views, _, _ = shifted()
    order = np.random.default_rng(0).permutation(len(views))
    first, second = (
        AsPrepared(batch="site", scaling="none").fit(Views(own.arrays[:1], obs=own.obs))
        for own in (views, views[order])
    )
    one = Views(views.arrays[:1], obs=views.obs)
    np.testing.assert_allclose(first.transform(one), second.transform(one), atol=1e-6)


def test_a_site_left_out_of_the_fit_is_estimated_from_its_own_rows():
    views, y, _ = shifted(n_sites=3, size=6)

    def accuracy(**options):
        steps = make_pipeline(mvframe.build("pcafc", n_components=4, **options), KNeighborsClassifier())
        return cross_val_score(steps, views, y, groups=views.obs["site"], cv=GroupKFold(3)).mean()

    assert accuracy(batch="site") > 0.97
    assert accuracy(align_scale=False) < 0.9


@pytest.mark.parametrize("size", [0, 0.5])
def test_a_new_site_of_one_class_does_as_well_as_without_batches(size):
    views, y, _ = shifted(360, n_sites=3, size=size)
    is_old = (views.obs["site"] < 2).to_numpy()
    steps = make_pipeline(mvframe.build("pcafc", n_components=4, batch="site"), KNeighborsClassifier())
    steps.fit(views[is_old], y[is_old])
    for kind in range(3):
        assert np.mean(steps.predict(views[~is_old & (y == kind)]) == kind) > 0.97


def test_a_batch_of_one_sample_is_not_moved_by_its_own_row():
    (x,), _ = make_views(120, (20,))
    x[0] += 5
    site = np.where(np.arange(120) == 0, 2, np.arange(120) % 2)
    corrected = AsPrepared(batch="site", scaling="none").fit_transform(Views([x], obs={"site": site}))
    np.testing.assert_allclose(corrected[0], x[0])


def test_too_few_rows_of_a_new_batch_are_left_uncorrected_with_a_warning():
    views, _, _ = shifted()
    model = mvframe.build("pcafc", n_components=2, batch="site").fit(views)
    with pytest.warns(UserWarning, match="left uncorrected: site 'Oslo'"):
        model.transform(Views(views[:2].arrays, obs={"site": ["Oslo"] * 2}))
    with pytest.raises(ValueError, match="needs the column 'site'.*none was given"):
        model.transform(views.arrays)


def test_a_wide_sparse_view_is_condensed_but_explained_by_its_own_features():
    (x,), y = make_counts(150, (2100,))
    rng = np.random.default_rng(0)
    site = rng.integers(2, size=150)
    x = x + sparse.csr_array(rng.poisson(site[:, None] * 2.0 * (rng.random(2100) < 0.1)))
    views = Views([x], obs={"site": site})
    model = mvframe.build("slesl", n_clusters=3, batch="site", random_state=0).fit(views)
    assert ari(y, model.labels_) == 1
    assert Fit.of(model).prepared(views)[0].take().shape == (150, 128)
    assert explain.cluster_features(model, views)["feature"].max() > 128

    class OnColumns(AsPrepared):
        accepts_sparse = needs_columns = True

    assert OnColumns(batch="site").fit_transform(views).shape == (150, 2100)


def test_many_blocks_on_dask_give_what_arrays_give():
    da = pytest.importorskip("dask.array")
    views, _, clean = shifted(4200)
    model = AsPrepared(batch="site", scaling="none").fit(Views(views.arrays[:1], obs=views.obs))
    lazy = model.transform(Views([da.from_array(views.arrays[0])], obs=views.obs))
    assert error_against(clean[0], lazy.compute()) < 0.01


def test_the_training_values_with_other_batches_are_new_data():
    views, _, _ = shifted()
    fit = Fit.of(mvframe.build("pcafc", n_components=2, batch="site").fit(views))
    assert fit.is_training(views[:])
    assert not fit.is_training(Views(views.arrays, obs={"site": 1 - views.obs["site"]}))
    assert not fit.is_training(Views(views.arrays))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda y: y, "is one with y"),
        (lambda y: y == 0, "is one with y"),
        (lambda y: 2 * y + np.arange(len(y)) % 2, "is one with y"),
        (lambda y: np.linspace(20, 80, len(y)).round(1), "a measurement or an id"),
        (lambda y: [f"p{i}" for i in range(len(y))], "a measurement or an id"),
        (lambda y: [None, *"a" * (len(y) - 1)], "empty for 1 samples, such as 0"),
    ],
)
def test_columns_that_are_no_batch_are_refused(values, message):
    arrays, y = make_views()
    with pytest.raises(ValueError, match=message):
        mvframe.build("kmsa", batch="site").fit(Views(arrays, obs={"site": values(y)}), y)


def test_other_misuses_are_named():
    arrays, y = make_views()
    views = Views(arrays, obs={"site": np.where(np.arange(60) < 12, np.arange(60) % 3, y)})
    with pytest.warns(UserWarning, match="goes closely with y"):
        mvframe.build("pcafc", batch="site").fit(views, y)
    with pytest.raises(ValueError, match=r"column 'Site'.*which has \['site'\]"):
        mvframe.build("kmsa", batch="Site").fit(views)
    with pytest.raises(TypeError, match="name of a column of obs"):
        mvframe.build("kmsa", batch=y).fit(views)
    with pytest.raises(ValueError, match="is a precomputed kernel"):
        mvframe.build("kmsa", kernel="precomputed", batch="site").fit(Views([np.eye(60)], obs=views.obs))
