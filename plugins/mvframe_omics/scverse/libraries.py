"""Calls to anndata and mudata, which are optional."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import h5py
import pandas as pd

from mvframe.plugin import require_extra


def anndata() -> ModuleType:
    return require_extra("anndata", "mudata")


def mudata() -> ModuleType:
    return require_extra("mudata", "mudata")


@contextmanager
def quietly() -> Iterator[None]:
    """Their warnings are about their own future and about which program wrote a file."""
    with (
        warnings.catch_warnings(action="ignore"),
        pd.option_context("future.infer_string", False),  # older readers cannot open pandas 3's default text
        anndata().settings.override(allow_write_nullable_strings=True),  # but an input may hold it already
    ):
        yield


def load(path: Path) -> Any:
    """Return the AnnData or the MuData in a file or a zarr store."""
    with quietly():
        if path.is_dir():
            require_extra("zarr", "zarr")
            return mudata().read_zarr(path)
        return _load_h5mu(path) if path.suffix.lower() == ".h5mu" else anndata().read_h5ad(path)


def _load_h5mu(path: Path) -> Any:
    with h5py.File(path) as root:
        unmarked = [group.name for group in root["mod"].values() if "encoding-type" not in group.attrs]
    if not unmarked:
        return mudata().read_h5mu(path)
    # mudata 0.4 fails on modalities that do not say what they are, as in files from before anndata 0.8.
    with TemporaryDirectory() as folder:
        copy = shutil.copyfile(path, Path(folder, path.name))
        with h5py.File(copy, "r+") as root:
            for name in unmarked:
                root[name].attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        return mudata().read_h5mu(copy)


def is_store(path: Path) -> bool:
    """Whether this is a zarr group with the parts of an AnnData or a MuData."""
    is_group = any((path / marker).is_file() for marker in (".zgroup", "zarr.json"))
    return is_group and (path / "obs").is_dir() and (path / "var").is_dir()
