"""The method "factors" beside mofapy2 ("fast", float32, 15 factors), on the same prepared views.

    python benchmarks/factors.py ../shared/data [--only memory planted real speed]

All parts but `memory` need mofapy2.
"""

import contextlib
import io
import multiprocessing
import resource
import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import zscore

import mvframe
from common import on_one_thread, run_parts, show

# Which of three views each planted factor belongs to.
ACTIVE = np.array([[1, 1, 1], [1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]).T


def plant(n, widths, seed=0):
    """Eight factors, each on a tenth of the features of its views, under noise of unequal size."""
    rng = np.random.default_rng(seed)
    z, views = rng.standard_normal((n, 8)), []
    for width, active in zip(widths, ACTIVE, strict=True):
        w = rng.standard_normal((width, 8)) * (rng.random((width, 8)) < 0.1) * active
        views.append(z @ w.T + rng.standard_normal((n, width)) * rng.uniform(0.7, 1.5, width))
    return views, z


def prepared(views):
    return [zscore(np.asarray(x, float), nan_policy="omit") for x in views]


def real_views(folder):
    layers = ["methylation", "mirna", "rna"]
    sets = {
        "breast_tcga": mvframe.read_views(folder / "omics/breast_tcga.h5mu").views,
        "TCGA_LGG": mvframe.read_views(folder / "files/TCGA_LGG_csv", variables=layers).views,
    }
    for name, views in sets.items():
        order = np.random.default_rng(0).permutation(len(views))
        pairs = zip(views.arrays, views.present.T, strict=True)
        yield name, prepared(np.where(has[:, None], x, np.nan)[order] for x, has in pairs)


def mofa(views):
    """Its factors and loadings, ordered by variance explained."""
    from mofapy2.run.entry_point import entry_point

    with contextlib.redirect_stdout(io.StringIO()):
        entry = entry_point()
        entry.set_data_options(use_float32=True)
        entry.set_data_matrix([[x.copy()] for x in views], likelihoods=["gaussian"] * len(views))
        entry.set_model_options(factors=15, spikeslab_weights=True, ard_weights=True)
        entry.set_train_options(convergence_mode="fast", seed=0, quiet=True)
        entry.build()
        entry.run()
        order = np.argsort(-np.sum(entry.model.calculate_variance_explained()[0], axis=0))
    nodes = entry.model.nodes
    return nodes["Z"].getExpectation()[:, order], [w[:, order] for w in nodes["W"].getExpectation()]


def ours(views):
    model = mvframe.build("factors").fit(views)
    return model.transform(views), [own.to_numpy() for own in model.loadings_.values()]


def timed(method, views):
    """Factors, loadings and CPU seconds on one thread."""
    start = time.process_time()
    return *on_one_thread(method)(views), time.process_time() - start


def match(truth, found):
    """The mean correlation of each true factor with one of its own among those found."""
    k = truth.shape[1]
    correlations = np.nan_to_num(np.abs(np.corrcoef(truth.T, found.T)[:k, k:]))
    return correlations[linear_sum_assignment(-correlations)].sum() / k


def planted(folder):
    rows, rng = [], np.random.default_rng(0)
    for seed in range(3):
        both, z = plant(400, (2000, 1000, 100), seed)
        views, new = prepared(x[:200] for x in both), prepared(x[200:] for x in both)
        model = mvframe.build("factors").fit(views)
        gaps = [np.where(rng.random(x.shape) < 0.2, np.nan, x) for x in views]
        absent = [
            np.where((np.arange(200) < 40)[:, None] & (v == seed), np.nan, x) for v, x in enumerate(views)
        ]
        rows.append(
            {
                "mofapy2": match(z[:200], mofa(views)[0]),
                "factors": match(z[:200], model.transform(views)),
                "new samples": match(z[200:], model.transform(new)),
                "20% gaps": match(z[:200], ours(gaps)[0]),
                "20% of a view": match(z[:200], ours(absent)[0]),
                "kept": model.n_components_,
                "kept in noise": ours([rng.standard_normal(x.shape) for x in views])[0].shape[1],
            }
        )
    show("Correlation with 8 planted factors, 200 x 3,100", pd.DataFrame(rows), 3)


def real(folder):
    for name, views in real_views(folder):
        ours(views)
        results, rows = {"mofapy2": timed(mofa, views), "factors": timed(ours, views)}, {}
        for method, (z, loadings, seconds) in results.items():
            shares = [
                1 - np.nansum((x - z @ w.T) ** 2) / np.nansum(x**2)
                for x, w in zip(views, loadings, strict=True)
            ]
            first_five = match(results["mofapy2"][0][:, :5], z)
            rows[method] = [z.shape[1], *shares, first_five, seconds]
        columns = ["factors", "view 1", "view 2", "view 3", "match with mofapy2's first five", "seconds"]
        show(f"{name}: variance explained", pd.DataFrame.from_dict(rows, "index", columns=columns), 3)


def speed(folder):
    ours(prepared(plant(100, (200, 100, 50))[0]))
    for n, widths in ((200, (2000, 1000, 100)), (1000, (3000, 1000, 200))):
        views = prepared(plant(n, widths)[0])
        seconds = pd.Series({"mofapy2": timed(mofa, views)[2], "factors": timed(ours, views)[2]})
        show(f"CPU seconds, {n:,} x {sum(widths):,}", seconds, 2)


def sparse_cells(n=20_000, widths=(20_000, 2000, 200)):
    """Counts with planted factors, of which about a twentieth are not zero."""
    rng = np.random.default_rng(0)
    z, views = rng.standard_normal((n, 8)).astype(np.float32), []
    for width, active in zip(widths, ACTIVE, strict=True):
        w = (0.5 * rng.standard_normal((width, 8)) * (rng.random((width, 8)) < 0.1) * active).astype(
            np.float32
        )
        level = rng.normal(-4 if width > 200 else 1, 1.5, width).astype(np.float32)
        parts = (rng.poisson(np.exp(level + own @ w.T)).astype(np.float32) for own in np.array_split(z, 40))
        views.append(sparse.vstack([sparse.csr_array(own) for own in parts], format="csr"))
    return views, z


def measured(kind):
    views, z = sparse_cells() if kind == "20,000 sparse cells" else plant(1000, (30_000, 19_000, 1000))
    found, _, seconds = timed(ours, views)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "GB, with the data": peak / 1e9,
        "seconds": seconds,
        "kept": found.shape[1],
        "match": match(z, found),
    }


def memory(folder):
    kinds = ["1,000 x 50,000 dense", "20,000 sparse cells"]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        show("Each in a fresh process", pd.DataFrame(pool.map(measured, kinds, chunksize=1), kinds), 2)


if __name__ == "__main__":
    run_parts(__doc__, memory, planted, real, speed)
