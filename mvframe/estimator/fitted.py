"""Applying a fitted method to new samples, block by block."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix, pad_rows
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map
from mvframe.parts.interfaces import State
from mvframe.parts.registry import registry
from mvframe.preprocessing.scalers import Scaler
from mvframe.preprocessing.view_steps import Gate, raw_rows, require_some_view
from mvframe.views.container import Views, filled_rows
from mvframe.views.schema import Layout

_FINGERPRINT_ROWS = 64


@attrs.frozen(kw_only=True, eq=False)
class Fitted:
    """Everything that a fit leaves behind. Constant views have no gate, and the method never saw them."""

    layout: Layout
    gates: list[Gate | None]
    state: State
    code_widths: list[int]  # one for each view that has a gate
    output_shape: list[int]  # of one sample
    n_samples: int
    fingerprint: Array

    @property
    def used(self) -> list[int]:
        return [view for view, gate in enumerate(self.gates) if gate is not None]

    def as_plain(self) -> dict[str, Any]:
        """Dicts in place of our records, for a model file."""
        gates = [gate and attrs.asdict(gate) for gate in self.gates]
        return attrs.asdict(self, recurse=False) | {"layout": attrs.asdict(self.layout), "gates": gates}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fitted:
        gates = [gate and Gate(**gate | {"scaler": Scaler(**gate["scaler"])}) for gate in plain["gates"]]
        return attrs.evolve(cls(**plain), layout=Layout(**plain["layout"]), gates=gates)


def spread_rows(scaled: Rows) -> Matrix:
    """A few rows from all over a view."""
    return scaled.take(np.unique(np.linspace(0, len(scaled) - 1, _FINGERPRINT_ROWS).astype(int)))


def fingerprint(samples: Sequence[Matrix]) -> Array:
    """One number for each of the views' `spread_rows`, by which a model knows its training data again."""
    return np.column_stack([x @ np.cos(np.arange(x.shape[1])) for x in samples])


def encoded_rows(
    method: Any,
    fitted: Fitted,
    views: Views,
    given: Sequence[int],
    finish: Callable[[list[Array], Array], Array],
) -> Rows:
    """Lazily encode each view of each block, and pass the codes and their presence to ``finish``.

    ``given[i]`` is the fitted view that ``views.arrays[i]`` holds.
    """
    gates = [gate for gate in fitted.gates if gate is not None]
    sources = [given.index(view) if view in given else None for view in fitted.used]
    state, widths = fitted.state, fitted.code_widths

    def encode_block(*inputs: Matrix) -> Array:
        *blocks, declared, ids = inputs
        present = np.zeros((len(ids), len(gates)), bool)
        for view, source in enumerate(sources):
            if source is not None:
                present[:, view] = declared[:, source] & filled_rows(blocks[source])
        check_presence(method, present, ids, [gate.name for gate in gates])

        def encode_view(view: int) -> Array:
            gate, source, has = gates[view], sources[view], present[:, view]
            if source is None or not has.any():
                return np.zeros((len(ids), widths[view]), gate.dtype)
            return pad_rows(method.encode(state, view, gate.scaled(blocks[source], has, ids)), has)

        return finish(parallel_map(encode_view, range(len(gates))), present)

    first, *others = raw_rows(views, method.accepts_sparse)
    declared = np.broadcast_to(True, (len(views), len(given))) if views._declared is None else views._declared
    return first.map(encode_block, *others, declared, views.index.to_flat_index().to_numpy())


def check_presence(method: Any, present: Array, ids: Any, names: Sequence[str]) -> None:
    if present.all():
        return
    require_some_view(present, ids)
    if not method.allows_missing:
        row, view = np.argwhere(~present)[0]
        able = [
            entry.name for entry, part in registry().loadable("method") if getattr(part, "allows_missing", 0)
        ]
        raise ValueError(
            f"{type(method).__name__} cannot take missing views, and sample {ids[[row]].tolist()[0]!r} lacks "
            f"{names[view]!r} (absent or all NaN). These methods can: {', '.join(sorted(able))}."
        )
