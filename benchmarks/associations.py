"""How often `explain.associations` and `explain.survival` find a link that is not there."""

import numpy as np
import pandas as pd

import mvframe
from common import data_folder, show
from mvframe import explain

SHUFFLES = 40

if __name__ == "__main__":
    folder = data_folder(__doc__)
    views = mvframe.read_views(
        folder / "files" / "TCGA_LGG_csv", labels="target", obs=folder / "omics" / "lgg_clinical.csv"
    ).views
    model, obs = mvframe.build("slesl", n_clusters=4, random_state=0).fit(views), views.obs
    rng, tables = np.random.default_rng(0), []
    for _ in range(SHUFFLES):
        views.obs = obs.iloc[rng.permutation(len(obs))].set_axis(obs.index)
        log_rank = explain.survival(model, views, time="days", event="died").p
        tables += [explain.associations(model, views), pd.DataFrame({"test": ["log-rank"], "p": log_rank})]
    found = pd.concat(tables)
    false = pd.Series(100.0 * (found["p"].to_numpy() < 0.05), found["test"])
    table = false.groupby("test").agg(["size", "mean"])
    table.loc["all"] = len(false), false.mean()
    show("% of p-values under 0.05, with obs shuffled", table)
