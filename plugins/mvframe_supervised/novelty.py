"""Telling a sample that is like no training class."""

import numpy as np

from mvframe.plugin import Array

FALSE_ALARMS = 0.01

_NEIGHBOURS = 3
_POOLED_SAMPLES = 10  # how much all classes together count in one class's mean and spread


def closeness(cosines: Array, is_peer: Array) -> Array:
    """Each row's mean cosine with its nearest few peers among the landmarks; NaN if it has none."""
    count = min(_NEIGHBOURS, cosines.shape[1])
    nearest = np.partition(np.where(is_peer, cosines, -np.inf), -count, axis=1)[:, -count:]
    return np.ma.masked_invalid(nearest).mean(axis=1).filled(np.nan)


def class_standards(values: Array, classes: Array, n_classes: int) -> tuple[Array, Array]:
    """The mean and the spread of each column in each class. NaN is skipped; a small class leans on the others."""
    members, known = np.eye(n_classes)[classes], ~np.isnan(values)
    counts, totals = members.T @ known, np.maximum(known.sum(axis=0), 1)
    means = (members.T @ np.nan_to_num(values) + np.nansum(values, axis=0) / totals) / (counts + 1)
    squares = np.nan_to_num(values - means[classes]) ** 2
    pooled = squares.sum(axis=0) / totals + 1e-12
    return means, np.sqrt((members.T @ squares + _POOLED_SAMPLES * pooled) / (counts + _POOLED_SAMPLES))


def exceeds_usual(strangeness: Array, usual: Array) -> Array:
    """Whether each value is above all but the strangest 1% of held-out training samples."""
    return strangeness > (np.quantile(usual, 1 - FALSE_ALARMS, method="higher") if usual.size else np.inf)
