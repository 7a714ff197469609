"""Scores of one embedding or one clustering against known labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.metrics.pairwise import euclidean_distances

from mvframe.compute.arrays import Array, chunks, reciprocal
from mvframe.plugin import Resampling, resampling_of
from mvframe.views import Views
from mvframe.views.container import in_another_order

_MOST_QUERIES, _MOST_SEARCHED = 2000, 100_000  # so many queries give an accuracy to a point, within seconds


def clustering_scores(y: Any, labels: Any) -> dict[str, float]:
    """Score a clustering against known classes.

    Parameters
    ----------
    y : array of one value per sample
        The classes, as numbers or text. Samples whose class is missing (None or NaN) are skipped.
    labels : array of one value per sample
        The clusters.

    Returns
    -------
    dict
        ``accuracy`` under the best one-to-one matching of clusters to classes, ``nmi``, ``ari`` and
        ``purity``. Each is 1 for a perfect clustering.

    Examples
    --------
    >>> clustering_scores(["a", "a", "b", "b"], [1, 1, 1, 0])["accuracy"]
    0.75
    """
    classes = class_codes(_in_order_of(labels, y), len(labels))
    hits, known = _matched_hits(labels, classes), classes >= 0
    classes, clusters = classes[known], pd.factorize(np.asarray(labels)[known])[0]
    return {
        "accuracy": float(hits.mean()),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
        "ari": float(adjusted_rand_score(classes, clusters)),
        "purity": float(contingency_matrix(classes, clusters).max(axis=0).sum() / len(classes)),
    }


def neighbor_accuracy(Z: Any, y: Any, *, groups: Any = None) -> float:
    """Return the share of samples whose nearest sample of another subject has their class (leave-one-out 1-NN).

    Parameters
    ----------
    Z : array with one row per sample
        An embedding. Above 2,000 samples, a fixed random 2,000 look for their nearest among up to 100,000.
    y : array of one value per sample
        The classes, as numbers or text. Samples whose class is missing (None or NaN) are skipped.
    groups : array of one value per sample, optional
        The subjects. None takes copies and near-copies as one, and "none" takes all samples as independent.

    Examples
    --------
    >>> neighbor_accuracy([[0], [1], [5], [6]], ["a", "a", "b", "b"], groups=["p", "q", "r", "r"])
    0.5
    """
    return accuracy_with_interval(np.reshape(Z, (len(Z), -1)) if np.ndim(Z) == 1 else Z, y, groups=groups)[0]


def accuracy_with_interval(result: Any, y: Any, *, groups: Any = None) -> tuple[float, float, float]:
    """Return the accuracy of clusters or the `neighbor_accuracy` of an embedding, and the ends of its 95% interval.

    Examples
    --------
    >>> [round(end, 2) for end in accuracy_with_interval([0, 1] * 10, ["a", "b"] * 10)]
    [1.0, 0.82, 1.0]
    """
    classes = class_codes(_in_order_of(result, y), len(result))
    points = np.asarray(result, float) if np.ndim(result) == 2 else np.zeros((len(classes), 1))
    labels, is_embedding = np.where(classes < 0, np.nan, classes), np.ndim(result) == 2
    resampling = resampling_of(Views([points]), _in_order_of(result, groups), labels)
    hits = _neighbor_hits(points, classes, resampling) if is_embedding else _matched_hits(result, classes)
    return float(hits.mean()), *resampling[hits.index].share_interval(hits.to_numpy())


def _matched_hits(labels: Any, classes: Array) -> pd.Series:
    """By row, whether the cluster stands for the class under the best one-to-one matching."""
    rows = np.flatnonzero(classes >= 0)
    clusters = pd.factorize(np.asarray(labels)[rows], use_na_sentinel=False)[0]
    matched, partners = linear_sum_assignment(contingency_matrix(clusters, classes[rows]), maximize=True)
    return pd.Series(pd.Series(partners, matched).reindex(clusters).to_numpy() == classes[rows], rows)


def _neighbor_hits(points: Array, classes: Array, resampling: Resampling) -> pd.Series:
    # Shuffled, or ties in a file that is sorted by class would favour the right answer.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(classes >= 0))[:_MOST_SEARCHED]
    points, groups, found = points[rows] - points[rows].mean(axis=0), resampling.groups[rows], []
    if np.ptp(groups) == 0:
        raise ValueError("A neighbour must be of another subject, but all labelled samples are of one.")
    for cut in chunks(min(len(rows), _MOST_QUERIES), len(rows)):
        distances = euclidean_distances(points[cut], points, squared=True)
        found += np.where(groups[cut, None] == groups, np.inf, distances).argmin(axis=1).tolist()
    return pd.Series(classes[rows[found]] == classes[rows[: len(found)]], rows[: len(found)])


def retrieval_scores(
    cuts: Array, gallery: Array, gallery_classes: Array, queries: Array, query_classes: Array
) -> list[dict[str, float]]:
    """The scores of ranking the gallery by l1 distance, for each number of samples returned."""
    if not (np.isfinite(gallery).all() and np.isfinite(queries).all()):
        raise ValueError("The embedding is not finite.")
    findable = np.isin(query_classes, gallery_classes)
    queries, query_classes = queries[findable], query_classes[findable]
    returned, ranks = np.minimum(cuts, len(gallery)), np.arange(1, len(gallery) + 1)
    precisions, recalls, averages = [], [], []
    for cut in chunks(len(queries), 4 * len(gallery)):
        ranking = np.argsort(cdist(queries[cut], gallery, "cityblock"), kind="stable")
        relevant = gallery_classes[ranking] == query_classes[cut, None]
        hits = relevant.cumsum(axis=1)
        precisions.append(hits[:, returned - 1] / returned)
        recalls.append(hits[:, returned - 1] / hits[:, -1:])
        averages.append((relevant * hits / ranks).sum(axis=1) / hits[:, -1])
    precision, recall, average = (np.concatenate(x).mean(axis=0) for x in (precisions, recalls, averages))
    f1 = 2 * precision * recall * reciprocal(precision + recall)
    return [
        {"n_retrieved": count, "precision": precision[i], "recall": recall[i], "f1": f1[i], "map": average}
        for i, count in enumerate(cuts)
    ]


def _in_order_of(results: Any, y: Any) -> Any:
    has_ids = isinstance(results, pd.Series | pd.DataFrame)
    return y.loc[results.index] if has_ids and in_another_order(y, results.index) else y


def class_codes(y: Any, n: int) -> Array:
    """Each sample's class as 0, 1, ..., and -1 where it is missing."""
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None)  # or NaN would turn into "nan"
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(f"y must hold one label for each of the {n} samples, but has shape {labels.shape}.")
    codes = pd.factorize(labels.ravel())[0]
    if np.count_nonzero(codes >= 0) < 2:
        raise ValueError("Scoring needs at least 2 samples with a label.")
    return codes
