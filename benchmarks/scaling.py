"""Time and peak memory against the number of samples, beside every peer that is installed.

Each measurement is a fresh process that first warms up on a small sample. Needs Linux or macOS.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse

from common import clustering_accuracy, nearest_neighbour_accuracy, show, synthetic
from contestants import OURS, PEERS

SIZES = (2_000, 20_000, 200_000)
PEER_BYTES = 16 * 10**9
PATIENCE = 100  # seconds, after which a peer has given out


def measure(name, n, form, options, answer):
    warnings.simplefilter("ignore")
    if name in PEERS:  # so that one which needs too much fails alone
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    run = (OURS | PEERS)[name]
    run(*synthetic(6000 if name in OURS else 300))
    views, y = make_data(n, form)
    answer.put("ready")
    start = time.perf_counter()
    result = run(views, y, **options)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rows = np.arange(min(n, 10_000))
    accuracy = (
        clustering_accuracy(y, result)
        if result.ndim == 1
        else nearest_neighbour_accuracy(result, y, rows[::2], rows[1::2])
    )
    answer.put({"seconds": seconds, "GB": peak / 1e9, "accuracy": accuracy})


def make_data(n, form):
    if isinstance(form, Path):
        return [np.load(form / f"{v}.npy", mmap_mode="r") for v in range(3)], np.load(form / "y.npy")
    if form == "sparse":
        return sparse_counts(n)
    views, y = synthetic(n)
    return [x.astype(form, copy=False) for x in views], y


def sparse_counts(n, width=20_000, words=200):
    """Three views, 1% filled; a tenth of each row's words come from its class's share of the vocabulary."""
    rng = np.random.default_rng(0)
    y, views = rng.integers(10, size=n), []
    for _ in range(3):
        columns = rng.integers(width, size=(n, words), dtype=np.int32)
        columns[:, : words // 10] = columns[:, : words // 10] // 10 * 10 + y[:, None]
        starts = np.arange(n + 1, dtype=np.int32) * words
        views.append(sparse.csr_array((np.ones(n * words, np.float32), columns.ravel(), starts), (n, width)))
        views[-1].sum_duplicates()
    return views, y


def write_memmaps(n, folder):
    views, y = synthetic(n)
    for name, array in {**dict(enumerate(views)), "y": y}.items():
        np.save(folder / f"{name}.npy", array)


def in_fresh_process(name, n, form="float32", **options):
    """The measurements, or {} if the method is not installed, fails or runs out of patience."""
    context = multiprocessing.get_context("spawn")
    answer = context.Queue()
    process = context.Process(target=measure, args=(name, n, form, options, answer))
    process.start()
    while process.is_alive() and answer.empty():
        time.sleep(0.1)
    process.join(PATIENCE if name in PEERS else None)
    process.kill()
    return [answer.get(), answer.get()][1] if process.exitcode == 0 else {}


def against_n(plot):
    rows = []
    for name in OURS | PEERS:
        for n in SIZES:
            if not (result := in_fresh_process(name, n)):
                break
            rows.append({"method": name, "n": n, **result})
    table = pd.DataFrame(rows).pivot_table(index="method", columns="n", sort=False)
    for quantity in ("seconds", "GB"):
        table[quantity, "ratio"] = table[quantity, SIZES[2]] / table[quantity, SIZES[1]]
    show(
        "Three float32 views of 64 columns; ratio is 200,000 against 20,000",
        table[["seconds", "GB", "accuracy"]],
        2,
    )
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    for name, seconds in table["seconds"][list(SIZES)].iterrows():
        ax.loglog(SIZES, seconds, "o-" if name in OURS else "x--", label=name)
    ax.set(xlabel="samples", ylabel="seconds")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(plot, dpi=100)


def large():
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_memmaps, args=(10**6, Path(folder))
        )
        writer.start()
        writer.join()
        for name in ("kmsa pca", "kmsa lpp", "slesl"):
            rows["1,000,000 from memory maps", name] = in_fresh_process(name, 10**6, Path(folder))
    for name in ("kmsa pca", "kmsa lpp"):
        rows["50,000 in float64", name] = in_fresh_process(name, 50_000, "float64")
    for name in ("kmsa pca", "slesl"):
        rows["sparse, 3 x 100,000 x 20,000", name] = in_fresh_process(name, 100_000, "sparse")
    rows["200,000", "slesl, learning on all"] = in_fresh_process("slesl", 200_000, max_samples=200_000)
    show("Large inputs", pd.DataFrame(rows).T, 2)


def cores():
    runs = [
        {"method": name, "n_jobs": jobs, "seconds": in_fresh_process(name, SIZES[2], n_jobs=jobs)["seconds"]}
        for name in OURS
        for jobs in (1, 2, 1, 2)  # taking turns, so that both meet the same noise
    ]
    table = pd.DataFrame(runs).pivot_table("seconds", "method", "n_jobs", "min", sort=False)
    show("Seconds at 200,000 samples by n_jobs", table.assign(speedup=table[1] / table[2]), 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="scaling.png")
    parser.add_argument("--only", choices=["sizes", "large", "cores"])
    arguments = parser.parse_args()
    for title, part in {"sizes": lambda: against_n(arguments.plot), "large": large, "cores": cores}.items():
        if arguments.only in (None, title):
            part()
