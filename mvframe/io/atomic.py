"""Writing a file whole or not at all, and checking that an archive is whole."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def written_whole(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move it into place only if the block ends without error."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
    with TemporaryDirectory(prefix=".mvframe-", dir=target.parent) as folder:
        scratch = Path(folder) / Path(path).name
        yield scratch
        move_into_place(scratch, target)


def move_into_place(scratch: Path, target: Path) -> None:
    """Replace ``target``, and keep who may read it: results about patients are often closed to others."""
    if target.exists():
        with suppress(PermissionError, AttributeError):  # a group that we are not in; Windows
            os.chown(scratch, -1, target.stat().st_gid)
        shutil.copymode(target, scratch)
    scratch.replace(target)


def verify_members(path: str | PathLike[str]) -> None:
    """Check every member's checksum, if this is an archive. A library that stops early never reaches it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"its member {damaged} fails the checksum")
