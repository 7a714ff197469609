"""Whether the defaults can be trusted: views of noise, and confidence."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import mvframe
from common import (
    SIX,
    TWELVE,
    clustering_accuracy,
    load,
    nearest_neighbour_accuracy,
    run_parts,
    show,
    splits,
)

SEEDS = range(3)


def slesl(views, n_clusters, seed=0):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=seed).fit(views)


def noise(folder):
    rows = []
    for name in SIX:
        for seed in SEEDS:
            views, y = load(folder, name, seed)
            extra = list(np.random.default_rng(seed).standard_normal((3, len(y), 100)))
            for added, given in {"none": views, "three views": views + extra}.items():
                embedding = mvframe.build("kmsa", random_state=seed).fit_transform(given)
                scores = {
                    "KMSA": np.mean([nearest_neighbour_accuracy(embedding, y, *own) for own in splits(y, 3)]),
                    "SLESL": clustering_accuracy(y, slesl(given, len(set(y)), seed).labels_),
                }
                rows.append({"data": name, "added": added, **scores})
    table = pd.DataFrame(rows).pivot_table(index="data", columns="added", sort=False)
    table.loc["mean"] = table.mean()
    show("Accuracy with and without three views of noise, %", table)


def confidence(folder):
    table = pd.DataFrame(columns=["all", "surest half"], dtype=float)
    for name in TWELVE:
        views, y = load(folder, name)
        model = slesl(views, len(set(y)))
        clusters, classes = linear_sum_assignment(-contingency_matrix(model.labels_, y))
        wrong = np.unique(y)[classes][np.searchsorted(clusters, model.labels_)] != y
        surest = np.argsort(-model.confidence_)[: len(y) // 2]
        table.loc[name, ["all", "surest half"]] = 100 * wrong.mean(), 100 * wrong[surest].mean()
    table["ratio"] = table["surest half"] / table["all"]
    table.loc["mean"] = table.mean()
    show("Error rate, %", table, 2)


if __name__ == "__main__":
    run_parts(__doc__, noise, confidence)
