"""Each scaler against its formula, the choice among them, and the warning about sequencing depth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize

import mvframe
from preparation import Joined, deep_counts, warnings_of
from samples import make_counts, make_views


def scaled(x, scaling="auto"):
    return Joined(scaling=scaling).fit_transform([x])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_z_scores_over_several_blocks(store):
    x = np.random.default_rng(0).standard_normal((9000, 4)) * [1, 1e-6, 1e3, 0] + [1e6, 0, 5, 0.1]
    assert_allclose(scaled(store(x)), StandardScaler().fit_transform(x), atol=1e-7)


@pytest.mark.parametrize("unit", [1, 0.001, 7])
def test_counts_get_a_logarithm_then_tf_idf(unit):
    counts = make_counts()[0][0].toarray()
    assert_allclose(scaled(counts * unit), TfidfTransformer().fit_transform(np.log1p(counts)).toarray())


def test_other_mostly_zero_values_get_tf_idf_alone():
    x = np.sqrt(make_counts()[0][0].toarray())
    assert_allclose(scaled(x), normalize(x * TfidfTransformer().fit(x).idf_))


def test_signed_mostly_zero_values_are_not_centred():
    x = -make_counts()[0][0].toarray()
    assert_allclose(scaled(x), StandardScaler(with_mean=False).fit_transform(x))


def test_the_choice_is_reported_and_can_be_made_per_view():
    views = {"words": make_counts()[0][0], "a": make_views()[0][0], "b": make_views()[0][1]}
    assert mvframe.build("kmsa", scaling={"b": "none"}).fit(views).scaling_ == ["tfidf", "standard", "none"]
    with pytest.raises(ValueError, match="view 'a' has negative values"):
        mvframe.build("kmsa", scaling="tfidf").fit(views)


FORMULAS = {
    "lognorm": lambda x: np.log1p(1e4 * x / x.sum(axis=1, keepdims=True)),
    "clr": lambda x: np.log((1 + x) / stats.gmean(1 + x, axis=1, keepdims=True)),
    "log": lambda x: stats.zscore(np.log1p(x)),
}


@pytest.mark.filterwarnings("ignore:.*row totals")
@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_named_scalers_follow_their_formulas(name, store):
    counts = deep_counts()[0] // 20
    assert_allclose(scaled(store(counts), name), FORMULAS[name](counts), atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*row totals")
@pytest.mark.parametrize("name", ["auto", "rank", *FORMULAS])
def test_a_saved_model_scales_one_new_row_as_in_the_fit(name, tmp_path):
    counts = deep_counts(n=30)[0]
    model = mvframe.build("pcafc", n_components=2, scaling=name)
    expected = model.fit_transform([counts])
    mvframe.save(model, tmp_path / "model.mvf")
    assert_allclose(mvframe.load(tmp_path / "model.mvf").transform([counts[4:5]]), expected[4:5], atol=1e-9)


def test_ranks_are_within_a_few_places_of_scipys():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(0, 2, 200), rng.poisson(0.7, 200) / 10, rng.standard_normal(200)])
    assert_allclose(200 * (scaled(x, "rank") + 0.5), stats.rankdata(x, axis=0) - 0.5, atol=4)


@pytest.mark.parametrize(("molecules", "reads"), [(30_000, None), (10**7, None), (8000, 10**6)])
def test_deep_counts_do_as_well_as_the_better_of_the_usual_logarithms(molecules, reads):
    rng = np.random.default_rng(0)
    y, effects = rng.integers(6, size=150), rng.normal(0, 0.7, (6, 2000)) * (rng.random((6, 2000)) < 0.1)
    shares = normalize(np.exp(rng.normal(0, 2.2, 2000) + effects[y] + rng.normal(0, 0.45, (150, 2000))), "l1")
    counts = rng.poisson(shares * molecules * rng.lognormal(0, 0.5, (150, 1)))
    if reads:  # each molecule is amplified by its own factor
        counts = rng.poisson(rng.gamma(counts + 1e-9) * reads / molecules)

    def purity(rows):
        scores = normalize(PCA(10, random_state=0).fit_transform(rows))
        return np.mean(y[NearestNeighbors().fit(scores).kneighbors(return_distance=False)] == y[:, None])

    usual = [purity(np.log1p(total * normalize(counts, "l1"))) for total in (1e4, 1e6)]
    assert purity(scaled(counts)) > max(usual) - 0.04


@pytest.mark.parametrize("name", ["lognorm", "clr", "log"])
def test_scalers_for_amounts_refuse_negative_values(name):
    with pytest.raises(ValueError, match=f"scaling='{name}' is for counts.*negative values"):
        scaled(make_views()[0][0], name)


def kinds_of_table():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"age": rng.normal(60, 9, 200), "site": rng.choice(list("abcdefghijkl"), 200)})
    return {
        "dense counts": (deep_counts()[0], "tfidf"),
        "intensities": (rng.lognormal(10, 1.8, (200, 40)), "tfidf"),
        "a few lab values": (rng.lognormal(0, 1.8, (200, 4)), "log"),
        "words that are there or not": (1.0 * (rng.random((200, 80)) < 0.05), "tfidf"),
        "one-hot categories": (pd.get_dummies(visits).to_numpy(float), "mixed"),
        "log expression": (rng.normal(9, 1, (200, 40)), "standard"),
        "ratings": (rng.integers(1, 6, (200, 20)), "standard"),
        "methylation": (rng.beta(0.7, 0.7, (200, 40)), "standard"),
    }


@pytest.mark.parametrize("kind", kinds_of_table())
def test_auto_chooses_by_the_values_and_without_a_warning(kind):
    x, expected = kinds_of_table()[kind]
    for stored in (x, sparse.csr_array(x), 1000 * x):
        model = Joined()
        assert warnings_of(model.fit, [stored]) == []
        assert model.scaling_ == [expected]


def test_counts_with_gaps_are_still_counts():
    counts = deep_counts()[0]
    counts[np.random.default_rng(0).random(counts.shape) < 0.2] = np.nan
    with pytest.warns(UserWarning, match="empty cells"):
        assert Joined(impute="mean").fit([counts]).scaling_ == ["tfidf"]


def test_raw_counts_cluster_by_class_and_not_by_depth():
    counts, y = deep_counts()
    assert adjusted_rand_score(y, mvframe.build("slesl", n_clusters=3).fit_predict([counts])) > 0.95


@pytest.mark.parametrize("scaling", ["standard", "log", "none"])
def test_a_component_that_follows_the_row_totals_is_named(scaling):
    with pytest.warns(UserWarning, match="'adt'.*component 1 follows the row totals.*scaling='tfidf'"):
        Joined(scaling=scaling).fit({"adt": deep_counts()[0]})
    assert warnings_of(Joined(scaling=scaling).fit, [deep_counts(depth=0)[0]]) == []
