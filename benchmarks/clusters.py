"""Clusters that are there, and only those: without a count, in odd shapes, in clouds, and across batches.

For docs/clusters.md and docs/batches.md. `omics` needs scanpy and igraph, and `batches` harmonypy too.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import mvframe
from common import careful_spectral, clustering_accuracy, run_parts, show
from labelled import ALL, OMICS, labelled_set, reordered
from mvframe.numerics import dense

SEEDS = range(3)


def slesl(views, n_clusters="auto", seed=0, **options):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=seed, **options).fit(views)


def ari(y, labels):
    return adjusted_rand_score(y[pd.notna(y)], np.asarray(labels)[pd.notna(y)])


def orders(views, y):
    for seed in SEEDS:
        order = np.random.default_rng(seed).permutation(len(y))
        yield seed, reordered(views, order), y[order]


def components(values):
    """scanpy's usual steps, with each view at the same variance."""
    import scanpy as sc

    cells = sc.AnnData(dense(values).astype(np.float32))
    if cells.X.min() == 0:
        sc.pp.filter_genes(cells, min_cells=3)
        sc.pp.normalize_total(cells, target_sum=1e4)
        sc.pp.log1p(cells)
        if cells.n_vars > 2000:
            sc.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    sc.pp.scale(cells, max_value=10)
    sc.pp.pca(cells, n_comps=min(30, cells.n_vars - 1))
    return cells.obsm["X_pca"] / cells.obsm["X_pca"].std()


def leiden(points, n_clusters=None):
    """At the default resolution, or else at the one that gives ``n_clusters``."""
    import scanpy as sc

    cells, low, high = sc.AnnData(points), 0.001, 1000
    sc.pp.neighbors(cells, use_rep="X")
    for _ in range(12):
        sc.tl.leiden(cells, resolution=(middle := (low * high) ** 0.5), flavor="igraph", n_iterations=2)
        if n_clusters in (None, found := cells.obs["leiden"].nunique()):
            break
        low, high = (middle, high) if found < n_clusters else (low, middle)
    return cells.obs["leiden"]


def omics(folder):
    rows = []
    for name in [*OMICS, "TCGA_LGG", "ROSMAP", "nutrimouse"]:
        for seed, views, y in orders(*labelled_set(folder, name)):
            count, auto = pd.Series(y).nunique(), slesl(views, seed=seed)
            # Not snare_cortex's ATAC, which only adds noise to these steps.
            usable = [x for x, has in zip(views.arrays, views.present.T, strict=True) if has.all()]
            usable = usable[:1] if name == "snare_cortex" else usable
            scores = {
                "count given": ari(y, slesl(views, count, seed).labels_),
                "auto": ari(y, auto.labels_),
                "scanpy": ari(y, leiden(np.hstack([components(x) for x in usable]))),
            }
            rows.append({"data": name, "classes": count, "found": auto.n_clusters_, **scores})
    table = pd.DataFrame(rows).groupby("data", sort=False).mean()
    show("ARI", pd.concat([table, table.mean().to_frame("mean").T]), 2)


def counts(folder):
    table = pd.DataFrame()
    for name in ALL:
        seed, views, y = next(orders(*labelled_set(folder, name)))
        model = slesl(views, seed=seed)
        table.loc[name, ["classes", "found", "ARI"]] = (
            len(set(y[pd.notna(y)])),
            model.n_clusters_,
            ari(y, model.labels_),
        )
    show("n_clusters='auto'", table, 2)


def shapes(_):
    table = pd.DataFrame()
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        grade = rng.integers(4, size=400)
        sets = {
            "graded": (grade[:, None] * rng.normal(size=50) + rng.normal(size=(400, 50)), grade),
            "rings": make_circles(400, noise=0.05, factor=0.5, random_state=seed),
            "one column": (7 * grade[:, None] + rng.normal(size=(400, 1)), grade),
        }
        for name, (x, y) in sets.items():
            for label, count in {"count given": y.max() + 1, "auto": "auto"}.items():
                table.loc[name, f"{label}, {seed}"] = ari(y, slesl([x], count, seed).labels_)
    show("ARI", table.sort_index(axis=1), 2)


def cloud(kind, seed):
    rng = np.random.default_rng(seed)
    n, widths = [60, 150, 300, 600][seed % 4], [(50, 30), (200, 100), (20,), (1000, 15)][seed // 4 % 4]
    factors = rng.normal(size=(n, 3)) * [1.2, 0.6, 0.3] * (seed % 3 > 0)
    depth, time = rng.lognormal(0, 0.7, (n, 1)), rng.random((n, 1))

    def view(width):
        noise = rng.normal(size=(n, width))
        gaussian = factors @ rng.normal(size=(3, width)) + noise
        return {
            "Gaussian": gaussian,
            "log-normal": np.exp([0.35, 0.7][seed % 2] * gaussian + rng.normal(size=width)),
            "depth only": rng.poisson(depth * rng.lognormal([-1.5, 0, 2][seed % 3], 1.3, width)),
            "gradient": time * rng.normal(0, [2, 6][seed % 2], width) + noise,
            "bent gradient": 3 * np.exp(-(((time - rng.random(width)) / 0.3) ** 2)) + noise,
        }[kind]

    return [view(width) for width in widths]


def clouds(_):
    rows = []
    for kind in ("Gaussian", "log-normal", "depth only", "gradient", "bent gradient"):
        for seed in range(100, 120):
            views = cloud(kind, seed)
            found = mvframe.explain.cluster_evidence(slesl(views, 2 + seed % 3, seed), views)
            is_one = slesl(views, seed=seed).n_clusters_ == 1
            rows.append(
                {"kind": kind, "one cluster": is_one, "evidence": found.p < 0.05, "trend": found.is_trend}
            )
    show("Of 20 sets", pd.DataFrame(rows).groupby("kind", sort=False).sum())


def mixing(embedding, obs):
    """The share of a cell's 30 neighbours from another batch, over what even mixing within its type would give."""
    batch, near = (
        pd.factorize(obs["batch"])[0],
        NearestNeighbors(n_neighbors=30).fit(embedding).kneighbors()[1],
    )
    by_type, by_both = (
        obs.groupby(keys)["batch"].transform("size") for keys in ("cell_type", ["cell_type", "batch"])
    )
    return np.mean(batch[near] != batch[:, None]) / np.mean(1 - by_both / by_type)


def batches(folder):
    import harmonypy

    cells, rows = mvframe.read_views(folder / "omics" / "asap_pbmc.h5mu").views, []
    for seed in range(5):
        views = cells[np.random.default_rng(seed).permutation(len(cells))]
        counts, results = dense(views.arrays[0]), {}
        logged = np.log1p(counts / np.exp(np.log1p(counts).mean(axis=0)))  # muon's CLR
        plain = components(logged - logged.mean(axis=0))
        harmony = np.asarray(harmonypy.run_harmony(plain, views.obs, "batch", verbose=False).Z_corr)
        for name, batch in {"mvframe": None, "mvframe, batch=": "batch"}.items():
            embedding = mvframe.build("kmsa", batch=batch, random_state=seed).fit_transform(views)
            results[name] = embedding, slesl(views, 4, seed, batch=batch).labels_
        results |= {"scanpy": (plain, leiden(plain, 4)), "scanpy and Harmony": (harmony, leiden(harmony, 4))}
        for name, (embedding, labels) in results.items():
            agreement = ari(views.obs["cell_type"].to_numpy(), labels)
            rows.append({"way": name, "mixing": mixing(embedding, views.obs), "ARI": agreement})
    show("asap_pbmc", pd.DataFrame(rows).groupby("way", sort=False).agg(["mean", "min", "max"]), 2)


def spectral(folder):
    views, y = labelled_set(folder, "cite_pbmc")
    scores = [
        clustering_accuracy(own, careful_spectral(moved, 6, seed)) for seed, moved, own in orders(views, y)
    ]
    show("Careful spectral clustering of cite_pbmc, by the order of the rows", pd.Series(scores))


if __name__ == "__main__":
    run_parts(__doc__, omics, counts, shapes, clouds, batches, spectral)
