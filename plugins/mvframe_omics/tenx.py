"""Feature-barcode matrices from 10x Genomics' Cell Ranger, and from tools that imitate them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import attrs
import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.matrices import checked, readable_names

_VIEW_NAMES = {"Gene Expression": "rna", "Antibody Capture": "protein", "Peaks": "atac"}
_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
_FEATURE_FILES = ("features.tsv", "genes.tsv", "peaks.bed")


@attrs.frozen
class MatrixMarket:
    """A 10x folder, or its matrix.mtx with the barcodes and features beside it. Each feature type is a view."""

    suffixes: ClassVar = ("/", "matrix.mtx")

    def recognises(self, source: Source) -> bool:
        return bool(_matrices(source.path))

    def read(self, source: Source) -> Contents:
        matrix, *others = _matrices(source.path)
        if others:
            raise ValueError(
                f"{source.path.name} holds {len(others) + 1} matrices, such as {matrix.name} and {others[0].name}. "
                "Give one of these files. To pool runs, join them with anndata.concat and save one .h5ad file."
            )
        barcodes = _listed(_beside(matrix, ["barcodes.tsv"], source))[0]
        feature_file = _beside(matrix, _FEATURE_FILES, source)
        features = _listed(feature_file)
        if ".bed" in feature_file.suffixes:
            peaks = features[0] + ":" + features[1] + "-" + features[2]
            features = pd.DataFrame({0: peaks, 1: peaks, 2: "Peaks"})
        values = sparse.csr_array(io.mmread(matrix, spmatrix=False).T)
        if values.shape != (len(barcodes), len(features)):
            raise ValueError(
                f"{source.path.name} lists {len(features)} features and {len(barcodes)} barcodes, but its matrix "
                f"has {values.shape[1]} rows and {values.shape[0]} columns."
            )
        types = features.get(2, ["Gene Expression"] * len(features))
        return _chosen(_by_type(values, barcodes, features[0], features.get(1, features[0]), types), source)


@attrs.frozen
class HDF5:
    """A 10x .h5 file. Each feature type is a view, or each genome in files from before Cell Ranger 3."""

    suffixes: ClassVar = (".h5",)

    def recognises(self, source: Source) -> bool:
        try:
            with h5py.File(source.path) as root:
                return bool(_groups(root))
        except Exception:
            return True  # so that reading says what is damaged

    def read(self, source: Source) -> Contents:
        with h5py.File(source.path) as root:
            groups = _groups(root)
            tables = [
                table for name in groups for table in _from_group(root[name], name if groups[1:] else "")
            ]
        return _chosen(tables, source)


def _matrices(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    found = {match[1]: file for file in files if (match := _MATRIX.fullmatch(file.name))}
    return [file for prefix, file in found.items() if not prefix.startswith(".")]


def _beside(matrix: Path, names: Sequence[str], source: Source) -> Path:
    """GEO puts the same prefix, such as GSM123_, before each of a sample's three files."""
    prefix = matrix.name.rpartition("matrix.mtx")[0]
    for path in (matrix.with_name(f"{prefix}{name}{end}") for name in names for end in (".gz", "")):
        if path.is_file():
            return path
    raise ValueError(f"Cannot read {source.path.name}: there is no {prefix}{names[0]} beside {matrix.name}.")


def _listed(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", header=None, dtype=object, keep_default_na=False)


def _groups(root: h5py.File) -> list[str]:
    return [name for name, group in root.items() if isinstance(group, h5py.Group) and "barcodes" in group]


def _from_group(group: h5py.Group, genome: str) -> list[Table]:
    def texts(name: str) -> list[str]:
        return list(group[name].asstr("utf-8")[:])

    parts = tuple(group[part][:] for part in ("data", "indices", "indptr"))
    values = checked(sparse.csr_array(parts, tuple(group["shape"][:][::-1])))
    if "features" in group:
        ids, symbols, types = (texts(f"features/{field}") for field in ("id", "name", "feature_type"))
    else:
        ids, symbols = texts("genes"), texts("gene_names")
        types = [genome or "Gene Expression"] * len(ids)
    return _by_type(values, texts("barcodes"), ids, symbols, types)


def _by_type(values: Any, barcodes: Any, ids: Any, symbols: Any, types: Any) -> list[Table]:
    features = pd.DataFrame({"id": list(ids), "symbol": list(symbols), "type": list(types)})
    return [
        Table(
            name=_VIEW_NAMES.get(kind, kind.lower().removesuffix(" capture").replace(" ", "_")),
            values=values if len(own) == values.shape[1] else values[:, np.asarray(own.index)],
            ids=barcodes,
            columns=readable_names(own["symbol"], own["id"]),
        )
        for kind, own in features.groupby("type", sort=False)
    ]


def _chosen(tables: list[Table], source: Source) -> Contents:
    by_name = {table.name: table for table in tables}
    return Contents(tables=[by_name[name] for name in source.choose(by_name)])
