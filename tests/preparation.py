"""A look at what a method is given, without the cost of a method."""

import warnings
from typing import ClassVar

import numpy as np

from mvframe.numerics import dense
from mvframe.plugin import Reducer


class Joined(Reducer):
    """Its embedding is the prepared views side by side."""

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    def learn(self, data):
        return {}

    def encode(self, state, view, block):
        return dense(block)

    def combine(self, state, codes, present):
        return np.hstack(codes)


def warnings_of(call, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(*arguments)
    return [str(warning.message) for warning in caught]


def deep_counts(n=120, width=30, depth=0.6, seed=0):
    """Dense counts of three classes, as from an antibody panel. ``depth`` is the spread of the log totals."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % 3)
    rates = np.exp(rng.normal(4, 1, width) + rng.normal(0, 0.35, (3, width)))
    return rng.poisson(rates[y] * rng.lognormal(0, depth, (n, 1))).astype(float), y
