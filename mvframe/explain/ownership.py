"""Whose row is this? Each view's rows are matched anew with the samples that the other views describe."""

from __future__ import annotations

import warnings
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment, minimize_scalar
from scipy.special import softmax

from mvframe.compute.arrays import Array, pad_rows, squared_norms
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit
from mvframe.exceptions import ResultWarning
from mvframe.explain.coordinates import judged_rows, leading_scores, tamed, without_a_model
from mvframe.numerics import sample_rows
from mvframe.views import Views

_MOST_DIRECTIONS, _SAMPLES_PER_DIRECTION = 100, 5  # with more directions, canonical correlations fit noise
_FEWEST_SAMPLES = 20  # two for each fold
_MOST_CANDIDATES = 3000  # the assignment takes their number squared in memory
_PROBED_SAMPLES = 500  # whose 125,000 swaps show the share that is noticed
_PRIOR_ODDS = 20  # of a row being in its right place
_SWAP_DISCOUNT = 0.7  # two rows that trade places are one mistake
_ENOUGH_TO_TELL = 0.5  # of swaps noticed; under that, the owners found are mostly wrong
_FOLDS = 10  # so that each fit has nearly all samples
_RIDGE = 0.05  # of the mean variance, so that faint directions are not blown up
_TAIL = 10  # degrees of freedom: heavy enough that a merely odd row is no mix-up
_CLOSEST = 0.98  # a copy of a view would otherwise make any difference infinitely unlikely


def mixups(views: Any) -> pd.DataFrame:
    """Return the rows that were filed under the wrong sample, and whose they are. No model is needed.

    Each view is predicted from the others, by a canonical correlation analysis that has not seen the row in
    question. The rows are then dealt out to the samples again, and one moves only if that fits far better. A
    warning names the views that share too little with the others for most swaps to be noticed, and no
    row of those is listed.

    Parameters
    ----------
    views : Views, list, dict or MuData
        Two views or more.

    Returns
    -------
    pandas.DataFrame
        Columns ``id`` (under which the row is filed), ``view``, ``belongs_to`` and ``evidence``: how many
        powers of ten likelier the row is with that sample than with its own. Strongest first. Where a sample
        has two views only, either may be the wrong one, and both are listed. ``attrs["noticed"]`` holds, by
        view, the share of swaps between random samples that would be noticed.

    Examples
    --------
    >>> mixups({"rna": rna, "protein": protein, "lipid": lipid})  # doctest: +SKIP
    """
    found = traced_rows(*without_a_model(views))
    if caveat := too_little_shared(found):
        warnings.warn(caveat, ResultWarning, stacklevel=2)
    return found


def too_little_shared(found: pd.DataFrame) -> str:
    """A sentence on the views in which `mixups` would miss most swaps, if there are any."""
    noticed = found.attrs["noticed"]
    weak = [f"{share:.0%} in {name!r}" for name, share in noticed.items() if share < _ENOUGH_TO_TELL]
    if not weak:
        return ""
    which = "The views" if len(weak) == len(noticed) else "Some views"
    return (
        f"{which} share too little with the others to tell whose rows are whose, so none are listed there, which "
        f"is no all-clear. Of all swaps, the check would notice about {', '.join(weak)}."
    )


def traced_rows(fit: Fit, views: Views) -> pd.DataFrame:
    """`mixups`, for views that ``fit`` prepares."""
    usable = fit.usable_views(views)
    present, judged = views.present[:, usable], judged_rows(fit, views)[:, usable]
    scores = [
        pad_rows(_scores(rows.where(has)), has)
        for rows, has in zip(fit.scaled(views).values(), present.T, strict=True)
    ]
    verdicts = [
        own if own.noticed >= _ENOUGH_TO_TELL else _Verdict(noticed=own.noticed)
        for own in _verdicts(scores, judged)
    ]
    ids, names = views.index.to_flat_index(), [views.names[view] for view in usable]
    tables = [
        pd.DataFrame(
            {"id": ids[own.rows], "view": name, "belongs_to": ids[own.owners], "evidence": own.evidence}
        )
        for name, own in zip(names, verdicts, strict=True)
    ]
    found = pd.concat(tables).sort_values("evidence", ascending=False, kind="stable", ignore_index=True)
    found["evidence"] /= np.log(10)
    found.attrs["noticed"] = {name: own.noticed for name, own in zip(names, verdicts, strict=True)}
    return found


@attrs.frozen(eq=False)
class _Verdict:
    """The rows of one view that belong elsewhere, with their log-likelihood ratios."""

    rows: Array = np.zeros(0, int)
    owners: Array = np.zeros(0, int)
    evidence: Array = np.zeros(0)
    noticed: float = 0.0


def _scores(rows: Rows) -> Array:
    """Each view has the same total variance, and so the same say among the others."""
    scores = leading_scores(tamed(rows), _MOST_DIRECTIONS)
    return scores / (np.sqrt(scores.var(axis=0).sum()) or 1)


def _verdicts(scores: list[Array], judged: Array) -> list[_Verdict]:
    """A wrong row makes its sample's other rows look wrong too, so later passes judge them without it."""
    trusted, suspect = scores, np.zeros(len(judged), bool)
    for _ in range(3):
        verdicts = [
            _verdict(own, np.hstack(trusted[:view] + trusted[view + 1 :]), judged[:, view], suspect)
            for view, own in enumerate(scores)
        ]
        blame = np.zeros(judged.shape)
        for view, verdict in enumerate(verdicts):
            # Both ends of a move share its evidence, so that the two rows of a swap are blamed in one view.
            blame[verdict.rows, view] += verdict.evidence
            blame[verdict.owners, view] += verdict.evidence
        suspect = blame.max(axis=1) > 0
        if not suspect.any():
            break
        has_a_majority = suspect & (judged.sum(axis=1) > 2)
        trusted = [
            _returned(own, verdict, has_a_majority & (blame.argmax(axis=1) == view))
            for view, (own, verdict) in enumerate(zip(scores, verdicts, strict=True))
        ]
    return verdicts


def _returned(scores: Array, verdict: _Verdict, blamed: Array) -> Array:
    """The scores with each blamed row taken from its sample, and given to its owner if that leaves a gap."""
    mended = np.where(blamed[:, None], 0, scores)
    moves = blamed[verdict.rows] & blamed[verdict.owners]
    mended[verdict.owners[moves]] = scores[verdict.rows[moves]]
    return mended


def _verdict(own: Array, others: Array, judged: Array, suspect: Array) -> _Verdict:
    rows = np.flatnonzero(judged)
    if np.count_nonzero(~suspect[rows]) < _FEWEST_SAMPLES:
        return _Verdict()
    width = min(_MOST_DIRECTIONS, len(rows) // _SAMPLES_PER_DIRECTION)
    pairing = Pairing.fit(own[rows, :width], leading_scores(Rows.of(others[rows]), width), ~suspect[rows])
    trusted = np.flatnonzero(~suspect[rows])
    probed = pairing.among(trusted[sample_rows(len(trusted), _PROBED_SAMPLES)])
    trust, move_cost = _calibration(probed), np.log(_PRIOR_ODDS * len(rows))
    swap_cost = _SWAP_DISCOUNT * move_cost  # for each of the two rows
    losses = trust * (probed.diagonal()[:, None] - probed)
    noticed = np.mean((losses + losses.T)[np.triu_indices(len(probed), 1)] > 2 * swap_cost)

    candidates = np.sort(np.argsort(pairing.as_filed(), kind="stable")[:_MOST_CANDIDATES])
    fits = trust * pairing.among(candidates)
    worth = np.maximum(fits - move_cost, (fits + fits.T) / 2 - swap_cost)
    np.fill_diagonal(worth, fits.diagonal())
    places, owners = linear_sum_assignment(worth, maximize=True)
    evidence = fits[places, owners] - fits.diagonal()
    # A strong move can drag along a row that fits its new place little better than its old one.
    moved = (places != owners) & ((evidence > move_cost / 2) | (owners[owners] == places))
    return _Verdict(rows[candidates[moved]], rows[candidates[owners[moved]]], evidence[moved], float(noticed))


def _calibration(fits: Array) -> float:
    """The factor on the fits that best predicts which sample a row is filed under.

    Data that is far from Gaussian, such as word counts, makes the plain fits overconfident.
    """

    def surprise(factor: float) -> float:
        own = softmax(factor * fits, axis=1).diagonal()
        return -np.log(own + 1 / (_PRIOR_ODDS * len(fits))).mean()

    return minimize_scalar(surprise, bounds=(0, 1), method="bounded", options={"xatol": 0.01}).x


@attrs.frozen(kw_only=True, eq=False)
class Pairing:
    """Canonical correlations of ``x`` and ``y``, with each row of ``x`` judged by a fit to the other folds.

    Each canonical variate of ``y`` predicts its partner, with the correlation that held-out samples show. The
    errors follow Student's t, so that a merely odd row fits all samples about equally badly. A fit is the log of
    the likelihood ratio against unrelated rows.
    """

    x: Array
    y: Array
    folds: Array
    x_maps: Array  # folds by columns by directions, to variates of unit variance
    y_maps: Array
    correlations: Array

    @classmethod
    def fit(cls, x: Array, y: Array, trusted: Array) -> Pairing:
        """Learn from the samples marked as ``trusted``."""
        x, y = x - x[trusted].mean(axis=0), y - y[trusted].mean(axis=0)
        folds = np.random.default_rng(0).permutation(len(x)) % _FOLDS
        parts = [np.hstack([x, y])[trusted & (folds == fold)] for fold in range(_FOLDS)]
        moments = np.array([part.T @ part for part in parts])
        maps = [_canonical(moments.sum(axis=0) - own, x.shape[1]) for own in moments]
        x_maps, y_maps = (np.array(side) for side in zip(*maps, strict=True))

        u, v = _held_out(x, x_maps, folds)[trusted], _held_out(y, y_maps, folds)[trusted]
        u_spread, v_spread = (np.maximum(np.sqrt(np.mean(side**2, axis=0)), 1e-12) for side in (u, v))
        correlations = np.mean(u * v, axis=0) / (u_spread * v_spread)
        real = correlations > 2 / np.sqrt(len(u))
        return cls(
            x=x,
            y=y,
            folds=folds,
            x_maps=(x_maps / u_spread)[..., real],
            y_maps=(y_maps / v_spread)[..., real],
            correlations=np.minimum(correlations[real], _CLOSEST),
        )

    def as_filed(self) -> Array:
        """The fit of each sample's own two rows."""
        u, v = _held_out(self.x, self.x_maps, self.folds), _held_out(self.y, self.y_maps, self.folds)
        return self._fits(squared_norms((u - self.correlations * v) / self._noise), squared_norms(u))

    def among(self, samples: Array) -> Array:
        """The fit of each of these rows of ``x`` with each of these rows of ``y``."""
        fits = np.empty((len(samples), len(samples)))
        for fold in range(_FOLDS):
            held = self.folds[samples] == fold
            u, v = self.x[samples[held]] @ self.x_maps[fold], self.y[samples] @ self.y_maps[fold]
            found, expected = u / self._noise, self.correlations * v / self._noise
            misses = squared_norms(found)[:, None] + squared_norms(expected) - 2 * found @ expected.T
            fits[held] = self._fits(misses, squared_norms(u)[:, None])
        return fits

    @property
    def _noise(self) -> Array:
        return np.sqrt(1 - self.correlations**2)

    def _fits(self, misses: Array, sizes: Array) -> Array:
        """From a row's squared distances to what its partner predicts, and to the mean of all rows."""
        power = (_TAIL + len(self.correlations)) / 2
        return power * (np.log1p(sizes / _TAIL) - np.log1p(misses / _TAIL)) - np.log(self._noise).sum()


def _held_out(values: Array, maps: Array, folds: Array) -> Array:
    variates = np.empty((len(values), maps.shape[2]))
    for fold, own in enumerate(maps):
        variates[folds == fold] = values[folds == fold] @ own
    return variates


def _canonical(moments: Array, width: int) -> tuple[Array, Array]:
    """The ridge canonical directions of the first ``width`` columns and the rest."""
    x_white, y_white = _whitening(moments[:width, :width]), _whitening(moments[width:, width:])
    left, _, right = np.linalg.svd(x_white.T @ moments[:width, width:] @ y_white, full_matrices=False)
    return x_white @ left, y_white @ right.T


def _whitening(moments: Array) -> Array:
    values, vectors = np.linalg.eigh(moments)
    return vectors / np.sqrt(values + _RIDGE * (values.mean() or 1))
