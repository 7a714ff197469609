"""Writing a file whole or not at all."""

import os
import shutil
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
