"""From a researcher's files to Views and labels."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs
from numpy.typing import NDArray
from scipy import sparse

from mvframe.io import delimited, stores
from mvframe.io.assembly import drop_blank_rows, join_labels, join_views
from mvframe.io.columns import to_table
from mvframe.io.image_folder import find_images, read_images
from mvframe.io.label_variables import to_label_table
from mvframe.io.matlab import load_matlab
from mvframe.io.orientation import orient
from mvframe.io.records import Request, Table, listing, option
from mvframe.io.suspicions import check_row_numbers, warn_of_zero_rows
from mvframe.io.variables import to_tables
from mvframe.views import Views

PathLike = str | os.PathLike[str]

_SHEET_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt", ".dat"], delimited.read_text),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], delimited.read_excel),
    **dict.fromkeys([".parquet", ".pq"], delimited.read_parquet),
}
_VARIABLE_LOADERS = {
    ".mat": load_matlab,
    ".npz": stores.load_numpy,
    ".npy": stores.load_numpy,
    ".zarr": stores.load_zarr,
}
_ONE_TABLE = (delimited.read_text, delimited.read_parquet)
_SUFFIXES = [*_SHEET_READERS, *_VARIABLE_LOADERS, ".h5mu"]
_NOT_DATA = re.compile(r"[.~].*|readme|licen[cs]e", re.IGNORECASE)


@attrs.frozen(kw_only=True, eq=False)
class Dataset:
    """What `read_views` found.

    Attributes
    ----------
    views : Views
        The views, with samples in rows.
    labels : ndarray of shape (n_samples,) or None
        One label per row of the views. A sample without one has NaN, or None if the labels are text.
    notes : tuple of str
        Sentences on what was read, each guess made, and the overlap of the ids.
    """

    views: Views
    labels: NDArray[Any] | None
    notes: tuple[str, ...]


def read_views(
    *paths: PathLike | Sequence[PathLike] | Mapping[str, PathLike],
    labels: PathLike | None = None,
    variables: str | Sequence[str] | None = None,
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
        MATLAB, NumPy, zarr, delimited text, Excel, Parquet or MuData files, a folder of them, or a folder of
        images with a subfolder per class.
    labels : str or path, optional
        A variable, a column, a sheet, a file, or ``"FILE:COLUMN"``.
    variables : str or list of str, optional
        The variables, sheets, modalities, files of a folder or image descriptors to take as views.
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
    label_file, label_name = _label_source(labels)
    request = Request(
        labels=label_name if label_file is None else str(label_file),
        variables=(variables,) if isinstance(variables, str) else tuple(variables or ()),
        orientation=orientation,
        id_column=id_column,
        sep=sep and {"tab": "\t", r"\t": "\t", "space": " "}.get(sep, sep),
        decimal=decimal,
        header=header,
        encoding=encoding,
    )
    sources = _sources(paths)
    if len(sources) == 1 and _is_folder(folder := sources[0][1]) and (files := _files_in(folder)):
        chosen = request.choose(files, str(folder))
        sources = [(None, files[stem]) for stem in dict.fromkeys([*chosen, request.labels]) if stem in files]
        request = attrs.evolve(request, variables=())
    elif request.variables and all(_SHEET_READERS.get(_suffix(path)) in _ONE_TABLE for _, path in sources):
        raise ValueError(f"Each of these files is one view, so {option('variables')} has nothing to choose.")
    if label_file is not None:  # as when a wildcard takes in the file of labels
        sources = [source for source in sources if not source[1].samefile(label_file)] or sources

    tables = [table for name, path in sources for table in _read(path, name, request)]
    if not any(table.is_view for table in tables):
        is_text = any(_suffix(path) in _SHEET_READERS for _, path in sources)
        advice = f"If there is one, set {option('sep')} or {option('decimal')}. " if is_text else ""
        raise ValueError(
            f"Found no table of numbers in {listing(path.name for _, path in sources)}. "
            f"{advice}{' '.join(request.notes)}"
        )
    if label_file is not None:
        tables.append(_read_labels(label_file, tables, attrs.evolve(request, labels=label_name)))
    tables = orient(drop_blank_rows(tables, request), request, one_file=len(sources) == 1)
    if labels is not None and all(table.labels is None for table in tables):
        raise ValueError(
            f"{option('labels')} is {str(labels)!r}, but no file, variable or column has that name. "
            + " ".join(request.notes)
        )
    check_row_numbers([table for table in tables if table.is_view], request)
    views = join_views([table for table in tables if table.is_view], request)
    warn_of_zero_rows(tables, request)
    found = join_labels(tables, views, request)
    return Dataset(views=views, labels=found, notes=(*_summary(views), *request.notes))


def _sources(paths: Iterable[Any]) -> list[tuple[str | None, Path]]:
    """Flatten the arguments to pairs of a view's name, if the user gave one, and its path."""
    sources: list[tuple[str | None, Path]] = []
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


def _label_source(labels: PathLike | None) -> tuple[Path | None, str | None]:
    """Split `labels` into a file and a name in it. Either may be absent."""
    if labels is None:
        return None, None
    text = os.fspath(labels)
    for file, name in ((text, None), text.rpartition(":")[::2]):
        path = Path(file).expanduser()
        if _suffix(path) in _SUFFIXES and path.exists():
            return path, name
    return None, text


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _is_folder(path: Path) -> bool:
    return path.is_dir() and _suffix(path) != ".zarr"


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the folder's data files by stem, or none if it is a folder of images."""
    files = [
        path
        for path in sorted(folder.iterdir())
        if _suffix(path) in _SUFFIXES and not _NOT_DATA.fullmatch(_stem(path))
    ]
    if len(files) < 2 and len(find_images(folder)) > 2:
        return {}
    stems = [_stem(path) for path in files]
    return {
        path.name if stems.count(stem) > 1 else stem: path for stem, path in zip(stems, files, strict=True)
    }


def _read(path: Path, name: str | None, request: Request) -> list[Table]:
    suffix, stem = _suffix(path), _stem(path)
    if _is_folder(path):
        tables = read_images(path, request)
    elif suffix in _SHEET_READERS:
        sheets = _SHEET_READERS[suffix](path, stem, request)
        tables = [table for sheet in sheets if (table := to_table(sheet, request)) is not None]
    elif suffix in _VARIABLE_LOADERS:
        tables = to_tables(_VARIABLE_LOADERS[suffix](path), stem, path.name, request)
    elif suffix == ".h5mu":
        tables = stores.read_mudata(path, request)
    else:
        raise ValueError(
            f"Cannot read {path.name}: its name must end in {listing(_SUFFIXES, 20)}. For images, give their folder."
        )
    if name is None:
        return tables
    several = sum(table.is_view for table in tables) > 1
    return [attrs.evolve(table, name=f"{name}.{table.name}" if several else name) for table in tables]


def _read_labels(path: Path, tables: list[Table], request: Request) -> Table:
    suffix = _suffix(path)
    if suffix in _VARIABLE_LOADERS:
        return to_label_table(_VARIABLE_LOADERS[suffix](path), path.name, request)
    if suffix not in _SHEET_READERS:
        raise ValueError(f"To take labels from {path.name}, give {option('labels')} as the name of a column.")

    # Files of labels often differ in form from the views, so their layout is always guessed.
    def attempt(header: bool | None) -> tuple[delimited.Sheet, Table, list[str]]:
        own = attrs.evolve(request, variables=(), sep=None, header=header, notes=[])
        sheets = _SHEET_READERS[suffix](path, path.name, own)
        sheet = max(sheets, key=lambda sheet: own.labels in (sheet.name, *(sheet.names or ())))
        if sheet.names is None and len(sheet.frame) == 1:  # all on one line, as MATLAB writes a row vector
            sheet = attrs.evolve(sheet, frame=sheet.frame.T)
        return sheet, cast(Table, to_table(sheet, own, labels_only=True)), own.notes

    sheet, table, notes = attempt(None)
    if sheet.names and _starts_with_a_sample(sheet.names[0], table, tables):
        sheet, table, notes = attempt(False)
    request.notes.extend(notes)
    return table


def _starts_with_a_sample(first_cell: str, labels: Table, tables: list[Table]) -> bool:
    """Whether what looked like the header of a file of labels is the only sample of its class."""
    if labels.ids is None:
        sizes = {size for table in tables for size in table.values.shape}
        unique_text = labels.labels is not None and labels.labels.dtype == object
        return unique_text and len(labels) not in sizes and len(labels) + 1 in sizes
    return any(table.ids is not None and first_cell in table.ids for table in tables)


def _summary(views: Views) -> list[str]:
    lines = [f"{_count(len(views), 'sample')}, {_count(len(views.names), 'view')}."]
    for name, array, present in zip(views.names, views.arrays, views.present.T, strict=True):
        storage = ", sparse" if sparse.issparse(array) else ""
        gaps = "" if present.all() else f", present in {_count(present.sum(), 'sample')}"
        lines.append(f"View {name!r}: {_count(array.shape[1], 'feature')}{storage}{gaps}.")
    return lines


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
