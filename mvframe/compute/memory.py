"""The one budget for working memory, and refusing work that cannot fit before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from mvframe.compute.arrays import spans

# Values in one temporary array: 64 MiB. It is no setting, so that where the work is cut, and with that the
# rounding of every sum, depends on the shape alone.
_CHUNK_VALUES = 2**23


def rows_at_once(width: float, least: int = 1) -> int:
    """Return how many rows of ``width`` values one temporary array may hold, and ``least`` if that is more.

    Examples
    --------
    >>> rows_at_once(1024), rows_at_once(10**6, least=200)
    (8192, 200)
    """
    return max(int(_CHUNK_VALUES // max(width, 1)), least)


def chunks(n: int, width: float) -> list[slice]:
    """Cut ``n`` rows of ``width`` values into slices of `rows_at_once`.

    Examples
    --------
    >>> chunks(10_000, 1024)
    [slice(0, 8192, None), slice(8192, 10000, None)]
    """
    return spans(n, rows_at_once(width))


def fits_in_memory(n_values: float) -> bool:
    """Say whether to keep so many values, and not compute them again. No result may depend on the answer.

    They may take a quarter of scikit-learn's ``working_memory``, since a fit keeps a few such things.

    Examples
    --------
    >>> fits_in_memory(10**6), fits_in_memory(10**9)
    (True, False)
    """
    from sklearn import get_config  # here, so that commands which only read start without it

    return 8 * n_values <= get_config()["working_memory"] * 2**20 / 4


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Raise a ValueError with the estimate and the ``advice`` if ``what`` needs more memory than is free.

    Examples
    --------
    >>> require_memory(8 * 1000**2, "A kernel on 1,000 samples", "Fit on a subset.")
    """
    if n_bytes > 8 * _CHUNK_VALUES and n_bytes > (free := _free_bytes()):
        raise ValueError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}"
        )


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container may be allowed less than the machine has
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
