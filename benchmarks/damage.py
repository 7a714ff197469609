"""Flip a byte of a file, or cut it short, 300 times for each binary format, and count what reading it does.

Run as `python benchmarks/damage.py [NAME ...]`. Half of the flips hit the ends of the file, where the headers are.
"""

import multiprocessing
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import anndata
import mudata
import numpy as np
import pandas as pd
import rdata
import scipy.io
import zarr

import mvframe
from mvframe.compute.arrays import dense

TRIALS = 300
SECONDS_TO_WAIT = 10
X = np.random.default_rng(0).normal(size=(40, 12))
WIDE = np.random.default_rng(1).normal(size=(40, 3000))
FRAME = pd.DataFrame(X).add_prefix("g").rename("s{}".format)
VARIABLES = {"a": X, "b": X[:, :5], "y": np.arange(40) % 3}
CELLS = anndata.AnnData(scipy.sparse.csr_matrix(X * (X > 0)), FRAME[[]].assign(age=1))
WRITERS = {
    "d.npy": lambda path: np.save(path, X),
    "d.npz": lambda path: np.savez(path, **VARIABLES),
    "d.mat": lambda path: scipy.io.savemat(path, VARIABLES, do_compression=True),
    "plain.mat": lambda path: scipy.io.savemat(path, VARIABLES),
    "d.zarr": lambda path: zarr.create_array(str(path), data=X, chunks=(20, 12)),
    "d.parquet": FRAME.to_parquet,
    "d.xlsx": FRAME.to_excel,
    "d.h5ad": lambda path: CELLS.write_h5ad(path, compression="gzip"),
    "d.h5mu": lambda path: mudata.MuData({"rna": CELLS}).write(path, compression="gzip"),
    "d.rds": lambda path: rdata.write_rds(path, FRAME),
    "model.mvf": lambda path: mvframe.save(mvframe.build("pcafc", n_components=5).fit([WIDE, X]), path),
}


def result_of(path: Path) -> object:
    if path.suffix == ".mvf":
        return mvframe.load(path).transform([WIDE, X]).tobytes()
    views = mvframe.read_views(path).views
    return list(views.index), views.columns, [dense(array[:]).tobytes() for array in views.arrays]


def damaged(content: bytes, rng: np.random.Generator) -> bytes:
    at = int(rng.integers(len(content)))
    if rng.random() < 0.25:
        return content[:at]
    if rng.random() < 0.5:
        at = int(rng.integers(-300, 300)) % len(content)
    return content[:at] + bytes([content[at] ^ int(rng.integers(1, 256))]) + content[at + 1 :]


OUTCOMES = ["the same result", "other values", "refused, naming the file", "refused otherwise", "traceback"]


def attempt(path: Path, expected: object) -> None:
    """Exit with the outcome's number, so that a crash of the process is counted too."""
    try:
        outcome = 0 if result_of(path) == expected else 1
    except (ValueError, TypeError) as error:
        outcome = 2 if path.name in str(error) and "\n" not in str(error) else 3
    except BaseException:
        outcome = 4
    sys.exit(outcome)


def main() -> None:
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            WRITERS[name](path := Path(folder, name))
            expected, rng, counts = result_of(path), np.random.default_rng(0), Counter()
            files = [file for file in sorted(path.rglob("*")) if file.is_file()] or [path]
            for trial in range(TRIALS):
                content = (file := files[trial % len(files)]).read_bytes()
                file.write_bytes(damaged(content, rng))
                process = multiprocessing.get_context("fork").Process(target=attempt, args=(path, expected))
                process.start()
                process.join(SECONDS_TO_WAIT)
                process.kill()
                process.join()
                counts[OUTCOMES[process.exitcode] if process.exitcode >= 0 else "crash or hang"] += 1
                file.write_bytes(content)
            print(name, dict(counts), flush=True)


if __name__ == "__main__":
    main()
