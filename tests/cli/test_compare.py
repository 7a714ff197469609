import re
from pathlib import Path

import pandas as pd
import pytest

import mvframe
from mvframe.evaluation import compare_classification

pytestmark = pytest.mark.usefixtures("study")
COMPARE = "compare rna.csv mirna.csv --labels classes.csv --repeats 2"
QUICK = f"{COMPARE} --dimensions 1 --train 0.5"


def cells(result):
    rows = [re.split(r"  +", line) for line in result.stdout.splitlines()]
    return {row[0]: row[1:] for row in rows if len(row) > 1}


def test_the_table_and_the_file_hold_the_results_of_python(run, study):
    shown = cells(run(f"{QUICK} --methods cca:ridge=9 --seed 3 -o runs.csv"))
    expected = compare_classification(
        [study["rna"], study["mirna"]],
        pd.read_csv("classes.csv", index_col=0)["kind"],
        {"cca:ridge=9": mvframe.build("cca", ridge=9)},
        dimensions=1,
        train_shares=0.5,
        repeats=2,
        random_state=3,
    )
    written = pd.read_csv("runs.csv")
    assert written["accuracy"].tolist() == pytest.approx(expected["accuracy"].tolist())
    for method, scores in (100 * written["accuracy"]).groupby(written["method"]):
        lower, upper = 100 * written.loc[scores.index, ["lower", "upper"]].mean()
        assert shown[method] == [f"{scores.mean():.1f} ({scores.std():.1f}) [{lower:.0f}, {upper:.0f}]"]


def test_methods_take_options_of_their_own(run):
    methods = "kmsa:graph=lda:kernel=[rbf,linear], kcca:kernel={rna:linear},ridge=2"
    shown = cells(run(f"{COMPARE} --dimensions 2,4 --train 0.5 --methods cca --methods", methods))
    lda, kcca = "kmsa:graph=lda:kernel=[rbf,linear]", "kcca:kernel={rna:linear}:ridge=2"
    assert list(shown) == ["Method", "cca", lda, kcca, "careful PCA", "careful PCA + LDA"]
    assert shown[lda] == ["100.0 (0.0) [88, 100]", "100.0 (0.0) [88, 100] at d = 2"]


def test_by_default_every_method_that_suits_the_task_is_compared(run):
    embedding, clustering = cells(run(QUICK)), cells(run(f"{COMPARE} --task clustering --repeats 1"))
    assert {"kmsa", "mvda"} <= embedding.keys() and "slesl" not in embedding
    assert {"kmsa", "slesl", "careful spectral"} <= clustering.keys() and "mvda" not in clustering
    assert clustering["Method"] == ["Accuracy", "NMI", "ARI", "Purity"]


def test_retrieval_shows_the_asked_number_of_samples(run):
    result = run(f"{COMPARE} --task retrieval --methods mvda --dimensions 2 --retrieved 4 --queries 0.2")
    assert "Retrieval of 4 samples, d = 2" in result.stdout
    assert cells(result)["mvda"] == ["100.0 (0.0)", "25.0 (0.0)", "40.0 (0.0)", "100.0 (0.0)"]


@pytest.mark.parametrize("task", ["classification", "retrieval", "clustering"])
def test_each_task_is_drawn_though_a_method_fails(run, task):
    result = run(f"{COMPARE} --task {task} --methods pcafc,kpca:kernel=linear --dimensions 2 --plot p.svg")
    assert "kpca:kernel=linear failed: " in result.stderr
    assert set(cells(result)["kpca:kernel=linear"]) == {"failed"}
    assert "pcafc" in Path("p.svg").read_text()


def test_a_view_name_stays_text_in_the_file(run):
    run(
        "compare --labels classes.csv --methods cca --repeats 1 --each-view -o runs.csv +a,b=rna.csv mirna.csv"
    )
    assert pd.read_csv("runs.csv")["view"].unique().tolist() == ["consensus", "'+a,b", "mirna"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare rna.csv mirna.csv", "--labels"),
        (f"{COMPARE} --methods nope", "Unknown method 'nope'"),
        (f"{COMPARE} --methods graph=lda", "after a method"),
        (f"{COMPARE} --methods cca:graph=lda", "Invalid parameter 'graph'"),
        (f"{COMPARE} --methods cca --set ridge=-1", "ridge must be"),
        (f"{COMPARE} --train 30", "fractions between 0 and 1"),
        (f"{COMPARE} --task clustering --train 0.5", "--train does not apply"),
        (f"{COMPARE} --task clustering --dimensions 2,3", "a whole number"),
        (f"{COMPARE} --plot p.gif", ".png"),
        (f"{COMPARE} -o classes.csv", "one of the inputs"),
    ],
)
def test_mistakes_are_refused(refused, line, message):
    assert message in refused(line)
