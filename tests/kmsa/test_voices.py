"""By default a view counts as far as it is signal, shared or not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

import mvframe
from mvframe.evaluation import neighbor_accuracy
from samples import make_views, with_holes

N = 150


def kmsa(**options):
    return mvframe.build("kmsa", **{"n_components": 3, "random_state": 0} | options)


def noise(width, seed=1):
    return np.random.default_rng(seed).standard_normal((N, width))


@pytest.mark.parametrize("graph", ["pca", "joint"])
@pytest.mark.parametrize(("n_views", "widths"), [(3, [20, 50, 200]), (3, [1]), (1, [20])])
def test_noise_is_named_and_changes_nothing(graph, n_views, widths):
    views = make_views(n=N)[0][:n_views]
    extra = [noise(width, seed) for seed, width in enumerate(widths, 1)]
    model = kmsa(graph=graph)
    with pytest.warns(UserWarning, match="shares nothing.*weight 0. .*weighting='power' keeps it") as caught:
        embedding = model.fit_transform(views + extra)
    assert len(caught) == len(widths)
    assert not model.view_weights_[n_views:].any()
    assert_allclose(embedding, kmsa(graph=graph).fit_transform(views), atol=1e-6)


def test_the_papers_weighting_keeps_noise_and_says_so():
    views = [*make_views(n=N)[0], noise(20)]
    with pytest.warns(UserWarning, match="'view3' shares nothing.*weighting='earned' drops it"):
        assert kmsa(weighting="power").fit(views).view_weights_[3] > 0.15


@pytest.mark.parametrize("graph", ["pca", "joint"])
def test_a_signal_that_no_other_view_shares_counts(graph):
    views, _ = make_views(n=N)
    (lone,), other_classes = make_views(n=N, widths=(12,), seed=5)
    embedding = kmsa(graph=graph, n_components=None).fit_transform([*views, lone])
    assert neighbor_accuracy(embedding, other_classes) > 0.9
    assert kmsa(graph=graph, weighting="alignment").fit([*views, lone]).view_weights_[3] == 0


def test_a_weak_view_is_turned_down_and_not_dropped():
    views, y = make_views(n=N)
    weak = noise(60) + 0.35 * np.random.default_rng(2).standard_normal((3, 60))[y]
    weights = kmsa().fit([views[0], weak]).view_weights_
    assert 0 < weights[1] < 0.9 * kmsa(weighting="power").fit([views[0], weak]).view_weights_[1]


def test_labels_vouch_for_a_view_when_the_graph_uses_them():
    unrelated, _ = make_views(n=N)
    telling = noise(5)
    y = telling[:, 0] > 0
    with pytest.warns(UserWarning, match="'view4' shares nothing"):
        model = kmsa(graph="lda", n_components=1).fit([*unrelated, telling, noise(5, seed=2)], y)
    assert model.view_weights_.argmax() == 3
    assert model.view_weights_[4] == 0


def test_a_precomputed_kernel_keeps_its_voice():
    views, _ = make_views(n=N)
    model = kmsa(kernel={"view3": "precomputed"}).fit([*views, rbf_kernel(noise(20), gamma=5)])
    assert model.view_weights_[3] > 0.15


def test_noise_is_found_among_missing_views():
    views, _ = with_holes([*make_views(n=N)[0], noise(20)])
    with pytest.warns(UserWarning, match="'view3' shares nothing"):
        weights = kmsa().fit(views).view_weights_
    assert_allclose(weights, [1 / 3, 1 / 3, 1 / 3, 0], atol=0.05)
