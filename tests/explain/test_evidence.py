import numpy as np
import pytest

import mvframe
from explain.planted import JoinedKMeans
from mvframe.explain import cluster_evidence, cluster_stability
from samples import make_views, with_holes


def cloud(seed, n=120):
    """Two views of one long Gaussian cloud, which any method cuts in the same place."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((n, 3)) * [4, 2, 1]
    return [hidden @ rng.standard_normal((3, width)) + rng.standard_normal((n, width)) for width in (12, 8)]


def evidence(views, n_clusters=3, **options):
    """The test takes only the clusters and the preparation from a model, so the quickest will do."""
    return cluster_evidence(JoinedKMeans(n_clusters=n_clusters).fit(views), views, **options)


@pytest.mark.parametrize("method", ["slesl", "snf"])
def test_planted_clusters_beat_every_surrogate(method):
    views = make_views(n=120, noise=1.5)[0]
    found = cluster_evidence(mvframe.build(method, n_clusters=3, random_state=0).fit(views), views)
    assert (found.p, found.n_clusters) == (1 / 40, 3)
    assert found.z > 5
    assert found.sentence.startswith("Evidence of clusters")
    assert "p <= 0.025" in found.sentence


@pytest.mark.parametrize("missing", [0, 0.5])
def test_one_cloud_is_like_its_surrogates(missing):
    found = [evidence(with_holes(cloud(seed), missing)[0], n_surrogates=12) for seed in range(5)]
    assert np.mean([each.z for each in found]) < 0
    assert np.mean([each.p for each in found]) > 0.25
    assert found[0].sentence.startswith("No evidence of clusters")


@pytest.mark.parametrize("is_bent", [False, True])
def test_a_gradient_is_called_a_trend(is_bent):
    rng = np.random.default_rng(0)
    time = rng.random((300, 1))
    means = 4 * np.exp(-(((time - rng.random(80)) / 0.4) ** 2)) if is_bent else time * rng.normal(0, 3, 80)
    found = evidence([means + rng.standard_normal((300, 80))], n_clusters=2)
    assert found.p > 0.05
    assert "trend" in found.sentence


def test_two_modes_of_one_column_are_evidence():
    rng = np.random.default_rng(0)
    assert evidence([rng.standard_normal((100, 1)) + 8 * (rng.random((100, 1)) < 0.5)], n_clusters=2).p < 0.05


def test_what_cannot_be_tested_is_refused():
    with pytest.raises(ValueError, match="at least 2 of them.*got 1 in 120"):
        evidence(cloud(0), n_clusters=1)
    with pytest.raises(ValueError, match="KMSA does not cluster"):
        cluster_evidence(mvframe.build("kmsa", n_components=2).fit(cloud(0)), cloud(0))


def test_stability_keeps_a_view_of_links_as_links():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 2
    linked = np.triu(rng.random((150, 150)) < np.where(y[:, None] == y, 0.15, 0.002), 1)
    views = [0.6 * y[:, None] + rng.standard_normal((150, 12)), 1.0 * (linked | linked.T)]
    model = mvframe.build("slesl", n_clusters=2, random_state=0).fit(views)
    assert cluster_stability(model, views, n_resamples=2, random_state=0)["lowest"].min() > 0.85


def test_stability_after_auto_cuts_each_refits_own_tree(monkeypatch):
    views, cuts = make_views(n=120)[0], []
    model = mvframe.build("slesl", random_state=0).fit(views)
    monkeypatch.setattr(type(model), "cut", lambda own, n: cuts.append(n) or own.labels_)
    assert cluster_stability(model, views, n_resamples=2, random_state=0)["lowest"].min() == 1
    assert cuts == [model.n_clusters_] * 2


def test_stability_leaves_out_whole_subjects():
    class Recording(JoinedKMeans):
        def learn(self, data):
            sizes.append(set(data.obs["mouse"].value_counts()))
            return super().learn(data)

    sizes, views = [], mvframe.Views(make_views()[0], obs={"mouse": np.arange(60) // 4})
    cluster_stability(Recording(n_clusters=3).fit(views), views, groups="mouse", n_resamples=3)
    assert sizes == [{4}] * 4
