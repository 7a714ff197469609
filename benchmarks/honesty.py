"""Whether the defaults can be trusted: the suggested count, views of noise, confidence and cluster evidence."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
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
from labelled import labelled_set

SEEDS = range(3)


def slesl(views, n_clusters, seed=0):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=seed).fit(views)


def count(folder):
    views, y = labelled_set(folder, "cite_pbmc")
    table = pd.DataFrame()
    for seed, share in enumerate([1.0, *[0.8] * 5]):
        rows = np.random.default_rng(seed).permutation(len(y))[: int(share * len(y))]
        model, known = slesl(views[rows], "auto", seed), pd.notna(y[rows])
        agreement = adjusted_rand_score(y[rows][known], model.labels_[known])
        table.loc[f"{share:.0%}, seed {seed}", ["clusters", "ARI"]] = model.n_clusters_, agreement
    show("n_clusters='auto' on cite_pbmc", table, 3)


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


def evidence(folder):
    def tested(views, n_clusters):
        return mvframe.explain.cluster_evidence(slesl(views, n_clusters), views)

    arrays = labelled_set(folder, "TCGA_LGG")[0].arrays
    n, chance = len(arrays[0]), []
    for seed in range(20):
        mixing = np.random.default_rng(seed).standard_normal((n, n)) / np.sqrt(n)
        chance.append(tested([mixing @ (x - x.mean(axis=0)) for x in arrays], 4).p)
    print(f"\nGaussian sets with TCGA_LGG's covariance and p < 0.05: {np.sum(np.less(chance, 0.05))} of 20")
    table = pd.DataFrame()
    for name in SIX:
        views, y = load(folder, name)
        found = tested(views, len(set(y)))
        table.loc[name, ["z", "p"]] = found.z, found.p
    show("Cluster evidence", table, 3)


if __name__ == "__main__":
    run_parts(__doc__, count, noise, confidence, evidence)
