"""The folder of ``--export``: checked before the work starts, and filled only if all goes well."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_EXPORTED = (".csv", ".svg", ".png")


@contextmanager
def export_folder(folder: Path | None, others: Iterable[Path | None]) -> Iterator[Path | None]:
    """Yield a scratch folder whose files then move to ``folder``. ``others`` are the inputs and outputs."""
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
        folder.mkdir(exist_ok=True)
        for file in Path(scratch).iterdir():
            file.replace(folder / file.name)
