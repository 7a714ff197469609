"""NumPy, zarr, Excel, Parquet and MuData files."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mvframe import read_views

A = pd.DataFrame([[1.5, 2], [3, 4.25], [5, 6]], pd.Index(["007", "NA", "é"], name="id"), ["g", "h"])
B = pd.DataFrame([[10.5], [20], [30]], A.index, ["k"])
BOTH = np.hstack([A, B])


def test_npz(tmp_path):
    np.savez(tmp_path / "d.npz", a=A, b=B.assign(m=0), y=["u", "v", "u"], ids=list(A.index), seed=1)
    data = read_views(tmp_path / "d.npz")
    assert (data.views.names, list(data.views.index)) == (["a", "b"], list(A.index))
    assert data.labels.tolist() == ["u", "v", "u"]


def test_a_sparse_npz_is_one_sparse_view(tmp_path):
    sparse.save_npz(tmp_path / "words.npz", sparse.csr_array(A))
    views = read_views(tmp_path / "words.npz").views
    assert views.names == ["words"]
    assert_array_equal(views.arrays[0].toarray(), A)


def test_npy_files_are_views_or_labels_and_large_ones_stay_on_disk(tmp_path):
    for name, values in {"a": A.to_numpy("f4"), "b": B, "kinds": [2, 1, 2]}.items():
        np.save(tmp_path / name, values)
    data = read_views(tmp_path, labels=tmp_path / "kinds.npy")
    assert (data.views.names, data.labels.tolist()) == (["a", "b"], [2, 1, 2])
    assert_array_equal(np.hstack(data.views.arrays), BOTH)
    np.save(tmp_path / "large", np.ones((5000, 1000), "f4"))
    first = read_views(tmp_path / "large.npy").views.arrays[0]
    assert first.dtype == np.float32
    assert isinstance(first.base, np.memmap)


@pytest.mark.parametrize(("name", "save"), [("d.npy", np.save), ("d.npz", np.savez)])
def test_pickles_are_refused(tmp_path, name, save):
    save(tmp_path / name, np.array([{"a": 1}], dtype=object))
    with pytest.raises(ValueError, match="pickled"):
        read_views(tmp_path / name)


def test_zarr_stays_on_disk(tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.save(str(tmp_path / "one.zarr"), A.to_numpy())
    zarr.save(str(tmp_path / "group.zarr"), a=A.to_numpy(), b=BOTH, y=np.array([1, 1, 2]))
    data = read_views(tmp_path / "one.zarr", tmp_path / "group.zarr")
    assert (data.views.names, data.labels.tolist()) == (["one", "a", "b"], [1, 1, 2])
    assert all(isinstance(array, zarr.Array) for array in data.views.arrays)
    assert_array_equal(data.views.arrays[2][:], BOTH)
    with pytest.raises(ValueError, match="zarr array must have them in rows"):
        read_views(tmp_path / "one.zarr", orientation="columns")


def test_a_workbook_has_a_view_per_sheet(tmp_path):
    pytest.importorskip("python_calamine")
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        A.to_excel(book, sheet_name="rna", startrow=2, startcol=1)
        book.sheets["rna"]["A1"] = "A title"
        B[::-1].to_excel(book, sheet_name="lipid")
        pd.Series([1, 2, 1], A.index, name="kind").to_excel(book, sheet_name="labels")
        book.book.create_sheet("about")["A1"] = "Measured in May"
        book.book.create_sheet("unused")
    data = read_views(path)
    assert (data.views.names, list(data.views.index)) == (["rna", "lipid"], list(A.index))
    assert_array_equal(np.hstack(data.views.arrays), BOTH)
    assert data.labels.tolist() == [1, 2, 1]
    chosen = read_views(path, variables="lipid", labels="labels")
    assert (chosen.views.names, chosen.labels.tolist()) == (["lipid"], [1, 2, 1])
    assert read_views(path, variables="lipid", labels=f"{path}:kind").labels.tolist() == [1, 2, 1]


def test_hidden_sheets_are_left_out_and_merged_cells_filled_down(tmp_path):
    pytest.importorskip("python_calamine")
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        A.assign(label=["u\r", None, "v"]).to_excel(book, sheet_name="rna")
        book.sheets["rna"].merge_cells("D2:D3")
        B.to_excel(book, sheet_name="scratch")
        book.sheets["scratch"].sheet_state = "hidden"
        pd.Series([4, 5, 6], A.index, name="age")[::-1].to_excel(book, sheet_name="mice")
    data = read_views(path, obs=f"{path}:mice")
    assert (data.views.names, data.labels.tolist()) == (["study"], ["u", "u", "v"])
    assert data.views.obs["age"].tolist() == [4, 5, 6]
    assert read_views(path, variables="scratch").views.columns == [["k"]]


@pytest.mark.parametrize("name", ["rna.parquet", "rna"])
def test_a_parquet_folder_of_parts_is_one_table(tmp_path, name):
    pytest.importorskip("pyarrow")
    (folder := tmp_path / name).mkdir()
    A[:2].to_parquet(folder / "part-0.parquet")
    A[2:].to_parquet(folder / "part-1.parquet")
    views = read_views(folder).views
    assert (views.names, list(views.index)) == (["rna"], list(A.index))
    assert_array_equal(views.arrays[0], A)


@pytest.mark.parametrize("last", ["class", "outcome"])
def test_arff(tmp_path, last):
    (tmp_path / "d.arff").write_text(
        "% made up\n@RELATION d\n@attribute age integer\n@attribute 'body mass' real\n@attribute smokes {0,1}\n"
        f"@attribute {last} {{well,'very ill'}}\n@data\n7,0.5,0,'very ill'\n8,?,1,well\n9,2.5,1,?\n"
    )
    data = read_views(tmp_path / "d.arff")
    assert (data.views.columns, data.labels.tolist()) == (
        [["age", "body mass", "smokes"]],
        ["very ill", "well", None],
    )
    assert_array_equal(data.views.arrays[0], [[7, 0.5, 0], [8, np.nan, 1], [9, 2.5, 1]])


def test_zarr_text_gives_ids_and_labels(tmp_path):
    group = pytest.importorskip("zarr").open_group(str(tmp_path / "d.zarr"), mode="w")
    group["a"] = A.to_numpy()
    for name, words in {"ids": list(A.index), "y": ["u", "v", "u"]}.items():
        group.create_array(name, shape=3, dtype=str)[:] = np.array(words, object)
    data = read_views(tmp_path / "d.zarr")
    assert (list(data.views.index), data.labels.tolist()) == (list(A.index), ["u", "v", "u"])


def test_parquet_ids_are_the_index_or_a_column(tmp_path):
    pytest.importorskip("pyarrow")
    A.astype("float32").assign(kind=pd.Categorical(["u", None, "v"])).to_parquet(tmp_path / "a.parquet")
    B[::-1].reset_index().to_parquet(tmp_path / "b.parquet")
    data = read_views(tmp_path, labels="kind")
    assert (list(data.views.index), data.labels.tolist()) == (list(A.index), ["u", None, "v"])
    assert_array_equal(np.hstack(data.views.arrays), BOTH)
    assert data.views.arrays[0].dtype == np.float32


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:.*overlap in part")
def test_mudata_stays_sparse_and_joins_by_id(tmp_path):
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")

    def modality(frame, form, **obs):
        rows, columns = (pd.Index(list(names), dtype=object) for names in frame.axes)
        return anndata.AnnData(form(frame), pd.DataFrame(obs, rows), pd.DataFrame(index=columns))

    modalities = {"a": modality(A, np.array, kind=[1, 1, 2]), "b": modality(B[:0:-1], sparse.csr_matrix)}
    with pd.option_context("future.infer_string", False):  # anndata cannot write pandas 3's strings
        mudata.MuData(modalities).write(tmp_path / "d.h5mu")
    data = read_views(tmp_path / "d.h5mu", labels="kind")
    assert (data.views.columns, data.labels.tolist()) == ([["g", "h"], ["k"]], [1, 1, 2])
    assert data.views.present[:, 1].tolist() == [False, True, True]
    assert_array_equal(data.views.arrays[1].toarray()[1:], B[1:])


@pytest.mark.parametrize("name", ["d.xlsx", "d.parquet", "d.h5mu", "d.npz", "d.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("not what the name says")
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        read_views(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("d.xlsx", "python_calamine", "excel"),
        ("d.parquet", "pyarrow", "parquet"),
        ("d.h5mu", "anndata", "mudata"),
        ("d.zarr", "zarr", "zarr"),
        ("d.png", "skimage", "images"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        read_views(tmp_path)


def test_arff_with_strings_sparse_rows_and_accents(tmp_path):
    (tmp_path / "d.arff").write_text(
        "@relation d\n@attribute name string\n@attribute a numeric\n@attribute b numeric\n"
        "@attribute class {'é, x',y}\n@data\n'it\\'s', 1, 2, y % a remark\n{0 s2, 2 5}, {3}\n",
        encoding="utf-8",
    )
    data = read_views(tmp_path / "d.arff")
    assert (list(data.views.index), list(data.labels)) == (["it's", "s2"], ["y", "é, x"])
    assert_array_equal(data.views.arrays[0], [[1, 2], [0, 5]])


def test_parquet_parts_come_in_the_order_of_their_numbers(tmp_path):
    for number in (1, 2, 10):
        pd.DataFrame({"a": [number + 0.5]}).to_parquet(tmp_path / f"part.{number}.parquet")
    assert read_views(tmp_path).views.arrays[0].ravel().tolist() == [1.5, 2.5, 10.5]
