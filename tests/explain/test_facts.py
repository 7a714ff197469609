import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import mvframe
from explain.planted import FirstColumns, JoinedKMeans, classes, fitted
from mvframe import explain
from mvframe.exceptions import ResultWarning
from mvframe.report import render_report
from report.quick import skip_layout_and_tsne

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


def test_a_supervised_fit_gets_no_p_values_on_its_own_samples(study):
    frames, obs, _ = study
    views = mvframe.Views(frames, obs=obs[["sex"]])
    model = mvframe.build("kmsa", graph="lda", n_components=1).fit(views, obs["sex"])
    with pytest.warns(ResultWarning, match="learned from the labels"):
        assert explain.associations(model, views)["p"].isna().all()


def test_a_covariate_is_held_fixed_on_both_sides(study):
    frames, _, model = study
    first, rng = model.embedding_[:, 0], np.random.default_rng(0)
    side = first > np.median(first)
    views = mvframe.Views(frames, obs={"side": side, "dose": 3 * side + rng.normal(size=160)})
    found = explain.associations(model, views, adjust="side").set_index(["column", "target"])
    ranks = pd.DataFrame({"dose": views.obs["dose"].to_numpy(), "first": first}).rank()
    expected = (ranks - ranks.groupby(side).transform("mean")).corr().iloc[0, 1]
    assert found.loc[("dose", "slesl0"), "effect"] == pytest.approx(expected)
    assert found["q"].min() > 0.05 > explain.associations(model, views)["q"].min()


def test_coins_tossed_for_each_subject_pass_no_test():
    rng, subject = np.random.default_rng(0), np.arange(120) // 6
    x = 2 * rng.normal(size=(20, 8))[subject] + rng.normal(size=(120, 8))
    coins = pd.DataFrame(rng.integers(2, size=(20, 90))[subject]).assign(tank=subject)
    views = mvframe.Views([x], obs=coins)
    for model in (FirstColumns(groups="tank").fit(views), JoinedKMeans(n_clusters=3).fit(views)):
        assert np.mean(explain.associations(model, views).query("column != 'tank'")["p"] < 0.05) <= 0.07
    assert np.mean(explain.associations(model, views, groups="none")["p"] < 0.05) > 0.5

    p = []
    for _ in range(25):  # litters: each has its own hazard, and each animal its own time
        days = rng.lognormal(size=20)[subject] * rng.lognormal(0, 0.3, 120)
        views.obs = pd.DataFrame({"litter": subject, "days": days, "died": 1})
        result = explain.survival(model, views, time="days", event="died", groups="litter")
        p += [result.p, *result.hazard_ratios["p"].dropna()]
    assert np.mean(np.less(p, 0.05)) <= 0.07


def test_survival_counts_a_patient_once_and_reads_the_follow_up_as_it_is_exported(study):
    frames, obs, _ = study
    model, options = JoinedKMeans(n_clusters=2).fit(frames), {"time": "days", "event": "died"}
    expected = explain.survival(model, mvframe.Views(frames, obs=obs), **options)
    days = obs["days"].astype(str)
    exported = {
        "patient": obs.index,
        "death": days.where(obs["died"], "--"),
        "visit": days.mask(obs["died"], "--"),
    }
    views = mvframe.Views(
        frames, obs=pd.DataFrame(exported).assign(status=np.where(obs["died"], "Dead", "Alive"))
    )
    found = explain.survival(
        model, views[np.arange(480) // 3], time=["death", "visit"], event="status", groups="patient"
    )
    pd.testing.assert_frame_equal(found.hazard_ratios, expected.hazard_ratios)
    assert found.p == pytest.approx(expected.p) and "the event is 'Dead'" in found.notes[0]


def test_a_count_is_a_number_and_a_site_without_follow_up_is_no_obstacle(study):
    frames, obs, _ = study
    regression = pytest.importorskip("statsmodels.duration.api").PHReg
    obs = obs.assign(nodes=np.arange(160) % 21, site=np.repeat([*"AABC"], 40))
    obs.loc[obs["site"] == "A", "days"] = np.nan
    views, kept = mvframe.Views(frames, obs=obs), obs[80:]
    options = {"time": "days", "event": "died", "adjust": ["nodes", "site"]}

    def expected(column):
        design = np.column_stack([column, kept["nodes"], kept["site"] == "C"]).astype(float)
        return np.exp(regression(kept["days"], design, kept["died"], ties="efron").fit().params[0])

    model = JoinedKMeans(n_clusters=2).fit(frames)
    found = explain.survival(model, views, **options).hazard_ratios["hazard_ratio"]
    assert found[1] == pytest.approx(expected(model.labels_[80:]))
    model = FirstColumns().fit(frames)
    found = explain.component_survival(model, views, **options)["hazard_ratio"]
    assert found["firstcolumns1"] == pytest.approx(
        expected(stats.zscore(model.transform(views)[80:, 1], ddof=1))
    )


def test_a_site_is_named_when_a_result_follows_it_and_not_otherwise(study, monkeypatch):
    frames, obs, model = study
    skip_layout_and_tsne(monkeypatch)
    views = mvframe.Views(frames, obs=obs.assign(site=obs["site"].mask(model.labels_ == 2, "X")))
    said = html.unescape(render_report(model, views))
    assert (
        "In cluster 2, 100% of the samples are 'X'; elsewhere, 0%." in said and "with batch='site'." in said
    )

    shifted = mvframe.Views({"rna": frames["rna"].add(20 * (obs["run"] == 2), axis=0)}, obs=obs[["run"]])
    said = html.unescape(render_report(FirstColumns().fit(shifted), shifted))
    assert re.search(r"Component firstcolumns\d follows 'run'", said)
    assert "Batch or biology" not in render_report(FirstColumns(batch="run").fit(shifted), shifted)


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
    views.obs = obs.assign(
        days=obs["days"] + 1000 * (model.labels_ != 3)
    )  # cluster 3 is over before the others start
    ratios = explain.survival(model, views, time="days", event="died").hazard_ratios
    assert ratios["hazard_ratio"][3] == np.inf and ratios["p"].isna().tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "weeks"}, "obs has no column 'weeks'. It has .'age'"),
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
