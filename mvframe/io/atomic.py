"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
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
        scratch.replace(target)
