"""From a researcher's files to Views and labels."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from numpy.typing import NDArray
from scipy import sparse

from mvframe.io.formats.images import Images, find_images
from mvframe.io.formats.tables import Parquet, Text
from mvframe.io.guessing.assembly import drop_blank_rows, join_labels, join_obs, join_views
from mvframe.io.guessing.orientation import orient
from mvframe.io.guessing.suspicions import check_row_numbers, warn_of_zero_rows
from mvframe.io.guessing.text import to_labels
from mvframe.io.networks import add_networks
from mvframe.io.opening import read_file, reader_for
from mvframe.io.records import Request, Table, listing
from mvframe.io.source import Reader, Source
from mvframe.parts.spelling import mention
from mvframe.views import Views

PathLike = str | os.PathLike[str]
Sources = list[tuple[str | None, Path]]  # each path, with its view's name if the user gave one

_NOT_DATA = re.compile(r"[.~].*|readme|licen[cs]e", re.IGNORECASE)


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
    """

    views: Views
    labels: NDArray[Any] | None
    notes: tuple[str, ...]
    files: Mapping[str, Path] = attrs.Factory(dict)


def read_views(
    *paths: PathLike | Sequence[PathLike] | Mapping[str, PathLike],
    labels: PathLike | None = None,
    obs: PathLike | None = None,
    links: PathLike | Sequence[PathLike] | None = None,
    coordinates: PathLike | None = None,
    variables: str | Sequence[str] | None = None,
    reader: str | None = None,
    orientation: str | None = None,
    id_column: str | int | None = None,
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
    reader : str, optional
        One of ``mvframe.available("reader")``, for files whose name or first lines mislead.
    orientation : {"rows", "columns"}, optional
        Where the samples are.
    id_column : str or int, optional
        The name of the column of ids, its position counted from 0, or ``"none"``.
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
    """
    label_file, label_name = _file_and_name(labels)
    obs_file, obs_sheet = _file_and_name(obs)
    if obs is not None and obs_file is None:
        raise FileNotFoundError(f"{mention('obs')} must be a table, but there is none at {str(obs)!r}.")
    request = Request(
        labels=label_name if label_file is None else str(label_file),
        variables=(variables,) if isinstance(variables, str) else tuple(variables or ()),
        obs=None if obs_file is None else obs_file.name,
        reader=reader,
        orientation=orientation,
        id_column=id_column,
        sep=sep and {"tab": "\t", r"\t": "\t", "space": " "}.get(sep, sep),
        decimal=decimal,
        header=header,
        encoding=encoding,
    )
    networks = [_place(own) for own in ([links] if isinstance(links, str | os.PathLike) else links or ())]
    places = [*networks, _place(coordinates)]
    others = [file for file in (label_file, obs_file, *(file for file, _ in places)) if file]
    sources, request = _view_files(_sources(paths), others, request)
    read = [
        (table, path) for name, path in sources for table in _named(read_file(Source(path, request)), name)
    ]
    files = {table.name: path for table, path in read if table.is_view}
    tables = [table for table, _ in read if table.name not in {name for _, name in places}]
    if not any(table.is_view for table in tables):
        is_text = any(isinstance(_reader(path), Text) for _, path in sources)
        advice = f"If there is one, set {mention('sep')} or {mention('decimal')}. " if is_text else ""
        raise ValueError(
            f"Found no table of numbers in {listing(path.name for _, path in sources)}. "
            f"{advice}{' '.join(request.notes)}"
        )
    # Files about the samples often differ in form from the views, so their layout is always guessed.
    about = attrs.evolve(request, variables=(), reader=None, sep=None, header=None, views=tuple(tables))
    if obs_file is not None:
        sheet = () if obs_sheet is None else (obs_sheet,)
        tables.insert(0, _read_obs(Source(obs_file, attrs.evolve(about, wanted="obs", variables=sheet))))
    if label_file is not None:
        tables.append(
            _read_labels(Source(label_file, attrs.evolve(about, wanted="labels", labels=label_name)))
        )
    else:
        tables += _labels_in_obs(tables, label_name)
    tables = orient(drop_blank_rows(tables, request), request, one_file=len(sources) == 1)
    if labels is not None and all(table.labels is None for table in tables):
        facts = [name for table in tables if table.obs is not None for name in table.obs]
        raise ValueError(
            f"{mention('labels')} is {str(labels)!r}, but no file, variable or column has that name. "
            + (f"The columns of obs are: {listing(facts, 40)}." if facts else " ".join(request.notes))
        )
    check_row_numbers([table for table in tables if table.is_view], request)
    views = join_views([table for table in tables if table.is_view], request)
    warn_of_zero_rows(tables, request)
    views.obs = join_obs(tables, views, request)
    add_networks(views, networks, places[-1], [path for _, path in sources], about)
    found = join_labels(tables, views, request)
    return Dataset(
        views=views, labels=found, notes=(*_summary(views), *dict.fromkeys(request.notes)), files=files
    )


def _sources(paths: Iterable[Any]) -> Sources:
    sources: Sources = []
    for item in paths:
        if isinstance(item, Mapping):
            sources += [(str(name), Path(path).expanduser()) for name, path in item.items()]
        elif isinstance(item, str | os.PathLike):
            sources.append((None, Path(item).expanduser()))
        else:
            sources += [(None, Path(path).expanduser()) for path in item]
    if not sources:
        raise ValueError("Give at least one file to read.")
    if missing := [path for _, path in sources if not path.exists()]:
        raise FileNotFoundError(f"There is no file or folder {str(missing[0])!r}.")
    return sources


def _view_files(sources: Sources, others: list[Path], request: Request) -> tuple[Sources, Request]:
    """Open a folder that is the only path, and leave out the files of labels and obs, as after a wildcard."""
    if len(sources) == 1 and (files := _files_in(folder := sources[0][1])):
        chosen = request.choose(files, str(folder))
        sources = [(None, files[stem]) for stem in dict.fromkeys([*chosen, request.labels]) if stem in files]
        request = attrs.evolve(request, variables=())
    elif request.variables and all(isinstance(_reader(path), Text | Parquet) for _, path in sources):
        raise ValueError(f"Each of these files is one view, so {mention('variables')} has nothing to choose.")
    return [(name, path) for name, path in sources if not any(map(path.samefile, others))] or sources, request


def _reader(path: Path) -> Reader | None:
    """The reader of a file, or of a folder that is one data set. Any folder could be one of images."""
    _, reader = reader_for(Source(path)) or ("", None)
    return None if isinstance(reader, Images) else reader


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the data files of an ordinary folder by stem, or none if it is a folder of images."""
    if not folder.is_dir() or _reader(folder):
        return {}
    stems = {path: Source(path).name for path in sorted(folder.iterdir())}
    stems = {path: stem for path, stem in stems.items() if not _NOT_DATA.fullmatch(stem) and _reader(path)}
    if len(stems) < 2 and len(find_images(folder)) > 2:
        return {}
    return {path.name if list(stems.values()).count(stem) > 1 else stem: path for path, stem in stems.items()}


def _file_and_name(given: PathLike | None) -> tuple[Path | None, str | None]:
    """Split FILE:NAME. Either part may be absent."""
    if given is None:
        return None, None
    text = os.fspath(given)
    for file, name in ((text, None), text.rpartition(":")[::2]):
        if (path := Path(file).expanduser()).suffix and path.exists() and _reader(path):
            return path, name
    return None, text


def _place(given: PathLike | None) -> tuple[Path | None, str | None]:
    return (path, None) if given and (path := Path(given).expanduser()).is_file() else _file_and_name(given)


def _named(tables: list[Table], name: str | None) -> list[Table]:
    if name is None:
        return tables
    several = sum(table.is_view for table in tables) > 1
    return [attrs.evolve(table, name=f"{name}.{table.name}" if several else name) for table in tables]


def _read_obs(source: Source) -> Table:
    for table in read_file(source):
        if table.obs is not None and not table.is_view:
            return table
    raise ValueError(f"{source.path.name} holds no facts about the samples for {mention('obs')}.")


def _read_labels(source: Source) -> Table:
    tables = read_file(source)
    for table in [*_labels_in_obs(tables, source.request.labels), *tables]:
        if table.labels is not None:
            return Table.of_labels(table.name, table.labels, table.ids)
    columns = [name for table in tables if table.obs is not None for name in table.obs]
    raise ValueError(
        f"Which column of {source.path.name} holds the labels? Give {mention('labels')} as FILE:COLUMN. "
        f"Its facts about the samples are: {listing(columns, 40) or 'none'}."
    )


def _labels_in_obs(tables: list[Table], column: str | None) -> list[Table]:
    return [
        Table.of_labels(table.name, to_labels(table.obs[column]), table.ids)
        for table in tables
        if table.obs is not None and column in table.obs
    ]


def _summary(views: Views) -> list[str]:
    lines = [f"{_count(len(views), 'sample')}, {_count(len(views.names), 'view')}."]
    for name, array, present in zip(views.names, views.arrays, views.present.T, strict=True):
        storage = ", sparse" if sparse.issparse(array) else ""
        gaps = "" if present.all() else f", present in {_count(present.sum(), 'sample')}"
        lines.append(f"View {name!r}: {_count(array.shape[1], 'feature')}{storage}{gaps}.")
    return lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
