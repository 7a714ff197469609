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
import zarr
from matplotlib.figure import Figure

from common import clustering_accuracy, nearest_neighbour_accuracy, show, synthetic
from contestants import OURS, PEERS

SIZES = (2_000, 20_000, 200_000)
MILLION = 10**6
PEER_BYTES = 16 * 10**9
PATIENCE = 30  # seconds, after which a peer has given out


def measure(name, n, folder, answer):
    warnings.simplefilter("ignore")
    if name in PEERS:  # so that one which needs too much fails alone
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    run = (OURS | PEERS)[name]
    run(*synthetic(6000 if name in OURS else 300))
    views, y = make_data(n, folder)
    answer.put("ready")
    start = time.perf_counter()
    result = run(views, y)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    rows = np.arange(min(n, 10_000))
    accuracy = (
        clustering_accuracy(y, result)
        if result.ndim == 1
        else nearest_neighbour_accuracy(result, y, rows[::2], rows[1::2])
    )
    answer.put({"seconds": seconds, "GB": peak / 1e9, "accuracy": accuracy})


def make_data(n, folder):
    if folder:
        return [zarr.open_array(folder / f"{v}.zarr") for v in range(3)], np.load(folder / "y.npy")
    return synthetic(n)


def write_stores(n, folder):
    """A million rows at a time, so that this needs little memory."""
    stores = [
        zarr.create_array(
            folder / f"{v}.zarr", shape=(n, 64), chunks=(4096, 64), dtype="f4", compressors=None
        )
        for v in range(3)
    ]
    labels = []
    for start in range(0, n, MILLION):
        views, y = synthetic(MILLION, part=start // MILLION)
        labels.append(y)
        for store, x in zip(stores, views, strict=True):
            store[start : start + MILLION] = x
    np.save(folder / "y.npy", np.concatenate(labels).astype(np.int8))


def in_fresh_process(name, n, folder=None):
    """The measurements, or {} if the method is not installed, fails or runs out of patience."""
    context = multiprocessing.get_context("spawn")
    answer = context.Queue()
    process = context.Process(target=measure, args=(name, n, folder, answer))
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


def from_disk(n, names):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.get_context("spawn").Process(target=write_stores, args=(n, Path(folder)))
        writer.start()
        writer.join()
        rows = {name: in_fresh_process(name, n, Path(folder)) for name in names}
    show(f"{n:,} samples in zarr stores", pd.DataFrame(rows).T, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="scaling.png")
    parser.add_argument("--only", choices=["sizes", "million", "ten-million"])
    arguments = parser.parse_args()
    parts = {
        "sizes": lambda: against_n(arguments.plot),
        "million": lambda: from_disk(MILLION, ["kmsa pca", "kmsa lpp", "slesl"]),
        "ten-million": lambda: from_disk(10 * MILLION, ["kmsa pca", "slesl"]),
    }
    for title, part in parts.items():
        if arguments.only in (None, title):
            part()
