from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CHECK = "check a.csv b.csv c.csv"
IDS = pd.Index([f"s{row}" for row in range(120)], name="id")


@pytest.fixture
def tables():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(120, 8))
    values = {
        name: 30 + traits @ rng.normal(size=(8, 16)) + 0.5 * rng.normal(size=(120, 16)) for name in "abc"
    }
    return {name: pd.DataFrame(x.round(3), IDS).add_prefix(name) for name, x in values.items()}


def save(tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv")


def test_clean_data_has_no_findings(run, tables):
    save(tables)
    result = run(f"{CHECK} -o doubtful.csv")
    assert result.stdout.count("None found.") == 3
    assert "Warning" not in result.stderr
    assert Path("doubtful.csv").read_text() == "id,view,fault,belongs_to,evidence\n"


def test_each_planted_fault_is_named(run, tables):
    site = pd.Series(np.where(np.arange(120) % 2, "north", "south"), IDS, name="site")
    site.to_csv("facts.csv")
    tables["c"][site == "north"] += 8
    tables["a"].iloc[[3, 4]] = tables["a"].iloc[[4, 3]].to_numpy()
    tables["b"].loc["s10"] *= 1000
    tables["b"].loc["s11"] = 0
    tables["c"].iloc[30, 2] = np.nan
    for table in tables.values():
        table.loc["s22"] = table.loc["s20"]
    save(tables)
    shown = run(f"{CHECK} --obs facts.csv -o doubtful.csv").stdout
    found = pd.read_csv("doubtful.csv", index_col=0)
    assert found["fault"].to_dict() == {
        "s3": "mix-up",
        "s4": "mix-up",
        "s10": "outlier",
        "s11": "failed assay",
        "s22": "duplicate",
    }
    assert found.loc["s3", ["view", "belongs_to"]].tolist() == ["a", "s4"]
    for part in ["of 'c' follows 'site'", "--batch site", "1 empty cell", "needs --impute"]:
        assert part in shown


def test_unrelated_views_and_a_single_view_get_no_all_clear(run, refused, tables):
    rng = np.random.default_rng(1)
    save({name: table.set_axis(rng.permutation(IDS)) for name, table in tables.items()})
    mixups = run(CHECK).stdout.partition("Mixed-up rows")[2]
    assert "too little" in mixups
    assert "None found" not in mixups
    assert "Not checked: that takes samples with two views" in run("check a.csv").stdout
    assert "must end in .csv" in refused(f"{CHECK} -o doubtful.xlsx")


def test_nobody_is_advised_to_remove_the_subjects(run):
    rng, mouse = np.random.default_rng(0), np.arange(120) // 6
    pd.DataFrame(3 * rng.normal(size=(20, 16))[mouse] + rng.normal(size=(120, 16)), IDS).add_prefix(
        "a"
    ).to_csv("a.csv")
    pd.DataFrame({"mouse": [f"m{own}" for own in mouse]}, IDS).to_csv("facts.csv")
    assert "--batch" not in run("cluster a.csv --obs facts.csv --n-clusters 4").stderr


def test_the_report_shows_what_check_finds(run, tables):
    tables["a"].iloc[[3, 4]] = tables["a"].iloc[[4, 3]].to_numpy()
    tables["b"].loc["s10"] *= 1000
    for table in tables.values():
        table.loc["s22"] = table.loc["s20"]
    save(tables)
    run(f"{CHECK} -o doubtful.csv")
    run("embed a.csv b.csv c.csv --method pcafc --n-components 2 -o z.csv --export shown")
    checked, reported = (
        pd.read_csv(name).drop(columns="evidence") for name in ("doubtful.csv", "shown/doubtful-rows.csv")
    )
    assert set(checked["id"]) == {"s3", "s4", "s10", "s22"}
    pd.testing.assert_frame_equal(checked, reported)


def test_a_site_that_is_the_class_a_subject_and_a_copy_of_the_label_are_named(run, refused, tables):
    kind = np.arange(120) // 60
    facts = {
        "kind": np.array(["ill", "well"])[kind],
        "site": np.array(["north", "south"])[kind],
        "mouse": np.arange(120) // 4,
    }
    pd.DataFrame(facts, IDS).to_csv("facts.csv")
    save(tables)
    shown = run("check a.csv --obs facts.csv --labels kind").stdout
    told = run("classify a.csv --obs facts.csv --labels kind --folds 2").stderr
    for text in (shown, told):
        assert text.count("'site' coincides with the classes, so the two cannot be told apart") == 1
        assert text.count("'mouse' looks like the subject") == 1
    tables["a"].assign(arm=kind + 1).to_csv("a.csv")
    assert "'arm' only repeats the label" in refused("classify a.csv --obs facts.csv --labels kind")
    assert "'arm' only repeats the label" in run("check a.csv --obs facts.csv --labels kind").stdout
