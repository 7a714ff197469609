"""Our neighbour search beside faiss, usearch and pynndescent, where they are installed.

Each peer gets the least effort, from a short ladder, at which its recall reaches ours.
"""

import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from common import show
from mvframe.compute.threads import cores
from mvframe.numerics import nearest

K = 10
EFFORTS = (12, 14, 16, 20, 24, 32, 48)  # candidates kept during a search


def ours(x, _effort):
    with cores(2):
        return nearest(x, K)[0]


def with_faiss(x, effort):
    import faiss

    index = faiss.IndexHNSWFlat(x.shape[1], 16)
    index.hnsw.efSearch = effort
    index.add(x)
    return index.search(x, K + 1)[1][:, 1:]


def with_usearch(x, effort):
    from usearch.index import Index

    index = Index(ndim=x.shape[1], metric="l2sq", dtype="f32", expansion_add=40, expansion_search=effort)
    index.add(np.arange(len(x)), x)
    return index.search(x, K + 1).keys[:, 1:]


def with_pynndescent(x, effort):
    from pynndescent import NNDescent

    return NNDescent(x, n_neighbors=effort, n_jobs=2).neighbor_graph[0][:, 1 : K + 1]


def points(n):
    """Twenty clusters in 64 columns, whose variances fall off like those of principal components."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((20, 64))[rng.integers(20, size=n)] + rng.standard_normal((n, 64))
    return (x / np.arange(1, 65) ** 0.5).astype(np.float32)


if __name__ == "__main__":
    x, table = points(50_000), pd.DataFrame()
    true = NearestNeighbors(n_neighbors=K + 1).fit(x).kneighbors(x[:1000])[1][:, 1:]
    searches = {
        "mvframe": ours,
        "faiss": with_faiss,
        "usearch": with_usearch,
        "pynndescent": with_pynndescent,
    }
    for name, search in searches.items():
        for effort in EFFORTS if find_spec(name) else ():
            search(x[:6000], effort)
            start = time.perf_counter()
            found = search(x, effort)[:1000]
            seconds = time.perf_counter() - start
            recall = (found[:, :, None] == true[:, None]).any(axis=2).mean()
            table.loc[name, ["seconds", "recall"]] = seconds, recall
            if recall >= table.loc["mvframe", "recall"]:
                break
    show("The 10 nearest of each of 50,000 points", table, 3)
