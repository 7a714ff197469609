"""Each view in a few dense columns, for explanations that cannot rely on a method's own codes."""

from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.checks import Finding, ignore
from mvframe.compute.arrays import Array, Matrix, pad_rows, scale_rows, squared_norms, unit_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Method
from mvframe.numerics import principal_axes
from mvframe.numerics.axes import compact_coordinates
from mvframe.numerics.summary import Summary
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.views import Views
from mvframe.views.schema import Schema

_STAND_IN_WIDTH = 30  # as wide as the methods' own embeddings


class Unlearned(Method):
    """What every method does to the views before it learns, and no more."""

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    impute: str | None = "mean"

    def learn(self, data: Data, /) -> State:
        return {}


def without_a_model(X: Any, y: Array | None = None) -> tuple[Fit, Views]:
    """The default preparation of these samples, with its findings untold, and their views without links."""
    views, findings = X[:] if isinstance(X, Views) else Views(X), list[Finding]()
    views.links, model = {}, Unlearned(random_state=0)
    fitted = model._fit(views, Schema.of(views), y, findings.append)
    return Fit.of(model._adopt(attrs.evolve(fitted, findings=findings))), model._match(views, ignore)


def judged_rows(fit: Fit, views: Views) -> Array:
    """(n, m) booleans: the present rows of usable views whose sample has another such row."""
    present = views.present & np.isin(np.arange(len(views.names)), fit.usable_views(views))
    if present.sum(axis=1).max() < 2:
        raise ValueError("A row is judged by its sample's other views, but no sample has two usable views.")
    return present & (present.sum(axis=1, keepdims=True) > 1)


def leading_scores(rows: Rows, width: int) -> Array:
    """The rows along their ``width`` leading principal directions, strongest first."""
    x = compact_coordinates(rows, width).astype(np.float64)
    return x @ np.linalg.eigh(x.T @ x)[1][:, ::-1]


def tamed(rows: Rows) -> Rows:
    """Rows cut to three times the usual length, so that no extreme sample takes a principal direction for itself."""
    lengths = np.sqrt(rows.map(squared_norms).take())
    longest = 3 * np.median(lengths) or lengths.max(initial=1)
    return rows.map(scale_rows, longest / np.maximum(lengths, longest))


def has_own_codes(fit: Fit) -> bool:
    """Whether the model's codes are places in a space. Those of one that predicts are steps of its prediction."""
    return fit.model.has_codes and (fit.clusters or fit.embeds_new_samples)


def encoder(fit: Fit, reference: Views) -> Callable[[Views], list[Array]]:
    """Gives each view's codes, or in their place its scores on the principal directions of ``reference``."""
    if has_own_codes(fit):
        return fit.codes
    axes = {}
    for view, rows in fit.prepared(reference).items():
        own = rows.where(reference.present[:, view])
        axes[view] = principal_axes(own, Summary.of(own).mean, _STAND_IN_WIDTH)

    def scores(views: Views) -> list[Array]:
        prepared = fit.prepared(views)
        codes = [
            np.zeros((len(views), axes[v].shape[1] if v in axes else 1)) for v in range(len(views.names))
        ]
        for view in prepared.keys() & axes.keys():
            codes[view] = _projected(prepared[view], axes[view])
        return codes

    return scores


def sample_points(fit: Fit, views: Views, rows: Array | None = None) -> Array:
    """The embedding of ``views[rows]``; from a method that gives none, the principal components of all views."""
    if fit.has_embedding(views):
        return fit.embedding(views, rows)
    sample = views if rows is None else views[rows]
    if has_own_codes(fit):
        codes = fit.codes(sample)
    else:
        codes = [_directions(own, sample.present[:, view]) for view, own in fit.prepared(sample).items()]
    scores = leading_scores(Rows.of(unit_rows(np.nan_to_num(np.hstack(codes)))), _STAND_IN_WIDTH)
    return scores if scores.shape[1] else np.zeros((len(sample), 1))  # one sample has no directions


def _directions(rows: Rows, has: Array) -> Array:
    """Absent rows stay zero: at unit length they would form a group of their own."""
    return pad_rows(unit_rows(compact_coordinates(rows.where(has), _STAND_IN_WIDTH)), has)


def _projected(rows: Rows, axes: Array) -> Array:
    def project(block: Matrix) -> Array:
        return block @ axes

    return rows.map(project).take()
