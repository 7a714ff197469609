"""The part of a fit that comes before the method: one pass over the values, the checks, and the preparation."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.checks import Finding, Tell
from mvframe.checks.labels import confounders, removed_with_labels, repeats_of_label
from mvframe.checks.scales import suits_single_precision
from mvframe.checks.survey import (
    Inspection,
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
from mvframe.parts.spelling import mention
from mvframe.preprocessing.covariates import named_columns
from mvframe.preprocessing.preprocessor import Preprocessor, raw_rows
from mvframe.preprocessing.scalers.plain import AsGiven
from mvframe.preprocessing.view_preprocessor import Cleaner, ViewPreprocessor
from mvframe.views.container import Views, flat_ids
from mvframe.views.links import networks_among, with_links_from
from mvframe.views.schema import first_few

_SINGLE_PRECISION_ROWS, _SINGLE_PRECISION_VALUES = 5000, 2**24  # with more, sampling error dwarfs rounding
_MOST_FOR_COPIES = 100_000  # samples; learning without the copies takes the other rows into memory


@attrs.frozen(kw_only=True, eq=False)
class Plan:
    """What a method asks of the preparation: its options, and what it can take."""

    options: Mapping[str, Any]
    parts: Mapping[str, Any]
    traits: Traits
    can_fit: Callable[[int], bool]  # so many samples
    seed: int


@attrs.frozen(kw_only=True, eq=False)
class Training:
    """``views`` has all the samples, with failed rows marked as missing. The method sees the ``distinct`` ones."""

    preprocessor: Preprocessor
    views: Views
    distinct: Views
    y: Array | None  # of those
    is_small: bool  # enough to be scaled once; otherwise that is done on every pass
    originals: Array | None  # each sample's first copy, if the copies are left out
    fingerprint: list[int]
    samples: list[Any]  # some raw rows of each view


def prepare(views: Views, y: Array | None, plan: Plan, tell: Tell) -> Training:
    options, names = plan.options, views.names
    adjust, batch = (
        [] if options[own] is None else named_columns(own, options[own], views.obs)
        for own in ("adjust", "batch")
    )
    kernels = _kernel_views(views, plan.parts)
    networks = sorted(
        {*networks_among(views, kernels), *(v for v, name in enumerate(names) if name in views.links)}
    )
    views = with_links_from(views, networks)
    mixes_samples = bool(adjust or batch or views.links)
    if kernels and (mixes_samples or options["impute"] == "model"):
        raise ValueError(
            f"View {names[min(kernels)]!r} is a precomputed kernel, and would no longer be one after "
            f"{mention('batch')}, {mention('adjust')}, links or {mention('impute', 'model')} had changed its rows. "
            "Give its features instead."
        )
    scalings = [AsGiven() if v in kernels else own for v, own in enumerate(plan.parts["scaling"])]

    views = _loaded_if_small(views)
    views.presence_is_given |= options["zeros"] == "real"
    each = (
        parallel_map if len(views) <= BLOCK_ROWS else map
    )  # longer views share the cores among their blocks
    inspections = list(
        each(lambda v: Inspection.of(views, v, views.presence_is_given, v in kernels), range(len(names)))
    )

    if y is not None and y.ndim == 1:
        removed = dict.fromkeys(adjust, "adjust") | dict.fromkeys(batch, "batch")
        for finding in _label_findings(views, y, inspections, removed, plan):
            tell(finding)
    elif (
        y is not None and plan.traits.requires_y
    ):  # an outcome of several columns, such as a time and an event
        for column, v in product(y.T, range(len(names))):
            for finding in repeats_of_label(views, v, inspections[v].survey, column):
                tell(finding)
    originals = _originals(views, y, inspections, scalings, plan, tell)
    among = np.ones(len(views), bool) if originals is None else is_original(originals)

    keep_gaps = plan.traits.accepts_gaps and options["impute"] is None
    keep_sparse = plan.traits.accepts_sparse and not (plan.traits.needs_columns and mixes_samples)
    stay_sparse = [
        keep_sparse and Traits.of(scaling).accepts_sparse and not (keep_gaps and own.survey.gaps.any())
        for scaling, own in zip(scalings, inspections, strict=True)
    ]
    raw, ids, dtype = raw_rows(views, stay_sparse), flat_ids(views), _precision(views, scalings, inspections)

    def fit_view(v: int) -> ViewPreprocessor | None:
        inspection, says_missing = inspections[v], options["zeros"] == "missing"
        if v in networks:
            return None
        if not inspection.survey.has.any():
            raise ValueError(f"View {names[v]!r} is missing for every sample.")
        sound = among & (inspection.survey.has if isinstance(scalings[v], AsGiven) else inspection.sound)
        rows = slice(None) if sound.all() else sound
        cleaner = Cleaner(
            name=names[v],
            columns=views.columns[v],
            categories=views.categories[v],
            dtype=dtype.__name__,
            keep_sparse=stay_sparse[v],
        )
        view = View(
            name=names[v],
            x=raw[v].where(sound),
            width=views.arrays[v].shape[1],
            y=None,
            rng=np.random.default_rng(plan.seed),
            dtype=dtype,
            obs=views.obs.iloc[rows],
        )
        # Gaps are the rule in a table with categories, and a mistake in most others.
        if options["impute"] or keep_gaps or cleaner.categories:
            known = inspection.survey.summary if inspection.survey.is_finite and sound.all() else None
            if known and options["impute"] != "median":
                cleaner = attrs.evolve(cleaner, fill=known.mean)
            else:
                cleaner = cleaner.filling(
                    view.x, ids[rows], "median" if options["impute"] == "median" else "mean"
                )
        return ViewPreprocessor.fit(
            cleaner,
            scalings[v],
            view,
            ids[rows],
            inspection,
            sound,
            is_kernel=v in kernels,
            must_alter=says_missing,
        )

    by_view = list(each(fit_view, range(len(names))))
    if not any(by_view):
        raise ValueError("Every view is constant: the samples do not differ.")
    preprocessor = Preprocessor(
        by_view=by_view,
        networks=networks,
        keep_gaps=keep_gaps,
        impute=options["impute"],
        allows_missing=plan.traits.allows_missing,
        nonnegative=plan.traits.nonnegative,
    )
    by_position = dict(enumerate(inspections))
    views = preprocessor.without_failures(views, by_position)
    for finding in (
        *_view_findings(views, preprocessor),
        *preprocessor.findings(views, by_position, options["zeros"]),
    ):
        tell(finding)

    distinct = views if originals is None else views[among]
    preprocessor = preprocessor.with_across_steps(distinct, adjust, batch)
    for name in (name for name, weight in preprocessor.across.link_weights.items() if not weight):
        text = (
            f"The links {name!r} are left out: linked samples are no more alike than any two. If they should be, "
            "check that the links list the samples in the order of the views."
        )
        tell(Finding("links", text))
    return Training(
        preprocessor=preprocessor,
        views=views,
        distinct=distinct,
        y=None if y is None else y[slice(None) if originals is None else among],
        is_small=fits_in_memory(
            sum(x.nnz if sparse.issparse(x) else x.shape[0] * x.shape[1] for x in views.arrays)
        ),
        originals=originals,
        fingerprint=[
            fingerprint(own.survey.checksums, has)
            for own, has in zip(inspections, views.present.T, strict=True)
        ],
        samples=[own.survey.sample for own in inspections],
    )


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


def _label_findings(
    views: Views, y: Array, inspections: Sequence[Inspection], removed: dict[str, str], plan: Plan
) -> Iterator[Finding]:
    """A method that ignores the labels cannot be misled by them, but whoever scores it against them can."""
    groups = plan.options["groups"]
    yield from removed_with_labels(views.obs, y, removed)
    found = [*confounders(views.obs, y, [*removed, groups if isinstance(groups, str) else None])]
    found += [
        own
        for v, inspection in enumerate(inspections)
        for own in repeats_of_label(views, v, inspection.survey, y)
    ]
    yield from (
        own if plan.traits.requires_y else attrs.evolve(own, refuses=False, is_note=True) for own in found
    )


def _originals(
    views: Views,
    y: Array | None,
    inspections: Sequence[Inspection],
    scalings: Sequence[Scaling],
    plan: Plan,
    tell: Tell,
) -> Array | None:
    """Each sample's first copy, if the method is to learn from those alone. Links tell equal samples apart."""
    firsts = first_copies([own.survey for own in inspections], y)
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


def _precision(views: Views, scalings: Sequence[Scaling], inspections: Sequence[Inspection]) -> type:
    """Single precision for large data that it holds exactly, and can scale; otherwise double."""
    n_values = sum(own.survey.nonzero.sum(dtype=np.int64) for own in inspections)
    is_large = len(views) > _SINGLE_PRECISION_ROWS or n_values > _SINGLE_PRECISION_VALUES
    is_single = is_large and all(
        np.can_cast(array.dtype, np.float32)
        and (isinstance(scaling, AsGiven) or suits_single_precision(own.survey.sample))
        for array, scaling, own in zip(views.arrays, scalings, inspections, strict=True)
    )
    return np.float32 if is_single else np.float64
