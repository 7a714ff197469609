"""Scores of one embedding or one clustering against known labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import NearestNeighbors

from mvframe.compute.arrays import Array, reciprocal, spans
from mvframe.views.container import in_another_order

_MOST_QUERIES = 2000
_RANKED_CELLS = 2**21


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
    """
    classes = class_codes(_in_order_of(labels, y), len(labels))
    known = classes >= 0
    classes, clusters = classes[known], pd.factorize(np.asarray(labels)[known])[0]
    counts = contingency_matrix(classes, clusters)
    return {
        "accuracy": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes)),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
        "ari": float(adjusted_rand_score(classes, clusters)),
        "purity": float(counts.max(axis=0).sum() / len(classes)),
    }


def neighbor_accuracy(Z: Any, y: Any) -> float:
    """Return the share of samples whose nearest other sample has their class (leave-one-out 1-NN).

    Parameters
    ----------
    Z : array with one row per sample
        An embedding. Above 2,000 samples, a fixed random 2,000 look for their nearest among all.
    y : array of one value per sample
        The classes, as numbers or text. Samples whose class is missing (None or NaN) are skipped.
    """
    classes = class_codes(_in_order_of(Z, y), len(Z))
    points, classes = np.asarray(Z)[classes >= 0], classes[classes >= 0]
    # Shuffled, or ties in a file that is sorted by class would favour the right answer.
    order = np.random.default_rng(0).permutation(len(points))
    points, classes = points[order], classes[order]
    queries = np.arange(min(len(points), _MOST_QUERIES))
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(points)
    first, second = search.kneighbors(points[queries], return_distance=False).T
    return float(np.mean(classes[np.where(first == queries, second, first)] == classes[queries]))


def held_out_accuracy(train: Array, train_classes: Array, test: Array, test_classes: Array) -> float:
    """The share of test rows whose nearest training row has their class."""
    search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(train)
    return float(np.mean(train_classes[search.kneighbors(test, return_distance=False)[:, 0]] == test_classes))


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
    for cut in spans(len(queries), max(_RANKED_CELLS // len(gallery), 1)):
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
