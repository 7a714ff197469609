"""The scaler, reader, partitioner and three other shapes of method, from Python and from the command line."""

import json
from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import gmean
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import scale

import mvframe
from mvframe.testing import check_reader

X, Y = load_wine(return_X_y=True)
AGE = X[:, 0].round()


@pytest.fixture(autouse=True)
def wine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "wine.jsonl").open("w") as file:
        for i, row in enumerate(X):
            facts = {"age": AGE[i], "grape": "abc"[Y[i]]}
            values = {f"f{j}": value for j, value in enumerate(row)}
            print(json.dumps({"id": f"w{i}", "values": values, "facts": facts}), file=file)


def run(command, exit_code=0):
    result = CliRunner().invoke(entry_points(group="console_scripts")["mvframe"].load(), command.split())
    assert result.exit_code == exit_code, result.output
    return result.stderr


def written(command):
    run(f"{command} -o out.csv")
    return pd.read_csv("out.csv", index_col=0)


def test_the_reader_gives_values_ids_and_facts():
    check_reader("records", "wine.jsonl")
    views = mvframe.read_views("wine.jsonl").views
    np.testing.assert_array_equal(views.arrays[0], X)
    assert views.obs.loc["w177", "grape"] == "c"


def test_the_scaler_is_the_centred_log_ratio_and_is_saved():
    expected = PCA(2).fit_transform(np.log((X + 1) / gmean(X + 1, axis=1)[:, None]))
    options = "--method pcafc --n-components 2 --set normalize=false --set scaling=log_ratio"
    for command in (f"embed wine.jsonl {options} --save-model m.mvf", "apply m.mvf wine.jsonl"):
        np.testing.assert_allclose(written(command).abs(), np.abs(expected), atol=1e-8)


def test_the_partitioner_finds_the_grapes_and_its_clusters_are_saved():
    options = "--n-clusters 3 --set partitioner=communities --set partitioner__resolution=0.3"
    for command in (f"cluster wine.jsonl {options} --save-model m.mvf", "apply m.mvf wine.jsonl"):
        assert adjusted_rand_score(Y, written(command)["cluster"]) > 0.75


def test_a_method_without_encode_labels_only_its_training_samples():
    expected = AgglomerativeClustering(3).fit_predict(scale(X))
    found = written("cluster wine.jsonl --method ward --n-clusters 3 --save-model m.mvf --report r.html")
    np.testing.assert_array_equal(found["cluster"], expected)
    np.testing.assert_array_equal(mvframe.load("m.mvf").labels_, expected)
    assert "only for the samples that it was fitted on" in run("apply m.mvf wine.jsonl", exit_code=1)


def test_the_classifier_is_the_nearest_centroid():
    expected = np.array(list("abc"))[NearestCentroid().fit(scale(X), Y).predict(scale(X))]
    run("classify wine.jsonl --method centroids --labels grape --save-model m.mvf")
    np.testing.assert_array_equal(written("apply m.mvf wine.jsonl")["class"], expected)


def test_a_method_reads_a_column_of_obs():
    slopes = np.polyfit(AGE, scale(X), 1)[0]
    expected = scale(X) @ slopes / np.linalg.norm(slopes)
    for command in ("embed wine.jsonl --method trend --save-model m.mvf", "apply m.mvf wine.jsonl"):
        np.testing.assert_allclose(written(command).squeeze(), expected, atol=1e-8)
