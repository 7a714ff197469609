"""The rows that do not fit the rest of their sample."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from mvframe.compute.arrays import Array, pad_rows, spans, unit_rows
from mvframe.estimator import Fit, Model
from mvframe.explain.coordinates import encoder, judged_rows
from mvframe.explain.inputs import check_count, named_for_plots, sampled_rows
from mvframe.numerics import nearest, neighbor_matrix
from mvframe.views import Views

_REFERENCE_ROWS, _NEIGHBORS = 2000, 10  # so a kind of sample has neighbours of its own, down to one in 200


def suspect_rows(model: Model, X: Any, *, top: int | None = 20) -> pd.DataFrame:
    """Return the rows that most likely belong to another sample, by id and view.

    For its training data, a model's own ``sample_weights_`` are used if they vary. Otherwise a row is
    compared with the same view's rows of its sample's nearest neighbours, found through the other views
    among at most 2,000 samples. It loses trust if it fits them both unusually badly and little better than
    a random row would.

    Parameters
    ----------
    model : fitted method
        Any. One that has no codes, or that predicts, is judged by each view's 30 leading principal components.
    X : views
        Samples in any form that the model takes.
    top : int or None
        The most rows to list. None lists all that can be judged.

    Returns
    -------
    pandas.DataFrame
        Columns ``id``, ``view`` and ``trust``, least trusted first. Trust runs from 0 to 1 and is no
        probability; below 0.5 a row deserves a look. Absent rows and samples with one view are left out.

    Examples
    --------
    >>> suspect_rows(model, views).query("trust < 0.5")  # doctest: +SKIP
    """
    if top is not None:
        check_count("top", top)
    fit = Fit.of(model)
    views = fit.match(X)
    judged, weights = judged_rows(fit, views), fit.findings.sample_weights
    if weights is not None and len(np.unique(weights[weights > 0])) > 1 and fit.is_training(views):
        trust = np.where(judged, weights, np.nan)
        # Many weights may tie at their floor; the fit decides among them.
        lowest = np.argsort(np.where(judged, trust, np.inf).min(axis=1), kind="stable")[:_REFERENCE_ROWS]
        fits = _fits(fit, views, judged, np.sort(lowest))
    else:
        fits = _fits(fit, views, judged, np.arange(len(views)))
        trust = np.column_stack([_trust(column) for column in fits.T])
    rows, columns = np.nonzero(~np.isnan(trust))
    order = np.lexsort((fits[rows, columns], trust[rows, columns]))[:top]
    rows, columns = rows[order], columns[order]
    ids, names = views.index.to_flat_index(), np.array(views.names, object)
    found = pd.DataFrame({"id": ids[rows], "view": names[columns], "trust": trust[rows, columns]})
    return named_for_plots(found, fit)


def _fits(fit: Fit, views: Views, judged: Array, wanted: Array) -> Array:
    """(n, m) cosines between each row of the samples ``wanted`` and what the other views expect; else NaN."""
    reference = sampled_rows(views, _REFERENCE_ROWS)
    encode = encoder(fit, views[reference])
    known, pools = encode(views[reference]), judged[reference].T
    centres = [codes[pool].sum(axis=0) / max(pool.sum(), 1) for codes, pool in zip(known, pools, strict=True)]

    def directions(codes: list[Array], rows: Array) -> list[Array]:
        return [
            pad_rows(unit_rows(own[has] - centre), has)
            for own, centre, has in zip(codes, centres, judged[rows].T, strict=True)
        ]

    known = directions(known, reference)
    fits = np.full(judged.shape, np.nan)
    for cut in spans(len(wanted), len(reference)):
        rows = wanted[cut]
        block = known if np.array_equal(rows, reference) else directions(encode(views[rows]), rows)
        for view, pool in enumerate(pools):
            if pool.sum() >= _NEIGHBORS // 2:
                expected = _expected([codes[pool] for codes in known], reference[pool], block, rows, view)
                fits[rows, view] = np.einsum("ij,ij->i", block[view], expected)
    return np.where(judged, fits, np.nan)


def _expected(known: list[Array], known_rows: Array, block: list[Array], rows: Array, view: int) -> Array:
    """The direction that each sample's neighbours in the other views have in ``view``."""

    def others(codes: list[Array]) -> Array:
        return unit_rows(np.hstack(codes[:view] + codes[view + 1 :]))

    k = min(_NEIGHBORS, len(known_rows) // 4)
    index, _ = nearest(others(known), k + 1, queries=others(block))
    votes = known_rows[index] != rows[:, None]  # no sample vouches for itself
    return unit_rows(neighbor_matrix(index, votes.astype(float), len(known_rows)) @ known[view])


def _trust(fits: Array) -> Array:
    """From cosines, for which chance is zero. A view that fits badly everywhere has few suspects."""
    if np.isnan(fits).all():
        return fits
    usual = np.nanmedian(fits)
    spread = 1.4826 * np.nanmedian(np.abs(fits - usual))
    deviations = (usual - fits) / max(spread, 1e-12)
    towards_chance = (usual - fits) / max(usual, 1e-12)
    return np.maximum(expit(3 - deviations), expit(6 - 10 * towards_chance))
