"""The part of a fit that comes before the method: which samples it learns from, and how they are prepared."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from mvframe.compute.arrays import Array
from mvframe.kernels.precomputed import precomputed_views, unscaled_where_precomputed
from mvframe.parts.interfaces import Scaling
from mvframe.parts.spelling import mention
from mvframe.preprocessing.batches import batch_columns
from mvframe.preprocessing.copies import is_original, originals
from mvframe.preprocessing.preprocessor import Preprocessor
from mvframe.preprocessing.scalers.plain import AsGiven
from mvframe.preprocessing.screening import screened
from mvframe.preprocessing.spoiling import Inspection, copies_among
from mvframe.views.container import Views
from mvframe.views.links import warn_if_network

if TYPE_CHECKING:
    from mvframe.estimator.base import Method


@attrs.frozen(kw_only=True, eq=False)
class Training:
    """``views`` has all the samples, with failed rows marked as missing. The method sees ``distinct`` and ``y``."""

    preprocessor: Preprocessor
    views: Views
    distinct: Views
    y: Array | None
    originals: Array | None  # each sample's first copy, if the copies are left out


def prepare(method: Method, views: Views, y: Array | None, parts: Mapping[str, Any], seed: int) -> Training:
    if len(views) < 2:
        raise ValueError(f"Fitting needs at least 2 samples; got {len(views)} sample(s).")
    batch = batch_columns(method.batch if method.removes_batches else None, views.obs, y)
    mixes_samples, models_gaps = bool(batch or views.links), method.impute == "model"
    _check_square_views(views, parts, changes_rows=mixes_samples or models_gaps)
    scalings = unscaled_where_precomputed(parts, views.names)
    kernels = precomputed_views(parts)
    inspections = {v: Inspection.of(views, v, is_kernel=v in kernels) for v in range(len(views.names))}
    firsts = _originals_to_learn_from(method, views, y, parts, scalings)
    preprocessor = Preprocessor.fit(
        views,
        scalings,
        inspections,
        among=None if firsts is None else is_original(firsts),
        impute=method.impute,
        keep_sparse=method.accepts_sparse and not (method.needs_columns and mixes_samples),
        keep_gaps=method.accepts_gaps and method.impute is None,
        allows_missing=method.allows_missing,
        seed=seed,
    )
    distinct = views = screened(preprocessor, views, inspections)
    if firsts is not None:
        distinct, y = views[is_original(firsts)], None if y is None else y[is_original(firsts)]
    preprocessor = preprocessor.with_across_steps(distinct, batch, models_gaps)
    return Training(preprocessor=preprocessor, views=views, distinct=distinct, y=y, originals=firsts)


def _check_square_views(views: Views, parts: Mapping[str, Any], changes_rows: bool) -> None:
    for v, name in enumerate(views.names):
        if v not in precomputed_views(parts):
            warn_if_network(name, views.arrays[v])
        elif changes_rows:
            raise ValueError(
                f"View {name!r} is a precomputed kernel, and would no longer be one after {mention('batch')}, "
                f"links or {mention('impute', 'model')} had changed its rows. Give its features instead."
            )


def _originals_to_learn_from(
    method: Method, views: Views, y: Array | None, parts: Mapping[str, Any], scalings: Sequence[Scaling]
) -> Array | None:
    firsts = originals(views, y)
    if firsts is None:
        return None
    count = int(is_original(firsts).sum())
    as_given = any(isinstance(own, AsGiven) for own in scalings)
    if as_given or not _can_fit(method, count, views, parts):
        why = "A view is to be used as given" if as_given else f"The {count:,} distinct ones are too few"
        warnings.warn(f"{copies_among(views.index, firsts)} {why}, so the fit keeps them.", stacklevel=4)
        return None
    warnings.warn(
        f"{copies_among(views.index, firsts)} The fit learns from the {count:,} distinct samples, and each copy "
        "gets its original's result.",
        stacklevel=4,
    )
    return firsts


def _can_fit(method: Method, n: int, views: Views, parts: Mapping[str, Any]) -> bool:
    try:
        method.check_size(n, [array.shape[1] for array in views.arrays], parts)
    except ValueError:
        return False
    return True
