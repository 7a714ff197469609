"""From Views to the rows that a method sees, in the same way for the training data and for new data."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.checks import Finding
from mvframe.checks.survey import Inspection
from mvframe.compute.arrays import MOSTLY_ZERO, Array, Matrix, is_sparse
from mvframe.compute.rows import Rows, block_edges
from mvframe.parts.spelling import first_few, mention
from mvframe.preprocessing.batch_effects import BatchEffects
from mvframe.preprocessing.covariates import Batches, Covariates
from mvframe.preprocessing.gap_model import GapModel, gaps_in, with_gaps
from mvframe.preprocessing.smoothing import Smoothing
from mvframe.preprocessing.subspace import Subspace
from mvframe.preprocessing.view_preprocessor import ViewPreprocessor
from mvframe.views.categories import sources
from mvframe.views.container import Views, filled_rows, flat_ids

# Covariates, batches and links leave no zeros in a view. So before them, a view that is mostly zero and has more
# columns than the first number is condensed to as many principal components as the second.
_CONDENSED_FROM, _CONDENSED_WIDTH = 2000, 128
FILLED_WITH = {
    "mean": "with their column's mean",
    "median": "with their column's median",
    "model": "from a model of all the views",
}


@attrs.frozen(kw_only=True, eq=False)
class Prepared:
    """The used views, lazily scaled, with zeros in absent rows, and which sample has which of them."""

    views: list[Rows]
    present: Rows
    gaps: list[Rows]  # the cells that were empty


@attrs.frozen(kw_only=True, eq=False)
class AcrossSteps:
    """The steps that follow scaling and look across views or samples, in their order. One not needed is None."""

    gap_model: GapModel | None = None
    condensed: dict[int, Subspace] = attrs.Factory(dict)  # by position among the used views
    covariates: Covariates | None = None
    batches: Batches | None = None
    smoothing: Smoothing | None = None

    @classmethod
    def fit(
        cls,
        views: Views,
        scaled: Prepared,
        models_gaps: bool,
        adjust: list[str],
        batch: list[str],
        to_condense: Sequence[int],
    ) -> AcrossSteps:
        rows, present = list(map(Rows.cache_if_small, scaled.views)), scaled.present.take()
        gap_model = GapModel.fit(rows, scaled.gaps, present) if models_gaps else None
        if not (adjust or batch or views.links):
            return cls(gap_model=gap_model)
        rows = gap_model.apply(rows, scaled.gaps, present) if gap_model else rows
        condensed = {v: Subspace.fit(rows[v], present[:, v], _CONDENSED_WIDTH) for v in to_condense}
        rows = _condensed(condensed, rows, present)
        covariates = Covariates.fit(rows, present, views.obs, adjust, batch) if adjust else None
        rows = covariates.apply(rows, present, views.obs) if covariates else rows
        batches = Batches.fit(rows, present, views.obs, batch) if batch else None
        rows = batches.apply(rows, present, views.obs) if batches else rows
        smoothing = Smoothing.fit(rows, present, views.links) if views.links else None
        steps = cls(
            gap_model=gap_model,
            condensed=condensed,
            covariates=covariates,
            batches=batches,
            smoothing=smoothing,
        )
        return steps if adjust or batch or steps.follows_links else attrs.evolve(steps, condensed={})

    @property
    def link_weights(self) -> dict[str, float]:
        return self.smoothing.weights if self.smoothing else {}

    @property
    def follows_links(self) -> bool:
        return any(self.link_weights.values())

    def widths(self, given: Sequence[int]) -> list[int]:
        """The widths of the used views after these steps."""
        return [
            self.condensed[v].axes.shape[1] if v in self.condensed else own for v, own in enumerate(given)
        ]

    def apply(self, views: Views, scaled: Sequence[Rows], gaps: Sequence[Rows], presence: Rows) -> list[Rows]:
        rows = list(scaled)
        if not (self.gap_model or self.covariates or self.batches or self.follows_links):
            return rows
        present = presence.take()
        if self.gap_model:
            rows = self.gap_model.apply(rows, gaps, present)
        rows = _condensed(self.condensed, rows, present)
        if self.covariates:
            rows = self.covariates.apply(rows, present, views.obs)
        if self.batches:
            rows = self.batches.apply(rows, present, views.obs)
        if self.smoothing and self.follows_links:
            rows = self.smoothing.apply(rows, present, views.links)
        return rows

    def fingerprint(self, views: Views) -> list[int]:
        """Checksums of what these steps read beside the values: the samples' covariates, batches and links."""
        arrays = []
        if self.covariates and all(column in views.obs for column in self.covariates.levels):
            arrays.append(self.covariates.design(views.obs))
        if self.batches and self.batches.are_given(views.obs):
            arrays.append(self.batches.codes(views.obs))
        for name, weight in self.link_weights.items():
            if weight and name in views.links:
                links = views.links[name].sorted_indices()
                arrays += [links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data]
        return [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]

    @classmethod
    def from_plain(
        cls,
        gap_model: Any = None,
        condensed: Any = (),
        covariates: Any = None,
        batches: Any = None,
        smoothing: Any = None,
    ) -> AcrossSteps:
        """The reverse of ``attrs.asdict``."""
        if batches:
            effects = [
                BatchEffects(**own | {"subspace": Subspace(**own["subspace"])}) for own in batches["effects"]
            ]
            batches = Batches(**batches | {"effects": effects})
        if smoothing:
            subspaces = [Subspace(**own) for own in smoothing["subspaces"]]
            smoothing = Smoothing(**smoothing | {"subspaces": subspaces})
        return cls(
            gap_model=gap_model and GapModel(**gap_model),
            condensed={view: Subspace(**condensed[view]) for view in condensed},
            covariates=covariates and Covariates(**covariates),
            batches=batches,
            smoothing=smoothing,
        )


@attrs.frozen(kw_only=True, eq=False)
class Preprocessor:
    """All that a fit learned about its input. A constant view has None, and the method never sees it."""

    by_view: list[ViewPreprocessor | None]
    networks: list[int] = attrs.Factory(list)  # the views that hold links; they have None too
    keep_gaps: bool = False  # whether empty cells are NaN again after scaling
    impute: str | None = None
    allows_missing: bool = False  # whether a failed row can become a missing view
    nonnegative: bool = False  # whether the method can take no negative value
    across: AcrossSteps = attrs.Factory(AcrossSteps)

    def with_across_steps(self, views: Views, adjust: list[str], batch: list[str]) -> Preprocessor:
        """Also learn the steps that follow scaling, if these views or options call for any."""
        if not (adjust or batch or views.links or self.impute == "model"):
            return self
        to_condense = [
            position
            for position, (v, own) in enumerate(self.used.items())
            if own.cleaner.keep_sparse
            and own.density < MOSTLY_ZERO
            and views.arrays[v].shape[1] > _CONDENSED_FROM
        ]
        scaled, models_gaps = self._scaled(views), self.impute == "model"
        if self.keep_gaps and (adjust or batch):  # gaps that held the mean would hide a part of the effects
            models_gaps = any(gaps.map(lambda block: block.nnz).sum() for gaps in scaled.gaps)
        across = AcrossSteps.fit(views, scaled, models_gaps, adjust, batch, to_condense)
        return attrs.evolve(self, across=across)

    @property
    def used(self) -> dict[int, ViewPreprocessor]:
        """The views that the method sees, by their position among all."""
        return {view: own for view, own in enumerate(self.by_view) if own is not None}

    @property
    def dtype(self) -> type:
        return np.dtype(next(iter(self.used.values())).cleaner.dtype).type

    @property
    def description(self) -> str:
        """Which scaling each view got, and why."""
        each = (f"{own.cleaner.name}: {own.description}" for own in self.used.values())
        return f"Scaling of {'; of '.join(each)}."

    def findings(
        self, views: Views, inspections: Mapping[int, Inspection], zeros: str | None
    ) -> Iterator[Finding]:
        """What these steps do to empty cells and to rows that would spoil a result."""
        for v, inspection in inspections.items():
            own, survey = self.by_view[v], inspection.survey
            if own is None:
                continue
            if own.cleaner.fill is not None and not self.keep_gaps and survey.gaps.any():
                yield _filled_cells(views, v, survey.gaps, int(survey.has.sum()), self.impute or "mean")
            cut = "" if own.repair.usual_range is None else ", and are cut back to the usual range"
            treated = "count as missing" if self.allows_missing else "get typical values"
            as_given = "The view is not scaled, so such rows are used as they are."
            yield from inspection.findings(
                views.names[v],
                views.index,
                if_far=as_given
                if own.is_as_given
                else f"Such rows do not count in the scaling{cut}. Their own results mean little.",
                if_failed=f"Such rows {treated}." if own.repair.zero_is_failure else as_given,
                zeros_are_settled=zeros is not None or not own.repair.zero_is_failure,
            )

    def without_failures(self, views: Views, inspections: Mapping[int, Inspection]) -> Views:
        """Failed rows become missing views, where the method allows that. Which rows are there is then known."""
        present, failed = np.array(views.unmasked), np.zeros(views.unmasked.shape, bool)
        for v, inspection in inspections.items():
            own = self.by_view[v]
            present[:, v] = inspection.survey.has
            failed[:, v] = inspection.failed & bool(
                own and own.repair.zero_is_failure and self.allows_missing
            )
        failed &= (present & ~failed)[:, list(self.used)].any(axis=1, keepdims=True)
        views = views.without(failed)
        views.present = present & ~failed
        return views

    def apply(self, views: Views) -> Prepared:
        """Prepare views that match the fitted ones. Without steps across them, nothing is read until the rows are."""
        scaled = self._scaled(views)
        rows = self.across.apply(views, scaled.views, scaled.gaps, scaled.present)
        if self.nonnegative:
            rows = [
                own.map(partial(_nonnegative, step))
                for own, step in zip(rows, self.used.values(), strict=True)
            ]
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


def _filled_cells(views: Views, v: int, gaps: Array, n: int, impute: str) -> Finding:
    by_column = pd.Series(gaps, views.columns[v])
    if source := sources(views.categories[v]):
        by_column = by_column.rename(source).groupby(level=0, sort=False).first()
    count, mostly_empty = by_column.sum(), by_column.index[by_column > max(n / 2, 2)].tolist()
    cells = "1 empty cell" if count == 1 else f"{count:,} empty cells"
    text = (
        f"View {views.names[v]!r}: filled {cells} ({count / (n * len(by_column)):.1%}) {FILLED_WITH[impute]}."
    )
    if mostly_empty:
        text += f" Mostly empty, and so mostly made up: {first_few(mostly_empty)}."
    return Finding("gaps", text, views.names[v])


def _nonnegative(step: ViewPreprocessor, block: Matrix) -> Matrix:
    if block.min() < 0:
        raise ValueError(
            f"Negative values in data: view {step.cleaner.name!r} has some after the scaling {step.description}, and "
            f"this method takes none. Give amounts, with {mention('scaling', 'none')} or "
            f"{mention('scaling', 'tfidf')}, and no batches, covariates or links."
        )
    return block


def _present_rows(block: Matrix, unmasked: Array) -> Array:
    return unmasked & filled_rows(block)


def _as_columns(*vectors: Array) -> Array:
    return np.column_stack(vectors)


def _condensed(subspaces: dict[int, Subspace], views: Sequence[Rows], present: Array) -> list[Rows]:
    return [
        rows.map(subspaces[v].scores, present[:, v]).cache_if_small() if v in subspaces else rows
        for v, rows in enumerate(views)
    ]
