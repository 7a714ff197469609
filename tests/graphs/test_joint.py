"""The joint graph: one set of neighbours, found from all the views."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import mvframe
from mvframe.evaluation import compare_classification
from mvframe.graphs.unsupervised import Joint
from mvframe.plugin import Data, Rows
from samples import make_views, with_holes


def graphs_of(views, present, **options):
    data = Data(
        views=[Rows.of(np.nan_to_num(x)) for x in views],
        names=list("abc"),
        widths=[x.shape[1] for x in views],
        present=present,
        dtype=np.float64,
        y=None,
        rng=np.random.default_rng(0),
    )
    return Joint(**options).build_all(data)


def directions(x):
    squares = np.sum(x**2, axis=1, keepdims=True)
    return x / np.sqrt(squares + squares.mean() / x.shape[1])


@pytest.mark.parametrize("holes", [0, 0.4])
def test_each_view_links_its_samples_to_their_nearest_in_all_views(holes):
    views, present = with_holes(make_views()[0], holes)
    blocks = [np.zeros_like(x) for x in views]
    for block, x, has in zip(blocks, views, present.T, strict=True):
        block[has] = directions(x[has] - x[has].mean(axis=0))
    scores = PCA().fit_transform(np.hstack(blocks))
    places = directions(scores / scores.var(axis=0) ** 0.25)
    for graph, has in zip(graphs_of(views, present, n_neighbors=4), present.T, strict=True):
        ranks = cdist(places[has], places[has]).argsort(axis=1).argsort(axis=1)
        links = ((ranks > 0) & (ranks <= 4)) / 8
        links += links.T
        assert_allclose(graph.P.toarray(), np.diag(links.sum(axis=1)) - links, atol=1e-12)


def test_it_beats_the_default_graph_on_images_of_objects(shared_data):
    with np.load(shared_data / "benchmarks" / "MSRC-v1.npz") as file:
        views, y = [file[f"X{v}"].astype(float) for v in range(5)], file["y"]
    methods = {graph: mvframe.build("kmsa", graph=graph) for graph in ("joint", "pca")}
    runs = compare_classification(views, y, methods, dimensions=30, train_shares=0.3, repeats=3)
    accuracy = runs.groupby("method")["accuracy"].mean()
    assert accuracy["joint"] > accuracy.drop("joint").max() + 0.01
