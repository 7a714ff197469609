"""Where the time goes on one core, and how near the matrix products come to this machine's BLAS rate."""

import cProfile
import pstats

import numpy as np
import pandas as pd

from common import best_seconds, on_one_thread, show, synthetic
from contestants import OURS
from mvframe.kernels.exponential import RBF
from mvframe.numerics import cross_moments, nearest
from mvframe.plugin import KernelFeatures, Rows, View

# Stages that do not contain each other, as (file, function).
KMSA_STAGES = {
    "scaling": ("preprocessor.py", "fit"),
    "neighbours": ("neighbors.py", "nearest"),
    "fitting features": ("kernel_features.py", "fit"),
    "features and their products": ("moments.py", "gather"),
    "solver": ("solving.py", "solve"),
    "transform": ("estimator.py", "transform"),
}
SLESL_STAGES = {
    "scaling": ("preprocessor.py", "fit"),
    "latent spaces": ("latent.py", "of"),
    "solver": ("solving.py", "solve"),
    "pacing": ("pacing.py", "paced_weights"),
    "affinity": ("affinity.py", "consensus_affinity"),
    "spectral step": ("spectral.py", "partition"),
    "assigning the rest": ("extending.py", "extend"),
}


def profile(name, n):
    profiler = cProfile.Profile()
    profiler.runcall(OURS[name], *synthetic(n), n_jobs=1)
    stats = pstats.Stats(profiler)
    seconds = {
        stage: sum(
            row[3]
            for (path, _, function), row in stats.stats.items()
            if path.endswith(file) and function == wanted
        )
        for stage, (file, wanted) in (SLESL_STAGES if name == "slesl" else KMSA_STAGES).items()
    }
    return seconds | {"total": stats.total_tt}


def product_rates(n=40_960, q=512):
    x, square = synthetic(n)[0][0], np.ones((3000, 3000), np.float32)
    features = KernelFeatures.fit(
        RBF(), View(name="x", x=Rows.of(x), width=64, y=None, rng=np.random.default_rng(0)), q
    )
    rows = Rows.of(x).map(features)
    cached = rows.cache()
    work = {
        "BLAS, float32": (2 * 3000**3, lambda: square @ square),
        "kernel features": (2 * n * q * (64 + q), rows.collect),
        "F'F of three views": (n * (3 * q) ** 2, lambda: cross_moments([cached] * 3, np.ones((n, 3), bool))),
        "products of a neighbour search": (2 * n * 4096 * 64, lambda: nearest(x[:4096], 10, queries=x)),
    }
    rates = pd.Series(
        {name: flops / 1e9 / best_seconds(on_one_thread(call))[0] for name, (flops, call) in work.items()}
    )
    show("One core", pd.DataFrame({"GFLOP/s": rates, "% of BLAS": 100 * rates / rates.iloc[0]}), 0)


if __name__ == "__main__":
    for name in ("kmsa pca", "kmsa lpp", "slesl"):
        OURS[name](*synthetic(6000))
        show(
            f"{name}: seconds on one core",
            pd.DataFrame({n: profile(name, n) for n in (2_000, 20_000, 200_000)}),
            2,
        )
    product_rates()
