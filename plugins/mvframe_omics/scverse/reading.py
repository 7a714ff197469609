"""Views from AnnData and MuData: each X, or the layers and obsm entries that the user names."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Output, Source, Table, feature_ids_in, mention, merged_obs
from mvframe_omics.matrices import take_rows
from mvframe_omics.scverse import stores
from mvframe_omics.scverse.stores import element, is_matrix


class _Container:
    """What the three formats share: they hold the same groups."""

    def read(self, source: Source) -> Contents:
        stores.anndata()  # if it is not installed, say that first
        with stores.opened(source.path) as stored, stores.in_todays_layout(stored, source.path) as root:
            if "mod" in root:
                return _of_mudata(root, source)
            entries = _entries(root)
            usual = {source.name: entries["X"]} if "X" in entries else {}
            return _chosen(entries, usual, source, element(root["obs"]))


class H5AD(_Container):
    """An AnnData file. Its X is the view, unless ``variables`` names layers, obsm entries or ``raw``."""

    suffixes: ClassVar = (".h5ad",)

    def writer(self) -> Callable[[Output, Path], None]:
        from mvframe_omics.scverse.writing import write_h5ad  # it needs numba, which reading does not

        stores.anndata()
        return write_h5ad


class H5MU(_Container):
    """A MuData file. Each modality's X is a view, unless ``variables`` names others, such as ``rna:counts``."""

    suffixes: ClassVar = (".h5mu",)

    def writer(self) -> Callable[[Output, Path], None]:
        from mvframe_omics.scverse.writing import write_h5mu

        stores.mudata()
        return write_h5mu


class Zarr(_Container):
    """An AnnData or a MuData in a zarr store."""

    suffixes: ClassVar = ("/",)

    def recognises(self, source: Source) -> bool:
        return stores.is_store(source.path)


@attrs.frozen(eq=False)
class _Entry:
    """A stored matrix, with the stored frames that name its rows and its columns."""

    node: Any
    obs: Any
    var: Any = None

    def table(self, name: str, path: Path) -> Table:
        values, ids = stores.matrix(self.node, path), stores.names_in(self.obs)
        if isinstance(values, pd.DataFrame):
            return Table(name=name, values=values, ids=ids, columns=values.columns)
        var = None if self.var is None else element(self.var)
        columns, feature_ids = (None, None) if var is None else (var.index, feature_ids_in(var))
        if len(ids) != values.shape[0] or (columns is not None and len(columns) != values.shape[1]):
            raise ValueError(f"{self.node.name} does not fit the names of its rows and columns")
        return Table(name=name, values=values, ids=ids, columns=columns, feature_ids=feature_ids)


def _of_mudata(root: Any, source: Source) -> Contents:
    file, stored = source.path.name, root["mod"]
    modalities = {own: stored[own] for own in [*stored.attrs.get("mod-order", ()), *stored] if own in stored}
    if root.attrs.get("axis") == 1 and len(source.variables or modalities) > 1:
        raise ValueError(
            f"{file} has axis=1: its modalities are different samples with the same features, not views of the same "
            f"samples. Join them with anndata.concat and name their origin in {mention('batch')}, or choose one of "
            f"{', '.join(modalities)} with {mention('variables')}."
        )
    usual, entries, notes = {}, {}, []
    for name, modality in modalities.items():
        own = _entries(modality)
        if "X" in own:
            usual[name] = entries[name] = own.pop("X")
        elif not source.variables:
            notes.append(f"{file}: left out {name!r}, which has no X.")
        entries |= {f"{name}:{key}": entry for key, entry in own.items()}
    # A MuData marks the samples of each modality in an obsm entry of that name.
    entries |= {name: entry for name, entry in _entries(root).items() if name not in modalities}
    for name in source.variables:
        full = [key for key in entries if key.endswith(f":{name}") or (key in usual and name == f"{key}:X")]
        if name not in entries and len(full) == 1:
            entries[name] = entries[full[0]]
    shared = element(root["obs"])
    facts = {name: element(modality["obs"]) for name, modality in modalities.items()}
    contents = _chosen(entries, usual, source, _obs(shared, facts, source.labels))
    tables = _in_order(contents.tables, shared.index)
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
    entries: dict[str, _Entry], usual: dict[str, _Entry], source: Source, obs: pd.DataFrame
) -> Contents:
    if not source.is_for_views:
        return Contents(obs=obs)
    chosen = {name: entries[name] for name in source.choose(entries)} if source.variables else usual
    others = ", ".join(name for name, entry in entries.items() if entry not in usual.values())
    note = f"{source.path.name}: {mention('variables')} can also name {others}."
    tables = [entry.table(name, source.path) for name, entry in chosen.items()]
    return Contents(tables=tables, obs=obs, notes=[note] if others and not source.variables else [])


def _entries(group: Any) -> dict[str, _Entry]:
    """X, raw, and the entries of layers, obsm and obsp. A name that is taken gets its slot: obsm/NAME."""
    obs, found = group["obs"], {}
    for name, place, features in (("X", "X", "var"), ("raw", "raw/X", "raw/var")):
        if place in group and is_matrix(group[place]):
            found[name] = _Entry(group[place], obs, group[features])
    for slot, var in (("layers", group["var"]), ("obsm", None), ("obsp", obs)):
        for name in sorted(group[slot]) if slot in group else ():
            if is_matrix(node := group[slot][name]):
                found[f"{slot}/{name}" if name in found else name] = _Entry(node, obs, var)
    return found


def _obs(shared: pd.DataFrame, own: dict[str, pd.DataFrame], labels: str | None) -> pd.DataFrame:
    """The facts of the MuData and of its modalities. A column on which they disagree is MODALITY:COLUMN."""
    if not all(frame.index.is_unique for frame in (shared, *own.values())):
        return pd.DataFrame()  # the views will name the repeated id
    # MuData may keep copies of the modalities' columns under those names.
    copies = [f"{name}:{column}" for name, obs in own.items() for column in obs]
    obs = merged_obs(own, shared.drop(columns=copies, errors="ignore"), shared.index)
    for name, frame in own.items():
        if labels is not None and (column := labels.removeprefix(f"{name}:")) != labels and column in frame:
            obs[labels] = frame[column]
    return obs
