"""What "regress", "risk" and their panels promise, on data whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import mvframe
from mvframe.numerics import baseline_hazard, concordant_pairs

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
numbers = pytest.mark.parametrize("method", ["regress", "regress_panel"])
times = pytest.mark.parametrize("method", ["risk", "risk_panel"])


def build(method, **options):
    follow_up = {"time": "days", "event": "died"} if method.startswith("risk") else {}
    return mvframe.build(method, random_state=0, **follow_up | options)


def cohort(n, signal=1.0, seed=0, repeats=1):
    """A true score from a0, b0 and the age. ``size`` is that plus noise, and it is the log hazard of ``days``."""
    rng = np.random.default_rng(seed)
    patient, ids = np.arange(n) // repeats, [f"s{row}" for row in range(n)]
    a, b = rng.normal(size=(2, n, 12))[:, patient] + 0.2 * (repeats > 1) * rng.normal(size=(2, n, 12))
    age, noise = rng.normal(size=(2, n))[:, patient]
    truth = signal * (a[:, 0] + b[:, 0]) / 2**0.5 + 0.5 * age
    death, end = (100 * rng.exponential(size=(2, n))[:, patient]) * [np.exp(-truth), np.full(n, 2)]
    facts = {"age": 60 + 10 * age, "size": truth + 0.5 * noise, "truth": truth, "patient": patient}
    obs = pd.DataFrame(facts | {"days": np.minimum(death, end), "died": death < end}, ids)
    tables = {name: pd.DataFrame(x, ids).add_prefix(name) for name, x in {"a": a, "b": b}.items()}
    return mvframe.Views(tables, obs=obs)


def fitted(method, views, **options):
    return build(method, **options).fit(views, None if method.startswith("risk") else views.obs["size"])


def coverage(model, X, truth, level=0.9):
    lower, upper = model.predict_interval(X, level).T
    return np.mean((lower <= truth) & (truth <= upper))


def pairs_in_order(time, event, risk):
    """Harrell's concordance, by its definition."""
    earlier = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    return np.mean(((risk[:, None] > risk) + (risk[:, None] == risk) / 2)[earlier])


@numbers
def test_numbers_and_intervals_hold_for_new_samples_also_without_a_view(method, tmp_path):
    views = cohort(2300)
    known, new, size = views[:300], views[300:], views.obs["size"].to_numpy()
    mvframe.save(fitted(method, known), tmp_path / "m.mvf")
    model, joined = mvframe.load(tmp_path / "m.mvf"), np.hstack(views.arrays)
    peer = RidgeCV().fit(joined[:300], size[:300]).score(joined[300:], size[300:])
    assert model.score(new, size[300:]) > peer - 0.02
    for X in (new, {"a": pd.DataFrame(new.arrays[0]).add_prefix("a")}):
        assert coverage(model, X, size[300:]) == pytest.approx(0.9, abs=0.04)
        assert coverage(model, X, size[300:], 0.5) == pytest.approx(0.5, abs=0.07)


def test_a_target_that_is_mostly_zero_is_not_taken_for_a_copy_of_a_rare_feature():
    views = cohort(100)
    dose = np.maximum(views.obs["size"].to_numpy() - 0.5, 0)
    rare = np.where(dose > 1.5, views.arrays[0][:, 5], 0)
    assert build("regress").fit([np.column_stack([*views.arrays, rare])], dose).view_worth_.iat[0, 0] > 0.2


def test_a_curved_effect_in_a_sparse_view_is_found():
    rng = np.random.default_rng(0)
    x = rng.poisson(2, (900, 5))
    y = np.abs(x[:, 0] - 2.0) + 0.1 * rng.normal(size=900)
    model = build("regress", scaling="standard", zeros="real").fit([sparse.csr_array(x[:400])], y[:400])
    assert model.score([x[400:]], y[400:]) > RidgeCV().fit(x[:400], y[:400]).score(x[400:], y[400:]) + 0.4


@numbers
def test_intervals_cover_new_subjects_after_a_fit_on_repeated_ones(method):
    new = cohort(1000, seed=99)
    found = [
        coverage(fitted(method, cohort(160, seed=seed, repeats=4), groups="patient"), new, new.obs["size"])
        for seed in range(5)
    ]
    assert 0.86 < np.mean(found) < 0.95


@times
def test_risks_and_curves_are_close_to_the_true_ones(method, tmp_path):
    views = cohort(1500)
    mvframe.save(fitted(method, views[:500], clinical="age"), tmp_path / "m.mvf")
    model, new = mvframe.load(tmp_path / "m.mvf"), views[500:]
    time, event, truth = (new.obs[name].to_numpy() for name in ("days", "died", "truth"))
    assert model.score(new) == pytest.approx(pairs_in_order(time, event, model.predict(new)))
    assert model.score(new) > pairs_in_order(time, event, truth) - 0.025
    curves = model.predict_survival(new, [0, 30, 100])
    assert np.abs(curves - np.exp(-np.outer(np.exp(truth), [0, 0.3, 1]))).mean() < 0.05


def test_concordance_and_the_baseline_equal_those_of_lifelines():
    lifelines = pytest.importorskip("lifelines")
    obs = cohort(200).obs.round({"days": -1, "truth": 1})[["days", "died", "truth"]]
    time, event, risk = obs.to_numpy(float).T
    right, known = concordant_pairs(time, event, risk)
    assert right.sum() / known.sum() == pytest.approx(lifelines.utils.concordance_index(time, -risk, event))
    cox = lifelines.CoxPHFitter().fit(obs, "days", "died")
    at, hazard = baseline_hazard(time, event, cox.predict_log_partial_hazard(obs).to_numpy())
    np.testing.assert_allclose(hazard, cox.baseline_cumulative_hazard_.loc[at].iloc[:, 0])


def test_concordance_counts_ties_as_defined():
    time, event, risk = np.random.default_rng(0).integers([[9], [2], [7]], size=(3, 80))
    right, known = concordant_pairs(time, event, risk)
    assert right.sum() / known.sum() == pytest.approx(pairs_in_order(time, event == 1, risk))


@pytest.mark.parametrize("method", ["regress", "risk", "stack", "regress_panel", "risk_panel", "panel"])
def test_added_value_is_claimed_only_where_the_views_add_something(method):
    def added_value(signal):
        views = cohort(240, signal)
        y = {"reg": views.obs["size"], "ris": None}.get(method[:3], views.obs["size"] > 0)
        return build(method, clinical="age").fit(views, y).added_value_

    real, none = added_value(1.5), added_value(0)
    assert real.loc["added", "lower"] > 0 >= none.loc["added", "lower"]
    assert real.loc["added", "score"] == pytest.approx(
        real.loc["both", "score"] - real.loc["clinical", "score"]
    )
    assert none.loc["clinical", "lower"] > none.loc["views", "score"]
    assert none.loc["both", "score"] > none.loc["clinical", "score"] - 0.12


def test_a_clinical_column_is_not_lost_among_thousands_of_features():
    views = cohort(400, signal=0)
    wide = mvframe.Views(
        [np.random.default_rng(1).normal(size=(400, 2000))], obs=views.obs.reset_index(drop=True)
    )
    model, new = fitted("regress", wide[:150], clinical="age"), wide[150:]
    assert model.score(new, new.obs["size"]) > r2_score(new.obs["size"], new.obs["truth"]) - 0.04
    with pytest.raises(ValueError, match="'age' is not on the scale"):
        model.predict(mvframe.Views(new.arrays, obs=new.obs.assign(age=12 * new.obs["age"])))
    unknown = model.predict(mvframe.Views(new.arrays, obs=new.obs.assign(age=np.nan)))
    assert unknown.std() < 0.2 < model.predict(new).std()


@pytest.mark.parametrize("method", ["regress_panel", "risk_panel"])
def test_a_panel_says_how_often_each_feature_is_chosen(method):
    panel = fitted(method, cohort(200), n_features=6).features_
    assert set(panel["feature"][:2]) == {"a0", "b0"}
    assert (panel["weight"][:2] > 0).all()
    assert panel["frequency"][:2].min() == 1 > panel["frequency"][2:].mean()


def test_view_worth_is_the_share_that_each_view_explains():
    model = fitted("regress", cohort(800))
    # Of a variance of 1.5, each view has 0.5.
    np.testing.assert_allclose(model.view_worth_, [[1 / 3, 1 / 3, 2 / 3]] * 2, atol=0.06)
    assert (model.view_worth_intervals_["alone", "lower"] < model.view_worth_["alone"] - 0.03).all()


def test_samples_without_an_outcome_are_left_out_and_weights_go_by_id():
    views = cohort(100)
    size = views.obs["size"].astype(object).mask(np.arange(100) < 20, "[Not Available]")
    model, weights = build("regress").fit(views, size), pd.Series(np.arange(100.0), views.index)
    expected = r2_score(views.obs["size"], model.predict(views), sample_weight=weights)
    assert model.score(views, views.obs["size"][::-1], weights[::-1]) == pytest.approx(expected)
    assert expected > 0.5


@pytest.mark.parametrize(
    ("method", "change", "options", "message"),
    [
        ("regress", {"size": 3.0}, {}, "constant"),
        ("regress", {"size": ["<5", *range(39)]}, {}, "numbers.*'<5'"),
        ("regress", {"size": [np.inf, *range(39)]}, {}, "'s0' is infinite"),
        ("regress", {}, {"clinical": ["age", "size"]}, "'size' only repeats the outcome"),
        ("regress", {}, {"clinical": "stage"}, "no column 'stage'"),
        ("risk", {"days": [-5, *range(39)]}, {}, "negative.*'s0' has -5"),
        ("risk", {"died": 0}, {}, "no events"),
        ("risk", {"days": 7, "died": 1}, {}, "No sample was followed for longer"),
        ("risk", {"days": ["soon", *range(39)]}, {}, "numbers.*'soon'"),
        ("risk", {"died": np.arange(40) % 3}, {}, "which values of 'died'"),
        ("risk", {}, {"time": None}, "Name the columns"),
        ("risk", {}, {"clinical": "days"}, "'days' only repeats the outcome"),
    ],
)
def test_bad_outcomes_are_named(method, change, options, message):
    views = cohort(40)
    tables = [pd.DataFrame(x, views.index) for x in views.arrays]
    with pytest.raises(ValueError, match=message):
        fitted(method, mvframe.Views(tables, obs=views.obs.assign(**change)), **options)


@pytest.mark.parametrize(("method", "column"), [("regress", "size"), ("risk", "days"), ("risk", "died")])
def test_an_outcome_among_the_features_is_refused(method, column):
    views = cohort(60)
    with pytest.raises(ValueError, match=f"'{column}' only repeats"):
        fitted(method, mvframe.Views({"clinic": views.obs[["age", column]].astype(float)}, obs=views.obs))
