"""Removing the batches' effects from one view.

Each batch shifts all its samples, and moves each group of similar samples a little further in a way of its own.
Both are measured within the groups, so a batch that merely has more of one kind of sample keeps them. The groups
are soft clusters, as in Harmony (Korsunsky et al. 2019).

A batch that the fit did not see may hold only some kinds of sample, and its mean then says what it holds, not how
it was measured. That shows in its spread, so it is moved only along the directions in which it varies as the fit did.

``codes`` hold each sample's batch, with one column for each kind of batch; the effects of the kinds add up.
"""

from __future__ import annotations

import attrs
import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.cluster import KMeans

from mvframe.compute.arrays import Array, Matrix, dense, scale_rows, squared_norms, unit_rows
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import ENOUGH_ROWS, mean_row
from mvframe.numerics.neighbors import neighbor_matrix
from mvframe.preprocessing.subspace import Subspace

_AXES = 30  # as usual for Harmony
_MOST_GROUPS, _ROWS_PER_GROUP = 100, 30  # Harmony's
_ROWS_PER_BATCH = 100  # that a sample of large data keeps at least
_SHARPNESS = 20  # of the soft clusters, per unit of cosine; Harmony's
_ROUNDS = 8  # the effects hardly move after that
_LEAST_DOUBT = 3  # samples that an offset within a group needs before half of it is believed
_FEWEST_FOR_A_MEAN = 2.5  # samples; the mean of fewer is a sample's own row, which a model must not hold
_CLEARLY_LESS = 0.6  # of the usual variance; technologies differ by less
_FAR_KIND = 4  # standard deviations from the mean, where a kind with a twentieth of the samples lies


@attrs.frozen(kw_only=True, eq=False)
class BatchEffects:
    subspace: Subspace  # of the variation within batches
    variance: float  # of a whole row within its batch
    centres: Array  # groups by axes
    shifts: Array  # batches by features
    offsets: Array  # batches by groups by axes
    known: Array  # the batches that had this view
    covariance: Array | None = None  # of the corrected scores; older files have none
    group_covariance: Array | None = None  # the same within the groups

    @classmethod
    def fit(cls, rows: Rows, present: Array, codes: Array, n_batches: int) -> BatchEffects:
        rows, codes = _sample(rows, present, codes)
        everyone = np.ones(len(rows), bool)
        centre = mean_row(rows)
        means = _regress(rows.map(lambda block: dense(block) - centre), _design(codes, n_batches), 1e-6)
        within = rows.map(lambda block, own: dense(block) - means[own].sum(axis=1), codes)
        subspace = Subspace.fit(within, everyone, _AXES)
        scores = within.map(subspace.scores, everyone).take()
        squares = within.map(lambda block: squared_norms(block - subspace.centre)).take()
        centres = _first_centres(scores)
        blank = cls(
            subspace=subspace,
            variance=float(squares.sum() / max(len(rows) - len(np.unique(codes)), 1)),
            centres=centres,
            shifts=np.zeros_like(means),
            offsets=np.zeros((n_batches, *centres.shape)),
            known=np.zeros(n_batches, bool),
        )
        fitted = blank._learn(rows, codes, np.isin(np.arange(n_batches), codes))
        corrected = rows.map(fitted.removed, everyone, codes).map(subspace.scores, everyone).take()
        members, _ = _assign(corrected, codes, fitted.centres, blank.offsets)
        is_shared = _design(codes, n_batches).T @ members > _FEWEST_FOR_A_MEAN
        return attrs.evolve(
            fitted,
            offsets=fitted.offsets * is_shared[:, :, None],
            covariance=_covariance(corrected),
            group_covariance=_covariance(corrected - members @ fitted.centres),
        )

    def extended(self, rows: Rows, present: Array, codes: Array, wanted: Array) -> BatchEffects:
        """Also estimate the ``wanted`` batches that the fit did not see, from their rows and the fitted groups."""
        more = len(wanted) - len(self.known)
        grown = attrs.evolve(
            self,
            shifts=np.pad(self.shifts, [(0, more), (0, 0)]),
            offsets=np.pad(self.offsets, [(0, more), (0, 0), (0, 0)]),
            known=np.pad(self.known, (0, more)),
        )
        new = wanted & ~grown.known
        if not new.any():
            return grown
        return grown._learn(*_sample(rows, present & new[codes].any(axis=1), codes), new)

    def removed(self, block: Matrix, present: Array, codes: Array) -> Array:
        """The rows without their batches' effects; absent rows stay zero."""
        shifted = dense(block) - self.shifts.astype(block.dtype)[codes].sum(axis=1)
        _, offsets = _assign(self.subspace.scores(shifted, present), codes, self.centres, self.offsets)
        return scale_rows(shifted - offsets @ self.subspace.axes.T.astype(block.dtype), present)

    def _learn(self, rows: Rows, codes: Array, new: Array) -> BatchEffects:
        """Estimate the ``new`` batches' effects. The groups move along only in the first fit."""
        design, axes = _design(codes, len(new))[:, np.flatnonzero(new)], self.subspace.axes
        rows = rows.map(lambda x, own: dense(x) - self.subspace.centre - self.shifts[own].sum(axis=1), codes)
        sizes = design.sum(axis=0)
        # A shift no larger than the noise in its batch's mean is doubted, and so shrinks to nothing.
        excess = squared_norms(_regress(rows, design, 1e-6)) - self.variance / sizes
        doubt = self.variance / np.maximum(excess, 1e-6 * self.variance) + 1e-6
        means = _regress(rows, design, doubt) * (sizes[:, None] > _FEWEST_FOR_A_MEAN)
        scores = rows.map(lambda block: block @ axes).take()
        parts = [np.flatnonzero((codes == batch).any(axis=1)) for batch in np.flatnonzero(new)]
        filters = np.array([_effect_filter(scores[part], self.covariance) for part in parts])
        along = np.vecdot(filters, (means @ axes)[:, None])
        centres, offsets, is_first = self.centres, self.offsets.copy(), not self.known.any()
        for _ in range(_ROUNDS):
            shifted = scores - design @ along
            members, _ = _assign(shifted, codes, centres, offsets)
            if is_first:
                centres = members.T @ shifted / (members.sum(axis=0)[:, None] + 1e-9)
            residuals = scores - members @ centres
            filters = np.array([_effect_filter(residuals[part], self.group_covariance) for part in parts])
            along = np.vecdot(filters, _regress(Rows.of(residuals), design, doubt)[:, None])
            found = _offsets(scores - design @ along, members, centres, codes, is_first)
            for batch, own in zip(np.flatnonzero(new).tolist(), filters, strict=True):
                offsets[batch] = found[batch] @ own.T
        shifts = self.shifts.copy()
        shifts[new] = means + (along - means @ axes) @ axes.T
        return attrs.evolve(self, centres=centres, shifts=shifts, offsets=offsets, known=self.known | new)


def _effect_filter(scores: Array, usual: Array | None) -> Array:
    """The matrix that takes from a batch's mean what it cannot owe to holding only some kinds of sample.

    Such a batch lacks some of the ``usual`` covariance, and its mean may be far off along just those axes.
    """
    if usual is None:
        return np.eye(scores.shape[1]) * (len(scores) > _FEWEST_FOR_A_MEAN)
    variances, axes = np.linalg.eigh(usual)
    scores, error = scores @ axes, np.sqrt(2 / len(scores))
    ratios = (scores.var(axis=0) + 1e-12) / (variances.clip(0) + 1e-12)
    # In wide data new samples vary less than the fitted ones along every axis.
    ratios /= min(np.median(ratios), 1) if len(ratios) >= _AXES else 1
    is_lopsided = ratios.min(initial=1) < min(np.exp(-3 * error), _CLEARLY_LESS)
    by_kinds = variances.clip(0) * (error + is_lopsided * _FAR_KIND**2 * np.maximum(1 - ratios, 0))
    # The effect is as large along every axis, and has the size that explains the mean best.
    squares = scores.mean(axis=0) ** 2
    effects = np.geomspace(1e-4, 1, 40) * (squares.max(initial=0) + 1e-30)
    totals = effects[:, None] + by_kinds
    effect = effects[np.sum(np.log(totals) + squares / totals, axis=1).argmin()]
    return axes * (effect / (effect + by_kinds)) @ axes.T


def _covariance(scores: Array) -> Array:
    deviations = scores - scores.mean(axis=0, dtype=np.float64)
    return deviations.T @ deviations / len(scores)


def _sample(rows: Rows, present: Array, codes: Array) -> tuple[Rows, Array]:
    """A bounded share of the present rows in which no batch is missed, and their codes."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(present))
    chosen = np.zeros(len(present), bool)
    chosen[order[:ENOUGH_ROWS]] = True
    for column in codes[order].T:
        chosen[order[pd.Series(column).groupby(column).cumcount() < _ROWS_PER_BATCH]] = True
    return rows.where(chosen).cache_if_small(), codes[chosen]


def _design(codes: Array, n_batches: int) -> Matrix:
    """Samples by batches, with a one for each batch that a sample is in."""
    return neighbor_matrix(codes, np.ones(codes.shape), n_batches)


def _regress(rows: Rows, design: Matrix, ridge: Array | float) -> Array:
    """Each batch's share of the rows' means, by ridge regression."""
    sums = rows.map(lambda block, own: own.T @ block, design).sum()
    return np.linalg.solve(dense(design.T @ design) + ridge * np.eye(design.shape[1]), sums)


def _first_centres(scores: Array) -> Array:
    distinct = np.unique(unit_rows(scores).round(6), axis=0)  # sorted, so the rows' order does not matter
    count = np.clip(len(distinct) // _ROWS_PER_GROUP, 1, _MOST_GROUPS)
    return KMeans(count, n_init=1, max_iter=10, random_state=0).fit(distinct).cluster_centers_


def _assign(scores: Array, codes: Array, centres: Array, offsets: Array) -> tuple[Array, Array]:
    """Each row's share in each group, by where the groups lie in its batch, and the offset that this gives it."""
    members, moved = np.empty((len(scores), len(centres)), scores.dtype), np.empty_like(scores)
    directions, centres = _SHARPNESS * unit_rows(scores), centres.astype(scores.dtype)
    for rows in pd.DataFrame(codes).groupby(list(range(codes.shape[1]))).indices.values():
        own = offsets[codes[rows[0]]].sum(axis=0, dtype=scores.dtype)
        members[rows] = softmax(directions[rows] @ unit_rows(centres + own).T, axis=1)
        moved[rows] = members[rows] @ own
    return members, moved


def _offsets(scores: Array, members: Array, centres: Array, codes: Array, is_first: bool) -> dict[int, Array]:
    """How far each batch's part of each group lies from its centre, shrunk by what noise would explain."""
    noise = squared_norms(scores - members @ centres).mean()
    scores, offsets = scores.copy(), {}
    for column in codes.T:  # each kind of batch takes what the kinds before it have left
        parts = pd.Series(column).groupby(column).indices
        masses = np.array([members[rows].sum(axis=0) for rows in parts.values()])
        sums = np.array([members[rows].T @ scores[rows] for rows in parts.values()])
        sums -= masses[:, :, None] * centres
        # In the first fit a batch draws the centres towards itself, and so hides a part of its offsets.
        visible = 1 - is_first * masses / (masses.sum(axis=0) + 1e-9)
        by_chance = noise * visible * [np.sum(members[rows] ** 2, axis=0) for rows in parts.values()]
        excess = np.sum((np.sum(sums**2, axis=2) - by_chance) / (masses + 1))
        expected = noise * np.sum(visible * masses**2 / (masses + 1))
        doubt = max(expected / excess, _LEAST_DOUBT) if excess > 0 else np.inf
        for (batch, rows), own, mass in zip(parts.items(), sums, masses, strict=True):
            offsets[batch] = own / (mass[:, None] + doubt)
            scores[rows] -= members[rows] @ offsets[batch]
    return offsets
