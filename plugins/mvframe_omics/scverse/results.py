"""Add results to an .h5ad or .h5mu file where scanpy looks for them, and touch nothing else."""

import warnings
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.exceptions import ResultWarning
from mvframe.numerics import nearest, neighbor_matrix
from mvframe.plugin import Array, Matrix, Output, mention
from mvframe_omics.matrices import take_rows
from mvframe_omics.scverse.stores import anndata, names_in, quietly

_GRAPHS = ("distances", "connectivities")
_DESCRIBED = 2  # samples that a neighbour graph needs
N_NEIGHBORS = 15  # as in scanpy, which counts a sample among its own neighbours
_HALVINGS = 40  # of the range of widths, which leaves ten digits


def add_results(output: Output, path: Path) -> None:
    """Write the results under ``output.key``, in the file's order. Its samples that were not used get NaN."""
    key = output.key
    with h5py.File(path, "r+") as root:
        with quietly():
            obs = anndata().io.read_elem(root["obs"])
        rows = output.rows_of(obs.index)
        columns, elements = _results(output, rows)
        elements |= _loadings(output, root)
        earlier = _earlier(root, key) if output.predicted_view is None else []
        replaced = [place for place in [*earlier, *elements] if place in root]
        replaced += [f"obs/{name}" for name in columns if name in obs]
        has_own_graph = _has_own_graph(root, key)
        stored = [*elements, *(f"obs/{name}" for name in columns)]
        if f"uns/{key}" in elements:
            elements[f"uns/{key}"]["stored"] = stored
        if f"obsp/{key}_distances" in elements and not has_own_graph:
            elements |= _as_usual_graph(elements, key)
        for place in earlier:
            _remove(root, place)
        facts = {name: values for name, values in output.views.obs.items() if not _has_column(root, name)}
        options = compression_of(root)
        with quietly():
            for name, values in (facts | columns).items():
                if f"obs/{name}" not in earlier or name in columns:
                    _write_column(root["obs"], name, values, rows, options)
            for place, value in elements.items():
                _write(root, place, value, options)
    if replaced:
        advice = f"To keep both, give another {mention('key')}."
        warn(path, f"replaces an earlier result of its input: {', '.join(dict.fromkeys(replaced))}. {advice}")
    if f"obsp/{key}_distances" in elements and has_own_graph:
        advice = f"To use mvframe's in scanpy, pass neighbors_key={key!r}."
        warn(path, f"keeps the neighbour graph of its input. {advice}")


def warn(path: Path, sentence: str) -> None:
    warnings.warn(f"{path.name} {sentence}", ResultWarning, stacklevel=3)


def compression_of(root: h5py.Group) -> dict[str, Any]:
    """The options that compress new data as the file's first compressed array is."""

    def filters(name: str, item: Any) -> dict[str, Any] | None:
        if isinstance(item, h5py.Dataset) and item.compression in ("gzip", "lzf"):
            return {"compression": item.compression, "compression_opts": item.compression_opts}
        return None

    return root.visititems(filters) or {}


def _results(output: Output, rows: Array) -> tuple[dict[str, pd.Series], dict[str, Any]]:
    """Return the new columns of obs in the views' order, and the other elements by their place in the file."""
    key, table = output.key, pd.concat(output.frames())
    if output.predicted_view is not None:
        name = f"{key}_{output.predicted_view}".replace("/", "_")
        features = {"features": output.columns, "settings": dict(output.settings)}
        return {}, {f"obsm/{name}": take_rows(table.to_numpy(), rows), f"uns/{name}": features}
    columns, embedding = {}, output.embedding
    if output.has_groups:
        columns = {f"{key}_{name}": values for name, values in table.items()}
        groups = table.iloc[:, 0].astype("category").cat.rename_categories(str)
        columns[f"{key}_{output.columns[0]}"] = groups
    else:
        embedding = table.to_numpy()
    elements: dict[str, Any] = {f"uns/{key}": {"settings": dict(output.settings)}}
    if embedding is not None:
        elements[f"obsm/X_{key}"] = take_rows(embedding, rows)
    used = np.flatnonzero(rows >= 0)
    if embedding is not None and embedding.any() and len(used) > _DESCRIBED:
        spread = sparse.csr_array((np.ones(len(used)), (used, np.arange(len(used)))), (len(rows), len(used)))
        for name, graph in zip(_GRAPHS, _neighbor_graph(embedding[rows[used]]), strict=True):
            elements[f"obsp/{key}_{name}"] = sparse.csr_matrix(spread @ graph @ spread.T)
            elements[f"uns/{key}"][f"{name}_key"] = f"{key}_{name}"
        elements[f"uns/{key}"]["params"] = {
            "n_neighbors": min(N_NEIGHBORS, len(used)),
            "method": "umap",
            "metric": "euclidean",
            "use_rep": f"X_{key}",
        }
    return columns, elements


def _loadings(output: Output, root: h5py.Group) -> dict[str, Array]:
    """Each view's loadings, in the varm of the modality that has its features. The others get NaN."""
    groups = {f"mod/{name}/": own for name, own in root["mod"].items()} if "mod" in root else {"": root}
    found = {}
    for place, group in groups.items():
        features = names_in(group["var"]).astype(str)
        for name, own in output.loadings.items():
            if place in ("", f"mod/{name.partition(':')[0]}/") and own.index.astype(str).isin(features).all():
                found[f"{place}varm/{output.key}_loadings"] = own.rename(str).reindex(features).to_numpy()
                break
    return found


def _earlier(root: h5py.Group, key: str) -> list[str]:
    """The places of an earlier result under this key, which must not outlive it beside the new one."""
    stored = root.get(f"uns/{key}/stored")
    return [] if stored is None else [place for place in stored.asstr()[:] if key in place and place in root]


def _has_own_graph(root: h5py.Group, key: str) -> bool:
    """Whether scanpy's usual graph is taken by anything but an earlier result under this key."""
    is_taken = "uns/neighbors" in root or any(f"obsp/{name}" in root for name in _GRAPHS)
    return is_taken and f"uns/neighbors/{key}" not in root


def _as_usual_graph(elements: dict[str, Any], key: str) -> dict[str, Any]:
    about = {"params": elements[f"uns/{key}"]["params"], key: True}
    about |= {f"{name}_key": name for name in _GRAPHS}
    return {f"obsp/{name}": elements[f"obsp/{key}_{name}"] for name in _GRAPHS} | {"uns/neighbors": about}


def _has_column(root: h5py.Group, name: str) -> bool:
    column = name.rpartition(":")[2]
    modalities = root["mod"].values() if "mod" in root else ()
    return name in root["obs"] or any(column in modality["obs"] for modality in modalities)


def _remove(root: h5py.Group, place: str) -> None:
    del root[place]
    if place.startswith("obs/"):
        obs = root["obs"]
        _list_columns(obs, [name for name in obs.attrs["column-order"] if f"obs/{name}" != place])


def _list_columns(obs: h5py.Group, names: list[str]) -> None:
    obs.attrs["column-order"] = np.array(list(dict.fromkeys(names)), h5py.string_dtype())


def _write_column(
    obs: h5py.Group, name: str, values: pd.Series, rows: Array, options: dict[str, Any]
) -> None:
    """Append a column without rewriting the others."""
    if values.dtype == bool:
        values = values.astype("boolean")  # it can hold the gaps
    column = values.reset_index(drop=True).reindex(rows)
    if not (pd.api.types.is_numeric_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype)):
        column = column.astype(object).map(str, na_action="ignore").astype("category")
    name = name.replace("/", "_")
    stored = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    _write(obs, name, stored, options)
    _list_columns(obs, [*obs.attrs["column-order"], name])


def _write(group: h5py.Group, place: str, value: Any, options: dict[str, Any]) -> None:
    folder, _, name = place.rpartition("/")
    if folder and folder not in group:
        anndata().io.write_elem(group, folder, {})
    anndata().io.write_elem(group[folder] if folder else group, name, value, dataset_kwargs=options)


def _neighbor_graph(embedding: Array) -> tuple[Matrix, Matrix]:
    """Return the distances to each sample's nearest others, and the symmetric strengths of these links.

    A sample's links fade from 1 for the nearest, at the rate that makes them sum to log2(k). Two samples are then
    linked if either is linked to the other (McInnes, Healy and Melville 2018, section 3.1).
    """
    k = min(N_NEIGHBORS, len(embedding))
    index, squared = nearest(np.asarray(embedding, np.float64), k - 1)
    distances = np.sqrt(np.maximum(squared, 0))
    links = neighbor_matrix(index, _faded(distances - distances[:, :1], np.log2(k)))
    return neighbor_matrix(index, distances), sparse.csr_array(links + links.T - links.multiply(links.T))


def _faded(excess: Array, total: float) -> Array:
    excess = excess / np.maximum(excess.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    low, high = np.full((2, len(excess), 1), [[[1e-3]], [[1e3]]])
    for _ in range(_HALVINGS):
        width = np.sqrt(low * high)
        too_wide = np.exp(-excess / width).sum(axis=1, keepdims=True) > total
        low, high = np.where(too_wide, low, width), np.where(too_wide, width, high)
    return np.exp(-excess / high)
