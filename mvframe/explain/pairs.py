"""Which features of two views go together."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import linalg, sparse

from mvframe.compute.arrays import Array, chunks, reciprocal, require_memory
from mvframe.explain.inputs import Study, check_count, clearest_first
from mvframe.explain.linear import ROUNDING, Dependence, correlation_test, gap_patterns, group_sums, without
from mvframe.explain.measurements import SCALES, Measurements, scale_and_rows
from mvframe.views.schema import as_views

_FEWEST_SUBJECTS = 5  # two features that are seen in fewer coincide too often by chance


def feature_pairs(
    views: Any,
    first: str,
    second: str,
    *,
    adjust: str | Sequence[str] | None = None,
    groups: Any = None,
    scaling: Any = "auto",
    top: int = 1_000_000,
) -> pd.DataFrame:
    """Test the correlation of every feature of one view with every feature of another.

    It is Pearson's, on the samples that have both, of what is left after ``adjust``. A correlation that rests on a
    few subjects, or on a few extreme samples, gets a p-value to match. The other parameters are those of
    `differences`.

    Parameters
    ----------
    first, second : str
        The names of the two views.
    top : int
        The most pairs to list. All are tested, and count towards ``q``.

    Returns
    -------
    pandas.DataFrame
        Columns ``first`` and ``second`` (the features), ``correlation``, ``p`` and ``q`` (the false discovery rate),
        smallest p first. Features that are zero in all but four subjects are left out.

    Examples
    --------
    >>> feature_pairs(views, "genera", "metabolites", adjust="age").query("q < 0.05")  # doctest: +SKIP
    """
    check_count("top", top)
    study = Study.of(as_views(views)[0], groups, adjust)
    views = study.views
    if first == second or first not in views.names or second not in views.names:
        raise ValueError(f"Name two different views among {views.names}; got {first!r} and {second!r}.")
    places = [views.names.index(name) for name in (first, second)]
    scales, masks = zip(*(scale_and_rows(views, view, scaling) for view in places), strict=True)
    rows = study.known & masks[0] & masks[1]
    subjects = pd.factorize(study.groups[rows])[0]
    if (count := len(set(subjects))) < _FEWEST_SUBJECTS:
        raise ValueError(f"Only {count} {study.unit}s have both views: too few to test.{study.grouping}")
    a, b = (Measurements.of(views, view, rows, scale) for view, scale in zip(places, scales, strict=True))
    covariates = np.hstack([study.covariates[rows], a.covariates, b.covariates])
    dependence = Dependence.of(covariates, subjects)
    if dependence.traces[0, 0] < 2:
        raise ValueError(f"{rows.sum()} samples are too few to hold {covariates.shape[1]} covariates fixed.")

    is_wider = len(b.names) > len(a.names)  # the narrower view is held, and the wider one passes by
    found, n_tested = _strongest(*((b, a) if is_wider else (a, b)), dependence, top)
    if not n_tested:
        raise ValueError(f"No two features of {first!r} and {second!r} vary in enough of the same samples.")
    (i, j), (r, dof) = found[:2].astype(int)[:: -1 if is_wider else 1], found[2:]
    allowing = "repeated subjects (Dutilleul 1993) and " if study.resampling.is_grouped else ""
    used = f"{first} ({SCALES[a.scale]}) and {second} ({SCALES[b.scale]})"
    tests = {"first": a.names[i], "second": b.names[j], "correlation": r, "p": correlation_test(r, dof)}
    table = clearest_first(
        pd.DataFrame(tests),
        "correlation",
        pair=[first, second],
        notes=[*study.notes, f"Tested {n_tested:,} pairs of {used}, in {rows.sum():,} samples."],
        methods=f"Pearson correlations between the features of {used}{study.adjusting} were tested by t-tests whose "
        f"degrees of freedom allow for {allowing}extreme values, with one false discovery rate over all pairs "
        "(Benjamini and Hochberg 1995).",
    )
    table["q"] = (table["p"] * n_tested / (table.index + 1))[::-1].cummin().clip(upper=1)
    return table


def _strongest(
    passing: Measurements, held: Measurements, dependence: Dependence, top: int
) -> tuple[Array, int]:
    """The best pairs as rows of their two positions, correlations and degrees of freedom; and how many were tested."""
    require_memory(24 * np.prod(held.x.shape, dtype=float), "Pairing these views", "Choose fewer features.")
    sides, best, n_tested = list(_sides(held, dependence, 1)), np.zeros((5, 0)), 0
    for x in _sides(passing, dependence, len(held.names)):
        for y in sides:
            r, dof = _correlations(x, y, dependence)
            # It orders the pairs as p does, nearly, and costs far less.
            strength = np.where(dof > 1, (dof - 1.5).clip(0.1) * -np.log1p(-(r**2)), -1)
            i, j = np.nonzero(strength >= (best[0].min() if best.shape[1] == top else 0))
            best = np.hstack([best, [strength[i, j], x.positions[i], y.positions[j], r[i, j], dof[i, j]]])
            best = best[:, np.argpartition(-best[0], top)[:top]] if best.shape[1] > top else best
            n_tested += int(np.count_nonzero(dof > 1))
    return best[1:], n_tested


@attrs.frozen(eq=False)
class _Side:
    """Some features, without the covariates' effects and at length 1, with zeros in their gaps."""

    positions: Array
    values: Array
    known: Array


def _sides(values: Measurements, dependence: Dependence, partners: int) -> Iterator[_Side]:
    seen = group_sums(sparse.csr_array(values.x != 0), dependence.groups) > 0
    for positions, chunk in values.chunks(seen.sum(axis=0) >= _FEWEST_SUBJECTS):
        left, known = np.zeros_like(chunk), ~np.isnan(chunk)
        for rows, columns in gap_patterns(chunk):
            cells = np.ix_(rows, columns)
            left[cells] = without(linalg.orth(dependence.basis[rows], ROUNDING), chunk[cells])
        lengths = np.linalg.norm(left, axis=0)
        remains = np.flatnonzero(lengths > 1e-6 * np.nanstd(chunk, axis=0))  # a covariate itself does not
        for cut in chunks(len(remains), 8 * partners):
            own = remains[cut]
            yield _Side(positions[own], left[:, own] / lengths[own], known[:, own])


def _correlations(x: _Side, y: _Side, dependence: Dependence) -> tuple[Array, Array]:
    """The correlation of each pair, and its worth in independent samples less one."""
    r = x.values.T @ y.values
    dof = np.minimum(dependence.dof(x.values, y.values), dependence.dof(y.values, x.values).T)
    # The sum of the squared products shows a correlation that few samples make. Gaussians reach 3 / n at most.
    squares = (x.values**2).T @ y.values**2
    if (sizes := np.bincount(dependence.groups)[:, None]).max() > 1:
        u, v = (group_sums(side.values, dependence.groups) ** 2 / sizes for side in (x, y))
        squares = np.maximum(squares, u.T @ v)
    if not (x.known.all() and y.known.all()):
        shares = ((x.values**2).T @ y.known) * (x.known.T @ y.values**2)
        r, squares = r * reciprocal(np.sqrt(shares)), squares * reciprocal(shares)
        lacking = len(x.known) - x.known.T.astype(float) @ y.known
        dof *= 1 - lacking / dependence.traces[0, 0]
    return r.clip(-1 + 1e-15, 1 - 1e-15), np.minimum(dof, 3 / np.maximum(squares, 1e-300))
