"""`explain.differences` beside limma. It needs Rscript, with the packages limma, edgeR and statmod."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mvframe
from common import data_folder, show
from mvframe import explain

SCRIPT = """
suppressMessages(library(edgeR))
y <- t(as.matrix(read.csv("x.csv"))); obs <- read.csv("obs.csv"); design <- model.matrix({formula}, obs)
counts <- function() calcNormFactors(DGEList(y))
write.csv(eBayes({fit})$t[, 2], "t.csv")
"""
PLAIN = "lmFit(y, design)"
TREND = "lmFit(cpm(counts(), log=TRUE), design), trend=TRUE"
VOOM = "lmFit(voom(counts(), design), design)"
BLOCKED = (
    "lmFit(y, design, block=obs$id, correlation=duplicateCorrelation(y, design, block=obs$id)$consensus)"
)


def agreement(x, obs, formula, fit=PLAIN, **options):
    x, by = pd.DataFrame(np.asarray(x)).add_prefix("f"), formula.split()[1]
    ours = explain.differences(
        mvframe.Views([x], obs=obs.reset_index(drop=True)), by, **{"groups": "none"} | options
    )
    ours = ours[ours["contrast"] == ours["contrast"].min()].set_index("feature")["t"]
    with tempfile.TemporaryDirectory() as folder:
        x[ours.index].to_csv(Path(folder, "x.csv"), index=False)
        obs.to_csv(Path(folder, "obs.csv"))
        subprocess.run(["Rscript", "-e", SCRIPT.format(formula=formula, fit=fit)], cwd=folder, check=True)
        theirs = pd.read_csv(Path(folder, "t.csv"))["x"].to_numpy()
    return {
        "features": len(ours),
        "correlation": np.corrcoef(ours, theirs)[0, 1],
        "largest gap": np.abs(ours - theirs).max(),
    }


if __name__ == "__main__":
    folder, rng, rows = data_folder(__doc__), np.random.default_rng(0), {}
    breast = mvframe.read_views(folder / "omics" / "breast_tcga.h5mu").views
    mrna = breast.arrays[breast.names.index("mrna")]
    rows["breast_tcga"] = agreement(mrna, breast.obs, "~ subtype + split", adjust="split")
    gaps = np.where(rng.random(mrna.shape) < 0.2, np.nan, mrna)
    rows["a fifth missing"] = agreement(gaps, breast.obs, "~ subtype + split", adjust="split")

    obs = pd.DataFrame({"arm": np.tile(["a", "b"], 6), "id": np.repeat([*"uvwxyz"], 2)})
    effects = np.outer(obs["arm"] == "b", rng.normal(size=2000) * (rng.random(2000) < 0.1))
    spreads = np.sqrt(4 / rng.chisquare(4, 2000))
    x = effects + spreads * (rng.normal(size=(12, 2000)) + rng.normal(size=(6, 2000)).repeat(2, axis=0))
    rows["6 pairs"] = agreement(x, obs, "~ arm + id", groups="id")
    rows["6 pairs, duplicateCorrelation"] = agreement(x, obs, "~ arm", BLOCKED, groups="id")
    means = np.exp(rng.normal(5, 1.5, 2000) + effects + rng.normal(0, 0.3, (12, 1)))
    counts = rng.poisson(means * rng.gamma(10, 0.1, means.shape))
    rows["counts, limma-trend"] = agreement(counts, obs, "~ arm", TREND)
    rows["counts, voom"] = agreement(counts, obs, "~ arm", VOOM)
    show("Moderated t beside limma's", pd.DataFrame(rows).T, 4)
