"""What any fitted method says about some samples, whether or not it was fitted on them."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.estimator import Method
from mvframe.estimator.fitted import fingerprint, spread_rows
from mvframe.preprocessing.view_steps import raw_rows
from mvframe.views import Views

_SAMPLED_CELLS = 2**25
_FEWEST_ROWS = 500


def matched(model: Any, X: Any) -> Views:
    """``X`` with the model's views and columns in the model's order. A view left out is absent everywhere."""
    if not isinstance(model, Method):
        raise TypeError(f"model must be a fitted mvframe method, not {type(model).__name__}.")
    views, given = model._match(X)
    layout = model._fitted.layout
    if given == list(range(len(layout.names))):
        return views
    arrays = [sparse.csr_array((len(views), width)) for width in layout.widths]
    present = np.zeros((len(views), len(arrays)), bool)
    present[:, given] = views.present
    complete = Views(
        dict(zip(layout.names, arrays, strict=True)) | dict(zip(views.names, views.arrays, strict=True)),
        columns=dict(zip(layout.names, layout.columns, strict=True)),
        present=present,
    )
    complete.index, complete._has_ids = views.index, views.has_ids
    return complete


def some_rows(n: int, limit: int) -> Array:
    """All of ``range(n)``, or a fixed random choice of ``limit``, ascending."""
    return np.arange(n) if n <= limit else np.sort(np.random.default_rng(0).choice(n, limit, replace=False))


def sampled_rows(views: Views, limit: int) -> Array:
    """Up to ``limit`` rows, and fewer of views so wide that a copy would be large."""
    width = sum(x.shape[1] for x in views.arrays if not sparse.issparse(x))
    return some_rows(len(views), min(limit, max(_SAMPLED_CELLS // max(width, 1), _FEWEST_ROWS)))


def usable_views(model: Any, views: Views) -> list[int]:
    """The views that the model learned from and that some of these samples have."""
    return [view for view in model._fitted.used if views.present[:, view].any()]


def scaled_views(model: Any, views: Views) -> dict[int, Rows]:
    """Each usable view as the model sees it, filled and scaled, with zeros in absent rows."""
    raw, ids = raw_rows(views, model.accepts_sparse), views.index.to_flat_index().to_numpy()

    def scaled(view: int) -> Rows:
        return raw[view].map(model._fitted.gates[view].padded, views.present[:, view], ids)

    return {view: scaled(view) for view in usable_views(model, views)}


def view_codes(model: Any, views: Views) -> list[Array]:
    return [np.asarray(codes, np.float64) for codes in model.transform_views(views)]


def has_embedding(model: Any, views: Views) -> bool:
    return hasattr(model, "transform") or (hasattr(model, "embedding_") and fitted_on(model, views))


def embedding_of(model: Any, views: Views, rows: Array | None = None) -> Array:
    """The embedding of ``views[rows]``, or of all rows."""
    if not has_embedding(model, views):
        raise ValueError(
            f"{type(model).__name__} gives these samples no components: that takes a method with transform, "
            "or one with embedding_ and the samples that it was fitted on."
        )
    if hasattr(model, "transform"):
        return np.asarray(model.transform(views if rows is None else views[rows]))
    return model.embedding_ if rows is None else model.embedding_[rows]


def clusters_of(model: Any, views: Views) -> Array:
    if not hasattr(model, "predict"):
        raise ValueError(f"{type(model).__name__} does not cluster. Use a method that does, such as 'slesl'.")
    return model.labels_ if fitted_on(model, views) else np.asarray(model.predict(views))


def fitted_on(model: Any, views: Views) -> bool:
    """Whether results such as ``labels_`` describe these rows: the same samples, in the same order."""
    fitted = model._fitted
    if len(views) != fitted.n_samples or usable_views(model, views) != fitted.used:
        return False
    found = fingerprint([spread_rows(rows) for rows in scaled_views(model, views).values()])
    return np.allclose(found, fitted.fingerprint, rtol=0, atol=1e-4 * np.abs(fitted.fingerprint).max())


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {value!r}.")
