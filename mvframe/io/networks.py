"""Links and coordinates, from a file of their own or from beside the views."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import dense
from mvframe.io.opening import naming_the_file, read_file, reader_for
from mvframe.io.records import Request, Table
from mvframe.io.source import Source
from mvframe.io.tables import Text
from mvframe.parts.spelling import listing, mention
from mvframe.views import Views
from mvframe.views.links import aligned_coordinates, aligned_links

Place = tuple[Path | None, str | None]  # a file, a name within the views' files, or a name within a file


def add_networks(
    views: Views, links: Sequence[Place], coordinates: Place, files: Sequence[Path], request: Request
) -> None:
    """Read the links and the coordinates into ``views``, which came from ``files``."""
    if any(coordinates):
        frame = _coordinates(*coordinates, views, files, request)
        views.coordinates = aligned_coordinates(frame, views.index, views.has_ids)
    networks = {}
    for file, variable in links:
        name = variable or Source(Path(str(file))).name
        if name in networks:
            raise ValueError(f"Two of the {mention('links')} are named {name!r}. Rename one.")
        pairs = _pairs(Source(file, request), views.index) if file and _is_text(file) else None
        table = None if pairs is not None else _table("links", file, variable, files, request)
        networks[name] = pairs if table is None else _network(table, views)
    views.links = aligned_links(networks, views.coordinates, views.index, views.has_ids)
    for name, network in views.links.items():
        request.note(f"Links {name!r}: {network.maximum(network.T).nnz / len(views):.1f} for each sample.")


def _is_text(file: Path) -> bool:
    """A list of pairs may have any suffix, such as .edges or .cites."""
    return isinstance((reader_for(Source(file)) or ("", Text()))[1], Text)


def _table(
    option: str, file: Path | None, name: str | None, files: Sequence[Path], request: Request
) -> Table:
    """The one matrix in ``file``, or the one called ``name`` there or in the first of ``files`` to have it."""
    request = attrs.evolve(request, variables=(name,) if name else (), labels=None, notes=[])
    problem = "there is no such file."
    for path in [file] if file else [path for path in files if not _is_text(path)]:
        try:
            tables = [table for table in read_file(Source(path, request)) if table.is_view]
        except ValueError as error:
            problem = str(error).replace(mention("variables"), mention(option))
            continue
        if len(tables) == 1 and (file or str(name).endswith(tables[0].name.rpartition(":")[2])):
            return tables[0]
        problem = f"{path.name} holds {listing(tables) or 'no matrix'}. Name one as FILE:NAME."
    raise ValueError(f"Cannot read {mention(option, name or str(file))}: {problem}")


def _pairs(source: Source, index: pd.Index) -> pd.DataFrame | None:
    """The two ids, and any weight, on each line of a text file. None if it has more columns."""
    comments = next((count for count, line in enumerate(source.head) if not line.startswith("#")), 0)
    sep = next((mark for mark in "\t,;" if mark in "".join(source.head[comments:][:1])), r"\s+")
    options: dict[str, Any] = {"sep": sep, "header": None, "skiprows": comments, "skipinitialspace": True}
    with naming_the_file(source.path.name, "text"), source.open() as stream:
        if pd.read_csv(stream, nrows=1, **options).shape[1] not in (2, 3):
            return None
        stream.seek(0)
        pairs = pd.read_csv(stream, dtype=str, keep_default_na=False, **options)
        if not pairs.iloc[0, :2].isin(index.map(str)).any():  # a header
            pairs = pairs.iloc[1:]
        return pairs.astype({2: float}) if 2 in pairs else pairs


def _network(table: Table, views: Views) -> Any:
    """The matrix as it is if it has the views' order, and otherwise its linked pairs of ids."""
    if table.ids is None or not views.has_ids:
        return table.values
    columns = table.ids if table.columns is None else pd.Index(table.columns)
    if table.values.shape[1] != len(table) or not columns.isin(table.ids).all():
        raise ValueError(
            f"{mention('links')} needs a square table with the samples' ids along both sides, or two columns of "
            f"ids and an optional one of weights, but found {table}."
        )
    if table.ids.equals(views.index) and columns.equals(views.index):
        return table.values
    cells = sparse.coo_array(table.values)
    return pd.DataFrame({"from": table.ids[cells.row], "to": columns[cells.col], "weight": cells.data})


def _coordinates(
    file: Path | None, name: str | None, views: Views, files: Sequence[Path], request: Request
) -> pd.DataFrame:
    """From the named columns of obs or of a text file, or else from a matrix."""
    facts, columns = views.obs, name.split(",") if name else []
    if file and _is_text(file):
        facts = Source(file, request).guess_obs()
        columns = columns or list(facts)
    elif file or not (len(columns) > 1 or name in facts):
        table = _table("coordinates", file, name, files, request)
        values, is_turned = dense(table.values), len(table) < table.values.shape[1] == len(views)
        return pd.DataFrame(values.T) if is_turned else pd.DataFrame(values, table.ids)
    if lacking := [column for column in columns if column not in facts]:
        raise ValueError(
            f"{mention('coordinates')} names {lacking[0]!r}, but the columns are: {listing(facts, 40)}."
        )
    request.note(f"The coordinates are {listing(columns)}.")
    return facts[columns]
