"""Refusing work that cannot fit in memory, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise a ValueError with the estimate and the ``advice`` if ``what`` needs more memory than is free."""
    if n_bytes > 2**27 and n_bytes > (free := _free_bytes()):
        raise ValueError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container may be allowed less than the machine has
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
