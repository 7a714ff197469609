"""Small synthetic data for the tests."""

import numpy as np
from scipy import sparse


def make_views(n=60, widths=(8, 6, 10), n_classes=3, noise=0.6, seed=0):
    """Noisy linear views of clustered points, with the classes in random order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    hidden = 4 * np.eye(n_classes, n_classes + 2)[y] + 0.5 * rng.standard_normal((n, n_classes + 2))
    views = [hidden @ rng.standard_normal((hidden.shape[1], w)) / 2 for w in widths]
    return [x + noise * rng.standard_normal(x.shape) for x in views], y


def make_counts(n=60, widths=(120, 90), n_classes=3, seed=0):
    """Word counts, about 90% zeros, as CSR arrays."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    rates = [0.02 + 0.6 * (rng.random((n_classes, w)) < 0.15) for w in widths]
    return [sparse.csr_array(rng.poisson(rate[y]).astype(float)) for rate in rates], y


def with_holes(views, share=0.4, seed=0):
    """Copies in which a share of the samples has one view's row set to NaN, and the presence mask."""
    rng = np.random.default_rng(seed)
    n, m = len(views[0]), len(views)
    present = ~((rng.random(n) < share)[:, None] & (rng.integers(m, size=n)[:, None] == np.arange(m)))
    return [np.where(present[:, [v]], x, np.nan) for v, x in enumerate(views)], present


def as_view(x, y=None):
    """What a kernel or graph is given, for rows that are already scaled."""
    from mvframe.plugin import Rows, View

    return View(name="x", x=Rows.of(x), width=x.shape[1], y=y, rng=np.random.default_rng(0))


def make_factors(n=120, widths=(150, 100, 60), seed=0):
    """Views, their three sparse factors (in all, in the first two, in the last) and the loadings."""
    rng = np.random.default_rng(seed)
    z, active = rng.standard_normal((n, 3)), [[1, 1, 0], [1, 1, 0], [1, 0, 1]]
    loadings = [
        rng.standard_normal((w, 3)) * (rng.random((w, 3)) < 0.3) * on
        for w, on in zip(widths, active, strict=True)
    ]
    return (
        {name: z @ w.T + rng.standard_normal((n, len(w))) for name, w in zip("abc", loadings, strict=True)},
        z,
        loadings,
    )
