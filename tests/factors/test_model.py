import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import multivariate_normal, zscore
from sklearn.decomposition import FactorAnalysis

import mvframe
from mvframe.exceptions import DataWarning
from samples import make_factors

VIEWS, TRUTH, LOADINGS = make_factors()


def factors(**options):
    return mvframe.build("factors", **options)


def matched(truth, found):
    """For each true column, the best column of its own among those found, and their correlation."""
    correlations = np.abs(np.corrcoef(truth.T, found.T)[: truth.shape[1], truth.shape[1] :])
    rows, columns = linear_sum_assignment(-correlations)
    return columns, correlations[rows, columns]


@pytest.fixture(scope="module")
def model():
    return factors().fit(VIEWS)


def test_it_finds_the_planted_factors_their_views_and_their_features(model):
    columns, correlations = matched(TRUTH, model.transform(VIEWS))
    assert model.n_components_ == 3
    assert correlations.min() > 0.95
    for name, true in zip(VIEWS, LOADINGS, strict=True):
        found = model.loadings_[name].to_numpy()[:, columns]
        assert list(model.variance_explained_.loc[name].iloc[columns] > 0.01) == list(true.any(axis=0))
        assert np.mean(np.abs(found[true == 0]) < 0.05) > 0.9
        assert np.abs(found[np.abs(true) > 1]).min() > 0.15


def test_variance_explained_follows_from_the_factors_and_loadings(model):
    z, shares = model.transform(VIEWS), model.variance_explained_
    for name, x in VIEWS.items():
        x, w = zscore(x), model.loadings_[name].to_numpy()
        fits = [*(np.outer(z[:, k], w[:, k]) for k in range(3)), z @ w.T]
        assert_allclose(shares.loc[name], [1 - np.mean((x - fit) ** 2) for fit in fits], atol=1e-6)
    assert shares.iloc[:, :-1].sum().is_monotonic_decreasing


def test_the_bound_lies_just_below_the_best_likelihood():
    rng = np.random.default_rng(0)
    x = zscore(rng.standard_normal((2000, 1)) * rng.uniform(1, 2, 8) + rng.standard_normal((2000, 8)))
    best = 2000 * FactorAnalysis(1).fit(x).score(x) - multivariate_normal(np.zeros(8)).logpdf(x).sum()
    assert 0.99 * best < -factors().fit([x]).objective_history_[-1] < best


def test_gaps_and_missing_views_are_left_out_of_the_model(model):
    rng = np.random.default_rng(0)
    views = {name: np.where(rng.random(x.shape) < 0.2, np.nan, x) for name, x in VIEWS.items()}
    views["a"][:25] = np.nan
    holed = factors().fit(views)
    assert holed.n_components_ == 3
    assert matched(TRUTH, holed.transform(views))[1].min() > 0.93
    # Filled with means, the gaps would shrink each factor by a fifth.
    assert_allclose(model.transform(views).std(axis=0), model.transform(VIEWS).std(axis=0), rtol=0.06)


def test_a_shared_factor_is_found_once_where_the_views_hardly_overlap():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 2))
    a, b = (
        z @ (rng.normal(size=(2, w)) * (rng.random((2, w)) < 0.15)) + rng.normal(size=(300, w))
        for w in (400, 100)
    )
    a[:130], b[170:] = np.nan, np.nan
    found = factors().fit_transform([a, b])
    assert found.shape[1] == 2
    assert matched(z, found)[1].min() > 0.9


def test_a_saved_model_places_new_samples(tmp_path):
    train, new = ({name: x[cut] for name, x in VIEWS.items()} for cut in (slice(80), slice(80, None)))
    train["a"], new["a"] = (pd.DataFrame(own["a"]).add_prefix("gene") for own in (train, new))
    model = factors().fit(train)
    mvframe.save(model, tmp_path / "m.mvf")
    loaded = mvframe.load(tmp_path / "m.mvf")
    assert_allclose(loaded.transform(new), model.transform(new))
    assert matched(TRUTH[80:], loaded.transform(new))[1].min() > 0.9
    pd.testing.assert_frame_equal(loaded.loadings_["a"], model.loadings_["a"])
    assert list(loaded.loadings_["a"].index) == list(train["a"])


@pytest.mark.parametrize("tails", [3, 1000])
def test_noise_has_no_factors(tails):
    views = [np.random.default_rng(width).standard_t(tails, (100, width)) for width in (300, 40)]
    with pytest.warns(DataWarning, match="No factor was found"):
        assert factors().fit_transform(views).shape == (100, 0)


@pytest.mark.parametrize(("n", "options"), [(10, {}), (15, {}), (20, {"adjust": ["site", "age"]})])
def test_few_samples_of_wide_noise_have_no_factors(n, options):
    rng = np.random.default_rng(n)
    obs = pd.DataFrame({"site": np.resize(list("xyz"), n), "age": rng.normal(size=n)})
    views = mvframe.Views({"a": rng.normal(size=(n, 1000))}, obs=obs)
    with pytest.warns(DataWarning, match="No factor was found"):
        assert factors(**options).fit(views).n_components_ == 0


def test_factors_that_the_data_do_not_support_are_zero(model):
    with pytest.warns(DataWarning, match="only 3 of the 5"):
        z = factors(n_components=5).fit_transform(VIEWS)
    assert not z[:, 3:].any()
    assert_allclose(z[:, :3], model.transform(VIEWS), atol=0.05)
    with pytest.raises(ValueError, match="at most 119"):
        factors(n_components=120).fit(VIEWS)


def test_sparse_counts_give_the_result_of_dense_ones():
    rng = np.random.default_rng(0)
    _, z, loadings = make_factors(n=300, widths=(600, 400, 300))
    counts = [rng.poisson(np.exp(np.minimum(z @ w.T - 4, 2))) for w in loadings]
    counts = [np.hstack([x, rng.poisson(0.005, x.shape)]) for x in counts]
    found = factors(max_components=5).fit_transform([sparse.csr_array(x) for x in counts])
    assert matched(z, found)[1].min() > 0.5
    assert_allclose(found, factors(max_components=5).fit_transform(counts), atol=1e-3)


@pytest.mark.parametrize("option", ["batch", "adjust"])
def test_a_covariate_makes_no_factor(option):
    site = np.arange(120) % 2
    shifted = {name: x + np.outer(site, np.sin(np.arange(x.shape[1]))) for name, x in VIEWS.items()}
    views = mvframe.Views(shifted, obs=pd.DataFrame({"site": np.array(["x", "y"])[site]}))
    assert matched(site[:, None], factors().fit_transform(views))[1] > 0.9
    z = factors(**{option: "site"}).fit_transform(views)
    assert matched(site[:, None], z)[1] < 0.3
    assert matched(TRUTH, z)[1].min() > 0.9


@pytest.mark.parametrize("option", ["batch", "adjust"])
def test_a_covariate_makes_no_factor_among_gaps(option):
    rng, site = np.random.default_rng(0), np.arange(120) % 2
    x = rng.normal(size=(120, 80)) + np.outer(site, 3 * rng.normal(size=80))
    x[:, :20] += 2 * rng.normal(size=(120, 1))
    x[rng.random(x.shape) < 0.2] = np.nan
    views = mvframe.Views({"a": x}, obs=pd.DataFrame({"site": np.array(["x", "y"])[site]}))
    assert factors(**{option: "site"}).fit(views).n_components_ == 1


@st.composite
def studies(draw):
    n, widths = draw(st.integers(8, 60)), draw(st.lists(st.integers(2, 40), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    z = rng.standard_normal((n, draw(st.integers(1, 3))))
    views = [z @ rng.standard_normal((z.shape[1], w)) + rng.standard_normal((n, w)) for w in widths]
    if draw(st.booleans()):
        views[0][4:, 1:][rng.random((n - 4, widths[0] - 1)) < 0.2] = np.nan
    if len(views) > 1 and draw(st.booleans()):
        views[-1][: n // 4] = np.nan
    return views, rng


def quietly_fitted(views):
    with warnings.catch_warnings(action="ignore"):  # some studies are too small to show a factor
        model = factors(max_components=5).fit(views)
        return model, model.transform(views)


@given(studies())
def test_the_bound_never_falls(study):
    history = quietly_fitted(study[0])[0].objective_history_
    assert (np.diff(history) <= 1e-8 * (np.abs(history[1:]) + 1)).all()


@given(studies())
def test_the_order_of_rows_features_and_views_does_not_matter(study):
    views, rng = study
    rows = rng.permutation(len(views[0]))
    shuffled = [x[rows][:, rng.permutation(x.shape[1])] for x in views[::-1]]
    assert_allclose(quietly_fitted(shuffled)[1], quietly_fitted(views)[1][rows], atol=1e-5)
