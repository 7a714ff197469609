import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mvframe import Views
from mvframe.io.writers import Output, write_text, writer_for

IDS = ["007", "NA", "-5", "é, ü", 'a "b"']
VALUES = np.arange(10).reshape(5, 2) / 7


def results(values=VALUES, ids=IDS, **more):
    views = Views({"rna": np.ones((len(values), 3))}, index=ids)
    columns = ["cluster"] if values.ndim == 1 else ["z0", "z1"]
    chunks = (values[start : start + 2] for start in range(0, len(values), 2))
    return Output(**{"views": views, "columns": columns, "chunks": chunks} | more)


def written(path, results):
    writer_for(path)(results, path)
    return path


def as_text(results):
    stream = io.BytesIO()
    write_text(results, stream)
    return stream.getvalue().decode()


def cells(text, sep=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=sep))


@pytest.mark.parametrize("name", ["z.csv", "z.tsv", "z.csv.gz", "Z.TSV.GZ"])
def test_text_keeps_ordinary_ids_and_exact_numbers(tmp_path, name):
    content = written(tmp_path / name, results()).read_bytes()
    text = (gzip.decompress(content) if "gz" in name.lower() else content).decode()
    header, *rows = cells(text, "," if "csv" in name else "\t")
    assert header == ["id", "z0", "z1"]
    assert [row[0] for row in rows] == IDS
    assert [[float(cell) for cell in row[1:]] for row in rows] == VALUES.tolist()


@given(arrays(st.sampled_from([np.float32, np.float64]), (3, 2), elements={"allow_nan": False}))
def test_numbers_come_back_exactly(values):
    rows = cells(as_text(results(values, None)))[1:]
    assert [row[0] for row in rows] == ["0", "1", "2"]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], values.dtype), values)


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", '=T("a,b")'])
def test_formulas_stay_text(formula):
    with pytest.warns(UserWarning, match="spreadsheets"):
        text = as_text(results(VALUES[:1], [formula], columns=[formula, "z"]))
    header, row = cells(text)
    assert header[1] == row[0] == f"'{formula}"


def test_no_separator_frees_a_formula_inside_an_id():
    text = as_text(results(np.array([0, 1, 2]), ["a;=1+1", "b\t=1+1", "c\r=1+1"]))
    assert text == 'id,cluster\n"a;=1+1",0\n"b\t=1+1",1\n"c\r=1+1",2\n'


def test_each_chunk_is_written_before_the_next_is_computed():
    stream, lines_so_far = io.BytesIO(), []

    def chunks():
        for row in VALUES:
            lines_so_far.append(stream.getvalue().count(b"\n"))
            yield row[None]

    write_text(results(chunks=chunks()), stream)
    assert lines_so_far == [0, 2, 3, 4, 5]


@pytest.mark.parametrize("values", [VALUES, np.asfortranarray(VALUES, np.float32), np.arange(5)])
def test_npy(tmp_path, values):
    with pytest.warns(UserWarning, match="holds no ids"):
        stored = np.load(written(tmp_path / "z.npy", results(values)))
    np.testing.assert_array_equal(stored, values, strict=True)


def test_parquet_holds_ids_unchanged(tmp_path):
    pytest.importorskip("pyarrow")
    ids = ["=1+1", *IDS[:4]]
    table = pd.read_parquet(written(tmp_path / "z.parquet", results(ids=ids)))
    assert table.to_dict("list") == {"id": ids, "z0": list(VALUES[:, 0]), "z1": list(VALUES[:, 1])}


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, .*\.h5mu"):
        writer_for(tmp_path / "z.npy.gz")


@pytest.mark.filterwarnings("ignore")
class TestMuData:
    @pytest.fixture
    def mudata(self):
        return pytest.importorskip("mudata")

    def test_views_become_modalities_and_results_follow_the_ids(self, tmp_path, mudata):
        present = np.array([[0, 1], [1, 1], [1, 1], [1, 0], [1, 1]], bool)
        tables = {"rna": VALUES, "a/b": sparse.csr_array(VALUES)}
        views = Views(tables, index=IDS, columns={"rna": ["g1", "g2"]}, present=present)
        clusters = results(np.array([10, 2, 2, 0, 10]), views=views, embedding=VALUES)
        data = mudata.read_h5mu(written(tmp_path / "z.h5mu", clusters))
        assert list(data.obs["mvframe_cluster"][IDS]) == ["10", "2", "2", "0", "10"]
        assert list(data.obs["mvframe_cluster"].cat.categories) == ["0", "2", "10"]
        np.testing.assert_array_equal(data.obsm["X_mvframe"][data.obs_names.get_indexer(IDS)], VALUES)
        assert (list(data["rna"].obs_names), list(data["rna"].var_names)) == (IDS[1:], ["g1", "g2"])
        np.testing.assert_array_equal(data["a_b"].X.toarray(), VALUES[present[:, 1]])

    def test_an_input_keeps_its_content_and_unused_samples_get_nan(self, tmp_path, mudata):
        import anndata

        with pd.option_context("future.infer_string", False):
            rna = anndata.AnnData(np.ones((6, 3)), obs=pd.DataFrame(index=["unused", *IDS[::-1]]))
            rna.layers["counts"] = np.full((6, 3), 2)
            source = mudata.MuData({"rna": rna})
            source.obs["age"], source.obsm["X_umap"], source.uns["study"] = range(6), np.eye(6), "pilot"
            source.write(tmp_path / "in.h5mu")
        views = Views({"rna": np.ones((5, 3)), "lipids": VALUES}, index=IDS)
        embedding = results(views=views, files={"rna": tmp_path / "in.h5mu"})
        data = mudata.read_h5mu(written(tmp_path / "z.h5mu", embedding))
        np.testing.assert_array_equal(data.obsm["X_mvframe"], [[np.nan, np.nan], *VALUES[::-1]])
        np.testing.assert_array_equal(data.obsm["X_umap"], np.eye(6))
        assert (list(data.obs["age"]), data.uns["study"]) == (list(range(6)), "pilot")
        assert data["rna"].layers["counts"].sum() == 36
        assert list(data.mod) == ["rna", "lipids"]
