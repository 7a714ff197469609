"""Choose the reader of a file, and run it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mvframe.io.guessing.text import to_labels
from mvframe.io.records import Contents, Table, listing
from mvframe.io.source import HasSignature, Reader, Source
from mvframe.parts.registry import registry
from mvframe.parts.spelling import mention


def reader_for(source: Source) -> tuple[str, Reader] | None:
    """Return the name and the reader that claim a file: by signature first, then by the longer suffix."""
    name = source.path.name.lower().removesuffix(".gz")
    endings = (name, "/") if source.path.is_dir() else (name,)
    claims = []
    for entry, kind in registry().loadable("reader"):
        with suppress(Exception):  # a broken reader must not keep the others from their files
            reader = kind()
            fits = [len(suffix) for suffix in reader.suffixes for end in endings if end.endswith(suffix)]
            signed = isinstance(reader, HasSignature)
            if fits and (not signed or reader.recognises(source)):
                claims.append(((signed, max(fits)), (entry.name, reader)))
    return max(claims, key=lambda claim: claim[0])[1] if claims else None


def read_file(source: Source) -> list[Table]:
    """Return the views of a file, and its labels and obs as tables without features."""
    asked, file = source.request.reader, source.path.name
    chosen = (asked, registry().find("reader", asked)()) if asked else reader_for(source)
    if chosen is None:
        raise ValueError(
            f"Cannot read {file}: no reader knows it by its name or its first lines. For a table of text, set "
            f"{mention('reader', 'text')}. The readers are: {listing(_described_readers(), 60)}."
        )
    name, reader = chosen
    with naming_the_file(file, name, is_binary=name != "text" and "\0" in "".join(source.head)):
        contents = reader.read(source)
        if isinstance(reader, HasSignature) and not source.path.name.lower().endswith(f".{name}"):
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
        if type(error) is ValueError and file in str(error):
            raise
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


def _described_readers() -> Iterator[str]:
    loaded = dict(registry().loadable("reader"))
    for entry in registry().entries:
        if entry.kind == "reader":
            ends = "failed to load"
            with suppress(Exception):
                ends = " ".join(loaded[entry]().suffixes).replace("/", "a folder")
            yield f"{entry.name} ({ends})" if ends else entry.name
