"""Telling a sample that is like no training class."""

from __future__ import annotations

import attrs
import numpy as np

from mvframe.numerics import indicators, unit_rows
from mvframe.plugin import Array
from mvframe_supervised.blending import Trial

_CROWD = 20  # groups, whose mean describes their class and none of them
_POOLED_SAMPLES = 10  # a class with fewer takes the rest of its mean from the others, and so does a spread


@attrs.frozen(kw_only=True, eq=False)
class Usual:
    """How close to their class left-out samples are, by each of a few measures. NaN marks one that is not known."""

    means: Array  # classes x measures
    spreads: Array
    limits: Array  # of the strangeness of a sample with 0, 1, ... measures

    @classmethod
    def of(cls, closeness: Array, classes: Array, n_classes: int, false_alarms: float) -> Usual:
        """``false_alarms`` is the share of samples of known classes that may be flagged."""
        members, known = np.eye(n_classes)[classes], ~np.isnan(closeness)
        counts, totals = members.T @ known, np.maximum(known.sum(axis=0), 1)
        pooled, leaning = np.nansum(closeness, axis=0) / totals, np.maximum(_POOLED_SAMPLES - counts, 1)
        means = (members.T @ np.nan_to_num(closeness) + leaning * pooled) / (counts + leaning)
        squares = np.nan_to_num(closeness - means[classes]) ** 2
        # A few strays must not blunt a class.
        squares = np.minimum(squares, np.quantile(squares, 0.95, axis=0))
        pooled = squares.sum(axis=0) / totals + 1e-12
        spreads = np.sqrt((members.T @ squares + _POOLED_SAMPLES * pooled) / (counts + _POOLED_SAMPLES))
        shortfalls = np.maximum((means[classes] - closeness) / spreads[classes], 0) ** 2
        # A sample with fewer measures is compared with each run of as many among the known ones of the others.
        runs = [
            np.cumsum(np.take_along_axis(own, np.argsort(np.isnan(own), axis=1, kind="stable"), 1), axis=1)
            for own in (np.roll(shortfalls, start, axis=1) for start in range(closeness.shape[1]))
        ]
        limits = [limit_of(sums[~np.isnan(sums)], false_alarms) for sums in np.vstack(runs).T]
        return cls(means=means, spreads=spreads, limits=np.array([np.inf, *limits]))

    def flags(self, closeness: Array, classes: Array) -> Array:
        shortfalls = np.fmax((self.means[classes] - closeness) / self.spreads[classes], 0)
        return np.sum(shortfalls**2, axis=1) > self.limits[np.sum(~np.isnan(closeness), axis=1)]


def limit_of(strangeness: Array, false_alarms: float = 0.01) -> float:
    return float(np.quantile(strangeness, 1 - false_alarms, method="higher")) if strangeness.size else np.inf


def class_centres(trial: Trial, codes: list[Array], view: int) -> tuple[Array, Array]:
    """Each class's mean in a view as a column, and each sample's product with the mean of its class's other groups.

    A small class gets zeros and NaN if its mean would say too much about one of its members.
    """
    points, has, classes = codes[view][:, 1:], trial.present[:, view], trial.targets.argmax(axis=1)
    members = np.eye(trial.targets.shape[1], dtype=points.dtype)[classes] * has[:, None]
    cells = np.unique(trial.resampling.groups * members.shape[1] + classes, return_inverse=True)[1]
    sums, counts, in_cell = members.T @ points, members.sum(axis=0), np.bincount(cells, has)[cells]
    n_groups = np.rint((1 / np.maximum(in_cell, 1)) @ members)
    likeness = np.max(members * (points @ unit_rows(sums).T), axis=0)
    likeness *= points.shape[1] > _CROWD  # in a few dimensions, every mean is like some sample
    is_large = (n_groups >= _CROWD) | ((n_groups >= 3) & (likeness < 0.88))
    products = np.einsum("ij,ij->i", points, sums[classes] - (indicators(cells).T @ points)[cells])
    others = np.where(has & is_large[classes], counts[classes] - in_cell, np.nan)
    return sums.T * is_large / np.maximum(counts, 1), products / others
