"""Linear models of many features at once, for samples that may come in groups, such as the visits of a patient."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats
from scipy.interpolate import CubicSpline

from mvframe.compute.arrays import Array, Matrix, reciprocal
from mvframe.numerics import indicators

ROUNDING = 1e-8  # a direction this much weaker than the strongest is no direction


def group_sums(values: Matrix, groups: Array) -> Matrix:
    """Add up the rows of each group. ``groups`` counts from 0."""
    return indicators(groups).astype(float).T @ values


def span(columns: Array) -> Array:
    """Orthonormal columns that span the same space as these and a constant, whatever their units."""
    centred = (columns - columns.mean(axis=0))[:, np.ptp(columns, axis=0) > 0]
    return linalg.orth(np.column_stack([np.ones(len(columns)), centred / centred.std(axis=0)]), ROUNDING)


def without(basis: Array, values: Array) -> Array:
    """What is left of the values beside the orthonormal ``basis``."""
    return values - basis @ (basis.T @ values)


def gap_patterns(values: Array) -> list[tuple[Array, Array]]:
    """For each set of columns that have the same gaps: a mask of their known rows, and their positions."""
    known = ~np.isnan(values)
    patterns = pd.Series(map(bytes, np.packbits(known, axis=0).T), dtype=object)
    return [(known[:, own[0]], own) for own in patterns.groupby(patterns).indices.values()]


def false_discovery_rates(p: Any) -> Array:
    """Benjamini and Hochberg's q, which is NaN where p is."""
    q = np.array(p, float)
    q[~np.isnan(q)] = stats.false_discovery_control(q[~np.isnan(q)])
    return q


@attrs.frozen(eq=False)
class Regression:
    """Least squares on some tested columns, with others held fixed. Results have a row for each tested column.

    With groups, errors come from the scatter between whole groups: the estimator CR2 with its degrees of freedom
    (Bell and McCaffrey 2002). That holds whatever the correlation within a group. For pairs it is the paired test.
    """

    weights: Array  # ``weights @ values`` are the effects
    unscaled: Array  # an effect's variance, as a multiple of what `variances` returns
    dof: Array  # NaN for an effect that these rows cannot estimate
    basis: Array
    groups: Array | None = None
    leverages: Array | None = None  # what each residual adds to its group's error

    @classmethod
    def of(cls, tested: Array, others: Array, groups: Array | None = None) -> Regression:
        groups = None if groups is None else pd.factorize(groups)[0]
        if groups is not None and groups.max() + 1 == len(groups):
            groups = None
        fixed = linalg.orth(_decorrelated(span(others), groups))
        columns = _decorrelated(tested - tested.mean(axis=0), groups)
        factors = reciprocal(np.linalg.norm(columns, axis=0))
        own = without(fixed, columns * factors)
        left, sizes, right = np.linalg.svd(own, full_matrices=False)
        left, sizes, right = left[:, sizes > ROUNDING], sizes[sizes > ROUNDING], right[sizes > ROUNDING]
        weights, basis = factors[:, None] * (right.T / sizes) @ left.T, np.hstack([fixed, left])
        unscaled, leverages = np.sum(weights**2, axis=1), None
        dof = np.full(len(weights), float(len(basis) - basis.shape[1]))
        if groups is not None:
            leverages, dof = _cr2(weights, basis, groups)
        is_estimable = (np.sum(right**2, axis=0) > 1 - ROUNDING) & (dof > 0)
        unscaled, dof = np.where(is_estimable, [unscaled, dof], np.nan)
        return cls(_decorrelated(weights.T, groups).T, unscaled, dof, basis, groups, leverages)

    def variances(self, values: Array, robust: bool = False) -> Array:
        """The residual variance of each column. If ``robust``, rows count by their say in the effect."""
        residuals = without(self.basis, _decorrelated(values, self.groups))
        if self.groups is not None and self.leverages is not None:
            errors = (group_sums(own[:, None] * residuals, self.groups) for own in self.leverages)
            return np.array([np.sum(own**2, axis=0) for own in errors]) / self.unscaled[:, None]
        if robust:
            return self.weights**2 @ residuals**2 / self.unscaled[:, None]
        return np.einsum("ij,ij->j", residuals, residuals) / self.dof[:, None]


def _decorrelated(values: Array, groups: Array | None) -> Array:
    """As if the rows of a group correlated by one half. The guess sets only the power, not the rate of errors."""
    if groups is None:
        return values
    sizes = np.bincount(groups)[:, None]
    return values - (group_sums(values, groups) * (1 - (1 + sizes) ** -0.5) / sizes)[groups]


def _cr2(weights: Array, basis: Array, groups: Array) -> tuple[Array, Array]:
    """The weights, enlarged by as much as a fit shrinks each group's residuals, and the degrees of freedom."""
    leverages, sizes, order = weights.copy(), np.bincount(groups)[groups], np.argsort(groups, kind="stable")
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        left, shares, _ = np.linalg.svd(basis[rows], full_matrices=False)
        gains = np.where(shares < 1 - ROUNDING, np.maximum(1 - shares**2, ROUNDING) ** -0.5, 0) - 1
        along = gains * np.einsum("gsd,kgs->kgd", left, weights[:, rows])
        leverages[:, rows] += np.einsum("gsd,kgd->kgs", left, along)
    dof = np.zeros(len(weights))
    for k, own in enumerate(leverages):
        squares, fitted = np.bincount(groups, own**2), group_sums(own[:, None] * basis, groups)
        lost = np.sum(fitted**2, axis=1)
        # Short of that, part of the effect rests on one group alone, whose error cannot be seen.
        if (mean := np.sum(squares - lost)) > 0.999 * np.sum(weights[k] ** 2):
            dof[k] = mean**2 / (np.sum(squares * (squares - 2 * lost)) + np.sum((fitted.T @ fitted) ** 2))
    return leverages, dof


def moderated(variances: Array, dof: Array, levels: Array | None = None) -> tuple[Array, Array]:
    """Variances drawn towards those of the other features, and their degrees of freedom (Smyth 2004).

    With the features' ``levels``, each is drawn towards those at a similar level.
    """
    if len(variances) < 3:
        return variances, dof
    floor = 1e-5 * (np.median(variances) or 1)  # limma's, for features without any scatter
    logs = np.log(np.maximum(variances, floor)) - special.digamma(dof / 2) + np.log(dof / 2)
    trend = np.zeros((len(logs), 0))
    if levels is not None and len(logs) >= 30 and np.ptp(levels):
        knots = np.unique(np.quantile(levels, np.linspace(0, 1, 4)))
        trend = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(levels)
    scatter = without(basis := span(trend), logs)
    excess = scatter @ scatter / (len(logs) - basis.shape[1]) - special.polygamma(1, dof / 2).mean()
    half = optimize.brentq(lambda x: special.polygamma(1, x) - max(excess, 1e-7), 1e-4, 1e8)
    prior = np.exp(logs - scatter + special.digamma(half) - np.log(half))
    return (2 * half * prior + dof * variances) / (2 * half + dof), np.minimum(2 * half + dof, dof.sum())


def correlation_test(r: Array, dof: Array) -> Array:
    """The p-value of each correlation, from its `Dependence.dof`."""
    left = np.maximum(dof - 1, ROUNDING)
    return 2 * stats.t.sf(np.abs(r) * np.sqrt(left / np.maximum(1 - r**2, 1e-30)), left)


def score_test(r: Array, dof: Array) -> float:
    """One p-value for all the correlations between two sets of `Dependence.axes`."""
    return stats.chi2.sf(np.sum(dof * r**2), r.size)


@attrs.frozen(eq=False)
class Dependence:
    """How many independent samples a correlation is worth, if the samples of a group resemble each other.

    A variable's variance has a part between the groups and a part within them. These give the variance of
    its correlation with an unrelated one, as in Dutilleul's (1993) test.
    """

    basis: Array  # of the covariates
    groups: Array
    traces: Array  # of the products of the two parts' covariances, once the covariates are taken out

    @classmethod
    def of(cls, covariates: Array, groups: Array) -> Dependence:
        """For variables from which the effect of the ``covariates`` is removed."""
        basis, groups = span(covariates), pd.factorize(groups)[0]
        sizes, sums = np.bincount(groups), group_sums(basis, groups)
        lost = np.sum(sums**2, axis=1)
        mixed, between = np.sum(sizes - lost), sizes @ (sizes - 2 * lost) + np.sum((sums.T @ sums) ** 2)
        return cls(basis, groups, np.array([[len(basis) - basis.shape[1], mixed], [mixed, between]]))

    def dof(self, x: Array, y: Array) -> Array:
        """For each column of ``x`` with each of ``y``, all of length 1. It is n - 1 for independent samples."""
        (n, mixed), (_, both) = self.traces
        if mixed < ROUNDING or n * both <= (1 + ROUNDING) * mixed**2:  # the parts cannot be told apart
            return np.full((x.shape[1], y.shape[1]), n)
        x_squares, y_squares = (np.sum(group_sums(own, self.groups) ** 2, axis=0) for own in (x, y))
        between = np.clip((n * y_squares - mixed) / (n * both - mixed**2), 0, 1 / mixed)
        return 1 / np.maximum((1 - mixed * between) / n + np.outer(x_squares, between), ROUNDING / n)

    def axes(self, x: Array) -> Array:
        """Orthonormal columns that span what the covariates leave of ``x``, and whose groups' sums are uncorrelated."""
        left, sizes, _ = np.linalg.svd(x := without(self.basis, x), full_matrices=False)
        sums = group_sums(own := left[:, sizes > ROUNDING], self.groups)
        return own @ np.linalg.eigh(sums.T @ sums)[1] if own.shape[1] > 1 else own * np.sign(x[:, :1].T @ own)
