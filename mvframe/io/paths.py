"""From the paths that a user gives to the files that are read."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from mvframe.io.formats.images import Images, find_images
from mvframe.io.formats.tables import ARFF, Parquet, Text
from mvframe.io.opening import reader_for
from mvframe.io.records import Request
from mvframe.io.source import Reader, Source
from mvframe.parts.spelling import mention

PathLike = str | os.PathLike[str]
Sources = list[tuple[str | None, Path]]  # each path, with its view's name if the user gave one

_NOT_DATA = re.compile(r"[.~].*|readme|licen[cs]e", re.IGNORECASE)


def listed_paths(paths: Iterable[Any]) -> Sources:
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


def view_files(sources: Sources, others: list[Path], request: Request) -> tuple[Sources, Request]:
    """Open a folder that is the only path, and leave out the files of labels and obs, as after a wildcard."""
    if len(sources) == 1 and (files := _files_in(folder := sources[0][1])):
        chosen = request.choose(files, str(folder))
        sources = [(None, files[stem]) for stem in dict.fromkeys([*chosen, request.labels]) if stem in files]
        request = attrs.evolve(request, variables=())
    elif request.variables and all(
        isinstance(data_reader(path), Text | Parquet | ARFF) for _, path in sources
    ):
        raise ValueError(f"Each of these files is one view, so {mention('variables')} has nothing to choose.")
    return [(name, path) for name, path in sources if not any(map(path.samefile, others))] or sources, request


def data_reader(path: Path) -> Reader | None:
    """The reader of a file, or of a folder that is one data set. Any folder could be one of images."""
    _, reader = reader_for(Source(path)) or ("", None)
    return None if isinstance(reader, Images) else reader


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the data files of an ordinary folder by stem, or none if it is a folder of images."""
    if not folder.is_dir() or data_reader(folder):
        return {}
    stems = {path: Source(path).name for path in sorted(folder.iterdir())}
    stems = {
        path: stem for path, stem in stems.items() if not _NOT_DATA.fullmatch(stem) and data_reader(path)
    }
    if len(stems) < 2 and len(find_images(folder)) > 2:
        return {}
    return {path.name if list(stems.values()).count(stem) > 1 else stem: path for path, stem in stems.items()}


def file_and_name(given: PathLike | None) -> tuple[Path | None, str | None]:
    """Split FILE:NAME. Either part may be absent."""
    if given is None:
        return None, None
    text = os.fspath(given)
    for file, name in ((text, None), text.rpartition(":")[::2]):
        if (path := Path(file).expanduser()).suffix and path.exists() and data_reader(path):
            return path, name
    return None, text


def any_file_or_name(given: PathLike | None) -> tuple[Path | None, str | None]:
    """As `file_and_name`, for an option whose file may have any name."""
    return (path, None) if given and (path := Path(given).expanduser()).is_file() else file_and_name(given)
