"""classify, regress, risk and translate, and apply with their models."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import r2_score

import mvframe

pytestmark = pytest.mark.usefixtures("study")
FILES = "rna.csv methylation.csv mirna.csv"


def printed_accuracy(result):
    return float(re.search(r"accuracy[^%]*?([\d.]+)% on", result.stderr)[1]) / 100


def save_noise(copies=1):
    """60 samples of noise in two classes. Each of the patients gives ``copies`` nearly equal samples."""
    rng = np.random.default_rng(0)
    patient, ids = np.arange(60) // copies, pd.Index([f"s{row:02}" for row in range(60)], name="id")
    values = rng.normal(size=(60, 300))[patient] + 0.1 * rng.normal(size=(60, 300))
    noise = pd.DataFrame(values.round(3), ids).add_prefix("g")
    noise.to_csv("noise.csv")
    facts = pd.DataFrame({"kind": np.array(["a", "b"])[patient % 2], "patient": patient}, ids)
    facts.to_csv("facts.csv")
    return noise, facts["kind"]


def save_cohort(name, seed):
    """Genes, and facts that follow g0 and the age. Five of the 120 patients have no outcome."""
    rng, ids = np.random.default_rng(seed), pd.Index([f"s{row:03}" for row in range(120)], name="id")
    genes, age = pd.DataFrame(rng.normal(size=(120, 6)), ids).add_prefix("g"), rng.normal(size=120)
    truth = (1.5 * genes["g0"] + 0.5 * age).mask(np.arange(120) < 5)
    facts = {
        "age": 60 + 10 * age,
        "size": truth + rng.normal(size=120),
        "days": 900 * rng.exponential(size=120) / np.exp(truth),
    }
    genes.to_csv(f"{name}.csv")
    pd.DataFrame(facts | {"status": rng.choice(["Dead", "Dead", "Alive"], 120)}).to_csv(f"{name}_facts.csv")
    return pd.read_csv(f"{name}_facts.csv", index_col=0)[5:]


def printed(name, result):
    return float(re.search(rf"{name}[^\n]*? (-?[\d.]+) on 115 labelled", result.stderr)[1])


@pytest.mark.parametrize("method", ["stack", "panel"])
def test_the_printed_accuracy_is_that_of_the_results_and_at_chance_for_noise(run, method):
    _, kinds = save_noise()
    result = run(f"classify noise.csv --labels facts.csv:kind --method {method} --folds 3")
    right = np.sum(result.table()["class"] == kinds)
    assert printed_accuracy(result) == pytest.approx(right / 60, abs=1e-3)
    assert printed_accuracy(result) < 0.65
    ends = re.search(r"95% interval ([\d.]+)% to ([\d.]+)%", result.stderr).groups()
    np.testing.assert_allclose(
        np.array(ends, float) / 100, binomtest(right, 60).proportion_ci(method="wilson"), atol=0.005
    )


def test_a_patients_samples_stay_in_one_fold_unless_that_is_undone(run):
    save_noise(copies=3)
    line = "classify noise.csv --labels facts.csv:kind --obs facts.csv --folds 3"
    assert printed_accuracy(run(f"{line} --groups none")) > 0.85
    assert printed_accuracy(guessed := run(line)) < 0.7
    assert guessed.stderr.count("'patient' looks like the subject") == 1


@pytest.mark.parametrize("method", ["regress", "regress_panel"])
def test_regress_reports_held_out_numbers_and_apply_validates_them(run, method):
    facts, later = save_cohort("genes", 0), save_cohort("later", 1)
    line = f"regress genes.csv --obs genes_facts.csv --target size --clinical age --method {method} --folds 3"
    result = run(f"{line} --save-model m.mvf --export out")
    found = result.table()
    assert list(found) == ["prediction", "lower", "upper", "cross_validated"]
    assert printed("R2", result) == pytest.approx(r2_score(facts["size"], found["prediction"][5:]), abs=0.005)
    assert "5 of the 120 samples have no outcome" in result.stderr
    assert "The views add to the clinical columns" in result.stderr
    assert {"predicted.svg", "added-value.csv"} <= {path.name for path in Path("out").iterdir()}
    applied = run("apply m.mvf genes=later.csv --obs later_facts.csv --target size")
    assert printed("R2", applied) == pytest.approx(
        r2_score(later["size"], applied.table()["prediction"][5:]), abs=0.005
    )
    assert printed("R2", applied) > 0.55


def test_risk_reports_held_out_curves_and_apply_validates_them(run):
    facts, _ = save_cohort("genes", 0), save_cohort("later", 1)
    line = "risk genes.csv --obs genes_facts.csv --survival days,status --times 200,800 --folds 3"
    result = run(f"{line} --save-model m.mvf --export out")
    found = result.table()[5:]
    assert list(found) == ["risk", "survival_200", "survival_800", "cross_validated"]
    days, risk = facts["days"].to_numpy(), found["risk"].to_numpy()
    earlier = (days[:, None] < days) & (facts["status"] == "Dead").to_numpy()[:, None]
    assert printed("concordance", result) == pytest.approx((risk[:, None] > risk)[earlier].mean(), abs=0.005)
    assert "the event is 'Dead'" in result.stderr
    calibration = pd.read_csv("out/calibration.csv")
    assert (calibration["predicted"] - calibration["observed"]).abs().mean() < 0.1
    assert Path("out/survival-by-risk.svg").exists()
    assert (
        printed(
            "concordance", run("apply m.mvf genes=later.csv --obs later_facts.csv --survival days,status")
        )
        > 0.7
    )


def test_unlabelled_and_new_samples_get_a_class_and_its_probability(run, study):
    kinds = pd.read_csv("classes.csv", index_col=0)["kind"].replace("a", "=a")
    kinds[10:].to_csv("some.csv")
    result = run(f"classify {FILES} --labels some.csv --folds 2 --class-weight balanced --save-model m.mvf")
    assert list(result.table()["class"]) == list(kinds.replace("=a", "'=a"))
    assert list(result.table()["cross_validated"]) == [False] * 10 + [True] * 50
    assert re.search(rf"\n  b +0 +{np.sum(kinds[10:] == 'b')} +0\n", result.stderr)
    assert re.search(r"\n  rna +100.0%", result.stderr)

    kinds.replace({"b": "c", "c": "b"}).to_csv("swapped.csv")
    applied = run("apply m.mvf mirna.csv --labels swapped.csv")
    expected = mvframe.load("m.mvf").predict_proba({"mirna": study["mirna"]}).max(axis=1)
    np.testing.assert_allclose(applied.table()["probability"], expected)
    assert f"{applied.table()['novel'].sum()} of 60 samples are novel" in applied.stderr
    assert list(applied.table()) == ["class", "probability", "novel"]
    assert printed_accuracy(applied) == pytest.approx(1 / 3, abs=0.02)


def test_a_panel_is_applied_to_whole_views_or_to_its_features_alone(run, study):
    run(f"classify {FILES} --labels classes.csv --method panel --n-features 6 --folds 2 --save-model m.mvf")
    panel = mvframe.load("m.mvf").features_
    assert panel["view"].nunique() > 1
    pd.concat(study.values(), axis=1)[panel["feature"]].to_csv("assay.csv")
    parts = [f"{view}_few.csv" for view in panel["view"].unique()]
    for view, own in panel.groupby("view"):
        study[view][own["feature"]].to_csv(f"{view}_few.csv")
    expected = run(f"apply m.mvf {FILES}").table()
    assert list(expected["class"]) == list(pd.read_csv("classes.csv")["kind"])
    for files in (["assay.csv"], parts):
        pd.testing.assert_frame_equal(run("apply m.mvf", *files).table(), expected)


def test_translate_fills_in_the_target_and_apply_repeats_it(run, study):
    study["mirna"][:45].to_csv("mirna.csv")
    study["rna"][1:].to_csv("rna.csv")
    result = run("translate rna.csv mirna.csv --target mirna --scores r2.csv --save-model m.mvf")
    found = result.table()
    assert list(found) == list(study["mirna"])
    assert found.loc["s00"].isna().all()
    assert (found - study["mirna"]).loc["s45":].abs().mean(axis=None) < 1.2  # the noise alone gives 0.8
    np.testing.assert_allclose(pd.read_csv("r2.csv")["r2"], mvframe.load("m.mvf").feature_scores_)
    pd.testing.assert_frame_equal(run("apply m.mvf rna.csv").table(), found.drop("s00"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("classify rna.csv", "no labels were found"),
        ("classify rna.csv --labels classes.csv --method kmsa", "cannot use 'kmsa'.*panel, stack"),
        ("classify rna.csv --labels classes.csv --n-features 3", "n_features"),
        ("classify rna.csv --labels classes.csv --groups donor", "needs the column 'donor'"),
        ("translate rna.csv mirna.csv --target protein", "--target must name"),
        ("regress rna.csv --obs ages.csv", "--target COLUMN"),
        ("regress rna.csv --obs classes.csv --target kind", "'kind' must be numbers"),
        ("risk rna.csv --obs ages.csv --survival age,age", "which values of 'age'"),
        ("classify rna.csv --labels ages.csv", "like ages.*--obs"),
        ("cluster rna.csv --labels ages.csv", "like ages.*--obs"),
        ("embed rna.csv --labels ages.csv", "like ages.*--obs"),
        ("cluster rna.csv --survival days", "such as days,died"),
        ("cluster rna.csv --obs ages.csv --survival days,died", "'days'"),
        ("embed rna.csv --export .", "might overwrite rna.csv"),
        ("embed rna.csv --export ages.csv", "it is a file"),
        ("embed rna.csv --export absent/figures", "does not exist"),
        ("embed rna.csv --export figures --n-components 500", "n.components"),
    ],
)
def test_a_mistake_gets_one_line(refused, study, line, message):
    pd.Series(30 + np.arange(60) % 41, study["rna"].index, name="age").to_csv("ages.csv")
    assert re.search(message, refused(line))


def test_the_report_and_the_export_hold_the_cross_validated_figures(run):
    _, kinds = save_noise()
    line = "classify noise.csv --labels facts.csv:kind --method panel --n-features 3 --folds 2"
    result = run(f"{line} --report r.html --export out")
    assert f"in 2 folds: {printed_accuracy(result):.1%}" in Path("r.html").read_text("utf-8")
    counts = pd.crosstab(kinds, result.table()["class"])
    np.testing.assert_array_equal(pd.read_csv("out/confusion.csv", index_col=0), counts)
    assert len(pd.read_csv("out/panel.csv")) == 3
    assert "AUC</text>" in Path("out/roc.svg").read_text("utf-8")
    assert "Weight</text>" in Path("out/panel.svg").read_text("utf-8")
    assert Path("out/panel.png").read_bytes().startswith(b"\x89PNG")
    assert not list(Path().rglob(".mvframe-*"))
