"""The method "factors" beside mofapy2 ("fast", float32, 15 factors), on the same prepared views.

    python benchmarks/factors.py ../shared/data [--only planted real speed memory]

All parts but `memory` need mofapy2.
"""

import contextlib
import io
import time

import numpy as np
import pandas as pd
from common import on_one_thread, run_parts, show
from scipy.optimize import linear_sum_assignment
from scipy.stats import zscore

import mvframe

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
