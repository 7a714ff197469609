"""Hypothesis strategies for multi-view data.

Hypothesis draws the shapes and the quirks, and NumPy fills in the values from a drawn seed: arbitrary floats
would test overflow rather than the method.
"""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse as sp

from mvframe.compute.arrays import Array, Matrix
from mvframe.views import Views

_generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def tables(draw: st.DrawFn, n_samples: int, *, max_width: int = 12, sparse: bool = False) -> Matrix:
    """Draw one view of measurements, counts or categories, in float64 or float32.

    It may have identical rows, a row of zeros or a constant column, but its first two rows differ. With
    ``sparse``, it may be a CSR array.
    """
    rng, shape = draw(_generators), (n_samples, draw(st.integers(1, max_width)))
    kinds = {
        "measurements": rng.standard_normal(shape) + rng.normal(0, 10, shape[1]),
        "counts": rng.poisson(0.25, shape),
        "categories": rng.integers(3, size=shape),
    }
    x = kinds[draw(st.sampled_from(list(kinds)))].astype(draw(st.sampled_from([np.float64, np.float32])))
    if draw(st.booleans()):
        x[rng.random(n_samples) < 0.3] = x[0]
    if draw(st.booleans()):
        x[-1] = 0
    if draw(st.booleans()):
        x[:, -1] = x[0, -1]
    x[1, 0] = x[0, 0] + 1
    x *= draw(st.sampled_from([1, 1000, 0.001]))
    return sp.csr_array(x) if sparse and draw(st.booleans()) else x


@st.composite
def multiview(
    draw: st.DrawFn,
    *,
    min_samples: int = 8,
    max_samples: int = 40,
    min_views: int = 2,
    max_views: int = 4,
    max_width: int = 12,
    sparse: bool = False,
    missing: bool = False,
) -> Views:
    """Draw a `~mvframe.Views` of `tables`.

    With ``missing``, samples may lack views. Each keeps at least one, and no view becomes constant.
    """
    n, m = draw(st.integers(min_samples, max_samples)), draw(st.integers(min_views, max_views))
    arrays = [draw(tables(n, max_width=max_width, sparse=sparse)) for _ in range(m)]
    if not missing:
        return Views(arrays)
    rng = draw(_generators)
    present = rng.random((n, m)) >= draw(st.sampled_from([0.2, 0.5]))
    present[:2] = present[np.arange(n), rng.integers(m, size=n)] = True
    return Views(arrays, present=present)


@st.composite
def class_labels(draw: st.DrawFn, n_samples: int, *, max_classes: int = 4) -> Array:
    """Draw labels, as numbers or text, of at least two classes. A class may have only one sample."""
    rng, n_classes = draw(_generators), draw(st.integers(2, max_classes))
    codes = rng.choice(n_classes, n_samples, p=rng.dirichlet(np.ones(n_classes)))
    codes[:2] = 0, 1  # the samples that `multiview` gives every view
    return np.char.add("class ", codes.astype(str)) if draw(st.booleans()) else codes
