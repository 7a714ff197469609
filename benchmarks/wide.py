"""KMSA on 500 dense float32 samples of 45,000 and of 450,000 columns, each in a fresh process. Needs Linux or macOS."""

import multiprocessing
import resource
import sys
import time

import numpy as np
import pandas as pd

import mvframe
from common import show


def peak_gb():
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def measure(width):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((500, width), np.float32)
    x[:, : width // 50] += rng.standard_normal((4, width // 50), np.float32)[np.arange(500) % 4]
    mvframe.build("kmsa").fit([x[:, :2000]])
    before, start, cpu = peak_gb(), time.perf_counter(), time.process_time()
    mvframe.build("kmsa").fit_transform([x])
    seconds = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
    return seconds | {"GB beyond the data": peak_gb() - before}


if __name__ == "__main__":
    widths = [45_000, 450_000]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        show("500 samples, by their columns", pd.DataFrame(pool.map(measure, widths, chunksize=1), widths), 2)
