"""Results in an .h5ad or .h5mu file: first the file with the data, then the results added to it in place."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from mvframe import Views
from mvframe.plugin import Output
from mvframe_omics.matrices import take_rows
from mvframe_omics.scverse.results import add_results, compression_of, warn
from mvframe_omics.scverse.stores import anndata, is_store, load, mudata, quietly


def write_h5ad(output: Output, path: Path) -> None:
    """Keep the first AnnData input as it is, or start with the first view as X. Other views go to obsm."""
    _write(output, path, ".h5ad", _new_h5ad)


def write_h5mu(output: Output, path: Path) -> None:
    """Keep the first MuData input as it is. An AnnData input becomes a modality, and so does any other view."""
    _write(output, path, ".h5mu", _new_h5mu)


def _write(output: Output, path: Path, suffix: str, write_new: Callable[..., None]) -> None:
    base = next((file for file in output.files.values() if _holds(file, suffix)), None)
    added = [name for name in output.views.names if base is None or output.files.get(name) != base]
    if base is not None and not added and _can_be_copied(base):
        shutil.copyfile(base, path)
    else:
        write_new(output, path, base, added)
    add_results(output, path)


def _new_h5ad(output: Output, path: Path, base: Path | None, added: list[str]) -> None:
    views = output.views
    data = _as_anndata(views, added.pop(0), _ids(views), all_rows=True) if base is None else load(base)
    rows = output.rows_of(data.obs_names)
    if unknown := len(views) - len(set(rows) - {-1}):
        advice = "A .h5mu file would keep their results."
        warn(path, f"has no rows for {unknown} samples that its AnnData input lacks. {advice}")
    for name in added:
        data.obsm[_free_name(name, data.obsm, path)] = _as_obsm(views, name, rows, data.obs_names)
    with quietly():
        data.write_h5ad(path, **_compression(base))


def _new_h5mu(output: Output, path: Path, base: Path | None, added: list[str]) -> None:
    data = None if base is None else load(base)
    modalities = {} if data is None else dict(data.mod)
    whole = {name: file for name in added if (file := output.files.get(name)) and _holds(file, ".h5ad")}
    for file in dict.fromkeys(whole.values()):
        name, *others = (name for name in whole if whole[name] == file)
        modalities[_free_name(file.stem if others else name, modalities, path)] = load(file)
    # The ids as the inputs spell them, or a sample would get a second row under its shortened id.
    given = [own for modality in modalities.values() for own in modality.obs_names]
    spelled = dict(zip(output.rows_of(given), given, strict=True))
    ids = pd.Index([spelled.get(row, own) for row, own in enumerate(_ids(output.views))], dtype=object)
    for name in (name for name in added if name not in whole):
        modalities[_free_name(name, modalities, path)] = _as_anndata(output.views, name, ids)
    with quietly():
        _as_mudata(modalities, data).write(path, **_compression(base or next(iter(whole.values()), None)))


def _holds(file: Path, suffix: str) -> bool:
    """Whether an input is of the kind that files with this suffix hold."""
    if is_store(file):
        return (file / "mod").is_dir() == (suffix == ".h5mu")
    return file.suffix.lower() == suffix


def _can_be_copied(file: Path) -> bool:
    """A copy keeps every byte. Zarr stores, and files from before anndata 0.8, are converted instead."""
    if file.is_dir():
        return False
    with h5py.File(file) as root:
        return "encoding-type" in root.attrs


def _compression(file: Path | None) -> dict[str, Any]:
    if file is None or file.is_dir():
        return {"compression": "gzip"}
    with h5py.File(file) as root:
        return compression_of(root)


def _free_name(name: str, taken: Any, path: Path) -> str:
    plain = name.replace("/", "_")  # HDF5 takes a slash for a folder
    free = next(new for new in [plain, *(f"{plain}_{n + 2}" for n in range(len(taken)))] if new not in taken)
    if free != plain:
        warn(path, f"already has {plain!r}, so that view is stored as {free!r}.")
    return free


def _ids(views: Views) -> pd.Index:
    return pd.Index(list(map(str, views.index)), dtype=object)


def _as_anndata(views: Views, name: str, ids: pd.Index, *, all_rows: bool = False) -> Any:
    view = views.names.index(name)
    rows = np.flatnonzero(views.present[:, view] | all_rows)
    features = pd.Index(views.columns[view] or range(views.arrays[view].shape[1])).astype(str).astype(object)
    with quietly():
        samples = pd.DataFrame(index=ids[rows])
        return anndata().AnnData(views.arrays[view][rows, :], obs=samples, var=pd.DataFrame(index=features))


def _as_obsm(views: Views, name: str, rows: Any, ids: pd.Index) -> Any:
    """A view in the order of ``ids``. A sample that lacks it gets NaN, or an empty row if it is sparse."""
    view = views.names.index(name)
    values = take_rows(views.arrays[view][:], np.where(views.present[rows, view], rows, -1))
    columns = views.columns[view] or []
    if not isinstance(values, np.ndarray):
        return values
    # Each column of a frame is an HDF5 dataset, and their names must fit in one attribute.
    is_small = 0 < len(set(columns)) == len(columns) <= 1000 and "/" not in "".join(columns)
    return pd.DataFrame(values, ids, columns) if is_small else values


def _as_mudata(modalities: dict[str, Any], data: Any) -> Any:
    if data is None:
        data = mudata().MuData(modalities)
    else:
        data.mod.update(modalities)
        data.update()
    data.obs = data.obs.convert_dtypes(convert_string=False, convert_integer=False, convert_floating=False)
    return data
