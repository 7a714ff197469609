"""Time `read_views` against `pandas.read_csv`, in processor time and in memory.

Run as `python benchmarks/reading.py` for three long tables, or with `--rows 100 --columns 50000 --tables 1` for a
wide one. It writes up to 330 MB of CSV files to a temporary folder. `--methylation` reads 500 x 450,000 values both
ways round, from 1.4 GB of text.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mvframe import read_views


def with_pandas(paths: list[Path]) -> object:
    return [pd.read_csv(path, index_col=0) for path in paths]


def write_views(folder: Path, rows: int, columns: int, count: int) -> list[Path]:
    """Write tables with the same ids, each in its own order, so that they must be joined."""
    rng = np.random.default_rng(0)
    paths = [folder / f"view{number}_{rows}.csv" for number in range(count)]
    for path in paths:
        ids = pd.Index([f"sample{i}" for i in rng.permutation(rows)], name="id")
        names = [f"{path.stem}_{j}" for j in range(columns)]
        pd.DataFrame(rng.normal(size=(rows, columns)).round(6), ids, names).to_csv(path)
    return paths


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(reader, paths: list[Path]) -> tuple[float, float]:
    """Return the seconds that one call takes, and the megabytes that it adds to the peak."""
    (tiny := paths[0].with_name("tiny.csv")).write_text("id,a\nx,0.5\ny,1.5\n")
    reader([tiny])  # so that imports are not counted
    before, start = peak_bytes(), time.process_time()
    reader(paths)
    return time.process_time() - start, (peak_bytes() - before) / 1e6


def in_new_process(function, *arguments):
    """A process's peak memory never falls, and children inherit it, so all real work gets its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def write_methylation(path: Path, turned: bool) -> None:
    """Beta values with a few gaps. The lines repeat, which costs the reader the same."""
    samples, probes = [f"GSM{i + 1000}" for i in range(500)], [f"cg{j:08}" for j in range(450_000)]
    rows, columns = (probes, samples) if turned else (samples, probes)
    values = np.random.default_rng(0).random((5, len(columns))).round(3)
    lines = [",".join("NA" if value < 0.01 else str(value) for value in row) for row in values.tolist()]
    with path.open("w") as stream:
        stream.write(",".join(["", *columns]) + "\n")
        stream.writelines(f"{name},{lines[i % 5]}\n" for i, name in enumerate(rows))


def methylation() -> None:
    for turned in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_methylation, path := Path(folder, "betas.csv"), turned)
            seconds, megabytes = in_new_process(measure, read_views, [path])
        print(
            f"samples in {'columns' if turned else 'rows'}: {seconds:.0f} s, {megabytes - 1800:.0f} MB beyond the data"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=500)
    parser.add_argument("--tables", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--methylation", action="store_true")
    options = parser.parse_args()
    if options.methylation:
        methylation()
        return
    rows, tenth = options.rows, options.rows // 10

    with tempfile.TemporaryDirectory() as folder:
        large, small = (
            in_new_process(write_views, Path(folder), n, options.columns, options.tables)
            for n in (rows, tenth)
        )
        cases = {
            f"pandas.read_csv, {rows} rows": (with_pandas, large),
            f"read_views, {rows} rows": (read_views, large),
            f"read_views, {tenth} rows": (read_views, small),
        }
        runs = [[in_new_process(measure, *case) for case in cases.values()] for _ in range(options.repeats)]
    medians = np.median(runs, axis=0)
    for name, (seconds, megabytes) in zip(cases, medians, strict=True):
        print(f"{name:<32} {seconds:7.2f} s {megabytes:7.0f} MB")
    pandas, ours, ours_small = medians
    time_growth, memory_growth = ours / ours_small
    print("against pandas: {:.2f} x the time, {:.2f} x the memory (target 1.5)".format(*ours / pandas))
    print(f"ten times the rows: {time_growth:.1f} x the time, {memory_growth:.1f} x the memory (target 12)")


if __name__ == "__main__":
    main()
