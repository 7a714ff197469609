"""From raw CITE-seq counts to clusters, beside scanpy and muon; and what a view's width costs.

Needs scanpy, muon and igraph. Memory is the most that NumPy held at once, above the data.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import mvframe
from common import best_seconds, run_parts, show
from labelled import labelled_set
from mvframe.numerics import nearest


def cells(folder, n=None):
    """cite_pbmc, or ``n`` of its cells drawn with replacement and given Poisson noise."""
    views, y = labelled_set(folder, "cite_pbmc")
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(y)) if n is None else rng.integers(len(y), size=n)
    rna, protein = (sparse.csr_array(x[rows], dtype=np.float32) for x in views.arrays)
    for x in (rna, protein) if n else ():
        x.data[:] = rng.poisson(x.data)
        x.eliminate_zeros()
    return [rna, protein.toarray()], y[rows]


def slesl(views, n_clusters=6):
    return mvframe.build("slesl", n_clusters=n_clusters, random_state=0).fit_predict(views)


def kmsa(views, **options):
    return mvframe.build("kmsa", random_state=0, **options).fit_transform(views)


def scanpy_neighbours(counts):
    import scanpy

    rna = scanpy.AnnData(sparse.csr_matrix(counts, copy=True))
    scanpy.pp.normalize_total(rna)
    scanpy.pp.log1p(rna)
    scanpy.pp.highly_variable_genes(rna, n_top_genes=2000)
    scanpy.pp.pca(rna)
    scanpy.pp.neighbors(rna)
    return rna


def leiden(data):
    import scanpy

    scanpy.tl.leiden(data, flavor="igraph", n_iterations=2)
    return data.obs["leiden"].to_numpy()


def scanpy_clusters(views):
    return leiden(scanpy_neighbours(views[0]))


def muon_clusters(views):
    import muon
    import scanpy

    protein = scanpy.AnnData(views[1].copy())
    muon.prot.pp.clr(protein)
    scanpy.pp.neighbors(protein, use_rep="X")
    both = muon.MuData({"rna": scanpy_neighbours(views[0]), "protein": protein})
    muon.pp.neighbors(both)
    return leiden(scanpy.AnnData(obs=both.obs[[]], obsp=dict(both.obsp), uns=dict(both.uns)))


def peak_gigabytes(call):
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e9, result


def race(title, views, y, contestants, repeats):
    calls = {name: partial(run, views) for name, run in contestants.items()}
    table = pd.DataFrame({"seconds": best_seconds(*calls.values(), repeats=repeats)}, list(calls))
    table["to scanpy"] = table["seconds"] / table.loc["scanpy", "seconds"]
    for name, call in calls.items():
        table.loc[name, "GB"], result = peak_gigabytes(call)
        result, known = result[pd.notna(y)], y[pd.notna(y)]
        if result.ndim == 1:
            table.loc[name, "ARI"] = adjusted_rand_score(known, result)
        else:
            table.loc[name, "purity"] = np.mean(known[nearest(result, 10)[0]] == known[:, None])
    show(title, table, 2)


def small(folder):
    auto = partial(slesl, n_clusters="auto")
    contestants = {"SLESL": slesl, "SLESL auto": auto, "KMSA": kmsa, "scanpy": scanpy_clusters}
    contestants["KMSA, 2,000 variable genes"] = partial(kmsa, scaling__n_variable=2000)
    race("1,372 cells", *cells(folder), contestants, repeats=4)


def large(folder):
    contestants = {"SLESL": slesl, "KMSA": kmsa, "scanpy": scanpy_clusters}
    race("20,000 cells", *cells(folder, 20_000), contestants, repeats=2)


def wnn(folder):
    views, _ = cells(folder, 20_000)
    seconds = pd.Series()
    for name, run in {"SLESL": slesl, "muon": muon_clusters}.items():
        run([x[:9000] for x in views] if name == "SLESL" else [x[:4500] for x in views])  # to compile
        start = time.perf_counter()
        run(views)
        seconds[name] = time.perf_counter() - start
    show("Seconds for 20,000 cells", seconds)


def counts(width, n=5000, per_row=100):
    """Two views with 500,000 values each; a fifth of each row's lie in its class's share of the columns."""
    rng = np.random.default_rng(0)
    y, views = rng.integers(6, size=n), []
    for _ in range(2):
        columns = rng.integers(width, size=(n, per_row))
        columns[:, : per_row // 5] = rng.integers(300, size=(n, per_row // 5)) * 6 + y[:, None]
        values = rng.integers(1, 4, n * per_row).astype(np.float32)
        views.append(sparse.csr_array((values, columns.ravel(), np.arange(n + 1) * per_row), (n, width)))
        views[-1].sum_duplicates()
    return views


def width(folder):
    table = pd.DataFrame()
    for name, run in {"SLESL": slesl, "KMSA": kmsa}.items():
        calls = [partial(run, counts(columns)) for columns in (20_000, 200_000)]
        table.loc[name, ["seconds", "seconds, wider"]] = best_seconds(*calls)
        table.loc[name, ["GB", "GB, wider"]] = [peak_gigabytes(call)[0] for call in calls]
    show("The same number of values in 20,000 and in 200,000 columns", table, 2)


if __name__ == "__main__":
    run_parts(__doc__, small, large, width, wnn)
