"""How every inner loop is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(loop: F) -> F:
    """Compile a function on arrays with numba, cached on disk and free of the GIL.

    Run it over row blocks with `parallel_map`: numba's own ``prange`` is not safe under fork and threads.
    """
    # Sums may be reordered, so that they vectorise; infinities and NaN keep their meaning.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "nsz"}}
    try:
        return cast(F, numba.njit(cache=True, **options)(loop))
    except RuntimeError:  # no folder is writable, as in a read-only install
        return cast(F, numba.njit(**options)(loop))
