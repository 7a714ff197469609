"""A view's values on a scale on which features can be tested: in their own units, or as logarithms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, chunks, dense, reciprocal, rows_at_once, scale_rows
from mvframe.compute.rows import Rows
from mvframe.explain.linear import group_sums
from mvframe.numerics import sample_rows
from mvframe.parts.data import View
from mvframe.parts.spelling import mention
from mvframe.preprocessing.scalers.amounts import Auto, TfIdf
from mvframe.views import Views

SCALES = {"counts": "log2 values corrected for depth", "log": "log2 values", "none": "the values as given"}
_MANY = 100  # features: enough to show a sample's depth


@attrs.frozen(kw_only=True, eq=False)
class Measurements:
    """Some rows of a view, which are put on their ``scale`` a few columns at a time."""

    x: Matrix  # dense, with NaN in the gaps, or CSC
    names: Array
    scale: str = "none"
    depths: Array | None = None  # relative to the mean sample
    offset: float = 0.0  # added before the logarithm

    @classmethod
    def of(cls, views: Views, view: int, rows: Array, scale: str, units: Array | None = None) -> Measurements:
        """The marked ``rows``. Those with the same number in ``units`` become one, as cells do in a pseudobulk."""
        x: Any = views.arrays[view]
        x = x if isinstance(x, np.ndarray) and rows.all() else Rows.of(x).where(rows).take()
        x = dense(x) if sparse.issparse(x) and np.isnan(x.data).any() else x
        name, stored = views.names[view], x.data if sparse.issparse(x) else x
        if np.isinf(stored).any():
            raise ValueError(f"View {name!r} has infinite values.")
        if scale != "none" and (stored < 0).any():
            raise ValueError(f"View {name!r} has negative values, so it cannot be on the scale {scale!r}.")
        smallest = float(np.min(stored.astype(float, copy=False), initial=np.inf, where=stored > 0))
        if units is not None and units.max() + 1 < len(units):
            x = means(x, units) * (len(units) / (units.max() + 1) if scale == "counts" else 1)
        own = cls(x=sparse.csc_array(x) if sparse.issparse(x) else x, names=feature_names(views, view))
        if scale == "counts":  # edgeR's two counts; estimated counts come in fractions of one
            unit = max(smallest, 1) if np.nanmax(stored, initial=0) > _MANY else smallest
            return attrs.evolve(own, scale=scale, depths=_depths(own.x), offset=2 * unit)
        return attrs.evolve(own, scale=scale, offset=smallest if _zeros(x).any() else 0.0)

    @property
    def covariates(self) -> Array:
        """The depth, if zeros are so common that scaling cannot remove its effect. Otherwise no column."""
        if self.depths is None or np.median(_zeros(self.x)[self.detected > 0]) < self.x.shape[0] / 2:
            return np.zeros((self.x.shape[0], 0))
        return np.log(self.depths)[:, None]

    @property
    def detected(self) -> Array:
        """For each feature, the number of rows in which it is not zero."""
        return self.x.shape[0] - _zeros(self.x)

    def chunks(self, wanted: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """The positions and the values of the features that vary, among the ``wanted`` or all."""
        columns = np.flatnonzero(self.detected > 1 if wanted is None else wanted)
        for cut in chunks(len(columns), 4 * self.x.shape[0]):
            values = dense(self.x[:, columns[cut]]).astype(np.float64)
            varies = np.fmax.reduce(values) > np.fmin.reduce(values)
            values = values[:, varies] / (1 if self.depths is None else self.depths[:, None])
            if varies.any():
                yield columns[cut][varies], values if self.scale == "none" else np.log2(values + self.offset)


def feature_names(views: Views, view: int) -> Array:
    return np.array(views.columns[view] or range(views.arrays[view].shape[1]), object)


def means(x: Matrix, units: Array) -> Matrix:
    """The mean row of each unit, without its gaps."""
    if sparse.issparse(x):
        return scale_rows(sparse.csr_array(group_sums(x, units)), 1 / np.bincount(units))
    counts = group_sums(~np.isnan(x), units)
    return np.where(counts > 0, group_sums(np.nan_to_num(x), units) * reciprocal(counts), np.nan)


def scale_and_rows(views: Views, view: int, scaling: Any) -> tuple[str, Array]:
    """The scale that is asked for or that suits the view, and a mask of the samples that it can be applied to."""
    name, has = views.names[view], views.present[:, view]
    if isinstance(scaling, Mapping) and (unknown := scaling.keys() - set(views.names)):
        raise ValueError(
            f"{mention('scaling')} names the view {min(unknown)!r}, but there are {views.names}."
        )
    scale = scaling.get(name, "auto") if isinstance(scaling, Mapping) else scaling
    if scale not in ("auto", *SCALES):
        raise ValueError(f"{mention('scaling')} must be 'auto' or one of {list(SCALES)}; got {scale!r}.")
    if scale == "auto":
        has_amounts = has.any() and not any(views.categories[view].values())
        scale = _suitable_scale(views, view) if has_amounts else "none"
    if scale != "none":  # a sample without any amount was not measured
        has = has & Rows.of(views.arrays[view]).map(lambda block: (block > 0).sum(axis=1) > 0).take()
    return scale, has


def _suitable_scale(views: Views, view: int) -> str:
    width = views.arrays[view].shape[1]
    rows = sample_rows(views.present[:, view], rows_at_once(8 * width, least=20))
    sample = dense(Rows.of(views.arrays[view]).take(rows)).astype(np.float64)
    known = sample[np.isfinite(sample)]
    is_whole = np.array_equal(known, np.rint(known))
    # Smaller values are genotypes or ratings if they are whole, and else shares or logarithms already.
    is_shallow = width >= _MANY and np.count_nonzero(known) < len(known) / 2
    if known.min(initial=0) < 0 or known.max(initial=0) <= (100 if not is_whole else 2 if is_shallow else 10):
        return "none"
    filled = Rows.of(np.where(np.isfinite(sample), sample, pd.DataFrame(sample).median().fillna(0)))
    scaler = Auto().choose(View(name="", x=filled, width=width, y=None, rng=np.random.default_rng(0)))
    low, high = np.quantile(known[known > 0], [0.1, 0.99])
    if isinstance(scaler, TfIdf) or (width >= _MANY and is_whole):
        return "counts"
    return "log" if width >= _MANY and high > 10 * low else "none"


def _zeros(x: Matrix) -> Array:
    return x.shape[0] - (x != 0).sum(axis=0)


def _depths(x: Matrix) -> Array:
    """Median ratios to the mean profile, so that a few abundant features cannot set the depth. Else the totals."""
    complete = np.flatnonzero((_zeros(x) == 0) & ((x > 0).sum(axis=0) > x.shape[0] / 2))
    depths = x.sum(axis=1) if sparse.issparse(x) else np.nansum(x, axis=1)
    if len(complete) >= min(_MANY, x.shape[1] / 2):
        logs = pd.DataFrame(np.log(dense(x[:, complete]).astype(np.float64)))
        logs -= logs.mean()
        # Features that truly change are among the half that scatters more.
        scatter = logs.sub(logs.median(axis=1), axis=0).std()
        ratios = np.exp(logs.loc[:, scatter <= scatter.median()].median(axis=1).to_numpy())
        depths = depths if np.isnan(ratios).any() else ratios
    return depths / depths.mean()
