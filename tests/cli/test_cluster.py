import re
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mvframe
from mvframe import explain

pytestmark = pytest.mark.usefixtures("study")
CLUSTER = "cluster rna.csv methylation.csv mirna.csv"


def test_clear_classes_are_found_scored_and_predicted_again(run):
    result = run(f"{CLUSTER} --n-clusters 3 --labels classes.csv --save-model m.mvf")
    clusters, classes = result.table()["cluster"], pd.read_csv("classes.csv", index_col=0)["kind"]
    assert adjusted_rand_score(classes[clusters.index], clusters) == 1
    assert "accuracy 100.0%, NMI 100.0%, ARI 100.0%, purity 100.0%" in result.stderr
    assert "Suggested" not in result.stderr
    assert run("apply m.mvf mirna.csv rna.csv methylation.csv").stdout == result.stdout


def test_the_default_count_comes_from_a_tree_that_is_drawn_and_written(run):
    result = run(f"{CLUSTER} --details --save-model m.mvf --report r.html")
    table, model = result.table(), mvframe.load("m.mvf")
    assert re.search("Suggested number of clusters: 3. Runners-up: 2.*--n-clusters", result.stderr)
    assert "Evidence of clusters: at least two of these 3" in result.stderr
    assert list(table) == ["cluster", "confidence", "cluster_of_2"]
    np.testing.assert_allclose(table["confidence"], model.confidence_, atol=1e-5)
    np.testing.assert_array_equal(table["cluster_of_2"], model.cut(2))
    assert "The first 3 levels." in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("count", "line"),
    [("auto", "No split passed"), (2, "No evidence of clusters"), (1, "at least 2 of them")],
)
def test_one_cloud_is_called_so(run, count, line):
    cloud = np.random.default_rng(0).standard_normal((80, 3)) @ np.random.default_rng(1).random((3, 8))
    pd.DataFrame(cloud).add_prefix("x").rename(index="s{}".format).to_csv("cloud.csv", index_label="id")
    result = run(f"cluster cloud.csv --n-clusters {count} --report r.html" + " --stability" * (count != 2))
    assert line in result.stderr
    assert "resampling" not in result.stderr
    assert list(result.table()) == ["cluster"]


def test_stability_is_printed_and_reported(run, monkeypatch):
    monkeypatch.setattr(explain, "cluster_stability", partial(explain.cluster_stability, n_resamples=2))
    result = run(f"{CLUSTER} --n-clusters 3 --stability --report r.html -o c.tsv")
    table = result.stderr.partition("Stability under resampling:\n")[2].splitlines()
    assert [line.split()[0] for line in table[:4]] == ["cluster", "0", "1", "2"]
    assert "stability" in Path("r.html").read_text(encoding="utf-8").lower()
    assert result.stdout == ""


def test_survival_and_a_followed_column_are_printed(run):
    duration = pytest.importorskip("statsmodels.duration.api")
    facts = pd.read_csv("classes.csv", index_col=0)
    days = np.random.default_rng(0).exponential(np.where(facts["kind"] == "a", 100, 400))
    facts.rename(columns={"kind": "site"}).assign(days=days, died=1).to_csv("facts.csv")
    result = run(f"{CLUSTER} --n-clusters 3 --obs facts.csv --survival days,died")
    assert f"log-rank p = {duration.survdiff(days, np.ones(60), facts['kind'])[1]:.2g}." in result.stderr
    assert re.search("The clusters follow 'site'.*--batch site", result.stderr, re.DOTALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--n-clusters many", "n_clusters must be a whole number"),
        ("--n-clusters 61", "at most 60"),
        ("--method kmsa", "cannot use 'kmsa'.*slesl"),
    ],
)
def test_a_mistake_gets_one_line(refused, options, message):
    assert re.search(message, refused(f"{CLUSTER} {options}"))


@pytest.mark.parametrize(
    ("name", "n", "count"), [("3sources_416_incomplete.mat", 416, 6), ("NGs_incomplete_nan.mat", 500, 5)]
)
def test_published_files_with_missing_views_cluster(run, shared_data, name, n, count):
    path = shared_data / "files" / name
    clusters = run(f"cluster --n-clusters {count}", path).table()["cluster"]
    assert (len(clusters), clusters.nunique()) == (n, count)
    assert adjusted_rand_score(mvframe.read_views(path).labels, clusters) > 0.3


def test_published_mudata_keeps_its_content(run, shared_data):
    mudata = pytest.importorskip("mudata")
    read_elem = pytest.importorskip("anndata.io").read_elem
    source = shared_data / "files" / "rna_atac_1000.h5mu"
    run("cluster --n-clusters 4 -o out.h5mu", source)
    after = mudata.read_h5mu("out.h5mu")
    assert list(after.obs["mvframe_cluster"].cat.categories) == ["0", "1", "2", "3"]
    assert len(after.obsm["X_mvframe"]) == 1000
    with h5py.File(source) as before:  # mudata 0.4 cannot open a file this old
        for name, modality in before["mod"].items():
            assert (read_elem(modality["X"]) != after[name].X).nnz == 0
            assert list(after[name].var) == list(modality["var"].attrs["column-order"])
