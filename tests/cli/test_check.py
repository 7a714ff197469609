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
    assert result.stdout.count("None found.") == 2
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
    for part in ["of 'c' follows 'site'", "--batch site", "Empty cells: 1;"]:
        assert part in shown


def test_unrelated_views_and_a_single_view_get_no_all_clear(run, refused, tables):
    rng = np.random.default_rng(1)
    save({name: table.set_axis(rng.permutation(IDS)) for name, table in tables.items()})
    mixups = run(CHECK).stdout.partition("Mixed-up rows")[2]
    assert "too little" in mixups
    assert "None found" not in mixups
    assert "Not checked: that takes samples with two views" in run("check a.csv").stdout
    assert "must end in .csv" in refused(f"{CHECK} -o doubtful.xlsx")
