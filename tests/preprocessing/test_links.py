"""Networks and positions: how they are given, and what they do to a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

import mvframe
from mvframe import Views
from mvframe.estimator.fit import Fit
from mvframe.exceptions import OverlapWarning
from preparation import Joined
from samples import with_holes

pytestmark = pytest.mark.filterwarnings("error")
IDS = ["a", "b", "c", "d"]
TABLE = {"x": pd.DataFrame(np.eye(4), IDS)}


def tissue(n=450):
    """Three stripes whose cells differ only faintly."""
    rng = np.random.default_rng(0)
    xy = rng.random((n, 2))
    y = (3 * xy[:, 0]).astype(int)
    return [1.4 * np.eye(3, width)[y] + rng.standard_normal((n, width)) for width in (12, 8)], xy, y


def slesl():
    return mvframe.build("slesl", n_clusters=3, random_state=0)


def test_pairs_and_labelled_squares_are_matched_by_id():
    expected = np.zeros((4, 4))
    expected[2, 0], expected[1, 3] = 2, 5
    pairs = pd.DataFrame({"from": ["c", "b"], "to": ["a", "d"], "weight": [2, 5]})
    square = pd.DataFrame(expected, IDS, IDS).iloc[::-1, [1, 0, 3, 2]]
    views = Views(TABLE, links={"pairs": pairs, "square": square, "matrix": sparse.dok_array(expected)})
    for network in views.links.values():
        np.testing.assert_array_equal(network.toarray(), expected)
    np.testing.assert_array_equal(views[[2, 0]].links["pairs"].toarray(), [[0, 2], [0, 0]])
    with pytest.warns(OverlapWarning, match="lose 1 of their 2 pairs.*'z'"):
        assert Views(TABLE, links=pairs.replace("d", "z")).links["links"].nnz == 1


def test_coordinates_link_the_fifteen_nearest_and_skip_unknown_positions():
    arrays, xy, _ = tissue(60)
    ids = [f"cell{i}" for i in range(60)]
    frame = pd.DataFrame(xy, ids)
    frame.iloc[0] = np.nan
    links = Views(arrays, index=ids, coordinates=frame[::-1]).links["spatial"].toarray()
    expected = kneighbors_graph(xy[1:], 15).toarray()
    np.testing.assert_array_equal(links[1:, 1:], np.maximum(expected, expected.T))
    assert not links[0].any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"links": {"cites": np.ones((3, 3))}}, r"'cites' have shape \(3, 3\).*4 samples"),
        ({"links": -np.eye(4, k=1)}, "weight -1.0 between 'a' and 'b'"),
        ({"links": pd.DataFrame([["x", "y"]])}, "join no two of the samples"),
        ({"coordinates": np.zeros((5, 2))}, "coordinates has 5 rows for 4 samples"),
        ({"coordinates": np.zeros((4, 30))}, "30 columns"),
        ({"coordinates": np.eye(4, 2), "links": {"spatial": np.eye(4)}}, "no other links can have that name"),
    ],
)
def test_bad_links_and_coordinates_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        Views(TABLE, **given)


def test_the_rows_are_those_of_the_pagerank_filter():
    arrays, xy, _ = tissue(200)
    views = Views(arrays, coordinates=xy)
    fit = Fit.of(mvframe.build("pcafc", scaling="none").fit(views))
    step = views.links["spatial"].toarray() + np.eye(200)
    step /= step.sum(axis=1, keepdims=True)
    strength, expected = 0.8 * fit.model.link_weights_["spatial"], arrays[0]
    for _ in range(8):
        expected = (1 - strength) * arrays[0] + strength * step @ expected
    assert strength > 0.4
    np.testing.assert_allclose(fit.prepared(views)[0].take(), expected, atol=1e-5)


def test_positions_reveal_faint_stripes_also_with_missing_views():
    arrays, xy, y = tissue()
    arrays = with_holes(arrays)[0]
    assert (
        ari(y, slesl().fit_predict(Views(arrays, coordinates=xy)))
        > ari(y, slesl().fit_predict(arrays)) + 0.15
    )


@pytest.mark.parametrize("seed", range(3))
def test_positions_do_no_harm_where_layers_are_one_spot_thick(seed):
    rng = np.random.default_rng(seed)
    xy = np.indices((25, 18)).reshape(2, -1).T
    y = rng.permutation(np.arange(18) % 3)[xy[:, 1]]
    rna = 0.55 * rng.standard_normal((3, 30))[y] + rng.standard_normal((450, 30))
    without = ari(y, slesl().fit_predict([rna]))
    assert ari(y, slesl().fit_predict(Views([rna], coordinates=xy))) > without - 0.05


def test_a_network_that_says_nothing_is_left_out():
    arrays, xy, _ = tissue()
    good = Views(arrays, coordinates=xy).links["spatial"]
    order = np.random.default_rng(0).permutation(len(xy))
    shuffled = good[order][:, order]

    def embedding(**links):
        return mvframe.build("pcafc", n_components=3).fit_transform(Views(arrays, links=links))

    with pytest.warns(UserWarning, match="links 'shuffled' are left out"):
        np.testing.assert_array_equal(embedding(shuffled=shuffled), embedding())
        np.testing.assert_allclose(embedding(shuffled=shuffled, good=good), embedding(good=good))


def test_new_samples_with_or_without_links_after_saving(tmp_path):
    arrays, xy, y = tissue(600)
    views = Views(arrays, coordinates=xy)
    mvframe.save(slesl().fit(views[:450]), tmp_path / "model.mvf")
    model, bare = mvframe.load(tmp_path / "model.mvf"), views[450:].arrays
    never_linked = ari(y[450:], slesl().fit(views[:450].arrays).predict(bare))
    assert ari(y[450:], model.predict(views)[450:]) > never_linked + 0.15
    assert ari(y[450:], model.predict(bare)) > never_linked - 0.1
    with pytest.raises(ValueError, match=r"links \['spatial'\] and does not know 'cites'"):
        model.predict(Views(arrays, links={"cites": views.links["spatial"]}))


def test_the_training_values_with_other_links_are_new_data():
    arrays, xy, _ = tissue(200)
    views = Views(arrays, coordinates=xy)
    fit = Fit.of(mvframe.build("pcafc", n_components=2).fit(views))
    assert fit.is_training(views[np.arange(200)])
    assert not fit.is_training(Views(arrays, coordinates=xy[::-1]))
    assert not fit.is_training(Views(arrays))
    np.testing.assert_array_equal(fit.embedding(views, np.arange(5)), fit.embedding(views)[:5])


def test_a_network_given_as_a_view_is_taken_as_links():
    arrays, xy, _ = tissue(200)
    network = Views(arrays, coordinates=xy).links["spatial"]
    one_way = sparse.csr_array(sparse.triu(network))[:, 1:]
    model = mvframe.build("pcafc", n_components=3)
    expected = model.fit_transform(Views(arrays[:1], links=network))
    np.testing.assert_allclose(model.fit_transform([arrays[0], network, one_way]), expected)
    with pytest.raises(ValueError, match="'view1' is square and symmetric.*links=.*precomputed"):
        model.fit([arrays[0], xy @ xy.T])
    model.fit([np.random.default_rng(0).standard_normal((30, 30))])


def test_dask_gives_what_arrays_give():
    array = pytest.importorskip("dask.array")
    arrays, xy, _ = tissue(200)
    lazy = Joined().fit_transform(Views([array.from_array(x, chunks=90) for x in arrays], coordinates=xy))
    np.testing.assert_allclose(lazy.compute(), Joined().fit_transform(Views(arrays, coordinates=xy)))
