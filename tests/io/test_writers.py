"""Results as the commands write them."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import mvframe
from mvframe.cli import main

IDS = ["007", "NA", "-5", "é, ü", 'a "b"', *(f"s{i}" for i in range(15))]
VALUES = np.random.default_rng(0).normal(size=(20, 4)) + 5 * (np.arange(20) % 2)[:, None]


@pytest.fixture(autouse=True)
def _apart(in_empty_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run(output, ids=IDS, values=VALUES, command="embed --method pcafc --n-components 2"):
    np.savez("d.npz", X=values, ids=ids)
    return CliRunner().invoke(main, [*command.split(), "d.npz", "-o", output], catch_exceptions=False)


def embedding():
    views = mvframe.read_views("d.npz").views
    return mvframe.build("pcafc", n_components=2, random_state=0).fit_transform(views)


def cells(name):
    content = Path(name).read_bytes()
    text = (gzip.decompress(content) if "gz" in name.lower() else content).decode()
    return list(csv.reader(io.StringIO(text, newline=""), delimiter="," if "csv" in name else "\t"))


@pytest.mark.parametrize("name", ["z.csv", "z.tsv", "z.csv.gz", "Z.TSV.GZ"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_text_keeps_ordinary_ids_and_exact_numbers(name, dtype):
    run(name, values=VALUES.astype(dtype))
    header, *rows = cells(name)
    assert (header[0], [row[0] for row in rows]) == ("id", IDS)
    expected = embedding()
    assert_array_equal(np.array([row[1:] for row in rows], expected.dtype), expected)


def test_formulas_stay_text():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", '=T("a,b")']
    assert "spreadsheets" in run("z.csv", [*formulas, *IDS[5:]]).stderr
    assert [row[0] for row in cells("z.csv")[1:6]] == [f"'{formula}" for formula in formulas]


def test_a_predicted_feature_named_like_a_formula_stays_text():
    x = np.random.default_rng(0).normal(size=(20, 3))
    for name, columns in {"a.csv": ["f1", "f2", "f3"], "b.csv": ["=1+1", "@x", "g3"]}.items():
        pd.DataFrame(x, pd.Index([f"s{i}" for i in range(20)], name="id"), columns).to_csv(name)
    CliRunner().invoke(main, "translate a.csv b.csv --target b -o z.csv", catch_exceptions=False)
    assert cells("z.csv")[0] == ["id", "'=1+1", "'@x", "g3"]


def test_no_separator_frees_a_formula_inside_an_id():
    ids = ["a;=1+1", "b\t=1+1", "c\r=1+1"]
    run("z.csv", [*ids, *IDS[3:]])
    assert all(f'\n"{own}",'.encode() in Path("z.csv").read_bytes() for own in ids)


def test_npy_holds_an_embedding_or_the_clusters():
    assert "holds no ids" in run("z.npy").stderr
    assert_array_equal(np.load("z.npy"), embedding(), strict=True)
    run("c.npy", command="cluster --n-clusters 2")
    assert np.load("c.npy").tolist() in ([0, 1] * 10, [1, 0] * 10)


def test_parquet_holds_ids_unchanged():
    pytest.importorskip("pyarrow")
    run("z.parquet", ids := ["=1+1", *IDS[1:]])
    table = pd.read_parquet("z.parquet").set_index("id")
    assert list(table.index) == ids
    assert_array_equal(table, embedding())


def test_an_unknown_format_lists_the_known_ones():
    assert all(suffix in run("z.npy.gz").stderr for suffix in (".csv, ", ".h5mu"))
