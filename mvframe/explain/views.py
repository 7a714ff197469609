"""What each view gives to the result, how much the views share, and finding samples across them."""

from typing import Any

import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, pad_rows, reciprocal
from mvframe.estimator import Fit, Model
from mvframe.explain.coordinates import view_codes
from mvframe.explain.features import correlations_of
from mvframe.explain.inputs import check_count, named_for_plots, sampled_rows
from mvframe.numerics import agreement, nearest
from mvframe.numerics.axes import compact_coordinates
from mvframe.views import Views

_SHARE_ROWS = 10_000  # which give an R squared to two decimals
_AGREEMENT_ROWS, _AGREEMENT_WIDTH = 1000, 128  # few enough for exact principal directions of any view


def variance_explained(model: Model, X: Any) -> pd.DataFrame:
    """Return the share of each view's variance that each component explains.

    It is the R squared of all the view's features, as the model scales them, regressed on that component alone,
    over the samples that have the view. Components that are correlated explain some of the same variance.

    Parameters
    ----------
    model : fitted method
        One with ``transform``, or one with ``embedding_`` if ``X`` is its training data.
    X : views
        Samples in any form that the model takes.

    Returns
    -------
    pandas.DataFrame
        One row per component, counted from 1, and one column per view. NaN for a view that is constant or absent.

    Examples
    --------
    >>> variance_explained(model, views).round(2)  # doctest: +SKIP
    """
    fit = Fit.of(model)
    views = fit.match(X)
    return variance_table(fit, views, fit.embedding(views))


def variance_table(fit: Fit, views: Views, embedding: Array) -> pd.DataFrame:
    shares = np.full((embedding.shape[1], len(views.names)), np.nan)
    for view, rows in fit.scaled(views).items():
        correlations, spread = correlations_of(rows, embedding, views.present[:, view])
        if spread.any():
            shares[:, view] = np.average(correlations**2, axis=0, weights=spread**2)
    return _by_component_and_view(shares, fit)


def view_shares(model: Model, X: Any) -> pd.DataFrame:
    """Return each view's share of each component.

    A view's part is how much of the component's variance its own codes explain (the adjusted R squared of a
    linear regression, on the samples that have the view). The parts are then scaled to sum to one. A
    method that has no codes is judged by each view's 30 leading principal components.

    Parameters
    ----------
    model : fitted method
        One with ``transform``, or one with ``embedding_`` if ``X`` is its training data.
    X : views
        Samples in any form that the model takes. Above 10,000, a fixed random choice is used.

    Returns
    -------
    pandas.DataFrame
        One row per component, counted from 1, and one column per view. A component that no view explains
        has a row of zeros.

    Examples
    --------
    >>> view_shares(model, views).round(2)  # doctest: +SKIP
    """
    fit = Fit.of(model)
    views = fit.match(X)
    rows = sampled_rows(views, _SHARE_ROWS)
    embedding, sample = fit.embedding(views, rows), views[rows]
    parts = np.zeros((embedding.shape[1], len(views.names)))
    for view, codes in view_codes(fit, sample).items():
        has = sample.present[:, view]
        parts[:, view] = _explained(codes[has], embedding[has].astype(np.float64))
    return _by_component_and_view(parts * reciprocal(parts.sum(axis=1, keepdims=True)), fit)


def view_agreement(model: Model, X: Any) -> pd.DataFrame:
    """Return how alike each pair of views arranges the samples: near 0 if unrelated, 1 for copies.

    This is the unbiased linear kernel alignment of the views as the model scales them, each in up to 128
    principal directions. It is not taken from the codes, which a fit can make agree even on noise.

    Parameters
    ----------
    model : fitted method
        Any.
    X : views
        Samples in any form that the model takes. Above 1,000, a fixed random choice is used.

    Returns
    -------
    pandas.DataFrame
        Views by views. NaN for a constant view, and for a pair with under four samples in common.

    Examples
    --------
    >>> view_agreement(model, views).round(2)  # doctest: +SKIP
    """
    fit = Fit.of(model)
    views = fit.match(X)
    sample = views[sampled_rows(views, _AGREEMENT_ROWS)]
    features, present = [np.zeros((len(sample), 1))] * len(views.names), np.zeros_like(sample.present)
    for view, rows in fit.prepared(sample).items():
        has = present[:, view] = sample.present[:, view]
        features[view] = pad_rows(compact_coordinates(rows.where(has), _AGREEMENT_WIDTH), has)
    alignment, _ = agreement(features, present)
    alignment[present.T.astype(int) @ present < 4] = np.nan  # the unbiased estimate needs four
    return pd.DataFrame(alignment, index=pd.Index(views.names, name="view"), columns=views.names)


def _by_component_and_view(values: Array, fit: Fit) -> pd.DataFrame:
    table = pd.DataFrame(values, columns=pd.Index(fit.view_names, name="view"))
    return named_for_plots(table.set_axis((table.index + 1).rename("component")), fit, len(values))


def _explained(codes: Array, embedding: Array) -> Array:
    """The adjusted R squared of each column of ``embedding`` regressed on ``codes``, at least zero."""
    n = len(codes)
    basis, sizes, _ = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
    # With about as many codes as samples, any view would explain everything.
    rank = min(int(np.sum(sizes > 1e-6 * sizes.max(initial=0))), (n - 1) // 2)
    if rank == 0:
        return np.zeros(embedding.shape[1])
    centred = embedding - embedding.mean(axis=0)
    plain = np.sum((basis[:, :rank].T @ centred) ** 2, axis=0) * reciprocal(np.sum(centred**2, axis=0))
    return np.maximum(1 - (1 - plain) * (n - 1) / (n - 1 - rank), 0)


def retrieve(model: Model, queries: Any, gallery: Any, *, k: int | None = None) -> pd.DataFrame:
    """Rank the samples of a gallery by their distance from each query in the shared space.

    Parameters
    ----------
    model : fitted method
        One with ``transform`` that takes missing views.
    queries, gallery : views
        Samples known through any of the model's views, such as ``{"rna": a}`` and ``{"protein": b}``.
    k : int, optional
        The matches to list for each query. None takes 10, or the whole gallery if it is smaller.

    Returns
    -------
    pandas.DataFrame
        Columns ``query`` and ``match`` (ids, or positions), ``rank`` (from 1) and the Euclidean ``distance``.

    Examples
    --------
    >>> retrieve(model, {"rna": rna}, {"protein": protein}, k=3)  # doctest: +SKIP
    """
    fit = Fit.of(model)
    asked, known = fit.match(queries), fit.match(gallery)
    if not fit.embeds_new_samples:
        raise ValueError(f"{fit.name} does not embed new samples. Use a method that does, such as 'kmsa'.")
    k = min(10, len(known)) if k is None else k
    check_count("k", k)
    if k > len(known):
        raise ValueError(f"k={k} is too many: the gallery has {len(known)} samples.")
    points, sought = (fit.embedding(views).astype(np.float64, copy=False) for views in (known, asked))
    index, squares = nearest(points, k, queries=sought)
    return pd.DataFrame(
        {
            "query": asked.index.to_flat_index().repeat(k),
            "rank": np.tile(np.arange(1, k + 1), len(asked)),
            "match": known.index.to_flat_index()[index.ravel()],
            "distance": np.sqrt(np.maximum(squares.ravel(), 0), dtype=np.float64),
        }
    )
