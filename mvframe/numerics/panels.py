"""Sparse products with many vectors, a panel of them at a time."""

import math
from collections.abc import Callable

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.compute.threads import parallel_map

_PANEL_COLUMNS = 36


def by_panels(product: Callable[[Array], Array], vectors: Array) -> Array:
    """A panel stays in the cache, and panels share out the cores with no partial sums to add."""
    n_panels = 2 * math.ceil(vectors.shape[1] / (2 * _PANEL_COLUMNS))  # even and equal, so that no core waits
    panels = np.array_split(vectors, n_panels, axis=1)
    return np.hstack(parallel_map(lambda panel: product(np.ascontiguousarray(panel)), panels))
