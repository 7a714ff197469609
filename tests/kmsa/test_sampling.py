"""Learning from a sample of many rows."""

import attrs
import numpy as np
import pytest
from scipy.linalg import subspace_angles

import mvframe
from mvframe.numerics import Scatter
from mvframe.plugin import Graph
from samples import make_views


def kmsa(**options):
    return mvframe.build("kmsa", n_components=2, n_landmarks=32, normalize=False, random_state=0, **options)


@pytest.mark.parametrize("graph", ["pca", "lpp", "joint"])
def test_a_sample_gives_nearly_the_embedding_of_all(graph):
    views, _ = make_views(n=1200)
    views[2][10:] = np.nan  # a random tenth of the rows could miss this view
    full, sampled = (kmsa(graph=graph, max_samples=most).fit_transform(views) for most in (None, 150))
    assert 1e-3 < subspace_angles(full, sampled).max() < 0.2


@pytest.mark.parametrize(("allows_sampling", "expected"), [(False, 100), (True, 40)])
def test_a_graph_must_allow_it(allows_sampling, expected):
    seen = set()

    @attrs.frozen
    class Counting:
        def build(self, view):
            seen.add(view.n)
            return Graph(P=-Scatter(view.n))

    Counting.allows_sampling = allows_sampling
    kmsa(graph=Counting(), max_samples=40).fit(make_views(n=100)[0])
    assert seen == {expected}
