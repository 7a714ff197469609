"""From Views to the scaled Data that a method learns from."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from mvframe.compute.arrays import Array
from mvframe.compute.rows import BLOCK_ROWS
from mvframe.compute.threads import parallel_map
from mvframe.parts.data import Data
from mvframe.parts.slots import for_each_view
from mvframe.preprocessing.view_steps import (
    Gate,
    fit_gate,
    raw_rows,
    require_some_view,
    warn_constant,
    working_precision,
)
from mvframe.views import Views

_CACHED_CELLS = 2**24  # scaled views up to this size are computed once; larger ones on every pass


def prepare(
    views: Views,
    y: Array | None = None,
    *,
    scaling: Any = "auto",
    impute: str | None = None,
    keep_sparse: bool = True,
    random_state: Any = None,
) -> tuple[Data, list[Gate | None]]:
    """Fit each view's gate, which is None for a constant view, and pass the other views through theirs."""
    if len(views) < 2:
        raise ValueError(f"Fitting needs at least 2 samples; got {len(views)} sample(s).")
    dtype, ids = working_precision(views), views.index.to_flat_index().to_numpy()
    raw, present = raw_rows(views, keep_sparse), views.present
    scalings = for_each_view("scaling", scaling, "auto", views.names)

    def fit_view(v: int) -> Gate | None:
        blank = Gate(
            name=views.names[v], columns=views.columns[v], dtype=dtype.__name__, keep_sparse=keep_sparse
        )
        return fit_gate(blank, raw[v], present[:, v], ids, scalings[v], impute)

    positions = range(len(raw))
    gates = parallel_map(fit_view, positions) if len(views) <= BLOCK_ROWS else list(map(fit_view, positions))
    used = {v: gate for v, gate in enumerate(gates) if gate is not None}
    if not used:
        raise ValueError("Every view is constant: the samples do not differ.")
    for v in positions:
        if v not in used:
            warn_constant(views.names[v])
    require_some_view(present[:, list(used)], ids)
    scaled = [raw[v].map(gate.padded, present[:, v], ids) for v, gate in used.items()]
    if len(views) * views.shape[1] <= _CACHED_CELLS:
        scaled = [rows.cache() for rows in scaled]
    data = Data(
        views=scaled,
        names=[views.names[v] for v in used],
        widths=[views.arrays[v].shape[1] for v in used],
        present=present[:, list(used)],
        dtype=dtype,
        y=y,
        rng=_generator(random_state),
    )
    _warn_of_loners(data)
    return data, gates


def _warn_of_loners(data: Data) -> None:
    if len(data.names) > 1 and not data.present.all():
        shared = data.present[data.present.sum(axis=1) > 1].any(axis=0)
        for v in np.flatnonzero(~shared).tolist():
            warnings.warn(
                f"View {data.names[v]!r} shares no sample with any other view, so the results for its samples "
                "cannot be compared with the rest.",
                stacklevel=4,
            )


def _generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_random_state(seed).randint(2**31))
