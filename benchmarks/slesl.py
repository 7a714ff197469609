"""SLESL's speed beside careful spectral clustering; mixed-up rows, and prediction."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import mvframe
from common import (
    SIX,
    best_seconds,
    careful_spectral,
    clustering_accuracy,
    load,
    on_one_thread,
    run_parts,
    show,
)


def slesl(views, y, seed=0, **options):
    return mvframe.build("slesl", n_clusters=len(set(y)), random_state=seed, **options).fit(views)


def speed(folder):
    table = pd.DataFrame()
    for name in ("MSRC-v1", "handwritten", "Scene15", "Hdigit"):
        views, y = load(folder, name)

        def peer(views=views, y=y):
            return careful_spectral(views, len(set(y)))

        ours, *peers = best_seconds(
            lambda views=views, y=y: slesl(views, y), peer, on_one_thread(peer), repeats=3
        )
        table.loc[name, ["slesl", "spectral", "ratio"]] = ours, min(peers), ours / min(peers)
    show("Seconds, warm", table, 2)


def swapped(views, rng):
    """In 40% of the samples, one view's row is another sample's."""
    n, m = len(views[0]), len(views)
    wrong = (rng.permutation(n) < 0.4 * n)[:, None] & (rng.integers(m, size=n)[:, None] == np.arange(m))
    others = (np.arange(n) + rng.integers(1, n, size=n)) % n
    return [np.where(wrong[:, [v]], x[others], x) for v, x in enumerate(views)], wrong


def mix_ups(folder):
    rows = []
    for name in [*SIX, "NGs"]:
        for draw in range(4):
            views, y = load(folder, name, draw)
            views, wrong = swapped(views, np.random.default_rng(100 + draw))
            paced, unpaced = slesl(views, y, draw), slesl(views, y, draw, pace="none")
            gain = clustering_accuracy(y, paced.labels_) - clustering_accuracy(y, unpaced.labels_)
            auc = roc_auc_score(wrong.ravel(), -paced.sample_weights_.ravel())
            rows.append({"data": name, "AUC": auc, "points gained by pacing": gain})
    table = pd.DataFrame(rows).groupby("data", sort=False).mean()
    table.loc["mean"] = table.mean()
    show("One view's row swapped in 40% of the samples, four draws", table, 3)


def prediction(folder):
    rows = []
    for seed in range(3):
        views, y = load(folder, "handwritten", seed)
        cut = int(0.7 * len(y))
        predicted = slesl([x[:cut] for x in views], y, seed).predict([x[cut:] for x in views])
        fitted = slesl(views, y, seed).labels_[cut:]
        rows.append([clustering_accuracy(y[cut:], labels) for labels in (predicted, fitted)])
    show("Accuracy on 30% of handwritten, %", pd.DataFrame(rows, columns=["held out", "fitted on"]).mean())


if __name__ == "__main__":
    run_parts(__doc__, speed, mix_ups, prediction)
