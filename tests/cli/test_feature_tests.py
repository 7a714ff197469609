import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvframe
from mvframe import explain


@pytest.fixture(autouse=True)
def mice():
    """Two samples of each of 20 mice. Ten genes and one lipid rise with the diet, and one gene has a hostile name."""
    rng, fat = np.random.default_rng(0), np.arange(40) >= 20
    ids = pd.Index([f"s{row}" for row in range(40)], name="id")
    rna = pd.DataFrame(rng.normal(size=(40, 30)) + 4 * np.outer(fat, np.arange(30) < 10), ids).add_prefix("g")
    lipids = pd.DataFrame(rng.normal(size=(40, 4)) + 4 * np.outer(fat, [1, 0, 0, 0]), ids).add_prefix("lipid")
    obs = pd.DataFrame({"diet": np.where(fat, "fat", "chow"), "mouse": np.arange(40) // 2, "cage": fat}, ids)
    tables = {"rna": rna.rename(columns={"g0": "=<b>g0"}), "lipids": lipids}
    for name, table in (tables | {"obs": obs}).items():
        table.to_csv(f"{name}.csv")
    Path("sets.gmt").write_text(
        "".join(f"set{k}\t\t" + "\t".join(rna.columns[k : k + 10]) + "\n" for k in (0, 10))
    )
    return mvframe.Views(tables, obs=obs)


def test_differences_are_those_of_python_with_a_plot_and_a_report(run, mice):
    line = "differences rna.csv lipids.csv --obs obs.csv --by diet --gene-sets sets.gmt"
    result = run(f"{line} -o d.csv --plot d.svg --report d.html")
    written = pd.read_csv("d.csv")
    assert written["p"].tolist() == pytest.approx(
        explain.differences(mice, "diet", groups="mouse")["p"].tolist()
    )
    assert "'=<b>g0" in set(written["feature"])
    assert "'mouse' looks like the subject" in result.stderr and "Gene sets: 2 with q < 0.05" in result.stderr
    page = Path("d.html").read_text()
    assert "Smyth 2004" in page and f"mvframe {mvframe.__version__}" in page and "=<b>" not in page
    assert "lipids: fat vs chow" in Path("d.svg").read_text()


def test_labels_stand_in_for_by(run):
    found = pd.read_csv(
        io.StringIO(run("differences lipids.csv --labels obs.csv:diet --reference fat").stdout)
    )
    assert found.loc[0, ["feature", "contrast"]].tolist() == ["lipid0", "chow vs fat"]


def test_pairs_vanish_when_their_common_cause_is_held_fixed(run):
    line = "pairs rna.csv lipids.csv --obs obs.csv --groups mouse"
    found = pd.read_csv(io.StringIO(run(f"{line} --plot p.png").stdout))
    assert found["second"][:10].tolist() == ["lipid0"] * 10 and found["q"][9] < 0.05
    assert "Pairs: 0 with q < 0.05" in run(f"{line} --adjust diet").stderr


@pytest.mark.parametrize("command", ["embed --method pcafc --n-components 1", "cluster --n-clusters 2"])
def test_a_fit_names_its_gene_sets(run, command):
    said = run(f"{command} rna.csv lipids.csv --gene-sets sets.gmt").stderr
    assert "19 of the 20 names in the gene sets are features of view 'rna'" in said and " set0 " in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("differences rna.csv", "give --by"),
        ("differences rna.csv --obs obs.csv --by diet --adjust cage", "cannot be told from that of 'cage'"),
        ("differences rna.csv --obs obs.csv --by diet -o obs.csv", "one of the inputs"),
        ("differences rna.csv --obs obs.csv --by diet --gene-sets obs.csv -o d.csv", "no GMT file"),
        ("cluster lipids.csv --gene-sets sets.gmt", "The sets have 'g0', and the view has 'lipid0'"),
        ("pairs rna.csv", "--first and --second"),
    ],
)
def test_mistakes_are_refused(refused, line, message):
    assert message in refused(line)
