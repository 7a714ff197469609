"""KMSA and SLESL beside their peers on every labelled set, with one set of defaults and three seeds.

NEMO needs imml, and the weighted nearest neighbours (WNN) need muon and igraph.
"""

import argparse
import json
import warnings
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import mvframe
from common import SIX, TWELVE, careful_spectral, clustering_accuracy, nemo, show
from labelled import ALL, labelled_set, reordered
from mvframe.evaluation import compare_classification
from mvframe.evaluation.contenders import Preparation

SEEDS = 3
DENSE_PEERS = ["snf", "NEMO"]  # their time grows with n cubed
ONE_SEED_FROM, NONE_FROM = 1000, 4000  # samples, for those
SINGLE_CELLS = ["cite_pbmc", "snare_cortex"]
ONE_TABLE = ["asap_pbmc", "starmap", "Cora"]  # NEMO needs two; Cora's other views are networks
GROUPS = {
    "the six": SIX,
    "the twelve": TWELVE,
    "four omics sets": [*SINGLE_CELLS, "breast_tcga", "gastrectomy"],
    "the ten others": ALL[len(TWELVE) :],
    "all": ALL,
}


def slesl(views, n_clusters, seed):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=seed).fit_predict(views)


def snf(views, n_clusters, seed):
    """It takes no missing views, so it gets those that every sample has."""
    complete = [x for x, has in zip(views.arrays, views.present.T, strict=True) if has.all()]
    return mvframe.build("snf", n_clusters=n_clusters, random_state=seed).fit_predict(complete)


def wnn(views, n_clusters, seed):
    """On 30 principal components of each prepared view, with Leiden's resolution set to give ``n_clusters``."""
    import muon
    import scanpy

    modalities = {}
    for name, x in zip(views.names, Preparation(random_state=seed).fit(views).each(views), strict=True):
        modalities[name] = scanpy.AnnData(PCA(min(30, x.shape[1] - 1), random_state=seed).fit_transform(x))
        scanpy.pp.neighbors(modalities[name], n_neighbors=20, use_rep="X", random_state=seed)
    cells = muon.MuData(modalities)
    muon.pp.neighbors(cells, random_state=seed)
    graph, low, high = scanpy.AnnData(obs=cells.obs[[]]), 0.01, 10.0
    for _ in range(12):
        resolution = np.sqrt(low * high)
        scanpy.tl.leiden(
            graph, resolution, adjacency=cells.obsp["connectivities"], flavor="igraph", random_state=seed
        )
        found = graph.obs["leiden"].nunique()
        if found == n_clusters:
            break
        low, high = (resolution, high) if found < n_clusters else (low, resolution)
    return graph.obs["leiden"].to_numpy()


CLUSTERERS = {"SLESL": slesl, "careful spectral": careful_spectral, "snf": snf, "NEMO": nemo, "WNN": wnn}
NEEDS = {"NEMO": "imml", "WNN": "muon"}


def clustering(contestant, name, data):
    """The mean accuracy, or None where the contestant does not run."""
    if not find_spec(NEEDS.get(contestant, "mvframe")) or (contestant == "WNN" and name not in SINGLE_CELLS):
        return None
    (views, y), scores = data(), []
    if (contestant in DENSE_PEERS and len(y) > NONE_FROM) or (contestant == "NEMO" and name in ONE_TABLE):
        return None
    for seed in range(1 if contestant in DENSE_PEERS and len(y) > ONE_SEED_FROM else SEEDS):
        order = np.random.default_rng(seed).permutation(len(y))
        labels = CLUSTERERS[contestant](reordered(views, order), pd.Series(y).nunique(), seed)
        scores.append(clustering_accuracy(y[order], labels))
    return {contestant: np.mean(scores)}


def embedding(data):
    """The mean 1-NN accuracy of KMSA's graphs and of careful PCA, fitted on 30% of the rows."""
    methods = {"KMSA": "kmsa", "KMSA joint": mvframe.build("kmsa", graph="joint")}
    runs = compare_classification(*data(), methods, dimensions=30, train_shares=0.3, repeats=SEEDS)
    return (100 * runs.groupby("method", sort=False)["accuracy"].agg(pd.Series.mean, skipna=False)).to_dict()


def remembered(folder, key, measure):
    """The scores that an earlier run left in ``folder``, or else new ones."""
    file = folder and folder / f"{key}.json"
    if file and file.exists():
        return json.loads(file.read_text())
    scores = measure()
    if file and scores:
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(scores))
    return scores or {}


def report(title, table, ours):
    means = {group: table.loc[names].mean(skipna=False) for group, names in GROUPS.items()}
    show(title, pd.concat([table, pd.DataFrame(means).T]))
    for own in table.columns.intersection(ours):
        leads = table.drop(columns=ours, errors="ignore").rsub(table[own], axis=0)
        summary = {
            "mean": leads.mean(),
            "worst": leads.min(),
            "on": leads.idxmin(),
            "ahead": (leads > 0).sum(),
        }
        show(f"The lead of {own}", pd.DataFrame(summary))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with benchmarks/, files/ and omics/")
    parser.add_argument(
        "--cache", type=Path, help="keeps scores as CONTESTANT/SET.json; delete those to redo"
    )
    everyone = [*CLUSTERERS, "KMSA"]
    parser.add_argument("--only", nargs="+", choices=everyone, default=everyone, help="the contestants")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    clustered, embedded = {name: {} for name in ALL}, {name: {} for name in ALL}
    for name in ALL:
        data = cache(partial(labelled_set, options.data, name))
        for contestant in options.only:
            folder = options.cache and options.cache / contestant
            if contestant == "KMSA":
                embedded[name] = remembered(folder, name, partial(embedding, data))
            else:
                clustered[name] |= remembered(folder, name, partial(clustering, contestant, name, data))
    report("Clustering accuracy, %", pd.DataFrame(clustered).T, ["SLESL"])
    report("1-NN accuracy, %", pd.DataFrame(embedded).T, ["KMSA", "KMSA joint"])


if __name__ == "__main__":
    main()
