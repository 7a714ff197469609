"""Coarser and finer clusters that nest with the fitted ones."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy.spatial.distance import cdist

from mvframe.numerics import indicators, smoothed, top_eigenpairs, unit_rows
from mvframe.plugin import Array, Matrix

_MAX_STEPS = 20


def nested_labels(embedding: Array, affinity: Matrix, labels: Array, counts: Sequence[int]) -> Array:
    """A column of labels for each count, numbered by falling size. Each finer cluster lies in one coarser."""
    if not counts:
        return np.zeros((len(labels), 0), labels.dtype)
    points, fitted = unit_rows(smoothed(affinity, embedding, 3)), labels.max() + 1
    levels = [
        *reversed(list(islice(_coarser(points, labels), max(fitted - min(counts), 0)))),
        labels,
        *islice(_finer(points, labels), max(max(counts) - fitted, 0)),
    ]
    coarsest = min(fitted, *counts)
    return np.column_stack([_by_size(levels[min(count - coarsest, len(levels) - 1)]) for count in counts])


def _coarser(points: Array, labels: Array) -> Iterator[Array]:
    """Join the two clusters whose means are nearest, again and again."""
    while True:
        means = unit_rows(indicators(labels).T @ points)
        distances = cdist(means, means) + np.diag(np.full(len(means), np.inf))
        kept, freed = np.unravel_index(distances.argmin(), distances.shape)
        labels = _by_size(np.where(labels == freed, kept, labels))
        yield labels


def _finer(points: Array, labels: Array) -> Iterator[Array]:
    """Halve the cluster for which that removes the most scatter, until all hold copies of one point."""
    splits = [_halved(points, np.flatnonzero(labels == cluster)) for cluster in range(labels.max() + 1)]
    while splits[best := int(np.argmax([gain for gain, _, _ in splits]))][0] > 0:
        _, left, right = splits[best]
        labels = labels.copy()
        labels[right] = len(splits)
        splits[best] = _halved(points, left)
        splits.append(_halved(points, right))
        yield labels


def _halved(points: Array, rows: Array) -> tuple[float, Array, Array]:
    """The scatter that 2-means removes from ``rows``, started across their leading axis, and its two groups."""
    x = points[rows] - points[rows].mean(axis=0)
    side, gain = x @ top_eigenpairs(x.T @ x, 1)[1][:, 0] > 0, 0.0
    for _ in range(_MAX_STEPS if 0 < side.sum() < len(side) else 0):
        first, second = x[side].mean(axis=0), x[~side].mean(axis=0)
        gain = float(side.sum() * first @ first + (~side).sum() * second @ second)
        side, before = (x - (first + second) / 2) @ (first - second) > 0, side
        if (side == before).all():
            break
    return gain, rows[side], rows[~side]


def _by_size(labels: Array) -> Array:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
