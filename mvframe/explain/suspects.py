"""The rows that do not fit the rest of their sample."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from mvframe.arrays import Array, scatter, spans, unit_rows
from mvframe.explain.results import (
    check_count,
    fitted_on,
    matched,
    sampled_rows,
    usable_views,
    view_codes,
)
from mvframe.numerics import nearest, neighbor_matrix
from mvframe.views import Views

_REFERENCE_ROWS = 2000
_NEIGHBORS = 10
_FEWEST_JUDGED = 5


def suspect_rows(model: Any, X: Any, *, top: int | None = 20) -> pd.DataFrame:
    """Return the rows that most likely belong to another sample, by id and view.

    For its training data, a model's own ``sample_weights_`` are used if it has them. Otherwise a row is
    compared with the same view's rows of its sample's nearest neighbours, found through the other views
    among at most 2,000 samples. It loses trust if it fits them both unusually badly and little better than
    a random row would.

    Parameters
    ----------
    model : fitted method
        Any.
    X : views
        Samples in any form that the model takes.
    top : int or None
        The most rows to list. None lists all that can be judged.

    Returns
    -------
    pandas.DataFrame
        Columns ``id``, ``view`` and ``trust``, least trusted first. Trust runs from 0 to 1 and is no
        probability; below 0.5 a row deserves a look. Absent rows and samples with one view are left out.
    """
    if top is not None:
        check_count("top", top)
    views = matched(model, X)
    present = np.zeros_like(views.present)
    usable = usable_views(model, views)
    present[:, usable] = views.present[:, usable]
    judged = present & (present.sum(axis=1, keepdims=True) > 1)
    if not judged.any():
        raise ValueError("A row is judged by its sample's other views, but no sample has two usable views.")
    if hasattr(model, "sample_weights_") and fitted_on(model, views):
        trust = model.sample_weights_
    else:
        trust = _trust_from_codes(model, views, judged)
    rows, columns = np.nonzero(judged & ~np.isnan(trust))
    order = np.argsort(trust[rows, columns], kind="stable")[:top]
    rows, columns = rows[order], columns[order]
    names = np.array(views.names, object)
    return pd.DataFrame({"id": views.index[rows], "view": names[columns], "trust": trust[rows, columns]})


def _trust_from_codes(model: Any, views: Views, judged: Array) -> Array:
    """(n, m) trust, NaN where there are too few samples to compare with."""
    reference = sampled_rows(views, _REFERENCE_ROWS)
    known = view_codes(model, views[reference])
    comparable = np.flatnonzero(judged[reference].sum(axis=0) >= _FEWEST_JUDGED)
    centres = [
        codes[has].mean(axis=0) if has.any() else 0
        for codes, has in zip(known, judged[reference].T, strict=True)
    ]

    def directions(codes: list[Array], rows: Array) -> list[Array]:
        return [
            scatter(unit_rows(own[has] - centre), has)
            for own, centre, has in zip(codes, centres, judged[rows].T, strict=True)
        ]

    known = directions(known, reference)
    fits = np.full(judged.shape, np.nan)
    for cut in spans(len(views), len(reference)):
        rows = np.arange(cut.start, cut.stop)
        block = known if len(reference) == len(views) else directions(view_codes(model, views[cut]), rows)
        for view in comparable:
            pool = judged[reference, view]
            expected = _expected([codes[pool] for codes in known], reference[pool], block, rows, view)
            fits[cut, view] = np.einsum("ij,ij->i", block[view], expected)
    for view in comparable:
        fits[judged[:, view], view] = _trust(fits[judged[:, view], view])
    return fits


def _expected(known: list[Array], known_rows: Array, block: list[Array], rows: Array, view: int) -> Array:
    """The direction that each sample's neighbours in the other views have in ``view``."""

    def others(codes: list[Array]) -> Array:
        return unit_rows(np.hstack(codes[:view] + codes[view + 1 :]))

    k = min(_NEIGHBORS, len(known_rows) // 4)
    index, _ = nearest(others(known), k + 1, queries=others(block))
    votes = known_rows[index] != rows[:, None]  # no sample vouches for itself
    return unit_rows(neighbor_matrix(index, votes.astype(float), len(known_rows)) @ known[view])


def _trust(fits: Array) -> Array:
    """From cosines, for which chance is zero. A view that fits badly everywhere has no suspects."""
    usual = np.median(fits)
    spread = 1.4826 * np.median(np.abs(fits - usual))
    deviations = (usual - fits) / max(spread, 1e-12)
    towards_chance = (usual - fits) / max(usual, 1e-12)
    return np.maximum(expit(3 - deviations), expit(6 - 10 * towards_chance))
