"""Views from AnnData and MuData: each X, or the layers and obsm entries that the user names."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Output, Source, Table, mention, merged_obs
from mvframe_omics.matrices import checked, take_rows
from mvframe_omics.scverse.libraries import anndata, is_mudata, is_store, load, mudata
from mvframe_omics.scverse.writing import write_h5ad, write_h5mu


@attrs.frozen
class H5AD:
    """An AnnData file. Its X is the view, unless ``variables`` names layers, obsm entries or ``raw``."""

    suffixes: ClassVar = (".h5ad",)

    def read(self, source: Source) -> Contents:
        return _contents(source)

    def writer(self) -> Callable[[Output, Path], None]:
        anndata()
        return write_h5ad


@attrs.frozen
class H5MU:
    """A MuData file. Each modality's X is a view, unless ``variables`` names others, such as ``rna:counts``."""

    suffixes: ClassVar = (".h5mu",)

    def read(self, source: Source) -> Contents:
        return _contents(source)

    def writer(self) -> Callable[[Output, Path], None]:
        mudata()
        return write_h5mu


@attrs.frozen
class Zarr:
    """An AnnData or a MuData in a zarr store."""

    suffixes: ClassVar = ("/",)

    def recognises(self, source: Source) -> bool:
        return is_store(source.path)

    def read(self, source: Source) -> Contents:
        return _contents(source)


@attrs.frozen(eq=False)
class _Entry:
    """A matrix with a row for each of the samples ``ids``."""

    values: Any
    ids: pd.Index
    columns: pd.Index | None

    def table(self, name: str) -> Table:
        if isinstance(self.values, pd.DataFrame):
            return Table(name=name, values=self.values.to_numpy(), ids=self.ids, columns=self.values.columns)
        return Table(name=name, values=checked(self.values), ids=self.ids, columns=self.columns)


def _contents(source: Source) -> Contents:
    data = load(source.path)
    if is_mudata(data):
        return _of_mudata(data, source)
    entries = _matrices(data) | _annotations(data, taken=_matrices(data))
    usual = {source.name: entries["X"]} if "X" in entries else {}
    return _chosen(entries, usual, source, data.obs, shown=["X"])


def _of_mudata(data: Any, source: Source) -> Contents:
    file = source.path.name
    if data.axis == 1 and len(source.variables or data.mod) > 1:
        raise ValueError(
            f"{file} has axis=1: its modalities are different samples with the same features, not views of the same "
            f"samples. Join them with anndata.concat and name their origin in {mention('batch')}, or choose one of "
            f"{', '.join(data.mod)} with {mention('variables')}."
        )
    usual, entries, notes = {}, {}, []
    for name, modality in data.mod.items():
        own = _matrices(modality) | _annotations(modality, taken=_matrices(modality))
        if "X" in own:
            usual[name] = entries[name] = own.pop("X")
        elif not source.variables:
            notes.append(f"{file}: left out {name!r}, which has no X.")
        entries |= {f"{name}:{key}": entry for key, entry in own.items()}
    # A MuData marks the samples of each modality in an obsm entry of that name.
    entries |= {name: entry for name, entry in _annotations(data).items() if name not in data.mod}
    for name in source.variables:
        if name not in entries and len(full := [key for key in entries if key.endswith(f":{name}")]) == 1:
            entries[name] = entries[full[0]]
    contents = _chosen(entries, usual, source, _obs(data, source.labels), shown=list(usual))
    tables = _in_order(contents.tables, data.obs_names)
    return attrs.evolve(contents, tables=tables, notes=[*notes, *contents.notes])


def _in_order(tables: Sequence[Table], order: pd.Index) -> Sequence[Table]:
    """Give the views the MuData's own order of samples, where joining them would give another."""
    ids = [pd.Index(table.ids) for table in tables]
    if not (ids and all(own.is_unique for own in ids)):
        return tables
    joined = ids[0].append(ids[1:]).unique()
    order = order.intersection(joined, sort=False)
    if order.equals(joined) or len(order) < len(joined):
        return tables
    positions = [own.get_indexer(order) for own in ids]
    return [
        attrs.evolve(table, values=take_rows(table.values, rows), ids=order, present=rows >= 0)
        for table, rows in zip(tables, positions, strict=True)
    ]


def _chosen(
    entries: dict[str, _Entry], usual: dict[str, _Entry], source: Source, obs: pd.DataFrame, shown: list[str]
) -> Contents:
    if source.variables:
        return Contents(tables=[entries[name].table(name) for name in source.choose(entries)], obs=obs)
    others = ", ".join(name for name in entries if name not in shown)
    notes = [f"{source.path.name}: {mention('variables')} can also name {others}."] if others else []
    return Contents(tables=[entry.table(name) for name, entry in usual.items()], obs=obs, notes=notes)


def _matrices(data: Any) -> dict[str, _Entry]:
    layers = {"X": data.X} | {name: layer for name, layer in data.layers.items() if name is not None}
    found = {name: _Entry(x, data.obs_names, data.var_names) for name, x in layers.items() if x is not None}
    if data.raw is not None and data.raw.X is not None:
        found.setdefault("raw", _Entry(data.raw.X, data.obs_names, data.raw.var_names))
    return found


def _annotations(data: Any, taken: Any = ()) -> dict[str, _Entry]:
    """The entries of obsm and obsp. One that shares its name with a layer is called obsm/NAME."""
    found: dict[str, _Entry] = {}
    for slot, entries, columns in (("obsm", data.obsm, None), ("obsp", data.obsp, data.obs_names)):
        for name, values in entries.items():
            if values.ndim == 2:
                key = f"{slot}/{name}" if name in taken or name in found else name
                found[key] = _Entry(values, data.obs_names, columns)
    return found


def _obs(data: Any, labels: str | None) -> pd.DataFrame:
    """The facts of the MuData and of its modalities. A column on which they disagree is MODALITY:COLUMN."""
    own = {name: modality.obs for name, modality in data.mod.items()}
    if not data.obs_names.is_unique:
        return pd.DataFrame()  # the views will name the repeated id
    # MuData may keep copies of the modalities' columns under those names.
    copies = [f"{name}:{column}" for name, obs in own.items() for column in obs]
    obs = merged_obs(own, data.obs.drop(columns=copies, errors="ignore"), data.obs_names)
    for name, frame in own.items():
        if labels is not None and (column := labels.removeprefix(f"{name}:")) != labels and column in frame:
            obs[labels] = frame[column]
    return obs
