"""Calls to anndata and mudata, which are optional."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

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
        return mudata().read_h5mu(path) if path.suffix.lower() == ".h5mu" else anndata().read_h5ad(path)


def is_store(path: Path) -> bool:
    """Whether this is a zarr group with the parts of an AnnData or a MuData."""
    is_group = any((path / marker).is_file() for marker in (".zgroup", "zarr.json"))
    return is_group and (path / "obs").is_dir() and (path / "var").is_dir()
