"""A command's files: checked before the work starts, and put in place together or not at all."""

import hashlib
import os
import signal
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from mvframe.cli.console import on_stop_signals
from mvframe.exceptions import ReadingWarning
from mvframe.io.atomic import move_into_place, written_whole

_NEVER_READ = (".html", ".mvf")  # so they may lie in a folder of inputs
_EXPORTED = (".csv", ".svg", ".png")

force_option = click.option("--force", is_flag=True, help="Also replace files that mvframe did not write.")


@contextmanager
def staged(
    *targets: Path | None, inputs: Sequence[Path] = (), force: bool = False
) -> Iterator[list[Path | None]]:
    """Yield a scratch path for each target that is not None. They take the targets' place if all goes well.

    An input is never replaced, and any other file only if it is an earlier output, or with ``force``.
    """
    wanted = [target for target in targets if target is not None]
    for one, other in combinations(wanted, 2):
        if _same_file(one, other):
            raise ValueError(f"Two outputs would both be written to {other}. Give each its own name.")
    for target in wanted:
        for source in inputs:
            _protect(source, target)
    _require_replaceable(wanted, force)
    with ExitStack() as stack:
        scratches = [target and _scratch(stack, target) for target in targets]
        yield scratches
        _remember(filter(None, scratches))
        with on_stop_signals(signal.SIG_IGN):  # a stop between two renames would leave half of the files
            stack.close()


@contextmanager
def export_folder(
    folder: Path | None, others: Iterable[Path | None], force: bool = False
) -> Iterator[Path | None]:
    """Yield a scratch folder whose files then move to ``folder``. ``others`` are the inputs and outputs.

    The files' names are known only at the end. So open this inside `staged`, which a refusal then undoes too.
    """
    if folder is None:
        yield None
        return
    if not (folder.is_dir() or (folder.parent.is_dir() and not folder.exists())):
        why = "it is a file" if folder.exists() else f"the folder {folder.parent} does not exist"
        raise ValueError(f"Cannot export to {folder}: {why}.")
    for path in filter(None, others):
        is_at_risk = path.suffix.lower() in _EXPORTED and path.resolve().parent == folder.resolve()
        if is_at_risk or path.resolve() == folder.resolve():
            raise ValueError(
                f"Exporting to {folder} might overwrite {path}. Give --export a folder of its own."
            )
    with TemporaryDirectory(prefix=".mvframe-", dir=folder if folder.is_dir() else folder.parent) as scratch:
        yield Path(scratch)
        targets = {file: folder / file.name for file in Path(scratch).iterdir()}
        _require_replaceable(targets.values(), force)
        _remember(targets)
        folder.mkdir(exist_ok=True)
        for file, target in targets.items():
            move_into_place(file, target)


def require_suffix(path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")


def _require_replaceable(targets: Iterable[Path], force: bool) -> None:
    for target in targets:
        if not force and target.is_file() and target.stat().st_size and not _is_ours(target):
            raise ValueError(
                f"Cannot write {target}: it exists, and is no unchanged output of mvframe. Choose another name, "
                "or give --force to replace it."
            )


def _is_ours(file: Path) -> bool:
    """A table of results can look just like a table of data, so we go by the checksums of what we wrote."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        if "model.json" in archive.namelist() and b'"written_by": "mvframe' in archive.read("model.json"):
            return True  # perhaps saved from Python
    with suppress(OSError, RuntimeError):
        return _receipt(file).exists()
    return False


def _remember(files: Iterable[Path]) -> None:
    with suppress(OSError, RuntimeError):  # without a home to write to, replacing takes --force
        for receipt in map(_receipt, files):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mvframe"


def _receipt(file: Path) -> Path:
    """An empty file in the user's cache, named by the checksum of an output. It tells nothing of the data."""
    with file.open("rb") as stream:
        return cache_folder() / "outputs" / hashlib.file_digest(stream, "sha256").hexdigest()


def _scratch(stack: ExitStack, target: Path) -> Path:
    try:
        return stack.enter_context(written_whole(target))
    except OSError as error:
        if error.strerror is None:
            raise
        raise OSError(f"Cannot write {target}: {error.strerror}.") from error  # not the scratch folder's name


def _protect(source: Path, target: Path) -> None:
    from mvframe.io.writers import suffixes

    taken = _same_file(source, target)
    if source.is_dir() and target.suffix.lower() not in _NEVER_READ:
        folder, place = source.resolve(), target.resolve()
        is_table = target.name.lower().endswith(suffixes())
        # Tables are read from the folder itself; images and zarr chunks also from those inside it.
        taken |= any(_same_file(child, target) for child in source.iterdir())
        taken |= not is_table and place.exists() and folder in place.parents
        if is_table and not taken and place.parent == folder:
            warnings.warn(
                f"{target} is in the input folder, so a later run would read it.",
                ReadingWarning,
                stacklevel=2,
            )
    if taken:
        raise ValueError(f"Cannot write {target}: it is one of the inputs. Choose another name.")


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
