"""Which rows an explanation reads."""

from numbers import Integral
from typing import Any

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.compute.stored import is_sparse
from mvframe.views import Views

_SAMPLED_CELLS = 2**25
_FEWEST_ROWS = 500


def some_rows(n: int, limit: int) -> Array:
    """All of ``range(n)``, or a fixed random choice of ``limit``, ascending."""
    return np.arange(n) if n <= limit else np.sort(np.random.default_rng(0).choice(n, limit, replace=False))


def sampled_rows(views: Views, limit: int) -> Array:
    """Up to ``limit`` rows, and fewer of views so wide that a copy would be large."""
    width = sum(x.shape[1] for x in views.arrays if not is_sparse(x))
    return some_rows(len(views), min(limit, max(_SAMPLED_CELLS // max(width, 1), _FEWEST_ROWS)))


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {value!r}.")
