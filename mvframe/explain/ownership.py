"""Whose row is this? Each view's rows are matched anew with the samples that the other views describe."""

import warnings
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment, minimize_scalar
from scipy.special import expit, softmax

from mvframe.compute.arrays import Array, pad_rows, spans, squared_norms, unit_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Model
from mvframe.exceptions import ResultWarning
from mvframe.explain.inputs import check_count, leading_scores, named_for_plots, view_codes, without_a_model
from mvframe.numerics import nearest, neighbor_matrix, sample_rows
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
_REFERENCE_ROWS, _NEIGHBORS = 2000, 10  # so a kind of sample has neighbours of its own, down to one in 200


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
    scores, ids, tables, noticed = {}, views.index.to_flat_index(), [], {}
    for view, rows in fit.scaled(views).items():
        x = leading_scores(rows, has := views.present[:, view], _MOST_DIRECTIONS)
        scores[view] = x / (np.sqrt(x[has].var(axis=0).sum()) or 1)  # so all views have the same say
    for view, own in _verdicts(scores, _judged_rows(fit, views)).items():
        noticed[name := views.names[view]] = own.noticed
        moves = {"id": ids[own.rows], "view": name, "belongs_to": ids[own.owners], "evidence": own.evidence}
        tables.append(pd.DataFrame(moves).head(len(ids) if own.noticed >= _ENOUGH_TO_TELL else 0))
    found = pd.concat(tables).sort_values("evidence", ascending=False, kind="stable", ignore_index=True)
    found["evidence"] /= np.log(10)
    found.attrs["noticed"] = noticed
    return found


def _judged_rows(fit: Fit, views: Views) -> Array:
    """(n, m) booleans: the present rows of usable views whose sample has another such row."""
    present = views.present & np.isin(np.arange(len(views.names)), fit.usable_views(views))
    if present.sum(axis=1).max() < 2:
        raise ValueError("A row is judged by its sample's other views, but no sample has two usable views.")
    return present & (present.sum(axis=1, keepdims=True) > 1)


@attrs.frozen(eq=False)
class _Verdict:
    """The rows of one view that belong elsewhere, with their log-likelihood ratios."""

    rows: Array = np.zeros(0, int)
    owners: Array = np.zeros(0, int)
    evidence: Array = np.zeros(0)
    noticed: float = 0.0


def _verdicts(scores: dict[int, Array], judged: Array) -> dict[int, _Verdict]:
    """A wrong row makes its sample's other rows look wrong too, so later passes judge them without it."""
    mended, trusted = dict(scores), np.ones(len(judged), bool)
    for _ in range(3):
        verdicts, blame = dict.fromkeys(scores, _Verdict()), np.zeros(judged.shape)
        for view in (view for view in scores if judged[trusted, view].sum() >= _FEWEST_SAMPLES):
            own = verdicts[view] = _verdict(
                _Pairing(mended | {view: scores[view]}, view, judged[:, view], trusted)
            )
            # Both ends of a move share its evidence, so that the two rows of a swap are blamed in one view.
            blame[own.rows, view] += own.evidence
            blame[own.owners, view] += own.evidence
        if (trusted := blame.max(axis=1) <= 0).all():
            break
        for view, own in verdicts.items():
            # A row that a majority blames is taken from its sample, and given to its owner if that leaves a gap.
            blamed = ~trusted & (judged.sum(axis=1) > 2) & (blame.argmax(axis=1) == view)
            mended[view] = np.where(blamed[:, None], 0, scores[view])
            moves = blamed[own.rows] & blamed[own.owners]
            mended[view][own.owners[moves]] = scores[view][own.rows[moves]]
    return verdicts


class _Pairing:
    """Canonical correlations of one view with the others, with each ``judged`` row seen by a fit to the other folds.

    Each canonical variate of the others predicts its partner, with the correlation that held-out ``trusted`` samples
    show. The errors follow Student's t, so that a merely odd row fits all samples about equally badly. A fit is the
    log of the likelihood ratio against unrelated rows.
    """

    def __init__(self, scores: dict[int, Array], view: int, judged: Array, trusted: Array) -> None:
        self.rows, trusted = np.flatnonzero(judged), trusted[judged]
        width = min(_MOST_DIRECTIONS, len(self.rows) // _SAMPLES_PER_DIRECTION)
        others = np.hstack([own for other, own in scores.items() if other != view])
        x, y = scores[view][judged, :width], leading_scores(Rows.of(others), judged, width)[judged]
        self.x, self.y = x - x[trusted].mean(axis=0), y - y[trusted].mean(axis=0)
        self.folds = np.random.default_rng(0).permutation(len(x)) % _FOLDS
        parts = [np.hstack([self.x, self.y])[trusted & (self.folds == fold)] for fold in range(_FOLDS)]
        moments = np.array([part.T @ part for part in parts])
        maps = [_canonical(moments.sum(axis=0) - own, x.shape[1]) for own in moments]

        u, v = np.zeros((2, len(x), min(x.shape[1], y.shape[1])))  # the held-out variates
        for fold, (x_map, y_map) in enumerate(maps):
            held = self.folds == fold
            u[held], v[held] = self.x[held] @ x_map, self.y[held] @ y_map
        u_spread, v_spread = (
            np.maximum(np.sqrt(np.mean(side[trusted] ** 2, axis=0)), 1e-12) for side in (u, v)
        )
        correlations = np.mean((u * v)[trusted], axis=0) / (u_spread * v_spread)
        real = correlations > 2 / np.sqrt(trusted.sum())
        self.correlations = np.minimum(correlations[real], _CLOSEST)
        self.noise = np.sqrt(1 - self.correlations**2)
        self.found, self.expected = (u / u_spread)[:, real], (v / v_spread)[:, real] * self.correlations
        self.y_maps = [(y_map / v_spread)[:, real] * self.correlations for _, y_map in maps]

        # Data that is far from Gaussian, such as word counts, makes the plain fits overconfident.
        self.factor, self.probed = 1.0, sample_rows(trusted, _PROBED_SAMPLES)
        self.factor = _calibration(self.among(self.probed))

    def as_filed(self) -> Array:
        """The fit of each sample's own two rows."""
        return self._fits(squared_norms((self.found - self.expected) / self.noise), squared_norms(self.found))

    def among(self, samples: Array) -> Array:
        """The fit of each of these samples' rows with each of these samples."""
        misses, found = np.empty((len(samples), len(samples))), self.found[samples]
        for fold, y_map in enumerate(self.y_maps):
            held = self.folds[samples] == fold
            u, v = found[held] / self.noise, self.y[samples] @ y_map / self.noise
            misses[held] = squared_norms(u)[:, None] + squared_norms(v) - 2 * u @ v.T
        return self._fits(misses, squared_norms(found)[:, None])

    def _fits(self, misses: Array, sizes: Array) -> Array:
        """From a row's squared distances to what its partner predicts, and to the mean of all rows."""
        gains = (_TAIL + len(self.noise)) / 2 * (np.log1p(sizes / _TAIL) - np.log1p(misses / _TAIL))
        return self.factor * (gains - np.log(self.noise).sum())


def _verdict(pairing: _Pairing) -> _Verdict:
    probed, move_cost = pairing.among(pairing.probed), np.log(_PRIOR_ODDS * len(pairing.rows))
    swap_cost = _SWAP_DISCOUNT * move_cost  # for each of the two rows
    losses = probed.diagonal()[:, None] - probed
    noticed = np.mean((losses + losses.T)[np.triu_indices(len(probed), 1)] > 2 * swap_cost)

    candidates = np.sort(np.argsort(pairing.as_filed(), kind="stable")[:_MOST_CANDIDATES])
    fits, rows = pairing.among(candidates), pairing.rows[candidates]
    worth = np.maximum(fits - move_cost, (fits + fits.T) / 2 - swap_cost)
    np.fill_diagonal(worth, fits.diagonal())
    places, owners = linear_sum_assignment(worth, maximize=True)
    evidence = fits[places, owners] - fits.diagonal()
    # A strong move can drag along a row that fits its new place little better than its old one.
    moved = (places != owners) & ((evidence > move_cost / 2) | (owners[owners] == places))
    return _Verdict(rows[moved], rows[owners[moved]], evidence[moved], float(noticed))


def _calibration(fits: Array) -> float:
    """The factor on the fits that best predicts which sample a row is filed under."""

    def surprise(factor: float) -> float:
        return -np.log(softmax(factor * fits, axis=1).diagonal() + 1 / (_PRIOR_ODDS * len(fits))).mean()

    return minimize_scalar(surprise, bounds=(0, 1), method="bounded", options={"xatol": 0.01}).x


def _canonical(moments: Array, width: int) -> tuple[Array, Array]:
    """The ridge canonical directions of the first ``width`` columns and the rest."""
    spectra = map(np.linalg.eigh, (moments[:width, :width], moments[width:, width:]))
    x_white, y_white = (axes / np.sqrt(sizes + _RIDGE * (sizes.mean() or 1)) for sizes, axes in spectra)
    left, _, right = np.linalg.svd(x_white.T @ moments[:width, width:] @ y_white, full_matrices=False)
    return x_white @ left, y_white @ right.T


def suspect_rows(model: Model, X: Any, *, top: int | None = 20) -> pd.DataFrame:
    """Return the rows that most likely belong to another sample, by id and view.

    For its training data, a model's own ``sample_weights_`` are used if they vary. Otherwise a row is
    compared with the same view's rows of its sample's nearest neighbours, found through the other views
    among at most 2,000 samples. It loses trust if it fits them both unusually badly and little better than
    a random row would.

    Parameters
    ----------
    model : fitted method
        Any. One that has no codes, or that predicts, is judged by each view's 30 leading principal components.
    X : views
        Samples in any form that the model takes.
    top : int or None
        The most rows to list. None lists all that can be judged.

    Returns
    -------
    pandas.DataFrame
        Columns ``id``, ``view`` and ``trust``, least trusted first. Trust runs from 0 to 1 and is no
        probability; below 0.5 a row deserves a look. Absent rows and samples with one view are left out.

    Examples
    --------
    >>> suspect_rows(model, views).query("trust < 0.5")  # doctest: +SKIP
    """
    if top is not None:
        check_count("top", top)
    fit = Fit.of(model)
    views = fit.match(X)
    judged, weights = _judged_rows(fit, views), fit.results.sample_weights
    fits, trust = _resemblance(view_codes(fit, views), judged)
    if weights is not None and len(np.unique(weights[weights > 0])) > 1 and fit.is_training(views):
        trust = np.where(judged, weights, np.nan)  # many may tie at their floor; the fit decides among them
    rows, columns = np.nonzero(~np.isnan(trust))
    order = np.lexsort((fits[rows, columns], trust[rows, columns]))[:top]
    rows, columns, names = rows[order], columns[order], np.array(views.names, object)
    found = {"id": views.index.to_flat_index()[rows], "view": names[columns], "trust": trust[rows, columns]}
    return named_for_plots(pd.DataFrame(found), fit)


def _resemblance(codes: dict[int, Array], judged: Array) -> Array:
    """Samples by views: each row's cosine with those of its sample's neighbours in the other views, and its trust."""
    for view, own in codes.items():
        has = judged[:, view]
        codes[view] = pad_rows(unit_rows(own[has] - own[has].mean(axis=0)), has) if has.any() else 0 * own
    found = np.full((2, *judged.shape), np.nan)

    def others(view: int, rows: Array) -> Array:
        return unit_rows(np.hstack([own[rows] for other, own in codes.items() if other != view]))

    for view, own in codes.items():
        if len(known := sample_rows(has := judged[:, view], _REFERENCE_ROWS)) < _NEIGHBORS // 2:
            continue
        k = min(_NEIGHBORS, len(known) // 4)
        for rows in (np.flatnonzero(has)[cut] for cut in spans(has.sum(), 5 * _REFERENCE_ROWS)):
            index, _ = nearest(others(view, known), k + 1, queries=others(view, rows))
            votes = known[index] != rows[:, None]  # no sample vouches for itself
            expected = unit_rows(neighbor_matrix(index, votes.astype(float), len(known)) @ own[known])
            found[0, rows, view] = np.einsum("ij,ij->i", own[rows], expected)
        fits = found[0, has, view]
        # Chance is zero, so a view that fits badly everywhere has few suspects.
        short = (usual := np.median(fits)) - fits
        deviations = short / max(1.4826 * np.median(abs(short)), 1e-12)
        towards_chance = short / max(usual, 1e-12)
        found[1, has, view] = np.maximum(expit(3 - deviations), expit(6 - 10 * towards_chance))
    return found
