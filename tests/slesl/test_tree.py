"""Shapes that only distances show, and the tested tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import f1_score

import mvframe
from samples import make_views, with_holes


def slesl(n_clusters="auto", **options):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=0, **options)


def shapes():
    rng = np.random.default_rng(0)
    grade, kind = rng.integers(4, size=400), rng.choice(4, 400, p=[0.55, 0.3, 0.11, 0.04])
    centres = rng.standard_normal((4, 40)) * [[0.8], [0.8], [1], [2]]
    return {
        "graded": (grade[:, None] * rng.standard_normal(50) + rng.standard_normal((400, 50)), grade),
        "one column": (8.0 * grade[:, None] + rng.standard_normal((400, 1)), grade),
        "rings": make_circles(400, noise=0.04, factor=0.4, random_state=0),
        "rare": (centres[kind] + rng.standard_normal((400, 40)), kind),
    }


@pytest.mark.parametrize("shape", shapes())
@pytest.mark.parametrize("is_counted", [True, False])
def test_shapes_are_found_and_predicted(shape, is_counted):
    x, y = shapes()[shape]
    model = slesl(y.max() + 1 if is_counted else "auto").fit([x[:340]])
    assert ari(y, [*model.labels_, *model.predict([x[340:]])]) > 0.95


def test_distances_reach_the_samples_that_were_not_learned_on():
    x, y = shapes()["graded"]
    assert ari(y, slesl(max_samples=250).fit_predict([x])) > 0.95


def test_distances_allow_for_a_view_that_new_samples_lack():
    x, y = shapes()["graded"]
    model = slesl(4).fit({"left": x[:300, :25], "right": x[:300, 25:]})
    assert ari(y, [*model.labels_, *model.predict({"left": x[300:, :25]})]) > 0.93


def clouds():
    rng = np.random.default_rng(0)
    gaussian = rng.standard_normal((200, 3)) @ rng.standard_normal((3, 60)) + rng.standard_normal((200, 60))
    depth = np.where(rng.random((200, 1)) < 0.5, 0.4, 2)
    return {
        "Gaussian": gaussian,
        "log-normal": np.exp(gaussian / 2),
        "two depths": rng.poisson(depth * rng.lognormal(-1.5, 1.3, 500)),
        "gradient": 3 * rng.random((200, 1)) * rng.normal(0, 3, 60) + rng.standard_normal((200, 60)),
    }


@pytest.mark.parametrize("cloud", clouds())
def test_where_there_is_nothing_there_is_one_cluster(cloud):
    views = [clouds()[cloud]]
    model = slesl().fit(views)
    assert model.n_clusters_ == len(model.tree_) == 1
    assert not model.predict(views).any()
    found = mvframe.explain.cluster_evidence(model, views)
    assert (found.p > 0.05, found.is_trend) == (True, cloud == "gradient")


def test_the_replicates_of_a_subject_are_no_cluster():
    rng = np.random.default_rng(0)
    mouse = np.arange(144) // 12
    rows = rng.standard_normal((12, 30))[mouse] + 0.3 * rng.standard_normal((144, 30))
    views = mvframe.Views([rows], obs={"animal": mouse})
    assert slesl(groups="animal").fit(views).n_clusters_ == 1
    twelve = slesl(groups="none").fit(views)
    assert ari(mouse, twelve.labels_) == 1
    assert mvframe.explain.cluster_evidence(twelve, views, groups="animal").p > 0.05


def test_a_missing_view_makes_no_cluster():
    views, y = make_views(n=300, widths=(20, 20, 20))
    assert ari(y, slesl().fit_predict(with_holes(views)[0])) == 1


def test_the_tree_is_cut_at_another_level_also_after_saving(tmp_path):
    rng = np.random.default_rng(0)
    fine = np.arange(240) % 4
    centres = 2 * rng.standard_normal((2, 30)).repeat(2, axis=0) + rng.standard_normal((4, 30))
    fitted = slesl().fit([centres[fine] + rng.standard_normal((240, 30))])
    mvframe.save(fitted, tmp_path / "model.mvf")
    model = mvframe.load(tmp_path / "model.mvf")
    assert ari(fine // 2, model.cut(2)) == ari(fine, model.cut(4)) == 1
    assert_array_equal(model.cut(model.n_clusters_), fitted.labels_)
    assert model.tree_p_.max() < 1e-6
    with pytest.raises(ValueError, match="1 to 4 clusters, not 9"):
        model.cut(9)
    with pytest.raises(ValueError, match="no tree.*n_clusters='auto'"):
        slesl(2).fit([centres[fine] + rng.standard_normal((240, 30))]).cut(2)


def test_the_oligodendrocytes_of_a_cortex_are_found(shared_data):
    cells = mvframe.read_views(shared_data / "omics" / "snare_cortex.h5mu").views
    labels = slesl().fit_predict([cells.arrays[cells.names.index("rna")]])
    is_oligo = (cells.obs["cell_type"] == "Oligo").to_numpy()
    assert f1_score(is_oligo, labels == np.bincount(labels[is_oligo]).argmax()) > 0.8
