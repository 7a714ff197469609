"""The features of each view that follow a component or mark a cluster."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, rows_at_once
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import check_count, named_for_plots
from mvframe.explain.measurements import feature_names
from mvframe.numerics import indicators, sample_rows
from mvframe.numerics.summary import Summary
from mvframe.views import Views

_COLUMNS = ["mean_in", "mean_out", "effect_size", "auc", "nonzero_in", "nonzero_out"]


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
        correlations, _ = correlations_of(rows, targets, views.present[:, view])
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


def correlations_of(rows: Rows, targets: Matrix, has: Array) -> tuple[Array, Array]:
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
        given, seen = (
            gathered(blocks, rows, columns) for blocks in (Rows.of(views.arrays[view]), scaled[view])
        )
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
