"""What methods, kernels and graphs are given: scaled rows, labels and a source of randomness."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.compute.rows import Rows, block_edges
from mvframe.compute.threads import parallel_map
from mvframe.exceptions import DataWarning
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.numerics.resampling import Resampling
from mvframe.numerics.sampling import learning_sample
from mvframe.numerics.summary import Summary
from mvframe.parts.classes import refuse_measurements
from mvframe.parts.spelling import mention

T = TypeVar("T")


@attrs.frozen(kw_only=True, eq=False)
class View:
    """One view, with only the samples that have it.

    ``x`` holds the ``n`` scaled rows of ``width`` features, in ``dtype``; ``y`` their labels if any were given;
    and ``obs`` the facts about their samples.
    """

    name: str
    x: Rows
    width: int
    y: Array | None
    rng: np.random.Generator
    dtype: type = np.float64
    obs: pd.DataFrame = attrs.Factory(pd.DataFrame)
    class_names: Array | None = None
    # Not given on to a copy, whose rows may be others.
    _known: dict[str, Any] = attrs.field(init=False, factory=dict)

    def knowing(self, summary: Summary, drawn: Matrix) -> View:
        """Note what an earlier pass over these rows found: their summary, and some random ones."""
        self._known.update(summary=summary, drawn=drawn)
        return self

    @property
    def n(self) -> int:
        """The number of samples that have this view."""
        return len(self.x)

    @property
    def gaps(self) -> Rows:
        """Booleans that are True in the empty cells, for a method that sets ``accepts_gaps``."""
        return self.x.map(lambda block: np.isnan(dense(block)))

    @property
    def summary(self) -> Summary:
        """Statistics of the rows, such as each column's ``mean`` and ``spread``. They take one pass."""
        if "summary" not in self._known:
            self._known["summary"] = Summary.of(self.x)
        return self._known["summary"]

    def sample(self, size: int) -> Matrix:
        """Return all rows if there are at most ``size``, and otherwise that many in random order."""
        drawn = self._known.get("drawn")
        if drawn is not None and size < self.n and size <= drawn.shape[0]:
            return drawn[self.rng.permutation(drawn.shape[0])[:size]]
        return self.x.take(None if self.n <= size else self.rng.choice(self.n, size, replace=False))

    def classes(self) -> Array:
        """Return each sample's class as 0, 1, ..., or raise the error that says why there are no classes."""
        return _class_codes(self.y, self.class_names, f" in view {self.name!r}")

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
    obs : pandas.DataFrame
        The facts about the samples, as in ``Views.obs``.
    class_names : array or None
        For a `Classifier`, the classes that `classes` counts through; an unlabelled sample has the code -1.
    warn : callable
        Tells the user something about their data. Refits, as in cross-validation, do not repeat it.
    """

    views: Sequence[Rows]
    names: Sequence[str]
    widths: Sequence[int]
    present: Array
    dtype: type
    y: Array | None
    rng: np.random.Generator
    parts: Mapping[str, Any] = attrs.Factory(dict)
    obs: pd.DataFrame = attrs.Factory(lambda self: pd.DataFrame(index=range(self.n)), takes_self=True)
    class_names: Array | None = None
    warn: Callable[[str], None] = attrs.field(default=partial(warnings.warn, category=DataWarning))
    _grouping: Callable[[], Resampling] | None = None
    _view_seed: int = attrs.field(
        init=False, default=attrs.Factory(lambda self: self.rng.integers(2**32), True)
    )

    @property
    def n(self) -> int:
        """The number of samples."""
        return len(self.present)

    @cached_property
    def resampling(self) -> Resampling:
        """Which samples belong together. Any fold, left-out estimate or permutation must follow it."""
        return self._grouping() if self._grouping else Resampling(np.arange(self.n))

    def view(self, position: int) -> View:
        """Return one view. All views draw the same random numbers, so that their order does not matter."""
        present = self.present[:, position]
        return View(
            name=self.names[position],
            x=self.views[position].where(present),
            width=self.widths[position],
            y=None if self.y is None else self.y[present],
            rng=np.random.default_rng(self._view_seed),
            dtype=self.dtype,
            obs=self.obs if present.all() else self.obs[present],
            class_names=self.class_names,
        )

    def sampled(self, size: int) -> tuple[Array, Data]:
        """Return about ``size`` rows at random, ascending, and their data. Rare views and pairings keep a share."""
        if self.n <= size:
            return np.arange(self.n), self
        keep = learning_sample(self.views, self.present, size, self.rng)
        views = [own.where(keep) for own in self.views]
        if all(own.is_small for own in views):  # in full blocks, and here, however the rest is stored
            edges = block_edges(int(keep.sum()), 1)
            views = [Rows.of(own.take(), edges) for own in views]
        y = None if self.y is None else self.y[keep]
        return np.flatnonzero(keep), attrs.evolve(
            self,
            views=views,
            present=self.present[keep],
            y=y,
            obs=self.obs[keep],
            grouping=lambda: self.resampling[keep],
        )

    def column(self, name: str) -> pd.Series:
        """Return a column of ``obs``, or raise the error that lists those there are."""
        if name not in self.obs:
            known = f"Its columns are {list(self.obs)}" if self.obs.shape[1] else f"Give {mention('obs')}"
            raise ValueError(f"obs has no column {name!r}. {known}.")
        return self.obs[name]

    def map_views(self, fn: Callable[[int], T]) -> list[T]:
        """Call ``fn`` with each view's position, in parallel when the views are too short to be shared out."""
        positions = range(len(self.views))
        return parallel_map(fn, positions) if self.views[0].n_blocks == 1 else [fn(v) for v in positions]

    def classes(self) -> Array:
        """Return each sample's class as 0, 1, ..., or raise the error that says why there are no classes."""
        return _class_codes(self.y, self.class_names, "")


def class_names_in(y: Array | None, where: str = "") -> Array:
    """The sorted classes of the samples that have a label."""
    if y is None:
        raise ValueError("A supervised method or graph requires y to be passed, but the target y is None.")
    if y.ndim != 1:
        raise ValueError(f"y must hold one class label per sample, but has shape {y.shape}.")
    refuse_measurements(y)
    names = pd.factorize(y, sort=True)[1]
    if names.dtype.kind == "f" and not (np.isfinite(names) & (names == np.rint(names))).all():
        raise ValueError("Unknown label type: y is continuous, but class labels are needed.")
    if len(names) < 2:
        count = "only one class" if len(names) else "no labels"
        raise ValueError(f"y has {count}{where}; a supervised method or graph needs at least two classes.")
    return names


def _class_codes(y: Array | None, class_names: Array | None, where: str) -> Array:
    if class_names is not None:
        return pd.Index(class_names).get_indexer(y)
    if y is not None and y.ndim == 1 and (unlabelled := pd.isna(y).sum()):
        raise ValueError(f"y lacks a label for {unlabelled} samples. Fit on the labelled samples only.")
    class_names_in(y, where)
    return pd.factorize(y)[0]
