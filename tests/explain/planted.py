"""Synthetic views whose structure is known, and two methods written as a third party would."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import mvframe
from mvframe.plugin import Clusterer, Reducer

NAMES = ["rna", "protein", "lipid"]


def classes(n=120, seed=0, n_classes=4, width=12):
    """Three named frames that all see the same well separated classes, and those classes."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % n_classes
    ids = [f"s{row}" for row in range(n)]
    frames = {}
    for name in NAMES:
        centres = 8 * np.linalg.qr(rng.standard_normal((width, n_classes)))[0].T
        columns = [f"{name}{column}" for column in range(width)]
        frames[name] = pd.DataFrame(centres[y] + rng.standard_normal((n, width)), ids, columns)
    return frames, y


def fitted(method, X, **options):
    defaults = {"n_clusters": 4} if method == "slesl" else {"n_components": 3}
    return mvframe.build(method, random_state=0, **defaults | options).fit(X)


class FirstColumns(Reducer):
    """Each view's codes are its first two scaled columns, and the embedding is their mean."""

    allows_missing: ClassVar[bool] = True

    def learn(self, data, /):
        return {}

    def encode(self, state, view, block, /):
        return block[:, :2]


class JoinedKMeans(Clusterer):
    """It has labels and nothing else."""

    allows_missing: ClassVar[bool] = True

    n_clusters: int = 4

    def learn(self, data, /):
        joined = np.hstack([rows.take() for rows in data.views])
        return {"centres": KMeans(self.n_clusters, n_init=3, random_state=0).fit(joined).cluster_centers_}

    def encode(self, state, view, block, /):
        return block

    def combine(self, state, codes, present, /):
        return np.linalg.norm(np.hstack(codes)[:, None] - state["centres"], axis=2).argmin(axis=1)
