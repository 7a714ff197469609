"""A command's files: checked before the work starts, and put in place together or not at all."""

import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path

from mvframe.cli.console import on_stop_signals
from mvframe.io.atomic import written_whole

_NEVER_READ = (".html", ".mvf")


@contextmanager
def staged(*targets: Path | None, inputs: Sequence[Path] = ()) -> Iterator[list[Path | None]]:
    """Yield a scratch path for each target that is not None. They take the targets' place if all goes well."""
    wanted = [target for target in targets if target is not None]
    for one, other in combinations(wanted, 2):
        if _same_file(one, other):
            raise ValueError(f"Two outputs would both be written to {other}. Give each its own name.")
    for target in wanted:
        for source in inputs:
            _protect(source, target)
    with ExitStack() as stack:
        yield [target and _scratch(stack, target) for target in targets]
        with on_stop_signals(signal.SIG_IGN):  # a stop between two renames would leave half of the files
            stack.close()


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
            warnings.warn(f"{target} is in the input folder, so a later run would read it.", stacklevel=2)
    if taken:
        raise ValueError(f"Cannot write {target}: it is one of the inputs. Choose another name.")


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
