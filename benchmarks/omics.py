"""The six omics sets as they come, beside scanpy and muon; then batches, gaps and spoiling rows.

For docs/data.md and docs/batches.md. Needs scanpy, muon, igraph and pynndescent 0.5.13: with 0.8, muon's
neighbour step compiles for many minutes. Rows are shuffled, and samples without a label are fitted but not scored.
"""

import logging

import anndata
import mudata
import muon
import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import mvframe
from common import data_folder, show
from mvframe.numerics import dense

LABELS = {
    "cite_pbmc": "cell_type",
    "snare_cortex": "cell_type",
    "asap_pbmc": "cell_type",
    "starmap": "cell_type",
    "breast_tcga": "subtype",
    "gastrectomy": "group",
}
SEEDS = range(3)


def shuffled(views):
    return views[np.random.default_rng(0).permutation(len(views))]


def load(folder, name):
    (path,) = (folder / "omics").glob(f"{name}.h5*")
    is_single = path.suffix == ".h5ad"
    return shuffled(mvframe.Views({"rna": anndata.read_h5ad(path)} if is_single else mudata.read_h5mu(path)))


def purity(embedding, y, metric="euclidean"):
    """The share of a labelled sample's 10 nearest labelled others that have its label."""
    known = y.notna().to_numpy()
    points = embedding[known][:, known] if metric == "precomputed" else embedding[known]
    nearest = NearestNeighbors(n_neighbors=10, metric=metric).fit(points).kneighbors(return_distance=False)
    classes = pd.factorize(y[known])[0]
    return 100 * np.mean(classes[nearest] == classes[:, None])


def ari(y, labels):
    known = y.notna().to_numpy()
    return adjusted_rand_score(y[known], np.asarray(labels)[known])


def kmsa(views, **options):
    return mvframe.build("kmsa", random_state=0, **options).fit_transform(views)


def slesl(views, n_clusters, seed=0, **options):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=seed, **options).fit_predict(views)


def usual_components(name, values):
    """The tutorials' steps: CLR for antibodies, LSI for ATAC, log-normalised variable features for other amounts."""
    cells = anndata.AnnData(dense(values).astype(np.float32))
    sc.pp.filter_genes(cells, min_cells=3)
    if name == "atac":
        muon.atac.pp.tfidf(cells)
        muon.atac.tl.lsi(cells, n_comps=31)
        cells.obsm["X_pca"] = cells.obsm["X_lsi"][:, 1:]  # the first follows the depth
        return cells
    if cells.X.min() >= 0 and name == "protein":
        muon.prot.pp.clr(cells)
    elif cells.X.min() >= 0 and name not in ("mrna", "mirna"):  # breast_tcga's are normalised already
        sc.pp.normalize_total(cells, target_sum=1e4)
        sc.pp.log1p(cells)
        if cells.n_vars > 2000:
            sc.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    sc.pp.scale(cells, max_value=10)
    sc.pp.pca(cells, n_comps=min(30, cells.n_vars - 1))
    return cells


def leiden(cells, n_clusters):
    """Leiden at the resolution that comes closest to the number of classes, which SLESL is also told."""
    low, high, tried = 0.001, 4.0, []
    for _ in range(10):
        resolution = (low * high) ** 0.5
        sc.tl.leiden(cells, resolution=resolution, flavor="igraph", n_iterations=2)
        tried.append(cells.obs["leiden"].copy())
        if tried[-1].nunique() == n_clusters:
            break
        low, high = (resolution, high) if tried[-1].nunique() < n_clusters else (low, resolution)
    return min(tried, key=lambda labels: abs(labels.nunique() - n_clusters))


def with_graph(embedding):
    cells = anndata.AnnData(embedding)
    sc.pp.neighbors(cells, use_rep="X")
    return cells


def peers(views, y):
    """scanpy joins the views' components, each view with equal variance. Both peers take the complete views only."""
    complete = zip(views.names, views.arrays, views.present.all(axis=0), strict=True)
    parts = {name: usual_components(name, x) for name, x, is_complete in complete if is_complete}
    joined = np.hstack([own.obsm["X_pca"] / np.linalg.norm(own.obsm["X_pca"]) for own in parts.values()])
    row = {
        ("purity", "scanpy"): purity(joined, y),
        ("ARI", "scanpy"): ari(y, leiden(with_graph(joined), y.nunique())),
    }
    if len(parts) > 1:
        for own in parts.values():
            sc.pp.neighbors(own, use_rep="X_pca")
        both = mudata.MuData(parts)
        muon.pp.neighbors(both, n_multineighbors=min(200, len(y) // 2))
        distances = dense(both.obsp["distances"])
        graph = anndata.AnnData(joined, obsp=dict(both.obsp), uns=dict(both.uns))
        row["purity", "muon"] = purity(np.where(distances > 0, distances, 1e3), y, "precomputed")
        row["ARI", "muon"] = ari(y, leiden(graph, y.nunique()))
    return row


def as_they_come(sets):
    rows = {}
    for name, views in sets.items():
        y = views.obs[LABELS[name.split(",")[0]]]
        ours = {
            ("purity", "KMSA"): purity(kmsa(views), y),
            ("ARI", "SLESL"): ari(y, slesl(views, y.nunique())),
        }
        rows[name] = ours | peers(views, y)
    return pd.DataFrame(rows).T.sort_index(axis=1, ascending=[False, True])


def one_view(views, name, keep=None):
    x = dense(views.arrays[views.names.index(name)])
    return mvframe.Views({name: x[:, np.argsort(-x.sum(axis=0))[:keep]]}, index=views.index, obs=views.obs)


def spoiled_glioma(folder):
    """The ARI of four clusters with those of the unspoiled data, for three random draws of the damage.

    Leaving out a few patients does no damage, and shows how closely these clusters can be expected to repeat.
    """
    views = shuffled(mvframe.read_views(folder / "files" / "TCGA_LGG_csv", labels="target").views)
    clean, rows = slesl(views, 4), {}
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        site = rng.random(len(views)) < 0.2
        shifted = mvframe.Views([x + site[:, None] * x.std(axis=0) for x in views.arrays], obs={"site": site})
        gappy = [np.where(rng.random(x.shape) < 0.3, np.nan, x) for x in views.arrays]
        found = {
            "a fifth shifted": slesl(shifted, 4),
            'a fifth shifted, batch="site"': slesl(shifted, 4, batch="site"),
            '30% empty, impute="mean"': slesl(gappy, 4, impute="mean"),
            '30% empty, impute="model"': slesl(gappy, 4, impute="model"),
        }
        rows[seed] = {name: adjusted_rand_score(clean, labels) for name, labels in found.items()}
        kept = rng.random(len(views)) > 0.05
        rows[seed]["a twentieth left out"] = adjusted_rand_score(clean[kept], slesl(views[kept], 4))
    return pd.DataFrame(rows).assign(mean=lambda table: table.mean(axis=1))


def spoiling_rows(seed):
    """SLESL's ARI on the sound rows of 900 made-up cells of three types, whose RNA values lie near 50."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=900)
    rna = 50 + rng.normal(size=(3, 40))[y] + rng.normal(size=(900, 40))
    protein = rng.poisson(rng.lognormal(3, 0.6, (3, 15))[y] * rng.lognormal(0, 0.4, (900, 1)))
    far, failed, copied = np.arange(900) == 0, rng.random(900) < 0.3, rng.permutation(900) % 30
    cases = {
        "one row 1000 times too large": ([np.where(far[:, None], 1000 * rna, rna), protein], y, ~far),
        "30 rows, 30 times each": ([rna[copied], protein[copied]], y[copied], slice(None)),
        "protein all zero in 30%": ([rna, protein * ~failed[:, None]], y, slice(None)),
    }
    return {
        name: adjusted_rand_score(types[scored], slesl(views, 3, seed, zeros="missing")[scored])
        for name, (views, types, scored) in cases.items()
    }


if __name__ == "__main__":
    folder = data_folder(__doc__)
    logging.disable(logging.INFO)
    sets = {name: load(folder, name) for name in LABELS}
    sets["cite_pbmc, 500 genes"] = one_view(sets["cite_pbmc"], "rna", 500)
    sets["gastrectomy, metabolites"] = one_view(sets["gastrectomy"], "metabolites")
    show("Raw values, default options", as_they_come(sets), 2)
    show("TCGA_LGG", spoiled_glioma(folder), 2)
    show("Spoiling rows", pd.DataFrame({seed: spoiling_rows(seed) for seed in SEEDS}), 2)
