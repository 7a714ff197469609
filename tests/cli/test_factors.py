from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mvframe
from samples import make_factors

VIEWS, TRUTH, LOADINGS = make_factors()
IDS = pd.Index([f"s{i}" for i in range(120)], name="id")
FACTORS = "factors a.csv b.csv c.csv --obs clinic.csv"


@pytest.fixture(autouse=True)
def tables(in_empty_folder):
    for name, x in VIEWS.items():
        pd.DataFrame(x, IDS).add_prefix(f"gene_{name}").to_csv(f"{name}.csv")
    days = np.random.default_rng(0).exponential(1000 * np.exp(-TRUTH[:, 2])).round() + 1
    clinic = {"age": 60 + 10 * TRUTH[:, 1], "days": np.minimum(days, 2000), "died": (days < 2000).astype(int)}
    pd.DataFrame(clinic, IDS).to_csv("clinic.csv")


def factor_of(results, planted):
    return results.corrwith(pd.Series(TRUTH[:, planted], IDS)).abs().idxmax()


def test_the_report_ties_factors_to_features_facts_survival_and_gene_sets(run):
    rising = [f"gene_a{j}" for j in np.flatnonzero(LOADINGS[0][:, 0] > 0)]
    Path("sets.gmt").write_text("\t".join(["planted", "", *rising]) + "\n")
    result = run(f"{FACTORS} --survival days,died --gene-sets sets.gmt --report r.html --export tables")
    z, page = result.table(), Path("r.html").read_text()
    assert "explained by 3 factors" in result.stderr
    assert "follows 'days'" not in result.stderr
    assert "Argelaguet" in page
    assert f"gene_c{np.abs(LOADINGS[2][:, 2]).argmax()}" in page
    names = "associations", "gene-sets", "hazard-ratios"
    best = {name: pd.read_csv(f"tables/{name}.csv").sort_values("p") for name in names}
    assert best["associations"].iloc[0][["column", "target"]].tolist() == ["age", factor_of(z, 1)]
    assert best["gene-sets"].iloc[0][["set", "target"]].tolist() == ["planted", factor_of(z, 0)]
    assert best["hazard-ratios"].iloc[0, 0] == factor_of(z, 2)


def test_the_files_hold_the_model(run):
    mudata = pytest.importorskip("mudata")
    run(f"{FACTORS} -o z.h5mu --mofa m.hdf5 --loadings w.csv --save-model m.mvf")
    model, z = mvframe.load("m.mvf"), run("apply m.mvf a.csv b.csv c.csv").table()
    loadings = model.loadings_["b"]
    assert_allclose(mudata.read_h5mu("z.h5mu")["b"].varm["mvframe_loadings"], loadings)
    assert_allclose(pd.read_csv("w.csv", index_col=[0, 1]).loc["b"], loadings)
    with h5py.File("m.hdf5") as file:
        assert list(file["samples/group0"].asstr()) == list(IDS)
        assert list(file["features/b"].asstr()) == list(loadings.index)
        assert_allclose(file["expectations/Z/group0"], z.T, atol=1e-8)
        data, fit = file["data/b/group0"][:], z.to_numpy() @ file["expectations/W/b"][:]
        explained = 100 * (1 - np.sum((data - fit) ** 2) / np.sum(data**2))
        assert file["variance_explained/r2_total/group0"][1] == pytest.approx(explained, abs=1e-3)


def test_noise_gets_a_plain_message(run):
    pd.DataFrame(np.random.default_rng(1).normal(size=(120, 50)), IDS).add_prefix("gene").to_csv("noise.csv")
    result = run("factors noise.csv --obs clinic.csv --survival days,died --report r.html --mofa m.hdf5")
    assert "No factor was found" in result.stderr
    assert result.table().shape == (120, 0)
    assert "found 0 factors" in Path("r.html").read_text()


def test_a_factor_that_follows_the_depth_is_named(run):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(-1, 2, 600) + rng.normal(0, 0.6, (120, 1))))
    pd.DataFrame(counts, IDS).add_prefix("gene").to_csv("counts.csv")
    assert "factors0 follows the samples' totals in counts" in run("factors counts.csv").stderr
