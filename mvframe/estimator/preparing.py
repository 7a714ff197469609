"""The part of a fit that comes before the method: one pass over the values, the checks, and the preparation."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.checks import Finding, Tell
from mvframe.checks.labels import confounders, removed_with_labels, repeats_of_label
from mvframe.checks.scales import suits_single_precision
from mvframe.checks.survey import (
    Inspection,
    Survey,
    are_crowding,
    copies_among,
    fingerprint,
    first_copies,
    is_original,
)
from mvframe.compute.arrays import Array, fits_in_memory
from mvframe.compute.rows import BLOCK_ROWS, Rows, is_dask
from mvframe.compute.threads import parallel_map
from mvframe.parts.data import View
from mvframe.parts.interfaces import Scaling, ScalingRule
from mvframe.parts.options import Traits
from mvframe.parts.registry import name_of
from mvframe.parts.spelling import first_few, mention
from mvframe.preprocessing.covariates import named_columns
from mvframe.preprocessing.preprocessor import Preprocessor, raw_rows
from mvframe.preprocessing.scalers.plain import AsGiven
from mvframe.preprocessing.view_preprocessor import Cleaner, ViewPreprocessor
from mvframe.views.container import Views, flat_ids
from mvframe.views.links import SPATIAL, networks_among, with_links_from

T = TypeVar("T")

_SINGLE_PRECISION_ROWS, _SINGLE_PRECISION_VALUES = 5000, 2**24  # with more, sampling error dwarfs rounding
_MOST_FOR_COPIES = 100_000  # samples; learning without the copies takes the other rows into memory


@attrs.frozen(kw_only=True, eq=False)
class Plan:
    """What a method asks of the preparation: its options, and what it can take."""

    options: Mapping[str, Any]
    parts: dict[str, Any]
    traits: Traits
    can_fit: Callable[[int], bool]  # so many samples
    seed: int


@attrs.frozen(kw_only=True, eq=False)
class Training:
    """``views`` has all the samples, with failed rows marked as missing. The method sees the ``distinct`` ones."""

    preprocessor: Preprocessor
    views: Views
    distinct: Views
    rows: list[Rows]  # of those, prepared
    y: Array | None
    parts: dict[str, Any]
    originals: Array | None  # each sample's first copy, if the copies are left out
    surveys: list[Survey]

    @property
    def fingerprint(self) -> list[int]:
        pairs = zip(self.surveys, self.views.present.T, strict=True)
        return [fingerprint(survey.checksums, has) for survey, has in pairs]

    def only(self, keep: Array) -> Training:
        """The marked ones of the distinct samples, as they were prepared among all."""
        rows, y = [own.where(keep) for own in self.rows], None if self.y is None else self.y[keep]
        return attrs.evolve(
            self, distinct=self.distinct[keep], rows=list(map(Rows.cache_if_small, rows)), y=y
        )


@attrs.frozen(kw_only=True, eq=False)
class _Surveyed:
    """The views after the one pass, and how each is to be taken."""

    views: Views
    inspections: dict[int, Inspection]
    scalings: list[Scaling]
    kernels: set[int]  # the views that hold similarities to the training samples, which nothing may change
    networks: list[int]  # those that hold links


def prepare(views: Views, y: Array | None, plan: Plan, tell: Tell) -> Training:
    options = plan.options
    adjust, batch = (
        [] if options[own] is None else named_columns(own, options[own], views.obs)
        for own in ("adjust", "batch")
    )
    surveyed = _survey(views, plan, is_adjusted=bool(adjust or batch))
    views, inspections = surveyed.views, surveyed.inspections

    removed = dict.fromkeys(adjust, "adjust") | dict.fromkeys(batch, "batch")
    for finding in () if y is None else _label_findings(surveyed, y, removed, plan):
        tell(finding)
    originals = _originals(surveyed, y, plan, tell)
    among = np.ones(len(views), bool) if originals is None else is_original(originals)

    preprocessor = _fit_each_view(surveyed, among, plan, mixes_samples=bool(removed or views.links))
    views = preprocessor.without_failures(views, inspections)
    for finding in chain(
        _view_findings(views, preprocessor), preprocessor.findings(views, inspections, options["zeros"])
    ):
        tell(finding)

    distinct = views if originals is None else views[among]
    preprocessor = preprocessor.with_across_steps(distinct, adjust, batch)
    for name in (name for name, weight in preprocessor.across.link_weights.items() if not weight):
        text = (
            f"The links {name!r} are left out: linked samples are no more alike than any two. If they should be, "
            "check that the links list the samples in the order of the views."
        )
        tell(Finding("links", text, is_note=name == SPATIAL))  # thin layers are no fault
    # The rows are scaled once if they are few, and otherwise on every pass.
    rows = preprocessor.apply(distinct).views
    n_values = sum(x.nnz if sparse.issparse(x) else x.shape[0] * x.shape[1] for x in distinct.arrays)
    return Training(
        preprocessor=preprocessor,
        views=views,
        distinct=distinct,
        rows=list(map(Rows.cache_if_small, rows)) if fits_in_memory(n_values) else rows,
        parts=plan.parts,
        y=y if y is None or originals is None else y[among],
        originals=originals,
        surveys=[own.survey for own in inspections.values()],
    )


def _survey(views: Views, plan: Plan, is_adjusted: bool) -> _Surveyed:
    kernels = _kernel_views(views, plan.parts)
    known = [v for v, name in enumerate(views.names) if name in views.link_views]
    networks = known or networks_among(views, kernels)
    views = _loaded_if_small(with_links_from(views, networks))
    if kernels and (is_adjusted or views.links or plan.options["impute"] == "model"):
        raise ValueError(
            f"View {views.names[min(kernels)]!r} is a precomputed kernel, and would no longer be one after "
            f"{mention('batch')}, {mention('adjust')}, links or {mention('impute', 'model')} had changed its rows. "
            "Give its features instead."
        )
    views.presence_is_given |= plan.options["zeros"] == "real"
    inspections = _for_each_view(
        lambda v: Inspection.of(views, v, views.presence_is_given, v in kernels), views
    )
    return _Surveyed(
        views=views,
        inspections=dict(enumerate(inspections)),
        scalings=[AsGiven() if v in kernels else own for v, own in enumerate(plan.parts["scaling"])],
        kernels=kernels,
        networks=networks,
    )


def _fit_each_view(surveyed: _Surveyed, among: Array, plan: Plan, mixes_samples: bool) -> Preprocessor:
    """Learn each view's steps from its sound rows ``among`` the marked samples."""
    views, inspections, scalings = surveyed.views, surveyed.inspections, surveyed.scalings
    traits, impute = plan.traits, plan.options["impute"]
    keep_gaps = traits.accepts_gaps and impute is None
    keep_sparse = traits.accepts_sparse and not (traits.needs_columns and mixes_samples)
    stay_sparse = [
        keep_sparse and Traits.of(own).accepts_sparse and not (keep_gaps and inspections[v].survey.gaps.any())
        for v, own in enumerate(scalings)
    ]
    raw, all_ids, dtype = raw_rows(views, stay_sparse), flat_ids(views), _precision(surveyed)

    def fit_view(v: int) -> ViewPreprocessor | None:
        name, inspection, survey = views.names[v], inspections[v], inspections[v].survey
        if v in surveyed.networks:
            return None
        if not survey.has.any():
            raise ValueError(f"View {name!r} is missing for every sample.")
        sound = among & (survey.has if isinstance(scalings[v], AsGiven) else inspection.sound)
        ids, obs = (all_ids, views.obs) if sound.all() else (all_ids[sound], views.obs[sound])
        rng, width = np.random.default_rng(plan.seed), views.arrays[v].shape[1]
        view = View(name=name, x=raw[v].where(sound), width=width, y=None, rng=rng, dtype=dtype, obs=obs)
        cleaner = Cleaner(name, views.columns[v], dtype.__name__, stay_sparse[v], views.categories[v])
        # Gaps are the rule in a table with categories, and a mistake in most others.
        if impute or keep_gaps or cleaner.categories:
            if survey.summary and survey.is_finite and sound.all() and impute != "median":
                cleaner = attrs.evolve(cleaner, fill=survey.summary.mean)
            else:
                cleaner = cleaner.filling(view.x, ids, "median" if impute == "median" else "mean")
        is_kernel, must_alter = v in surveyed.kernels, plan.options["zeros"] == "missing"
        return ViewPreprocessor.fit(cleaner, scalings[v], view, ids, inspection, sound, is_kernel, must_alter)

    if not any(by_view := _for_each_view(fit_view, views)):
        raise ValueError("Every view is constant: the samples do not differ.")
    return Preprocessor(
        by_view=by_view,
        networks=surveyed.networks,
        keep_gaps=keep_gaps,
        impute=impute,
        allows_missing=traits.allows_missing,
        nonnegative=traits.nonnegative,
    )


def _for_each_view(fn: Callable[[int], T], views: Views) -> list[T]:
    """Longer views share the cores among their blocks instead."""
    positions = range(len(views.names))
    return parallel_map(fn, positions) if len(views) <= BLOCK_ROWS else list(map(fn, positions))


def _loaded_if_small(views: Views) -> Views:
    """A copy, in which what is stored in a file and fits in memory has been read, once."""
    loaded = copy.copy(views)
    if fits_in_memory(np.prod(views.shape, dtype=float)):
        is_stored = [
            not (isinstance(x, np.ndarray) or sparse.issparse(x) or is_dask(x)) for x in views.arrays
        ]
        loaded.arrays = [
            Rows.of(x).take() if own else x for x, own in zip(views.arrays, is_stored, strict=True)
        ]
    return loaded


def _kernel_views(views: Views, parts: Mapping[str, Any]) -> set[int]:
    """The views that hold similarities to the training samples, which nothing may change."""
    per_view = [part for part in parts.values() if isinstance(part, list)]
    kernels = {v for part in per_view for v, own in enumerate(part) if Traits.of(own).precomputed}
    for name, part in parts.items():
        if Traits.of(part).precomputed:
            raise ValueError(
                f"{name}='precomputed' takes a method with a kernel for each view, which this is not."
            )
    for v in kernels:
        if not isinstance(scaling := parts["scaling"][v], ScalingRule | AsGiven):
            raise ValueError(
                f"View {views.names[v]!r} is a precomputed kernel, so {name_of(scaling)!r} cannot scale it."
            )
    return kernels


def _label_findings(surveyed: _Surveyed, y: Array, removed: dict[str, str], plan: Plan) -> Iterator[Finding]:
    """A method that ignores the labels cannot be misled by them, but whoever scores it against them can."""
    views, groups, found = surveyed.views, plan.options["groups"], list[Finding]()
    if y.ndim == 1:
        yield from removed_with_labels(views.obs, y, removed)
        found += confounders(views.obs, y, [*removed, groups if isinstance(groups, str) else None])
    # An outcome may have several columns, such as a time and an event.
    for column in [y] if y.ndim == 1 else y.T if plan.traits.requires_y else []:
        for v, inspection in surveyed.inspections.items():
            found += repeats_of_label(views, v, inspection.survey, column)
    for finding in found:
        yield finding if plan.traits.requires_y else attrs.evolve(finding, refuses=False, is_note=True)


def _originals(surveyed: _Surveyed, y: Array | None, plan: Plan, tell: Tell) -> Array | None:
    """Each sample's first copy, if the method is to learn from those alone. Links tell equal samples apart."""
    views, scalings = surveyed.views, surveyed.scalings
    firsts = first_copies([own.survey for own in surveyed.inspections.values()], y)
    if firsts is None:
        return None
    if views.links or len(views) > _MOST_FOR_COPIES or not are_crowding(firsts):
        tell(copies_among(views.index, firsts))
        return None
    count, as_given = int(is_original(firsts).sum()), any(isinstance(own, AsGiven) for own in scalings)
    if as_given or not plan.can_fit(count):
        why = "A view is to be used as given" if as_given else f"The {count:,} distinct ones are too few"
        tell(copies_among(views.index, firsts, f"{why}, so the fit keeps them."))
        return None
    treatment = (
        f"The fit learns from the {count:,} distinct samples, and each copy gets its original's result."
    )
    tell(copies_among(views.index, firsts, treatment))
    return firsts


def _view_findings(views: Views, preprocessor: Preprocessor) -> Iterator[Finding]:
    present = views.present[:, list(preprocessor.used)]
    is_shared = dict(zip(preprocessor.used, present[present.sum(axis=1) > 1].any(axis=0), strict=True))
    for v, (name, own) in enumerate(zip(views.names, preprocessor.by_view, strict=True)):
        if left_out := [column for column, values in views.categories[v].items() if not values]:
            text = f"left out {first_few(left_out)}, with too many different values for a category"
            yield Finding("view", f"View {name!r}: {text}. Ids belong in the index.", name)
        if v in preprocessor.networks:
            yield Finding(
                "view",
                f"View {name!r} says which samples are linked, so it is taken as links.",
                name,
                is_note=True,
            )
        elif own is None:
            yield Finding(
                "view", f"View {name!r} is constant, so it is left out of the fit and has weight 0.", name
            )
        elif own.depth_warning:
            yield Finding("view", own.depth_warning, name)
        if own and len(is_shared) > 1 and not is_shared[v]:
            text = "shares no sample with any other view, so its samples cannot be compared with the rest"
            yield Finding("view", f"View {name!r} {text}.", name)


def _precision(surveyed: _Surveyed) -> type:
    """Single precision for large data that it holds exactly, and can scale; otherwise double."""
    views, surveys = surveyed.views, [own.survey for own in surveyed.inspections.values()]
    n_values = sum(survey.nonzero.sum(dtype=np.int64) for survey in surveys)
    if len(views) <= _SINGLE_PRECISION_ROWS and n_values <= _SINGLE_PRECISION_VALUES:
        return np.float64
    to_scale = [
        own.sample
        for own, scaling in zip(surveys, surveyed.scalings, strict=True)
        if not isinstance(scaling, AsGiven)
    ]
    is_exact = all(np.can_cast(array.dtype, np.float32) for array in views.arrays)
    return np.float32 if is_exact and all(map(suits_single_precision, to_scale)) else np.float64
