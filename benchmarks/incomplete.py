"""Missing views beside mean imputation (and imml, if it is installed), and views of noise."""

import subprocess
import sys
from importlib.util import find_spec
from io import StringIO

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

import mvframe
from common import (
    careful_spectral,
    clustering_accuracy,
    load,
    nearest_neighbour_accuracy,
    nemo,
    run_parts,
    show,
    splits,
)
from labelled import labelled_set
from mvframe.numerics import dense


def mean_imputed(views, train=slice(None)):
    return [np.where(np.isnan(x), np.nanmean(x[train], axis=0), x) for x in views]


def nemo_accuracy(views, y):
    return clustering_accuracy(y, nemo(views, len(set(y)))) if find_spec("imml") else np.nan


def kmsa(views, y, split, **options):
    model = mvframe.build("kmsa", random_state=0, **options).fit([x[split[0]] for x in views])
    return nearest_neighbour_accuracy(model.transform(views), y, *split), model.view_weights_


def slesl(views, y):
    return clustering_accuracy(
        y, mvframe.build("slesl", n_clusters=len(set(y)), random_state=0).fit_predict(views)
    )


def holes(folder):
    rows = []
    for name in ("handwritten", "100leaves"):
        for seed in range(3):
            (views, y), rng = load(folder, name, seed), np.random.default_rng(100 + seed)
            lost = np.where(rng.permutation(len(y)) < len(y) / 2, rng.integers(3, size=len(y)), -1)
            views, split = views[:3], splits(y, 1)[0]
            holed = [np.where((lost == v)[:, None], np.nan, x) for v, x in enumerate(views)]
            embedded = [kmsa(X, y, split)[0] for X in (views, holed, mean_imputed(holed, split[0]))]
            clustered = [slesl(X, y) for X in (views, holed, mean_imputed(holed))]
            rows += [[name, "kmsa", *embedded, np.nan], [name, "slesl", *clustered, nemo_accuracy(holed, y)]]
    table = pd.DataFrame(
        rows, columns=["data", "method", "complete", "missing", "mean imputation", "imml NEMO"]
    )
    show("Accuracy, %: three views, half the samples lose one", table.groupby(["data", "method"]).mean())


def published(folder):
    table = pd.DataFrame()
    for name in ("3sources_416_incomplete.mat", "NGs_incomplete_nan.mat"):
        data = mvframe.read_views(folder / "files" / name)
        y, present = data.labels, data.views.present
        views = [np.where(present[:, [v]], dense(x), np.nan) for v, x in enumerate(data.views.arrays)]
        command = [
            sys.executable,
            "-m",
            "mvframe",
            "cluster",
            folder / "files" / name,
            f"--n-clusters={len(set(y))}",
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        table.loc[name, "mvframe cluster"] = clustering_accuracy(y, pd.read_csv(StringIO(output))["cluster"])
        order = np.random.default_rng(0).permutation(len(y))
        views, y = [x[order] for x in views], y[order]
        table.loc[name, "slesl, shuffled"] = slesl(views, y)
        table.loc[name, "slesl, mean imputation"] = slesl(mean_imputed(views), y)
        for fill, filled in {"mean": mean_imputed(views), "zero": list(map(np.nan_to_num, views))}.items():
            table.loc[name, f"spectral, {fill} imputation"] = clustering_accuracy(
                y, careful_spectral(filled, len(set(y)))
            )
        table.loc[name, "imml NEMO"] = nemo_accuracy(views, y)
    show("Accuracy, %: published incomplete files", table)


def weak_view(folder):
    views, y = labelled_set(folder, "snare_cortex")
    rna, _ = views.arrays
    table = pd.DataFrame()
    for name, X, weighting in [
        ("RNA", [rna], "earned"),
        ("both", views, "earned"),
        ("both, power", views, "power"),
    ]:
        model = mvframe.build("kmsa", weighting=weighting, random_state=0)
        neighbors = NearestNeighbors(n_neighbors=10).fit(model.fit_transform(X)).kneighbors()[1]
        table.loc[name, "purity"] = 100 * np.mean(y[neighbors] == y[:, None])
        table.loc[name, "weight of RNA"] = model.view_weights_[0]
    show("KMSA on snare_cortex: the share of a cell's 10 neighbours that have its type, %", table, 2)


if __name__ == "__main__":
    run_parts(__doc__, holes, weak_view, published)
