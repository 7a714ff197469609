"""Choosing a few features that tell the classes apart together."""

from collections.abc import Sequence

import numpy as np

from mvframe.numerics import dense, reciprocal
from mvframe.plugin import Array, Matrix

_CANDIDATES = 2000
_RIDGE = 1.0  # as large as a feature's variance: a second marker of one signal still adds something


def choose_features(
    views: Sequence[Matrix], present: Array, classes: Array, weights: Array, count: int
) -> Array:
    """The positions of ``count`` features among those of all views, by forward ridge regression on the classes.

    The views have zeros in absent rows. A feature counts less as fewer samples have it.
    """
    members = np.eye(len(weights))[classes]
    shares = members.mean(axis=0)
    # A small class counts for more than its size, but not for so much that chance would pick its markers.
    targets = (members - shares) * np.sqrt(weights / (shares + 1 / len(shares)))
    means, factors, links = (
        np.concatenate(own)
        for own in zip(*map(_standards, views, present.T, [targets] * len(views)), strict=True)
    )
    strength = np.where(factors > 0, np.sum(links**2, axis=1), -1)
    candidates = np.sort(np.argsort(-strength, kind="stable")[: max(_CANDIDATES, count)])
    values, has = columns_of(views, present, candidates)
    scores = (values - means[candidates]) * factors[candidates] * has
    return np.sort(candidates[_forward(scores, links[candidates], count)])


def columns_of(views: Sequence[Matrix], present: Array, positions: Array) -> tuple[Array, Array]:
    """The features at some sorted positions, side by side, and whether each sample has each."""
    by_view = split_by_view(positions, [x.shape[1] for x in views])
    values = np.hstack([dense(x[:, own]) for x, own in zip(views, by_view, strict=True)], dtype=np.float64)
    return values, np.repeat(present, list(map(len, by_view)), axis=1)


def split_by_view(positions: Array, widths: Sequence[int]) -> list[Array]:
    """From positions among all features to those within each view."""
    starts = np.cumsum([0, *widths])
    return [
        positions[(start <= positions) & (positions < start + width)] - start
        for start, width in zip(starts, widths, strict=False)
    ]


def _standards(x: Matrix, has: Array, targets: Array) -> tuple[Array, Array, Array]:
    """Each column's mean and reciprocal spread, and the products of its z-scores with the targets."""
    x, count = x.astype(np.float64), max(has.sum(), 1)
    mean, mean_square = x.sum(axis=0) / count, (x * x).sum(axis=0) / count
    variance = mean_square - mean**2
    factor = reciprocal(np.sqrt(np.where(variance > 1e-12 * mean_square, variance, 0)))
    links = (x.T @ targets - np.outer(mean, has @ targets)) * factor[:, None] / len(targets)
    return mean, factor, links


def _forward(scores: Array, links: Array, count: int) -> list[int]:
    """Each step takes the column that lowers the ridge regression's loss most, and extends a Cholesky factor."""
    variances = np.mean(scores**2, axis=0)
    left, is_open = variances + _RIDGE, np.ones(len(variances), bool)
    factor, chosen = np.zeros((len(left), count)), []
    for step in range(count):
        gains = np.where(variances > 0, np.sum(links**2, axis=1) / np.maximum(left, _RIDGE), -1)
        best = int(np.where(is_open, gains, -np.inf).argmax())
        pivot = np.sqrt(left[best])
        factor[:, step] = (scores.T @ scores[:, best] / len(scores) - factor @ factor[best]) / pivot
        links = links - np.outer(factor[:, step], links[best] / pivot)
        left = left - factor[:, step] ** 2
        is_open[best] = False
        chosen.append(best)
    return chosen
