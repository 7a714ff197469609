"""Similarity network fusion against its paper's equations, written out entry by entry."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import mvframe
from samples import make_views


def snf(**options):
    return mvframe.build("snf", **{"n_clusters": 4, "random_state": 0} | options)


def stated_network(views, k, mu, n_rounds):
    n = len(views[0])

    def normalized(w):
        p = np.full((n, n), 0.5)
        for i, j in product(range(n), repeat=2):
            if i != j:
                p[i, j] = w[i, j] / (2 * (w[i].sum() - w[i, i]))
        return (p + p.T) / 2

    networks, walks = [], []
    for x in views:
        d = cdist(x, x, "sqeuclidean")
        local = np.sort(d)[:, 1:k].mean(axis=1)
        w = np.exp(-d / (mu * (local + local[:, None] + d) / 3))
        near = w * (w >= np.sort(w)[:, [-k]])
        networks.append(normalized(w))
        walks.append(near / near.sum(axis=1, keepdims=True))
    for _ in range(n_rounds):
        others = [np.mean(networks[:v] + networks[v + 1 :], axis=0) for v in range(len(views))]
        networks = [normalized(s @ p @ s.T) for s, p in zip(walks, others, strict=True)]
    return np.mean(networks, axis=0)


def test_the_network_is_the_papers(views):
    model = snf(n_neighbors=7, mu=0.4, n_rounds=3, scaling="none").fit(views)
    assert_allclose(model.affinity_, stated_network(views, 7, 0.4, 3), atol=1e-6)


def test_fusion_beats_each_single_view():
    views, y = make_views(n=120, n_classes=4, noise=2)
    alone = [adjusted_rand_score(y, snf().fit_predict([x])) for x in views]
    assert adjusted_rand_score(y, snf().fit_predict(views)) > max(alone) + 0.1


@pytest.mark.parametrize("option", ["n_clusters", "n_neighbors"])
def test_more_than_the_samples_allow_is_refused(views, option):
    with pytest.raises(ValueError, match=f"{option}=49 is too many: 48 samples"):
        snf(**{option: 49}).fit(views)


def test_what_cannot_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match=r"every pair of the 500,000 samples.*GB.*'slesl'"):
        snf().fit([sparse.eye_array(500_000, 3, format="csr")] * 2)


@pytest.mark.filterwarnings("ignore:k >= N")
def test_two_samples_give_two_clusters():
    assert sorted(snf(n_clusters=2).fit_predict([np.eye(2), np.eye(2)])) == [0, 1]
