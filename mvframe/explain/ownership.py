"""Whose row is this? Each view's rows are matched anew with the samples that the other views describe."""

import warnings
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment, minimize_scalar
from scipy.special import softmax

from mvframe.compute.arrays import Array, pad_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit
from mvframe.explain.coordinates import leading_scores, tamed, without_a_model
from mvframe.explain.pairing import Pairing
from mvframe.explain.sampling import some_rows
from mvframe.views import Views

_MOST_DIRECTIONS = 100
_SAMPLES_PER_DIRECTION = 5
_FEWEST_SAMPLES = 20
_MOST_CANDIDATES = 3000  # the assignment takes their number squared in memory
_PROBED_SAMPLES = 500
_PRIOR_ODDS = 20  # of a row being in its right place
_SWAP_DISCOUNT = 0.7  # two rows that trade places are one mistake
_PASSES = 3
_ENOUGH_TO_TELL = 0.5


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
    """
    found = traced_rows(*without_a_model(views))
    if caveat := too_little_shared(found):
        warnings.warn(caveat, stacklevel=2)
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
    present = views.present[:, usable]
    judged = present & (present.sum(axis=1, keepdims=True) > 1)
    if not judged.any():
        raise ValueError("A row is judged by its sample's other views, but no sample has two usable views.")
    scores = [
        pad_rows(_scores(rows.where(has)), has)
        for rows, has in zip(fit.scaled(views).values(), present.T, strict=True)
    ]
    # Where most swaps would pass, a row can be seen not to fit, but the owner found for it is mostly wrong.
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
    for _ in range(_PASSES):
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
    probed = pairing.among(trusted[some_rows(len(trusted), _PROBED_SAMPLES)])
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
