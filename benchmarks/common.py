"""What the benchmarks share: the data sets, scores, timing and tables."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from mvframe.evaluation import clustering_scores
from mvframe.evaluation.contenders import CarefulSpectral, Preparation
from mvframe.numerics import dense
from mvframe.views.schema import as_views

SIX = ["3sources", "BBCSport", "MSRC-v1", "ORL", "100leaves", "handwritten"]
TWELVE = [*SIX, "NGs", "WebKB_203", "Scene15", "Hdigit", "Corel5k_test499", "ORL_gsi_lbp_edh"]


def data_folder(description: str) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with benchmarks/*.npz and files/")
    warnings.simplefilter("ignore")
    return parser.parse_args().data


def run_parts(description: str, *parts) -> None:
    """Call each function with the data folder, or only those named after ``--only``."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with benchmarks/, files/ and omics/")
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only:
        by_name[name](options.data)


def load(folder: Path, name: str, seed: int = 0) -> tuple[list[np.ndarray], np.ndarray]:
    """A data set with shuffled rows: most files are sorted by class."""
    with np.load(folder / "benchmarks" / f"{name}.npz") as file:
        order = np.random.default_rng(seed).permutation(len(file["y"]))
        views = [file[f"X{v}"][order].astype(float) for v in range(len(file.files) - 1)]
        return views, file["y"][order]


def synthetic(n: int, part: int = 0) -> tuple[list[np.ndarray], np.ndarray]:
    """Three 64-column float32 views of ten overlapping classes. Each part has other samples of the same classes."""
    rng = np.random.default_rng(0)
    centres = 0.25 * rng.standard_normal((3, 10, 64), np.float32)
    rng = np.random.default_rng(part) if part else rng
    y = rng.integers(10, size=n)
    return [own[y] + rng.standard_normal((n, 64), np.float32) for own in centres], y


def careful_spectral(views: list[np.ndarray], n_clusters: int, seed: int = 0) -> np.ndarray:
    return CarefulSpectral(n_clusters, seed).fit_predict(as_views(views)[0])


def nemo(views, n_clusters: int, seed: int = 0) -> np.ndarray:
    """imml's NEMO, given the same preparation as careful scikit-learn."""
    from imml.cluster import NEMO

    views = as_views(views)[0]
    prepared = Preparation(random_state=seed).fit(views).each(views)
    frames = [
        pd.DataFrame(np.where(has[:, None], dense(x), np.nan))
        for x, has in zip(prepared, views.present.T, strict=True)
    ]
    return NEMO(n_clusters=n_clusters, random_state=seed).fit_predict(frames)


def splits(y: np.ndarray, repeats: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified splits with 30% of the rows for training."""
    return list(StratifiedShuffleSplit(repeats, train_size=0.3, random_state=0).split(y, y))


def nearest_neighbour_accuracy(z: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    return 100 * KNeighborsClassifier(1).fit(z[train], y[train]).score(z[test], y[test])


def clustering_accuracy(y: np.ndarray, labels: np.ndarray) -> float:
    return 100 * clustering_scores(y, labels)["accuracy"]


def best_seconds(*calls, repeats: int = 5) -> list[float]:
    """The best time of each call after a warm-up, taking turns so that all meet the same noise."""
    seconds = np.empty((repeats + 1, len(calls)))
    for repeat, number in np.ndindex(seconds.shape):
        start = time.perf_counter()
        calls[number]()
        seconds[repeat, number] = time.perf_counter() - start
    return seconds[1:].min(axis=0).tolist()


def show(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)


def on_one_thread(call):
    """Peers are timed this way too, because BLAS threads can slow small problems down."""
    return threadpool_limits.wrap(limits=1)(call)
