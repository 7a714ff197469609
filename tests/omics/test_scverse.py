"""AnnData and MuData, in files and in memory, and results written into them."""

import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import mvframe
from mvframe import Views, read_views
from mvframe.compute import arrays as stored
from mvframe.numerics import dense
from mvframe.plugin import Output, StoredMatrix
from mvframe_omics.scverse.reading import H5AD, H5MU

anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore:Cannot join columns", "ignore:.*overlap in part"
)

RNG = np.random.default_rng(0)
IDS = [f"c{i}" for i in range(40)]
COUNTS = RNG.poisson(0.3, (40, 30)).astype(np.float32)
PROTEIN, EMBEDDING = RNG.normal(size=(40, 4)), RNG.normal(size=(40, 3))


def cells():
    obs = pd.DataFrame({"kind": pd.Categorical(["T", "B"] * 20), "passed": [True, False] * 20}, IDS)
    data = anndata.AnnData(sparse.csr_matrix(np.log1p(COUNTS)), obs, uns={"lab": "ours"})
    data.layers["counts"] = sparse.csc_matrix(COUNTS)
    data.obsm["protein"] = pd.DataFrame(PROTEIN, IDS, list("abcd"))
    data.raw = data.copy()
    return data


def modalities(rna=slice(None)):
    protein = anndata.AnnData(PROTEIN, pd.DataFrame({"kind": ["x"] * 10 + ["y"] * 30}, IDS))
    return mudata.MuData({"rna": cells()[rna].copy(), "protein": protein})


def saved(data, path, **options):
    with warnings.catch_warnings(action="ignore"):
        data.write_zarr(path) if path.suffix == ".zarr" else data.write(path, **options)
    return path


def write(output, path):
    (H5AD() if path.suffix == ".h5ad" else H5MU()).writer()(output, path)
    return mudata.read(path)


def write_clusters(path, *files, **options):
    data = read_views(*files)
    rows = pd.Index(IDS).get_indexer(data.views.index)
    output = Output(
        views=data.views,
        columns=["cluster"],
        chunks=[rows % 3],
        embedding=EMBEDDING[rows],
        files=data.files,
        settings={"method": "slesl"},
        **options,
    )
    return write(output, path)


def test_layers_obsm_and_raw_are_views(tmp_path):
    views = read_views(saved(cells(), tmp_path / "d.h5ad"), variables=["counts", "protein", "raw"]).views
    for array, expected in zip(views.arrays, [COUNTS, PROTEIN, np.log1p(COUNTS)], strict=True):
        assert_array_equal(dense(array), expected)
    assert (list(views.index), views.columns[1], list(views.obs)) == (IDS, list("abcd"), ["kind", "passed"])
    with pytest.raises(ValueError, match="no 'count'.*X, raw, counts, protein"):
        read_views(tmp_path / "d.h5ad", variables="count")


@pytest.mark.parametrize("name", ["d.h5mu", "d.zarr"])
def test_a_modality_gives_its_layer_and_its_labels(tmp_path, name):
    path = saved(modalities(), tmp_path / name)
    data = read_views(path, variables=["rna:counts", "protein"], labels="protein:kind")
    assert data.views.names == ["rna:counts", "protein"]
    assert_array_equal(dense(data.views.arrays[0]), COUNTS)
    assert list(data.labels) == ["x"] * 10 + ["y"] * 30


def test_a_file_from_before_anndata_0_7_opens(tmp_path):
    with h5py.File(tmp_path / "old.h5ad", "w") as root:
        root["X"] = COUNTS
        root["obs"] = np.array([(name, 7) for name in IDS], [("index", "S3"), ("age", int)])
        root["var"] = np.array([(f"g{j}",) for j in range(30)], [("index", "S3")])
    views = read_views(tmp_path / "old.h5ad").views
    assert_array_equal(views.arrays[0], COUNTS)
    assert (list(views.index), views.columns[0][1], set(views.obs["age"])) == (IDS, "g1", {7})


def test_modalities_of_different_samples_are_refused(tmp_path):
    data = mudata.MuData({"a": cells()[:20].copy(), "b": cells()[20:].copy()}, axis=1)
    with pytest.raises(ValueError, match="axis=1"):
        Views(data)
    with pytest.raises(ValueError, match="axis=1"):
        read_views(saved(data, tmp_path / "d.h5mu"))
    assert list(read_views(tmp_path / "d.h5mu", variables="b").views.index) == IDS[20:]


def test_rows_follow_the_mudata_after_a_modality_is_filtered():
    data = modalities()
    data.mod["rna"] = data.mod["rna"][5:].copy()
    views = Views(data)
    assert list(views.index) == IDS
    assert views.present[:, 0].tolist() == [False] * 5 + [True] * 35
    assert_array_equal(views.arrays[1], PROTEIN)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("limit", [0, 2**30])
def test_backed_objects_give_their_values(tmp_path, monkeypatch, layout, limit):
    monkeypatch.setattr(stored, "LOADED_UP_TO_BYTES", limit)
    backed = anndata.read_h5ad(saved(anndata.AnnData(layout(COUNTS)), tmp_path / "d.h5ad"), backed="r")
    assert_array_equal(dense(Views([backed])[[39, 2, 2, 0]].arrays[0]), COUNTS[[39, 2, 2, 0]])


@pytest.mark.parametrize("name", ["d.h5ad", "d.zarr"])
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_large_matrix_stays_on_disk_and_fits_alike(tmp_path, monkeypatch, name, layout):
    monkeypatch.setattr(stored, "LOADED_UP_TO_BYTES", 0)
    views = read_views(saved(anndata.AnnData(layout(COUNTS)), tmp_path / name)).views
    assert isinstance(views.arrays[0], StoredMatrix)
    assert_array_equal(views.arrays[0][::-3, [4, 1]].toarray(), COUNTS[::-3, [4, 1]])
    model = mvframe.build("pcafc", n_components=2, random_state=0)
    assert_allclose(model.fit_transform(views), model.fit_transform([sparse.csr_array(COUNTS)]), atol=1e-5)


def test_results_are_added_to_everything_that_the_input_holds(tmp_path):
    after = write_clusters(tmp_path / "out.h5ad", saved(cells(), tmp_path / "d.h5ad", compression="gzip"))
    assert_array_equal(after.layers["counts"].toarray(), COUNTS)
    assert (after.uns["lab"], after.raw.shape) == ("ours", (40, 30))
    assert after.uns["mvframe"]["settings"] == {"method": "slesl"}
    assert list(after.obs["mvframe_cluster"]) == [str(i % 3) for i in range(40)]
    assert_allclose(
        after.obsp["distances"].toarray(), kneighbors_graph(EMBEDDING, 14, mode="distance").toarray()
    )
    assert after.uns["neighbors"]["params"]["use_rep"] == "X_mvframe"
    with h5py.File(tmp_path / "out.h5ad") as root:
        assert root["X/data"].compression == root["obsm/X_mvframe"].compression == "gzip"


def test_an_earlier_result_is_replaced_with_a_warning_or_kept_under_its_key(tmp_path):
    write_clusters(first := tmp_path / "first.h5ad", saved(cells(), tmp_path / "d.h5ad"))
    with pytest.warns(UserWarning, match="replaces an earlier result.*mvframe_cluster"):
        write_clusters(tmp_path / "again.h5ad", first)
    with pytest.warns(UserWarning, match="neighbors_key='second'"):
        both = write_clusters(tmp_path / "both.h5ad", first, key="second")
    assert {"X_mvframe", "X_second"} <= set(both.obsm)


def test_a_table_named_like_a_modality_is_kept_beside_it(tmp_path):
    pd.DataFrame(EMBEDDING, IDS, list("xyz"))[::-1].to_csv(tmp_path / "rna.csv")
    source = saved(modalities(rna=slice(5, None)), tmp_path / "d.h5mu")
    with pytest.warns(UserWarning, match="stored as 'rna_2'"):
        data = read_views(source, tmp_path / "rna.csv", variables="protein")
        rows = pd.Index(IDS).get_indexer(data.views.index)
        output = Output(views=data.views, columns=list("xyz"), chunks=[EMBEDDING[rows]], files=data.files)
        after = write(output, tmp_path / "out.h5mu")
    assert after["rna"].obs["passed"].tolist() == ([True, False] * 20)[5:]
    assert_allclose(after["rna_2"][IDS].X, EMBEDDING)
    assert_array_equal(after.obsm["X_mvframe"], EMBEDDING[pd.Index(IDS).get_indexer(after.obs_names)])


@pytest.mark.parametrize("suffix", [".h5ad", ".h5mu"])
def test_results_find_their_rows_under_longer_ids_and_accents(tmp_path, suffix):
    data = cells()
    data.obs_names = [f"Jose\N{COMBINING ACUTE ACCENT}{i}-01A" for i in range(40)]
    pd.DataFrame(PROTEIN, [f"José{i}" for i in range(40)]).rename_axis("id")[::-1].to_csv(tmp_path / "b.csv")
    read = read_views(tmp_path / "b.csv", saved(data, tmp_path / "d.h5ad"), id_parts=1)
    loadings = {"d": pd.DataFrame(COUNTS[:3].T, data.var_names)}
    output = Output(
        views=read.views, columns=list("xyz"), chunks=[EMBEDDING[::-1]], files=read.files, loadings=loadings
    )
    after = write(output, tmp_path / f"out{suffix}")
    assert_array_equal(after[data.obs_names].obsm["X_mvframe"], EMBEDDING)
    assert after.n_obs == 40
    assert_array_equal((after if suffix == ".h5ad" else after["d"]).varm["mvframe_loadings"], COUNTS[:3].T)


@pytest.mark.parametrize("fitted_by_id", [False, True])
def test_new_features_match_by_their_ids_or_in_spite_of_case(fitted_by_id):
    ids, symbols = [f"ENSG{j}" for j in range(4)], list("abcd")
    by_symbol = anndata.AnnData(PROTEIN, var=pd.DataFrame({"gene_ids": ids}, symbols))
    by_id = anndata.AnnData(PROTEIN, var=pd.DataFrame(index=ids))
    fitted, new = (by_id, by_symbol) if fitted_by_id else (by_symbol, by_id)
    model = mvframe.build("pcafc", n_components=2)
    expected = model.fit_transform({"rna": fitted})
    assert_allclose(model.transform({"rna": new[:, ::-1].copy()}), expected)
    assert_allclose(
        model.transform({"rna": fitted.to_df().rename(columns=str.swapcase).iloc[:, ::-1]}), expected
    )


def test_views_become_modalities_and_results_follow_the_ids(tmp_path):
    ids, values = ["007", "NA", "-5", "é, ü", 'a "b"'], EMBEDDING[:5]
    present = np.array([[0, 1], [1, 1], [1, 1], [1, 0], [1, 1]], bool)
    tables = {"rna": values, "a/b": sparse.csr_array(values)}
    views = Views(tables, index=ids, columns={"rna": list("ghk")}, present=present)
    output = Output(views=views, columns=["cluster"], chunks=[np.array([10, 2, 2, 0, 10])], embedding=values)
    data = write(output, tmp_path / "z.h5mu")
    assert list(data.obs["mvframe_cluster"][ids]) == ["10", "2", "2", "0", "10"]
    assert list(data.obs["mvframe_cluster"].cat.categories) == ["0", "2", "10"]
    assert_array_equal(data.obsm["X_mvframe"][data.obs_names.get_indexer(ids)], values)
    assert (list(data["rna"].obs_names), list(data["rna"].var_names)) == (ids[1:], list("ghk"))
    assert_array_equal(data["a_b"].X.toarray(), values[present[:, 1]])


def test_an_input_keeps_its_content_and_unused_samples_get_nan(tmp_path):
    source = mudata.MuData({"rna": cells()[::-1].copy()})
    source.obs["age"], source.obsm["X_umap"], source.uns["study"] = range(40), PROTEIN, "pilot"
    views = Views({"rna": COUNTS[:-1], "lipids": PROTEIN[:-1]}, index=IDS[:-1])
    files = {"rna": saved(source, tmp_path / "in.h5mu")}
    output = Output(views=views, columns=list("xyz"), chunks=[EMBEDDING[:-1]], files=files)
    data = write(output, tmp_path / "z.h5mu")
    assert_array_equal(data.obsm["X_mvframe"], [[np.nan] * 3, *EMBEDDING[-2::-1]])
    assert_array_equal(data.obsm["X_umap"], PROTEIN)
    assert (list(data.obs["age"]), data.uns["study"]) == (list(range(40)), "pilot")
    assert data["rna"].layers["counts"].sum() == COUNTS.sum()
    assert list(data.mod) == ["rna", "lipids"]
