"""Each view in a few dense columns, for explanations that cannot rely on a method's own codes."""

from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.checks import Finding, ignore
from mvframe.compute.arrays import Array, pad_rows, scale_rows, squared_norms, unit_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Method
from mvframe.numerics.axes import compact_coordinates, top_eigenpairs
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


def leading_scores(rows: Rows, has: Array, width: int) -> Array:
    """The rows in ``has`` along their leading principal directions, strongest first, and zeros for the others.

    Rows are cut to three times the usual length, so that no extreme sample takes a direction for itself.
    """
    lengths = np.sqrt((rows := rows.where(has)).map(squared_norms).take())
    longest = 3 * np.median(lengths) or lengths.max(initial=1)
    x = compact_coordinates(rows.map(scale_rows, longest / np.maximum(lengths, longest)), width).astype(float)
    return pad_rows(x @ top_eigenpairs(x.T @ x, width)[1], has)


def view_codes(fit: Fit, views: Views) -> dict[int, Array]:
    """Each usable view's codes, with zeros in absent rows. If they are no places in a space, principal components."""
    if fit.model.has_codes and (fit.clusters or fit.embeds_new_samples):
        codes = fit.codes(views)
        return {view: np.nan_to_num(codes[view]) for view in fit.usable_views(views)}
    prepared = fit.prepared(views).items()
    return {
        view: unit_rows(leading_scores(x, views.present[:, view], _STAND_IN_WIDTH)) for view, x in prepared
    }


def sample_points(fit: Fit, views: Views, rows: Array | None = None) -> Array:
    """The embedding of ``views[rows]``; from a method that gives none, the principal components of all views."""
    if fit.has_embedding(views):
        return fit.embedding(views, rows)
    joined = unit_rows(np.hstack([*view_codes(fit, views if rows is None else views[rows]).values()]))
    scores = leading_scores(Rows.of(joined), np.ones(len(joined), bool), _STAND_IN_WIDTH)
    return scores if scores.shape[1] else np.zeros((len(joined), 1))  # one sample has no directions
