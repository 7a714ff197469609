"""The small seeded data on which parts are checked."""

import numpy as np

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.parts.data import View

N = 60
N_CLASSES = 3
ORDER = np.random.default_rng(0).permutation(N)
#: Text labels for classes of unequal sizes, mixed.
LABELS = np.random.default_rng(1).permutation(np.repeat(["ash", "elm", "oak"], [16, 20, 24]))
#: Uneven blocks, as large data would come in.
EDGES = np.array([0, 25, 26, N])


def clustered(width: int) -> Array:
    """Rows around one centre for each label. Each width gives other values, and no distances tie."""
    rng = np.random.default_rng(width)
    centres = 2 * rng.standard_normal((N_CLASSES, width))
    return centres[np.unique(LABELS, return_inverse=True)[1]] + rng.standard_normal((N, width))


def mostly_zero(width: int = 80) -> Array:
    """Non-negative rows with four zeros in five, like weighted word counts."""
    x = clustered(width)
    return np.maximum(x - np.quantile(x, 0.8), 0)


def awkward(x: Array) -> Array:
    """The same table with many identical rows, two rows of zeros and a constant column."""
    x = x.copy()
    x[: len(x) // 4], x[-2:], x[:, 0] = x[0], 0, 0
    return x


def view_of(x: Matrix, y: Array | None = None, edges: Array | None = None) -> View:
    rng = np.random.default_rng(0)
    return View(name="view0", x=Rows.of(x, edges), width=x.shape[1], y=y, rng=rng, dtype=x.dtype.type)
