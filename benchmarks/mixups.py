"""How many swapped rows `explain.mixups` returns to their owners, and how many rows of clean data it accuses."""

import numpy as np
import pandas as pd

import mvframe
from common import SIX, data_folder, load, show
from mvframe import explain

SWAPPED_SHARE = 0.05
REPEATS = 5


def swapped(views: list[np.ndarray], seed: int) -> tuple[list[np.ndarray], set[tuple[int, str, int]]]:
    """Swap pairs of rows, chosen in each view on its own. Also return what a perfect answer would list."""
    rng, mixed, truth = np.random.default_rng(seed), [], set()
    for view, x in enumerate(views):
        a, b = rng.choice(len(x), (2, int(SWAPPED_SHARE * len(x) / 2)), replace=False)
        owners = np.arange(len(x))
        owners[a], owners[b] = b, a
        mixed.append(x[owners])
        truth |= {(row, f"view{view}", owners[row]) for row in (*a, *b)}
    return mixed, truth


def measured(views: list[np.ndarray], repeats: int) -> dict[str, float]:
    clean, planted, claimed, right = explain.mixups(views), 0, 0, 0
    for seed in range(repeats):
        mixed, truth = swapped(views, seed)
        claims = set(explain.mixups(mixed)[["id", "view", "belongs_to"]].itertuples(index=False, name=None))
        planted, claimed, right = planted + len(truth), claimed + len(claims), right + len(claims & truth)
    return {
        "views": len(views),
        "returned %": 100 * right / planted,
        "false claims %": 100 * (claimed - right) / max(claimed, 1),
        "clean rows accused %": 100 * len(clean) / (len(views) * len(views[0])),
        "noticed, weakest view %": 100 * min(clean.attrs["noticed"].values()),
    }


if __name__ == "__main__":
    folder = data_folder(__doc__)
    lgg = mvframe.read_views(folder / "files" / "TCGA_LGG_csv", labels="target").views.arrays
    rosmap = [np.loadtxt(folder / "files" / "ROSMAP_csv" / f"{v}_tr.csv", delimiter=",") for v in (1, 2, 3)]
    table = {"TCGA_LGG": measured(lgg, REPEATS), "ROSMAP": measured(rosmap, REPEATS)}
    table |= {name: measured(load(folder, name)[0], 1) for name in SIX}
    show("5% of each view's rows swapped in pairs", pd.DataFrame(table).T, 2)
