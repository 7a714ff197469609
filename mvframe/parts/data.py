"""What methods, kernels and graphs are given: scaled rows, labels and a source of randomness."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map
from mvframe.numerics.neighbors import nearest, neighbor_matrix

T = TypeVar("T")


@attrs.frozen(kw_only=True, eq=False)
class View:
    """One view, with only the samples that have it.

    ``x`` holds the ``n`` scaled rows of ``width`` features, and ``y`` their labels if any were given.
    """

    name: str
    x: Rows
    width: int
    y: Array | None
    rng: np.random.Generator

    @property
    def n(self) -> int:
        """The number of samples that have this view."""
        return len(self.x)

    def sample(self, size: int) -> Matrix:
        """Return all rows if there are at most ``size``, and otherwise that many in random order."""
        return self.x.take(None if self.n <= size else self.rng.choice(self.n, size, replace=False))

    def classes(self) -> Array:
        """Return each sample's class as 0, 1, ..., or raise the error that says why there are no classes."""
        return _class_codes(self.y, f" in view {self.name!r}")

    def neighbors(self, k: int) -> Matrix:
        """Return the squared distances to each sample's ``k`` nearest others, as an (n, n) CSR array.

        Each row stores exactly ``k`` entries, nearest first, zeros included.
        """
        return neighbor_matrix(*nearest(self.x, k, self.rng))


@attrs.frozen(kw_only=True, eq=False)
class Data:
    """The training data, checked and scaled, without its constant views.

    Attributes
    ----------
    views : sequence of Rows
        Each view's ``n`` rows, in ``dtype``. Absent rows are zero.
    present : array of bool
        Which sample has which view.
    parts : mapping
        The object in each of the method's slots; for a slot with ``per_view``, a list of them.
    """

    views: Sequence[Rows]
    names: Sequence[str]
    widths: Sequence[int]
    present: Array
    dtype: type
    y: Array | None
    rng: np.random.Generator
    parts: Mapping[str, Any] = attrs.Factory(dict)
    _view_seed: int = attrs.field(
        init=False, default=attrs.Factory(lambda self: self.rng.integers(2**32), True)
    )

    @property
    def n(self) -> int:
        """The number of samples."""
        return len(self.present)

    def view(self, position: int) -> View:
        """Return one view. All views draw the same random numbers, so that their order does not matter."""
        present = self.present[:, position]
        return View(
            name=self.names[position],
            x=self.views[position].where(present),
            width=self.widths[position],
            y=None if self.y is None else self.y[present],
            rng=np.random.default_rng(self._view_seed),
        )

    def map_views(self, fn: Callable[[int], T]) -> list[T]:
        """Call ``fn`` with each view's position, in parallel when the views are too short to be shared out."""
        positions = range(len(self.views))
        return parallel_map(fn, positions) if self.views[0].n_blocks == 1 else [fn(v) for v in positions]

    def classes(self) -> Array:
        """Return each sample's class as 0, 1, ..., or raise the error that says why there are no classes."""
        return _class_codes(self.y, "")


def _class_codes(y: Array | None, where: str) -> Array:
    if y is None:
        raise ValueError("A supervised method or graph requires y to be passed, but the target y is None.")
    if y.ndim != 1:
        raise ValueError(f"y must hold one class label per sample, but has shape {y.shape}.")
    codes, classes = pd.factorize(y)
    if (codes < 0).any():
        raise ValueError(
            f"y lacks a label for {np.sum(codes < 0)} samples. Fit on the labelled samples only."
        )
    if y.dtype.kind == "f" and not (np.isfinite(y) & (y == np.rint(y))).all():
        raise ValueError("Unknown label type: y is continuous, but class labels are needed.")
    if len(classes) < 2:
        raise ValueError(f"y has only one class{where}; a supervised method or graph needs at least two.")
    return codes
