"""Feature-barcode matrices from 10x Genomics' Cell Ranger, and from tools that imitate them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Contents, Source, Table, listing
from mvframe_omics.matrices import checked, names_apart, readable_names

_VIEW_NAMES = {"Gene Expression": "rna", "Antibody Capture": "protein", "Peaks": "atac"}
_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
_FILTERED = "filtered_feature_bc_matrix"
_USUAL_NAME = re.compile(
    r"[_.-]?((filtered|raw)_(feature|gene|peak)_bc_)?matri(x|ces)(_h5)?(\.mtx(\.gz)?|\.h5)?$|\.h5$"
)
_FEATURE_FILES = ("features.tsv", "genes.tsv", "peaks.bed")


class _Runs:
    """A reader of runs, which become one view if there are several."""

    def runs(self, path: Path) -> list[Path]:
        """The matrices at a path."""
        raise NotImplementedError

    def parse(self, matrix: Path) -> list[Table]:
        """A table for each type of feature."""
        raise NotImplementedError

    def recognises(self, source: Source) -> bool:
        return bool(self.runs(source.path))

    def read(self, source: Source) -> Contents:
        return self.pool([source])

    def pool(self, sources: list[Source]) -> Contents:
        """Runs with the same types of features are different cells, even where their barcodes are equal."""
        runs = {matrix: self.parse(matrix) for source in sources for matrix in self.runs(source.path)}
        tables = [table for own in runs.values() for table in own]
        names = list(dict.fromkeys(table.name for table in tables))
        chosen = sources[0].choose(names)
        if len(names) == len(tables):
            return Contents(tables=[tables[names.index(name)] for name in chosen])
        titles = dict(zip(names_apart(map(Path.absolute, runs), _USUAL_NAME), runs.values(), strict=False))
        if not titles:
            file = next(iter(runs)).name
            raise ValueError(f"{file} and another matrix are of the same run. Give the filtered one alone.")
        cells = {f"{run}_{barcode}": run for run, own in titles.items() for barcode in pd.Index(own[0].ids)}
        views = ({run: t for run, own in titles.items() for t in own if t.name == name} for name in chosen)
        obs = pd.DataFrame({"run": pd.Categorical(list(cells.values()))}, list(cells))
        note = f"Joined the runs {listing(titles)}: each cell's id starts with its run, which is also in obs."
        return Contents(tables=list(map(_stacked, views)), obs=obs, notes=[note])


class MatrixMarket(_Runs):
    """A 10x folder, its matrix.mtx, or a folder of runs. Each feature type is a view."""

    suffixes: ClassVar = ("/", "matrix.mtx")

    def runs(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        if own := _matrices(path):
            return own
        folders = filter(Path.is_dir, sorted(path.iterdir()))
        nested = [matrix for folder in folders for matrix in _matrices(folder)]
        is_of_one_run = any(matrix.parent.name.startswith("raw") for matrix in nested)
        return nested if len(nested) > 1 and not is_of_one_run else []

    def parse(self, matrix: Path) -> list[Table]:
        from scipy.io import mmread

        barcodes = _listed(_beside(matrix, ["barcodes.tsv"]))[0]
        feature_file = _beside(matrix, _FEATURE_FILES, may_be_shared=True)
        features = _listed(feature_file)
        if ".bed" in feature_file.suffixes:
            peaks = features[0] + ":" + features[1] + "-" + features[2]
            features = pd.DataFrame({0: peaks, 1: peaks, 2: "Peaks"})
        values = sparse.csr_array(mmread(matrix, spmatrix=False).T)
        if values.shape != (len(barcodes), len(features)):
            raise ValueError(
                f"{matrix.name} has {values.shape[1]} rows and {values.shape[0]} columns, but the files beside it "
                f"list {len(features)} features and {len(barcodes)} barcodes."
            )
        types = features.get(2, ["Gene Expression"] * len(features))
        return _by_type(values, barcodes, features[0], features.get(1, features[0]), types)


class HDF5(_Runs):
    """A 10x .h5 file. Each feature type is a view, or each genome in files from before Cell Ranger 3."""

    suffixes: ClassVar = (".h5",)

    def runs(self, path: Path) -> list[Path]:
        import h5py

        with suppress(Exception), h5py.File(path) as root:
            return [path] if _groups(root) else []
        return [path]  # so that reading says what is damaged

    def parse(self, matrix: Path) -> list[Table]:
        import h5py

        with h5py.File(matrix) as root:
            groups = _groups(root)
            return [table for name in groups for table in _from_group(root[name], name if groups[1:] else "")]


def _matrices(folder: Path) -> list[Path]:
    """Those in a folder, or where Cell Ranger puts the filtered one below it."""
    for place in (folder, folder / _FILTERED, folder / "outs" / _FILTERED):
        files = sorted(place.iterdir()) if place.is_dir() else []
        found = {match[1]: file for file in files if (match := _MATRIX.fullmatch(file.name))}
        if visible := [file for prefix, file in found.items() if not prefix.startswith(".")]:
            return visible
    return []


def _beside(matrix: Path, names: Sequence[str], may_be_shared: bool = False) -> Path:
    """GEO puts a prefix, such as GSM123_, before a sample's files, and may list the features once for all."""
    prefix = matrix.name.rpartition("matrix.mtx")[0]
    ends = [f"{name}{end}" for name in names for end in (".gz", "")]
    for path in (matrix.with_name(f"{prefix}{end}") for end in ends):
        if path.is_file():
            return path
    others = [path for end in ends for path in matrix.parent.glob(f"*{end}")]
    if may_be_shared and len(others) == 1:
        return others[0]
    raise ValueError(
        f"Cannot read {matrix.parent.name}/{matrix.name}: there is no {prefix}{names[0]} beside it."
    )


def _stacked(runs: dict[str, Table]) -> Table:
    (first_run, first), *others = runs.items()
    for run, table in others:
        if table.feature_ids != first.feature_ids:
            raise ValueError(
                f"The runs {first_run} and {run} do not have the same features of {first.name!r}. Count them with one "
                "reference. If they are views of the same cells, give each as NAME=PATH."
            )
    ids = [f"{run}_{barcode}" for run, table in runs.items() for barcode in pd.Index(table.ids)]
    values = sparse.vstack([table.values for table in runs.values()], "csr")
    return attrs.evolve(first, values=values, ids=ids)


def _listed(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", header=None, dtype=object, keep_default_na=False)


def _groups(root: Any) -> list[str]:
    return [name for name, group in root.items() if hasattr(group, "keys") and "barcodes" in group]


def _from_group(group: Any, genome: str) -> list[Table]:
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
            feature_ids=own["id"],
        )
        for kind, own in features.groupby("type", sort=False)
    ]
