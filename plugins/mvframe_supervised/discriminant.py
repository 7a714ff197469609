"""Linear discriminant analysis, which is exact for any subset of its features."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.numerics import reciprocal
from mvframe.plugin import Array
from mvframe_supervised.experts import patterns


@attrs.frozen(kw_only=True, eq=False)
class Discriminant:
    """Gaussian classes with one covariance, on z-scores. ``has`` marks the values that are known."""

    centre: Array
    factor: Array
    means: Array
    covariance: Array

    @classmethod
    def fit(cls, values: Array, has: Array, classes: Array, n_classes: int) -> Discriminant:
        counts, members = np.maximum(has.sum(axis=0), 1), np.eye(n_classes)[classes]
        centre = np.sum(values * has, axis=0) / counts
        factor = reciprocal(np.sqrt(np.sum(((values - centre) * has) ** 2, axis=0) / counts))
        scores = (values - centre) * factor * has
        means = members.T @ scores / np.maximum(members.T @ has, 1)
        residuals = (scores - means[classes]) * has / np.sqrt(counts)
        covariance, width = residuals.T @ residuals, values.shape[1]
        shrinkage = width / (width + len(values))
        sphere = max(np.trace(covariance) / width, 1e-3) * np.eye(width)
        covariance = (1 - shrinkage) * covariance + shrinkage * sphere
        return cls(centre=centre, factor=factor, means=means, covariance=covariance)

    def distances(self, values: Array, has: Array) -> Array:
        """Each sample's squared Mahalanobis distance to each class, over the features that it has."""
        scores, distances = (values - self.centre) * self.factor, np.empty((len(values), len(self.means)))
        for own, rows in patterns(has):
            whitening = np.linalg.inv(np.linalg.cholesky(self.covariance[np.ix_(own, own)])).T
            points, means = scores[rows][:, own] @ whitening, self.means[:, own] @ whitening
            distances[rows] = (
                np.sum(points**2, axis=1)[:, None] - 2 * points @ means.T + np.sum(means**2, axis=1)
            )
        return distances

    def slopes(self) -> Array:
        """Features x classes: what one standard deviation adds to a class's log odds against the average class."""
        slopes = np.linalg.solve(self.covariance, self.means.T)
        return slopes - slopes.mean(axis=1, keepdims=True)
