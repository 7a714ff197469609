"""What drives a result: the views, their agreement and their features; and finding samples across views."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mvframe.compute.arrays import Array, Matrix, dense, pad_rows, reciprocal, rows_at_once
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import check_count, named_for_plots, sampled_rows, view_codes
from mvframe.explain.measurements import feature_names
from mvframe.numerics import agreement, indicators, nearest, sample_rows
from mvframe.numerics.axes import compact_coordinates
from mvframe.numerics.summary import Summary
from mvframe.views import Views

_SHARE_ROWS = 10_000  # which give an R squared to two decimals
_AGREEMENT_ROWS, _AGREEMENT_WIDTH = 1000, 128  # few enough for exact principal directions of any view
_COLUMNS = ["mean_in", "mean_out", "effect_size", "auc", "nonzero_in", "nonzero_out"]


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
        correlations, spread = _correlations(rows, embedding, views.present[:, view])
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


def component_features(model: Model, X: Any, *, top: int = 10) -> pd.DataFrame:
    """Return the features of each view that rise or fall most closely with each component.

    Parameters
    ----------
    model : fitted method
        One with ``transform``, or one with ``embedding_`` if ``X`` is its training data.
    X : views
        Samples in any form that the model takes.
    top : int
        The most features to list for each component and view.

    Returns
    -------
    pandas.DataFrame
        Columns ``component`` (counted from 1), ``view``, ``feature`` (its name, or its position) and
        ``correlation``, strongest first within each component. The correlation is Pearson's, of the feature
        as the model scales it, over the samples that have the view.

    Examples
    --------
    >>> component_features(model, views).query("component == 1")  # doctest: +SKIP
    """
    check_count("top", top)
    fit = Fit.of(model)
    views = fit.match(X)
    embedding = fit.embedding(views)
    components = pd.RangeIndex(1, embedding.shape[1] + 1, name="component")
    found = closest_features(fit, views, embedding, components, top).drop(columns="position")
    return named_for_plots(found, fit, len(components))


def cluster_features(model: Model, X: Any, *, top: int = 10) -> pd.DataFrame:
    """Return the features of each view that best tell each cluster from all other samples.

    Parameters
    ----------
    model : fitted method
        One that clusters.
    X : views
        Samples in any form that the model takes.
    top : int
        The most features to list for each cluster and view.

    Returns
    -------
    pandas.DataFrame
        Columns ``cluster``, ``view``, ``feature`` (its name, or its position) and ``correlation``, strongest
        first within each cluster. The correlation is with membership of the cluster: positive for a feature
        that is high in it, negative for one that is low. Like it, ``effect_size`` (Cohen's d) and ``auc`` (the chance
        that a member has the higher value) are of the feature as the model scales it. ``mean_in``, ``mean_out`` and
        the shares of values that are not zero, ``nonzero_in`` and ``nonzero_out``, are of the values as you gave them.

    Examples
    --------
    >>> cluster_features(model, views, top=5)  # doctest: +SKIP
    """
    check_count("top", top)
    fit = Fit.of(model)
    views = fit.match(X)
    labels = fit.labels(views)
    found = marking_features(fit, views, labels, top)
    return named_for_plots(found.join(contrasts(fit, views, labels, found)).drop(columns="position"), fit)


def marking_features(fit: Fit, views: Views, labels: Array, top: int, signed: bool = False) -> pd.DataFrame:
    """`closest_features` for the members of each cluster."""
    clusters, codes = np.unique(labels, return_inverse=True)
    return closest_features(fit, views, indicators(codes), pd.Index(clusters, name="cluster"), top, signed)


def closest_features(
    fit: Fit, views: Views, targets: Matrix, names: pd.Index, top: int, signed: bool = False
) -> pd.DataFrame:
    """The ``top`` features of each view for each column of ``targets``, which ``names`` labels.

    Each has its ``position`` in its view, since names may repeat. If ``signed``, they are those that rise most.
    """
    tables = []
    for view, rows in fit.scaled(views).items():
        correlations, _ = _correlations(rows, targets, views.present[:, view])
        best = np.argsort(-correlations if signed else -np.abs(correlations), axis=0, kind="stable")[:top]
        table = {
            names.name: np.tile(names, len(best)),
            "view": views.names[view],
            "feature": feature_names(views, view)[best.ravel()],
            "correlation": np.take_along_axis(correlations, best, axis=0).ravel(),
            "position": best.ravel(),
        }
        tables.append(pd.DataFrame(table))
    found = pd.concat(tables, ignore_index=True)
    found = found[found["correlation"] != 0]  # a constant follows nothing
    order = np.lexsort((-found["correlation"].abs(), found[names.name]))
    return found.iloc[order].reset_index(drop=True)


def _correlations(rows: Rows, targets: Matrix, has: Array) -> tuple[Array, Array]:
    """Features by targets over the rows in ``has``, and each feature's spread. Sparse blocks stay sparse."""
    features, paired = rows.where(has), rows.map(_second, targets).where(has)
    x, t = Summary.of(features), Summary.of(paired)
    covariance = features.map(lambda a, b: dense(a.T @ b), paired).sum() / x.n - np.outer(x.mean, t.mean)
    return np.clip(covariance * np.outer(reciprocal(x.spread), reciprocal(t.spread)), -1, 1), x.spread


def _second(_: Matrix, block: Matrix) -> Matrix:
    return block.astype(np.float64, copy=False)


def contrasts(fit: Fit, views: Views, labels: Array, markers: pd.DataFrame) -> pd.DataFrame:
    """A row for each row of ``markers``, which names a ``cluster``, a ``view`` and a ``position`` in it."""
    found, scaled = {}, fit.scaled(views)
    for name, own in markers.groupby("view"):
        view = views.names.index(name)
        columns, places = np.unique(own["position"], return_inverse=True)
        rows = sample_rows(views.present[:, view], rows_at_once(len(columns), least=10_000))
        given = gathered(Rows.of(views.arrays[view]), rows, columns)
        seen = gathered(scaled[view], rows, columns)
        for marker, cluster, place in zip(own.index, own["cluster"], places, strict=True):
            known = ~np.isnan(given[:, place])
            found[marker] = _contrast(given[known, place], seen[known, place], labels[rows[known]] == cluster)
    return pd.DataFrame.from_dict(found, orient="index", columns=_COLUMNS, dtype=float)


def gathered(blocks: Rows, rows: Array, columns: Array) -> Array:
    """Some rows of some columns, dense."""
    return blocks.map(lambda block: dense(block[:, columns]).astype(np.float64)).take(rows)


def _contrast(given: Array, values: Array, members: Array) -> list[float]:
    """The tests go by the scaled ``values``: given counts would mostly show which cluster was sequenced deeper."""
    inside, outside = values[members], values[~members]
    if min(len(inside), len(outside)) == 0:
        return [np.nan] * len(_COLUMNS)
    squares = len(inside) * inside.var() + len(outside) * outside.var()
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect marker has no spread within the groups
        effect = (inside.mean() - outside.mean()) / np.sqrt(squares / (len(values) - 2))
    auc = (stats.rankdata(values)[members].mean() - (len(inside) + 1) / 2) / len(outside)
    inside, outside = given[members], given[~members]
    return [inside.mean(), outside.mean(), effect, auc, np.mean(inside != 0), np.mean(outside != 0)]
