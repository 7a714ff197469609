"""From a researcher's files to Views and labels."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
from numpy.typing import NDArray

from mvframe.compute.arrays import is_sparse
from mvframe.exceptions import ReadingWarning
from mvframe.io import assembly, opening
from mvframe.io.cells import to_labels
from mvframe.io.networks import add_networks
from mvframe.io.opening import PathLike, any_file_or_name, data_reader, file_and_name, read_file
from mvframe.io.orientation import cut_ids, orient
from mvframe.io.records import Caution, Request, Table
from mvframe.io.source import Source
from mvframe.io.tables import Text
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import counted, listing, mention
from mvframe.views import Views


@attrs.frozen(kw_only=True, eq=False)
class Dataset:
    """What `read_views` found.

    Attributes
    ----------
    views : Views
        The views, with samples in rows, and in ``views.obs`` what the files say about the samples.
    labels : ndarray of shape (n_samples,) or None
        One label per row of the views. A sample without one has NaN, or None if the labels are text.
    notes : tuple of str
        Sentences on what was read, each guess made, and the overlap of the ids.
    files : dict
        The path that each view came from, by the view's name.
    options : dict
        The options that say how the files are laid out, with which more files of the kind can be read.
    """

    views: Views
    labels: NDArray[Any] | None
    notes: tuple[str, ...]
    files: Mapping[str, Path] = attrs.Factory(dict)
    options: Mapping[str, Any] = attrs.Factory(dict)


def read_views(
    *paths: PathLike | Sequence[PathLike] | Mapping[str, PathLike],
    labels: PathLike | None = None,
    obs: PathLike | None = None,
    links: PathLike | Sequence[PathLike] | None = None,
    coordinates: PathLike | None = None,
    variables: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    reader: str | None = None,
    orientation: str | None = None,
    id_column: str | int | None = None,
    id_parts: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read views, and labels if there are any, from files.

    Options left as None are guessed, and the guesses are listed in the result's `notes`. Where a guess
    would not be safe, a ValueError says what was found and which option settles it.

    Parameters
    ----------
    *paths : path, list of paths, or dict from view name to path
        Files in any format that has a reader, a folder of them, or a folder of images with a subfolder per class.
    labels : str or path, optional
        A variable, a column of a table or of `obs`, a sheet, a file, or ``"FILE:COLUMN"``.
    obs : path, optional
        A table of facts about the samples, such as site or age, or ``"FILE:SHEET"``. It is joined by id.
    links : str or path, or a list of them, optional
        A network: a file of linked pairs of ids or of a square matrix, a variable or ``obsp`` entry beside the
        views, or ``"FILE:NAME"``.
    coordinates : str or path, optional
        The samples' positions: a file, a variable or ``obsm`` entry, columns of `obs` as ``"x,y"``, or ``"FILE:x,y"``.
    variables : str or list of str, optional
        The variables, sheets, modalities, files of a folder or image descriptors to take as views.
    categories : str or list of str, optional
        The columns that are categories and part of their view, such as sex, or ``"none"``.
    reader : str, optional
        One of ``mvframe.available("reader")``, for files whose name or first lines mislead.
    orientation : {"rows", "columns"}, optional
        Where the samples are.
    id_column : str or int, optional
        The name of the column of ids, its position counted from 0, or ``"none"``.
    id_parts : int, optional
        Cut every id after this many parts: with 3, ``TCGA-AB-1234-01A`` is ``TCGA-AB-1234``.
    sep : str, optional
        The character between cells, or ``"tab"`` or ``"space"``.
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether the tables of views start with a line of column names.
    encoding : str, optional
        The encoding of text files. The default is UTF-8, with or without a byte-order mark.

    Returns
    -------
    Dataset
        The views, the labels and the notes.

    Examples
    --------
    >>> data = read_views("rna.csv", "protein.csv", obs="patients.xlsx", labels="stage")  # doctest: +SKIP
    """
    return read_paths(**locals())


def read_paths(
    paths: Sequence[Any],
    *,
    labels: PathLike | None,
    obs: PathLike | None,
    links: PathLike | Sequence[PathLike] | None,
    coordinates: PathLike | None,
    check: Callable[[list[Table]], None] | None = None,
    **layout: Any,
) -> Dataset:
    """Do the work of `read_views`. ``check`` may refuse the views before they are joined or any warning is given."""
    words(anew=True)
    label_file, label_name = file_and_name(labels)
    obs_file, obs_sheet = any_file_or_name(obs)
    if obs is not None and obs_file is None:
        raise FileNotFoundError(f"{mention('obs')} must be a table, but there is none at {str(obs)!r}.")
    layout = {name: value for name, value in layout.items() if value is not None}
    for name in layout.keys() & {"variables", "categories"}:
        layout[name] = (layout[name],) if isinstance(layout[name], str) else tuple(layout[name])
    if "sep" in layout:
        layout["sep"] = {"tab": "\t", r"\t": "\t", "space": " "}.get(layout["sep"], layout["sep"])
    request = Request(
        labels=label_name if label_file is None else str(label_file),
        obs=None if obs_file is None else obs_file.name,
        obs_sheet=obs_sheet,
        **layout,
    )
    networks = list(map(any_file_or_name, [links] if isinstance(links, str | os.PathLike) else links or ()))
    places = [*networks, any_file_or_name(coordinates)]
    others = list(filter(None, [label_file, None if obs_sheet else obs_file, *(file for file, _ in places)]))
    sources, request = opening.view_files(opening.listed_paths(paths), others, request)
    read = opening.read_files(sources, request)
    files = {table.name: path for table, path in read if table.is_view}
    tables = [table for table, _ in read if table.name not in {name for _, name in places}]
    _check_views(tables, [path for _, path in sources], request)
    # Files about the samples often differ in form from the views, so their layout is always guessed.
    about = attrs.evolve(request, variables=(), reader=None, sep=None, header=None, views=tuple(tables))
    if obs_file is not None:
        tables.insert(0, _read_obs(obs_file, about))
    if label_file is not None:
        tables.append(_read_labels(label_file, attrs.evolve(about, wanted="labels", labels=label_name)))
    else:
        tables += _labels_in_obs(tables, label_name)
    tables = orient(assembly.drop_blank_rows(tables, request), request, one_file=len(sources) == 1)
    if labels is not None and all(table.labels is None for table in tables):
        facts = [name for table in tables if table.obs is not None for name in table.obs]
        raise ValueError(
            f"{mention('labels')} is {str(labels)!r}, but no file, variable or column has that name. "
            + (f"The columns of obs are: {listing(facts, 40)}." if facts else " ".join(request.notes))
        )
    measured = [table for table in tables if table.is_view]
    if not measured:
        raise ValueError(f"{listing(path.name for _, path in sources)} holds labels, and no row of numbers.")
    if check:
        check(measured)
    assembly.check_row_numbers(measured, request)
    assembly.refuse_a_file_per_sample(measured, request)
    views = assembly.join_views(measured, request)
    if request.id_parts and views.has_ids and cut_ids(views.index, request.id_parts) == list(views.index):
        views.id_parts = request.id_parts
    on_disk = [path.name for _, path in sources if path.suffix.lower() == ".zarr"]
    with opening.naming_the_file(listing(on_disk), "zarr") if on_disk else nullcontext():
        summary = _summary(views)  # the first pass over their chunks
    views.obs = assembly.join_obs(tables, views, request)
    add_networks(views, networks, places[-1], [path for _, path in sources], about)
    found = assembly.join_labels(tables, views, request)
    notes = dict.fromkeys(request.notes)
    for note in notes:
        if isinstance(note, Caution):
            warnings.warn(str(note), ReadingWarning, stacklevel=3)
    if all(table.is_turned for table in measured):
        layout["orientation"] = "columns"
    return Dataset(views=views, labels=found, notes=(*summary, *map(str, notes)), files=files, options=layout)


def _check_views(tables: list[Table], paths: list[Path], request: Request) -> None:
    if not any(table.is_view for table in tables):
        is_text = any(isinstance(data_reader(path), Text) for path in paths)
        advice = f"If there is one, set {mention('sep')}, {mention('decimal')} or {mention('categories')}. "
        raise ValueError(
            f"Found no table of numbers in {listing(path.name for path in paths)}. "
            f"{advice if is_text else ''}{' '.join(request.notes)}"
        )
    used = {name for table in tables if isinstance(table.values, pd.DataFrame) for name in table.values}
    if unknown := [name for name in request.categories if name not in {*used, "none"}]:
        raise ValueError(f"{mention('categories')} names {unknown[0]!r}, but no view has such a column.")


def _read_obs(file: Path, request: Request) -> Table:
    sheet, reader = request.obs_sheet, None if data_reader(file) else "text"
    request = attrs.evolve(request, wanted="obs", variables=(sheet,) if sheet else (), reader=reader)
    for table in read_file(Source(file, request)):
        if table.obs is not None and not table.is_view:
            return table
    raise ValueError(f"{file.name} holds no facts about the samples for {mention('obs')}.")


def _read_labels(file: Path, request: Request) -> Table:
    tables = read_file(Source(file, request))
    for table in [*_labels_in_obs(tables, request.labels), *tables]:
        if table.labels is not None:
            return Table.of_labels(table.name, table.labels, table.ids)
    columns = [name for table in tables if table.obs is not None for name in table.obs]
    raise ValueError(
        f"Which column of {file.name} holds the labels? Give {mention('labels')} as FILE:COLUMN. "
        f"Its facts about the samples are: {listing(columns, 40) or 'none'}."
    )


def _labels_in_obs(tables: list[Table], column: str | None) -> list[Table]:
    return [
        Table.of_labels(table.name, to_labels(table.obs[column]), table.ids)
        for table in tables
        if table.obs is not None and column in table.obs
    ]


def _summary(views: Views) -> list[str]:
    lines = [f"{counted(len(views), 'sample')}, {counted(len(views.names), 'view')}."]
    for name, array, present in zip(views.names, views.arrays, views.present.T, strict=True):
        storage = ", sparse" if is_sparse(array) else ""
        gaps = "" if present.all() else f", present in {counted(present.sum(), 'sample')}"
        lines.append(f"View {name!r}: {counted(array.shape[1], 'feature')}{storage}{gaps}.")
    return lines
