"""Choosing a few features that predict well together, and linear models that take any subset of them."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import dense, reciprocal
from mvframe.plugin import Array, Matrix
from mvframe_supervised.blending import patterns

_CANDIDATES = 2000  # the features that predict best alone; the others are hardly ever chosen
_RIDGE = 1.0  # as large as a feature's variance: a second marker of one signal still adds something


def choose_features(views: Sequence[Matrix], present: Array, targets: Array, count: int) -> Array:
    """The positions of ``count`` features among those of all views, by forward ridge regression on the targets.

    The views have zeros in absent rows. A feature counts less as fewer samples have it.
    """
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


@attrs.frozen(kw_only=True, eq=False)
class Linear:
    """A linear model on z-scores, which is exact for any subset of its features. ``has`` marks the known values.

    ``means`` are those of the classes, or else the covariances with a target.
    """

    centre: Array
    factor: Array
    means: Array
    covariance: Array

    @classmethod
    def discriminant(cls, values: Array, has: Array, targets: Array) -> Linear:
        """Gaussian classes with one covariance. Each sample's class has its largest target."""
        (centre, factor, counts), classes = _z_scaling(values, has), targets.argmax(axis=1)
        scores, members = (values - centre) * factor * has, np.eye(targets.shape[1])[classes]
        means = members.T @ scores / np.maximum(members.T @ has, 1)
        residuals = (scores - means[classes]) * has / np.sqrt(counts)
        covariance, width = residuals.T @ residuals, values.shape[1]
        shrinkage = width / (width + len(values))
        sphere = max(np.trace(covariance) / width, 1e-3) * np.eye(width)
        covariance = (1 - shrinkage) * covariance + shrinkage * sphere
        return cls(centre=centre, factor=factor, means=means, covariance=covariance)

    @classmethod
    def regression(cls, values: Array, has: Array, targets: Array) -> Linear:
        centre, factor, counts = _z_scaling(values, has)
        scores = (values - centre) * factor * has
        ridge = max(len(centre), 5) / len(values) * np.eye(len(centre))
        covariance = scores.T @ scores / np.sqrt(np.outer(counts, counts)) + ridge
        return cls(centre=centre, factor=factor, means=targets.T @ scores / counts, covariance=covariance)

    def products(self, values: Array, has: Array) -> Array:
        """Under the inverse covariance: those of each sample with each mean, of the mean, and of the sample.

        For a regression, the first are the predictions and the second the variance that they explain.
        """
        scores, found = (values - self.centre) * self.factor, np.empty((3, len(values), len(self.means)))
        for own, rows in patterns(has):
            whitening = np.linalg.inv(np.linalg.cholesky(self.covariance[np.ix_(own, own)])).T
            points, means = scores[rows][:, own] @ whitening, self.means[:, own] @ whitening
            squares = np.sum(means**2, axis=1), np.sum(points**2, axis=1, keepdims=True)
            found[:, rows] = np.broadcast_arrays(points @ means.T, *squares)
        return found


def _z_scaling(values: Array, has: Array) -> tuple[Array, Array, Array]:
    """Each column's mean, its reciprocal spread, and the number of its known values."""
    counts = np.maximum(has.sum(axis=0), 1)
    centre = np.sum(values * has, axis=0) / counts
    return centre, reciprocal(np.sqrt(np.sum(((values - centre) * has) ** 2, axis=0) / counts)), counts
