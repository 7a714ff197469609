"""NumPy, zarr and MuData files."""

import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.io.cells import to_labels, to_text
from mvframe.io.extras import require
from mvframe.io.records import Request, Table

MAP_ABOVE_BYTES = 16 * 2**20


def load_numpy(path: Path) -> dict[str, Any]:
    """Return the arrays of a .npz file by name, or that of a .npy file under the file's name."""
    try:
        large = path.stat().st_size > MAP_ABOVE_BYTES
        stored = np.load(path, mmap_mode="r" if large else None, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return {path.stem: stored}
        with stored:
            if {"format", "shape", "data"} <= set(stored):
                return {path.stem: sparse.load_npz(path)}
            return dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path.name} is damaged, or holds pickled Python objects, which could run code and are never "
            "loaded. Save each view as its own array of numbers, and text as arrays of str."
        ) from error


def load_zarr(path: Path) -> dict[str, Any]:
    """Open an array, or the arrays of a group. Only vectors, which may be labels, are read now."""
    zarr = require("zarr", "zarr")
    store = zarr.open(str(path), mode="r")
    arrays = {path.stem: store} if isinstance(store, zarr.Array) else dict(sorted(store.arrays()))
    return {name: array[:] if array.ndim == 1 else array for name, array in arrays.items()}


def read_mudata(path: Path, request: Request) -> list[Table]:
    mudata = require("mudata", "mudata")
    try:
        # Its warnings are about its own future, and about which program wrote the file.
        with warnings.catch_warnings(action="ignore"):
            data = mudata.read_h5mu(path)
    except (OSError, KeyError, ValueError) as error:
        raise ValueError(f"{path.name} is damaged, or is not a MuData file: {error}.") from error
    tables = []
    for name in request.choose(data.mod, path.name):
        modality = data.mod[name]
        if modality.X is None:
            request.note(f"{path.name}: left out {name!r}, which has no X.")
            continue
        ids, columns = to_text(modality.obs_names), list(modality.var_names)
        tables.append(Table(name=name, values=modality.X, ids=ids, columns=columns, rows_are="settled"))
    annotations: list[pd.DataFrame] = [data.obs, *(modality.obs for modality in data.mod.values())]
    return tables + [
        Table.of_labels(path.name, to_labels(obs[request.labels]), to_text(obs.index))
        for obs in annotations
        if request.labels in obs
    ]
