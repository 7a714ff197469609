"""From the paths that a user gives to the files that are read, and their readers."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from traceback import walk_tb
from typing import Any, cast

import attrs

from mvframe.io.cells import to_labels
from mvframe.io.records import Contents, Request, Table
from mvframe.io.source import CanPool, HasSignature, Reader, Source
from mvframe.io.tables import Parquet, Text
from mvframe.io.vocabulary import words
from mvframe.parts.registry import available, registry
from mvframe.parts.spelling import listing, mention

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
    elif request.variables and all(isinstance(data_reader(path), Text | Parquet) for _, path in sources):
        raise ValueError(f"Each of these files is one view, so {mention('variables')} has nothing to choose.")
    return [(name, path) for name, path in sources if not any(map(path.samefile, others))] or sources, request


def data_reader(path: Path) -> Reader | None:
    """The reader of a file, or of a folder that is one data set. Any folder may hold a few images."""
    _, reader = reader_for(Source(path)) or ("", None)
    return None if getattr(reader, "is_last_resort", False) else reader


def _files_in(folder: Path) -> dict[str, Path]:
    """Return the data files of an ordinary folder by stem, or none if it is a folder of images with one table."""
    if not folder.is_dir() or data_reader(folder):
        return {}
    stems = {path: Source(path).name for path in sorted(folder.iterdir())}
    stems = {
        path: stem for path, stem in stems.items() if not _NOT_DATA.fullmatch(stem) and data_reader(path)
    }
    if len(stems) < 2 and reader_for(Source(folder)) and sum(1 for _ in folder.rglob("*.*")) > len(stems) + 2:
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


def reader_for(source: Source) -> tuple[str, Reader] | None:
    """Return the name and the reader that claim a file: by signature first, then by the longer suffix."""
    name = source.path.name.lower().removesuffix(".gz")
    endings = (name, "/") if source.path.is_dir() else (name,)
    claims = []
    for entry, kind in registry().loadable("reader"):
        with suppress(Exception):  # a broken reader must not keep the others from their files
            reader = kind()
            fits = [len(suffix) for suffix in reader.suffixes for end in endings if end.endswith(suffix)]
            rank = not getattr(reader, "is_last_resort", False), isinstance(reader, HasSignature)
            if fits:
                claims.append(((*rank, max(fits)), entry.name, reader))
    for _, title, reader in sorted(claims, key=lambda claim: claim[0], reverse=True):
        with suppress(Exception):
            if not isinstance(reader, HasSignature) or reader.recognises(source):
                return title, reader
    return None


def read_files(sources: Sources, request: Request) -> list[tuple[Table, Path]]:
    """Read each file. Those of one format that pools samples are read together, unless they are named apart."""
    groups: dict[object, tuple[str | None, tuple[str, Reader], list[Source]]] = {}
    for position, (name, path) in enumerate(sources):
        chosen = _chosen_reader(source := Source(path, request))
        key = (name, chosen[0]) if isinstance(chosen[1], CanPool) else position
        groups.setdefault(key, (name, chosen, []))[2].append(source)
    found = []
    for name, chosen, files in groups.values():
        tables = _read(*chosen, files)
        several = sum(table.is_view for table in tables) > 1
        for table in tables:
            title = table.name if name is None else f"{name}.{table.name}" if several else name
            found.append((attrs.evolve(table, name=title), files[0].path))
    return found


def read_file(source: Source) -> list[Table]:
    """Return the views of a file, and its labels and obs as tables without features."""
    return _read(*_chosen_reader(source), [source])


def _chosen_reader(source: Source) -> tuple[str, Reader]:
    asked, file = source.request.reader, source.path.name
    if chosen := (asked, registry().find("reader", asked)()) if asked else reader_for(source):
        return chosen
    if source.path.is_dir():
        inside = listing(sorted(path.name for path in source.path.iterdir()), 3) or "nothing"
        raise ValueError(
            f"Cannot read the folder {source.path}, which holds {inside}: it is no data set of a known format. "
            "Tables in a folder are read if it is the only path."
        )
    if way := words().conversions.get(Path(file.lower().removesuffix(".gz")).suffix):
        raise ValueError(f"Cannot read {file}: it is {way}.")
    as_text = "" if _is_binary(source) else f" For a plain table of text, set {mention('reader', 'text')}."
    raise ValueError(
        f"Cannot read {file}: no reader knows it by its name or its first lines.{as_text} "
        f"The readers are: {listing(available('reader'), 60)}."
    )


def _is_binary(source: Source) -> bool:
    return "\0" in "".join(source.head)


def _read(name: str, reader: Reader, sources: list[Source]) -> list[Table]:
    source, file = sources[0], sources[0].path.name
    with naming_the_file(file, name, is_binary=name != "text" and _is_binary(source)):
        pools = len(sources) > 1 and isinstance(reader, CanPool)
        contents = cast(CanPool, reader).pool(sources) if pools else reader.read(source)
        if isinstance(reader, HasSignature) and not file.lower().endswith(f".{name}"):
            source.request.note(f"{file}: read as {name}.")
        source.request.notes.extend(contents.notes)
        return [*contents.tables, *_annotation(contents, source)]


@contextmanager
def naming_the_file(file: str, reader: str, *, is_binary: bool = True) -> Iterator[None]:
    """Turn any failure to read into one line. A library may raise anything when the bytes are wrong."""
    try:
        yield
    except (ImportError, PermissionError, Warning, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # libraries written in Rust fail with no Exception
        *_, (frame, _) = walk_tb(error.__traceback__)
        is_explained = frame.f_globals["__name__"].startswith("mvframe") and str(error).endswith(".")
        if type(error) is ValueError and file in str(error):
            raise
        if type(error) is ValueError and is_explained:
            raise ValueError(f"Cannot read {file}: {error}") from error
        reason = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        if isinstance(error, UnicodeError) and not is_binary:
            raise ValueError(
                f"{file} cannot be decoded ({reason}). Save it as UTF-8, or give its {mention('encoding')}, "
                "such as cp1252 or utf-16."
            ) from error
        raise ValueError(f"{file} is damaged, or the {reader} reader cannot read it: {reason}.") from error


def _annotation(contents: Contents, source: Source) -> list[Table]:
    if contents.obs is None or contents.obs.columns.empty:
        return []
    obs = Table.of_obs(source.path.name, contents.obs)
    if contents.labels is None or source.request.labels is not None:
        return [obs]
    return [obs, Table.of_labels(obs.name, to_labels(contents.obs[contents.labels]), obs.ids)]
