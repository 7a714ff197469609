import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import scale

import mvframe
from explain.planted import NAMES, FirstColumns, JoinedKMeans, classes, fitted
from mvframe import explain

seeds = st.integers(0, 10_000)
FOR_EMBEDDINGS = [
    explain.variance_explained,
    explain.view_shares,
    explain.view_agreement,
    explain.component_features,
    explain.suspect_rows,
]


def test_shares_are_adjusted_r_squared_scaled_to_one():
    frames, _ = classes()
    frames["lipid"].iloc[80:] = np.nan
    views = mvframe.Views(frames)
    model = fitted("kmsa", views)
    Z, parts = model.transform(views), []
    for codes, has in zip(model.transform_views(views), views.present.T, strict=True):
        n = has.sum()
        plain = np.array([LinearRegression().fit(codes[has], z).score(codes[has], z) for z in Z[has].T])
        parts.append(1 - (1 - plain) * (n - 1) / (n - 1 - 3))
    shares = explain.view_shares(model, views)
    np.testing.assert_allclose(shares, (parts / np.sum(parts, axis=0)).T)
    assert list(shares.index) == [1, 2, 3]
    assert list(shares.columns) == NAMES


def test_variance_explained_is_a_regression_on_each_component():
    frames, _ = classes()
    frames["lipid"].iloc[80:] = np.nan
    model = fitted("kmsa", frames, scaling={"rna": "none", "protein": "standard", "lipid": "standard"})
    found, Z = explain.variance_explained(model, frames), model.transform(frames)
    for name, x in {"rna": frames["rna"], "lipid": scale(frames["lipid"][:80])}.items():
        columns = Z[: len(x)].T[..., None]
        predicted = [LinearRegression().fit(z, x).predict(z) for z in columns]
        np.testing.assert_allclose(
            found[name], [r2_score(x, own, multioutput="variance_weighted") for own in predicted]
        )


def test_markers_are_described_in_the_users_own_units_and_words():
    frames, y = classes()
    counts = np.random.default_rng(0).poisson(0.1 + 3 * (np.arange(8) % 4 == y[:, None]))
    clinic = pd.DataFrame(
        {"smoker": np.where(y == 1, "yes", "no"), "age": 40.0 + 10 * y}, frames["rna"].index
    )
    clinic.iloc[:5, 1] = np.nan
    views = mvframe.Views(frames | {"counts": sparse.csr_array(counts), "clinic": clinic})
    model = JoinedKMeans(impute="mean").fit(views)
    given = {"counts": pd.DataFrame(counts), "clinic": pd.get_dummies(clinic, prefix_sep="=", dtype=float)}
    found = explain.cluster_features(model, views, top=3).query("view in @given")
    assert {"age", "smoker=yes"} <= set(found["feature"])
    for marker in found.query("feature not in ('smoker=yes', 'smoker=no')").itertuples():
        values = given[marker.view][marker.feature].to_numpy()
        values, member = values[~np.isnan(values)], (model.labels_ == marker.cluster)[~np.isnan(values)]
        inside, outside = values[member], values[~member]
        d = stats.ttest_ind(inside, outside).statistic * np.sqrt(1 / len(inside) + 1 / len(outside))
        expected = [
            inside.mean(),
            outside.mean(),
            d,
            roc_auc_score(member, values),
            np.mean(inside != 0),
            np.mean(outside != 0),
        ]
        assert marker[5:] == pytest.approx(expected)


def test_a_method_without_codes_has_shares_and_suspects():
    frames, y = classes()
    frames["noise"] = pd.DataFrame(np.random.default_rng(0).standard_normal((120, 5)), frames["rna"].index)
    frames["rna"].iloc[7] = frames["rna"].iloc[np.flatnonzero(y != y[7])[0]]
    model = mvframe.build("snf", n_clusters=4, random_state=0).fit(frames)
    shares = explain.view_shares(model, frames).loc[2]
    assert shares["noise"] < 0.05 and shares[NAMES].min() > 0.25
    assert explain.suspect_rows(model, frames).loc[0, ["id", "view"]].tolist() == ["s7", "rna"]


def test_a_component_that_one_view_holds_is_all_its_own():
    signal = np.random.default_rng(0).standard_normal((2, 300))
    X = [np.column_stack([signal[0], np.zeros(300)]), np.column_stack([np.zeros(300), signal[1]])]
    np.testing.assert_allclose(explain.view_shares(FirstColumns().fit(X), X), np.eye(2), atol=0.02)


def test_agreement_is_the_unbiased_alignment_of_the_scaled_views():
    def u_centred(x):
        gram, n = x @ x.T, len(x)
        np.fill_diagonal(gram, 0)
        sums = gram.sum(axis=0)
        gram = gram - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
        return gram[~np.eye(n, dtype=bool)]

    frames, _ = classes()
    a, b = (u_centred(scale(frames[name])) for name in ("rna", "lipid"))
    agreement = explain.view_agreement(fitted("kmsa", frames), frames)
    assert agreement.loc["rna", "lipid"] == pytest.approx(a @ b / np.sqrt((a @ a) * (b @ b)))


def test_noise_agrees_with_nothing_even_where_the_fit_makes_its_codes_agree():
    rna = classes(n=100)[0]["rna"].to_numpy()
    X = {"rna": rna, "copy": 5 * rna, "noise": np.random.default_rng(1).standard_normal((100, 300))}
    agreement = explain.view_agreement(fitted("cca", X), X)
    assert agreement.loc["rna", "copy"] == pytest.approx(1)
    assert abs(agreement.loc["rna", "noise"]) < 0.07


def test_views_with_no_samples_in_common_have_no_agreement():
    frames, _ = classes()
    frames["rna"], frames["protein"] = frames["rna"].iloc[:60], frames["protein"].iloc[60:]
    with pytest.warns(mvframe.exceptions.OverlapWarning):
        views = mvframe.Views(frames)
    agreement = explain.view_agreement(fitted("kmsa", views), views)
    assert np.isnan(agreement.loc["rna", "protein"])
    assert agreement.loc["rna", "lipid"] > 0.5


@pytest.mark.parametrize("n", [120, 9000])
def test_feature_correlations_are_pearson_on_the_present_rows(n):
    X = [frame.to_numpy(copy=True) for frame in classes(n)[0].values()]
    X[1][::3] = np.nan
    model = FirstColumns().fit(X)
    Z = pd.DataFrame(model.transform(X))
    found = explain.component_features(model, X, top=12)
    assert len(found) == 2 * 3 * 12
    for component, view, feature, correlation in found.itertuples(index=False):
        expected = Z[component - 1].corr(pd.Series(X[int(view[-1])][:, feature]))
        assert correlation == pytest.approx(expected)


@settings(max_examples=10)
@given(seeds, st.integers(0, 11), st.sampled_from([-1, 1]))
def test_a_planted_feature_ranks_first_for_its_component(seed, column, sign):
    rng = np.random.default_rng(seed)
    frames, _ = classes(seed=seed)
    factor = rng.standard_normal(120)
    for name in ("rna", "protein"):
        frames[name][:] = factor[:, None] + 0.5 * rng.standard_normal((120, 12))
    frames["lipid"][:] = rng.standard_normal((120, 12))
    frames["lipid"].iloc[:, column] += 3 * sign * factor
    found = explain.component_features(fitted("kmsa", frames), frames, top=1)
    assert found.query("component == 1 and view == 'lipid'")["feature"].item() == f"lipid{column}"


@settings(max_examples=3)
@given(seeds, st.integers(0, 3), st.sampled_from([-1, 1]))
def test_a_planted_marker_ranks_first_for_its_cluster(seed, marked, sign):
    frames, y = classes(seed=seed)
    frames["protein"]["marker"] = sign * (y == marked) + np.random.default_rng(seed).normal(0, 0.02, len(y))
    for model in (fitted("slesl", frames), JoinedKMeans().fit(frames)):
        cluster = np.bincount(model.labels_[y == marked]).argmax()
        found = explain.cluster_features(model, frames)
        first = found[found["cluster"] == cluster].iloc[0]
        assert (first["view"], first["feature"], np.sign(first["correlation"])) == ("protein", "marker", sign)


@pytest.mark.parametrize("function", FOR_EMBEDDINGS)
def test_sparse_storage_and_the_values_in_absent_rows_change_nothing(function):
    frames, y = classes()
    counts = np.random.default_rng(0).poisson(0.02 + 0.6 * (np.arange(60) % 4 == y[:, None])).astype(float)
    rna, present = frames["rna"].to_numpy(), np.ones((120, 2), bool)
    present[:20, 1] = False
    clean = mvframe.Views([counts, rna], present=present)
    other = mvframe.Views([sparse.csr_array(counts), np.where(present[:, 1:], rna, 1e9)], present=present)
    model = fitted("kmsa", clean)
    pd.testing.assert_frame_equal(function(model, clean), function(model, other))


@pytest.mark.parametrize("function", FOR_EMBEDDINGS)
def test_empty_cells_are_filled_and_views_are_matched_by_name(function):
    frames, _ = classes()
    frames["rna"].iloc[3, 4] = np.nan
    model = fitted("kmsa", frames, impute="mean")
    filled = {name: frames[name].fillna(frames[name].mean()).iloc[:, ::-1] for name in reversed(NAMES)}
    pd.testing.assert_frame_equal(function(model, frames), function(model, filled))


def test_constant_and_left_out_views_explain_nothing():
    frames, _ = classes()
    frames["flat"] = frames["rna"] * 0
    with pytest.warns(UserWarning, match="constant"):
        model = fitted("kmsa", frames)
    del frames["rna"]
    assert (explain.view_shares(model, frames)[["rna", "flat"]] == 0).all(axis=None)
    assert explain.view_agreement(model, frames)[["rna", "flat"]].isna().all(axis=None)
    for function in (explain.component_features, explain.suspect_rows):
        assert set(function(model, frames)["view"]) == {"protein", "lipid"}


def test_errors_say_what_does_not_apply():
    frames, _ = classes()
    with pytest.raises(ValueError, match="KMSA does not cluster"):
        explain.cluster_features(fitted("kmsa", frames), frames)
    with pytest.raises(ValueError, match="JoinedKMeans gives these samples no components"):
        explain.view_shares(JoinedKMeans().fit(frames), frames)
    with pytest.raises(ValueError, match="the samples that it was fitted on"):
        explain.component_features(
            fitted("slesl", frames), {name: frame[:100] for name, frame in frames.items()}
        )
    with pytest.raises(ValueError, match="top must be a whole number"):
        explain.component_features(fitted("kmsa", frames), frames, top=0)
    with pytest.raises(NotFittedError):
        explain.view_agreement(mvframe.build("kmsa"), frames)
    with pytest.raises(TypeError, match="fitted mvframe method, not dict"):
        explain.view_agreement(frames, frames)


def test_a_markers_effect_size_has_its_sign_though_the_clusters_differ_in_depth():
    rng, kind = np.random.default_rng(0), np.arange(100) % 2
    counts = rng.poisson((1 + 5 * kind[:, None]) * rng.lognormal(2, 0.4, (2, 60))[kind])
    found = explain.cluster_features(JoinedKMeans(n_clusters=2).fit([counts]), [counts], top=20)
    assert (found["correlation"] * (found["mean_in"] - found["mean_out"]) < 0).any()
    assert (found["correlation"] * found["effect_size"] > 0).all()
    assert (found["correlation"] * (found["auc"] - 0.5) > 0).all()
