"""From Views to the rows that a method sees, in the same way for the training data and for new data."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import attrs
import numpy as np

from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, is_sparse
from mvframe.compute.rows import BLOCK_ROWS, Rows, block_edges
from mvframe.compute.threads import parallel_map
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaling, Traits
from mvframe.preprocessing.across import AcrossSteps
from mvframe.preprocessing.cleaner import Cleaner
from mvframe.preprocessing.extremes import suit_single_precision
from mvframe.preprocessing.gap_model import gaps_in, with_gaps
from mvframe.preprocessing.scalers.plain import AsGiven
from mvframe.preprocessing.spoiling import Inspection
from mvframe.preprocessing.survey import sampled_rows
from mvframe.preprocessing.view_preprocessor import ViewPreprocessor
from mvframe.views.container import Views, filled_rows, flat_ids
from mvframe.views.conversion import Categories
from mvframe.views.schema import first_few

_SINGLE_PRECISION_FROM = 5000  # samples; with more, sampling error dwarfs rounding
_CONDENSED_FROM = 2000  # columns


@attrs.frozen(kw_only=True, eq=False)
class Prepared:
    """The used views, lazily scaled, with zeros in absent rows, and which sample has which of them."""

    views: list[Rows]
    present: Rows
    gaps: list[Rows]  # the cells that were empty


@attrs.frozen(kw_only=True, eq=False)
class Preprocessor:
    """All that a fit learned about its input. A constant view has None, and the method never sees it."""

    by_view: list[ViewPreprocessor | None]
    keep_gaps: bool = False  # whether empty cells are NaN again after scaling
    impute: str | None = None
    allows_missing: bool = False  # whether a failed row can become a missing view
    across: AcrossSteps = attrs.Factory(AcrossSteps)

    @classmethod
    def fit(
        cls,
        views: Views,
        scalings: Sequence[Scaling],
        inspections: Mapping[int, Inspection],
        *,
        among: Array | None,
        impute: str | None,
        keep_sparse: bool,
        keep_gaps: bool,
        allows_missing: bool,
        seed: int,
    ) -> Preprocessor:
        """Learn each view's steps from its sound rows, ``among`` the marked samples or all."""
        dtype, ids = _working_precision(views, scalings, inspections), flat_ids(views)
        stay_sparse = [keep_sparse and not keep_gaps and Traits.of(own).accepts_sparse for own in scalings]
        raw = raw_rows(views, stay_sparse)

        def fit_view(v: int) -> ViewPreprocessor | None:
            name, inspection = views.names[v], inspections[v]
            if not inspection.has.any():
                raise ValueError(f"View {name!r} is missing for every sample.")
            sound = inspection.has if isinstance(scalings[v], AsGiven) else inspection.sound
            sound = sound if among is None else sound & among
            cleaner = Cleaner(
                name=name,
                columns=views.columns[v],
                categories=views.categories[v],
                dtype=dtype.__name__,
                keep_sparse=stay_sparse[v],
            )
            rows = slice(None) if sound.all() else sound
            view = View(
                name=name,
                x=raw[v].where(sound),
                width=views.arrays[v].shape[1],
                y=None,
                rng=np.random.default_rng(seed),
                dtype=dtype,
                obs=views.obs.iloc[rows],
            )
            # Gaps are the rule in a table with categories, and a mistake in most others.
            if impute or keep_gaps or cleaner.categories:
                cleaner = cleaner.filling(view.x, ids[rows], "median" if impute == "median" else "mean")
            sample = inspection.sample[sound[sampled_rows(inspection.has)]]
            return ViewPreprocessor.fit(cleaner, scalings[v], view, ids[rows], inspection, sample)

        # Longer views share the cores among their blocks.
        each = parallel_map if len(views) <= BLOCK_ROWS else map
        by_view = list(each(fit_view, range(len(raw))))
        if not any(by_view):
            raise ValueError("Every view is constant: the samples do not differ.")
        for name, own, categories in zip(views.names, by_view, views.categories, strict=True):
            for message in _cautions(name, own, categories):
                warnings.warn(message, stacklevel=4)
        return cls(by_view=by_view, keep_gaps=keep_gaps, impute=impute, allows_missing=allows_missing)

    def with_across_steps(self, views: Views, batch: list[str], models_gaps: bool) -> Preprocessor:
        """Also learn the steps that follow scaling, if these views or options call for any."""
        if not (batch or views.links or models_gaps):
            return self
        scaled = self._scaled(views)
        to_condense = [
            position
            for position, (v, own) in enumerate(self.used.items())
            if own.cleaner.keep_sparse
            and own.density < MOSTLY_ZERO
            and views.arrays[v].shape[1] > _CONDENSED_FROM
        ]
        gaps = scaled.gaps if models_gaps else None
        across = AcrossSteps.fit(views, scaled.views, gaps, scaled.present.take(), batch, to_condense)
        return attrs.evolve(self, across=across)

    @property
    def used(self) -> dict[int, ViewPreprocessor]:
        """The views that the method sees, by their position among all."""
        return {view: own for view, own in enumerate(self.by_view) if own is not None}

    @property
    def dtype(self) -> type:
        return np.dtype(next(iter(self.used.values())).cleaner.dtype).type

    def apply(self, views: Views) -> Prepared:
        """Prepare views that match the fitted ones. Without steps across them, nothing is read until the rows are."""
        scaled = self._scaled(views)
        rows = self.across.apply(views, scaled.views, scaled.gaps, scaled.present)
        if self.keep_gaps:
            rows = [own.map(with_gaps, gaps) for own, gaps in zip(rows, scaled.gaps, strict=True)]
        return attrs.evolve(scaled, views=rows)

    def _scaled(self, views: Views) -> Prepared:
        raw = raw_rows(views, [own is None or own.cleaner.keep_sparse for own in self.by_view])
        ids, scaled, present, gaps = flat_ids(views), [], [], []
        for v, own in self.used.items():
            present.append(raw[v].map(_present_rows, views.unmasked[:, v]))
            scaled.append(raw[v].map(partial(own, zero_is_data=views.presence_is_given), present[-1], ids))
            gaps.append(raw[v].map(gaps_in, present[-1]))
        return Prepared(views=scaled, present=present[0].map(_as_columns, *present[1:]), gaps=gaps)


def raw_rows(views: Views, stay_sparse: Sequence[bool]) -> list[Rows]:
    """Cut all views at the same rows, into blocks that stay small once they are dense."""
    dense_width = sum(
        x.shape[1]
        for x, may in zip(views.arrays, stay_sparse, strict=True)
        if not (may and is_sparse(x) and x.nnz < MOSTLY_ZERO * x.shape[0] * x.shape[1])
    )
    edges = block_edges(len(views), dense_width)
    return [Rows.of(array, edges) for array in views.arrays]


def _cautions(name: str, own: ViewPreprocessor | None, categories: Categories) -> Iterator[str]:
    if left_out := [column for column, values in categories.items() if not values]:
        yield (
            f"View {name!r}: left out {first_few(left_out)}, with too many different values for a category. "
            "Ids belong in the index."
        )
    if own is None:
        yield f"View {name!r} is constant, so it is left out of the fit and has weight 0."
    elif own.depth_warning:
        yield own.depth_warning


def _working_precision(
    views: Views, scalings: Sequence[Scaling], inspections: Mapping[int, Inspection]
) -> type:
    """Single precision for large data that it holds exactly, and can scale; otherwise double."""
    fits = all(np.can_cast(array.dtype, np.float32) for array in views.arrays)
    to_scale = (inspections[v].sample for v, own in enumerate(scalings) if not isinstance(own, AsGiven))
    is_single = fits and len(views) > _SINGLE_PRECISION_FROM and suit_single_precision(to_scale)
    return np.float32 if is_single else np.float64


def _present_rows(block: Matrix, unmasked: Array) -> Array:
    return unmasked & filled_rows(block)


def _as_columns(*vectors: Array) -> Array:
    return np.column_stack(vectors)
