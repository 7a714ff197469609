import re

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import mvframe
from explain.planted import FirstColumns, JoinedKMeans, classes, fitted
from mvframe import explain
from mvframe.estimator import Fit
from mvframe.explain.relations import followed_by_result

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def study():
    frames, y = classes(n=160)
    rng = np.random.default_rng(1)
    obs = pd.DataFrame(
        {
            "age": np.where(rng.random(160) < 0.1, np.nan, rng.normal(50 + 3 * y, 10)),
            "sex": rng.choice(["f", "m"], 160),
            "site": rng.choice([*"ABCDEFGHIJKL"], 160),
            "run": rng.integers(1, 4, 160),
            "visit": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=160), "D"),
            "barcode": [f"b{row}" for row in range(160)],
            "species": "human",
            "days": np.ceil(rng.exponential(20 / (1 + y))),
            "died": rng.random(160) < 0.7,
        },
        frames["rna"].index,
    )
    return frames, obs, fitted("slesl", frames)


def test_each_column_gets_scipys_test_for_its_kind(study):
    frames, obs, model = study
    found = explain.associations(model, mvframe.Views(frames, obs=obs)).set_index(["column", "target"])
    known, clusters, first = obs["age"].notna(), model.labels_, model.embedding_[:, 0]
    sexes = pd.crosstab(obs["sex"], clusters)
    expected = {
        ("age", "cluster"): stats.kruskal(*(obs["age"][known & (clusters == c)] for c in range(4))),
        ("age", "slesl0"): stats.spearmanr(obs["age"][known], first[known]),
        ("visit", "slesl0"): stats.spearmanr(obs["visit"].astype("int64"), first),
        ("run", "slesl0"): stats.spearmanr(obs["run"], first),
        ("site", "slesl0"): stats.kruskal(*(first[obs["site"] == site] for site in set(obs["site"]))),
        ("sex", "cluster"): stats.chi2_contingency(sexes),
    }
    for key, result in expected.items():
        assert found.loc[key, "p"] == pytest.approx(result.pvalue)
    assert found.loc[("age", "slesl0"), ["effect", "n"]].tolist() == pytest.approx(
        [expected["age", "slesl0"].statistic, known.sum()]
    )
    assert found.loc[("sex", "cluster"), "effect"] == pytest.approx(stats.contingency.association(sexes))
    assert found.loc[("site", "cluster"), "test"] == "chi-square, random tables"
    np.testing.assert_allclose(found["q"], stats.false_discovery_control(found["p"]))
    assert set(obs) - set(found.index.levels[0]) == {"barcode", "species"}


def test_a_column_that_is_also_a_feature_gets_no_p_value(study):
    frames, obs, _ = study
    clinic = obs[["sex"]].assign(months=12 * obs["age"].fillna(50), Days=obs["days"])
    views = mvframe.Views(frames | {"clinic": clinic}, obs=obs)
    model = JoinedKMeans().fit(views)
    found = explain.associations(model, views)
    assert set(found["column"][found["p"].isna() & found["q"].isna()]) == {"age", "sex", "days"}
    with pytest.warns(UserWarning, match="'days' is a feature"):
        result = explain.survival(model, views, time="days", event="died")
    assert np.isnan([result.p, *result.hazard_ratios["p"]]).all()


def test_a_supervised_fit_warns_on_its_own_samples(study):
    frames, obs, _ = study
    views = mvframe.Views(frames, obs=obs[["sex"]])
    with pytest.warns(UserWarning, match="learned from the labels"):
        explain.associations(mvframe.build("kmsa", graph="lda", n_components=1).fit(views, obs["sex"]), views)


def test_a_site_is_named_when_a_result_follows_it_and_not_otherwise(study):
    frames, obs, model = study
    assert followed_by_result(Fit.of(model), mvframe.Views(frames, obs=obs)) == []
    views = mvframe.Views(frames, obs=obs.assign(site=obs["site"].mask(model.labels_ == 2, "X")))
    said = " ".join(followed_by_result(Fit.of(model), views))
    assert "In cluster 2, 100% of the samples are 'X'; elsewhere, 0%." in said
    assert "this is a finding" in said
    assert said.endswith("with batch='site'.")
    assert followed_by_result(Fit.of(model), views, labels=views.obs["site"].to_numpy()) == []

    shifted = mvframe.Views({"rna": frames["rna"].add(20 * (obs["run"] == 2), axis=0)}, obs=obs)
    first, *_ = followed_by_result(Fit.of(FirstColumns().fit(shifted)), shifted)
    assert re.match(r"Component firstcolumns\d follows 'run'", first)
    assert followed_by_result(Fit.of(FirstColumns(batch="run").fit(shifted)), shifted) == []


def test_survival_matches_the_textbook_formulas(study):
    frames, obs, _ = study
    obs = obs.assign(days=obs["days"] + np.arange(160) / 1000)  # no ties
    obs.iloc[:3, obs.columns.get_loc("days")] = np.nan
    model = JoinedKMeans(n_clusters=2).fit(frames)
    result = explain.survival(model, mvframe.Views(frames, obs=obs), time="days", event="died")
    days, died, group = obs["days"].to_numpy()[3:], obs["died"].to_numpy()[3:], model.labels_[3:]

    samples = [stats.CensoredData.right_censored(days[group == g], ~died[group == g]) for g in (0, 1)]
    assert result.p == pytest.approx(stats.logrank(*samples).pvalue)
    curve, expected = result.curves.query("cluster == 1"), stats.ecdf(samples[1]).sf
    np.testing.assert_allclose(curve["survival"], expected.evaluate(curve["time"]))
    assert curve["at_risk"].tolist() == [np.sum(days[group == 1] >= time) for time in curve["time"]]
    assert (curve["lower"] <= curve["survival"]).all() and (curve["survival"] <= curve["upper"]).all()

    def minus_log_likelihood(beta):
        at_risk = days >= days[died, None]
        return np.sum(np.log(at_risk @ np.exp(beta * group)) - beta * group[died])

    ratio = np.exp(optimize.minimize_scalar(minus_log_likelihood).x)
    assert result.hazard_ratios["hazard_ratio"].tolist() == pytest.approx([1, ratio], rel=1e-5)
    assert result.hazard_ratios["size"].sum() == 157


def test_a_cluster_without_events_has_a_flat_curve_and_no_ratio(study):
    frames, obs, model = study
    views = mvframe.Views(frames, obs=obs.assign(died=obs["died"] & (model.labels_ != 0)))
    result = explain.survival(model, views, time="days", event="died", adjust=["age", "sex"])
    assert result.reference == 1
    assert result.hazard_ratios["hazard_ratio"].isna().tolist() == [True, False, False, False]
    assert (result.curves.query("cluster == 0")["survival"] == 1).all()
    assert 0 < result.p < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "weeks"}, "obs has no column 'weeks'. It has 'age'"),
        ({"time": "site"}, "times in 'site' must be numbers"),
        ({"time": "visit"}, "times in 'visit' must be numbers"),
        ({"event": "run"}, "which values of 'run' are the event"),
        ({"reference": 9}, "reference must be a cluster"),
    ],
)
def test_bad_survival_columns_are_named(study, options, message):
    frames, obs, model = study
    with pytest.raises(ValueError, match=message):
        explain.survival(model, mvframe.Views(frames, obs=obs), **{"time": "days", "event": "died"} | options)


def test_associations_need_obs(study):
    with pytest.raises(ValueError, match="no obs to test against"):
        explain.associations(study[2], study[0])
