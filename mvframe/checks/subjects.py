"""Which samples are not independent: those of one subject, copies and near-copies."""

import re
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mvframe.checks.survey import FEWEST_TO_JUDGE, sample_size
from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    dense,
    map_cells,
    reciprocal,
    squared_norms,
    unit_rows,
)
from mvframe.compute.rows import Rows
from mvframe.numerics.neighbors import nearest
from mvframe.numerics.resampling import Resampling
from mvframe.numerics.sampling import evenly_spaced
from mvframe.numerics.summary import Summary
from mvframe.parts.spelling import mention
from mvframe.views.container import Views
from mvframe.views.obs import obs_column

_SUBJECT = re.compile(
    r"(patient|subject|subj|donor|individual|participant|person|volunteer|animal|mouse|rat|case|family|litter)"
    r"[\W_]*(id|no|nr|number|code|name|barcode)?|pid"
)
_MOST_COMPARED = 50_000  # samples; among more, near-copies are not looked for
_SKETCH_WIDTH = 256  # columns, which keep distances to about 5%
_LARGEST_SET = 20  # of near-copies; a larger one is a kind of sample
_FEWEST_COLUMNS = 4  # in fewer, samples lie close together by chance
_JUMP = 3  # times the usual step to the next neighbour, which chance exceeds once in 20
_FEWEST_SETS = 4  # in a class, for one to be held out and the class still be learned
_CLOSE = 0.3  # a lone near-copy lies at most this share of the usual way to a neighbour


def resampling_of(views: Views, groups: Any = None, y: Array | None = None) -> Resampling:
    """Return which of the samples belong together.

    Parameters
    ----------
    views : Views
        The samples.
    groups : str or array, optional
        A column of ``views.obs``, a value for each sample, or "none". By default, a column that looks like the
        subject is taken, and copies and near-copies are kept together.
    y : array, optional
        The labels. A guess that would leave one of their classes with a single group is not made.
    """
    if isinstance(groups, str) and groups == "none":
        return Resampling(np.arange(len(views)))
    if groups is not None:
        given = Resampling(named_groups(views, groups), column=groups if isinstance(groups, str) else None)
        of = f" of {groups!r}" if given.column else ""
        note = f"The {len(views):,} samples form {given.n_groups:,} groups{of}, which are kept whole."
        return Resampling(given.groups, note, given.column)

    classes = _classes(y, len(views))
    neighbors = _neighbors(views)
    sets = _near_copies(neighbors[0], neighbors[1], classes) if neighbors else np.arange(len(views))
    sets = np.where(_is_whole_class(sets, classes), len(sets) + np.arange(len(sets)), sets)
    undo = f"and is kept whole in every fold and test; {mention('groups', 'none')} undoes that."
    if column := _subject_column(views.obs, classes, neighbors[0][:, 0] if neighbors else None):
        subjects = Resampling(views.obs[column])
        note = (
            f"{column!r} looks like the subject: each of its {subjects.n_groups:,} values is a group, {undo}"
        )
        copies = _linked(neighbors[0], neighbors[1] == 0) if neighbors else sets  # filed under two subjects
        return Resampling(_joined(subjects.groups, copies), note, column)
    copied = np.count_nonzero(np.bincount(sets)[sets] > 1)
    note = f"{copied:,} samples are copies or near-copies of each other: each set is a group, {undo}"
    return Resampling(sets, note if copied else "")


def named_groups(views: Views, groups: Any) -> Any:
    """The values that ``groups=`` stands for."""
    if not isinstance(groups, str):
        if np.shape(groups) != (len(views),):
            raise TypeError(f"{mention('groups')} takes the name of one column of obs; got {groups!r:.60}.")
        by_id = isinstance(groups, pd.Series) and views.has_ids and views.index.isin(groups.index).all()
        return groups.loc[views.index] if by_id else groups
    return obs_column(views.obs, groups, "groups")


def _classes(y: Array | None, n: int) -> Array:
    """Codes, with -1 where there is no class. A measurement has none."""
    if y is None or np.ndim(y) != 1 or (y.dtype.kind == "f" and np.nanmax(y % 1, initial=0) > 0):
        return np.full(n, -1)
    codes, names = pd.factorize(y)
    return codes if y.dtype.kind not in "iuf" or len(names) <= max(np.sqrt(2 * n), n / 8) else np.full(n, -1)


def _is_whole_class(sets: Array, classes: Array) -> Array:
    """Mark the samples of a class that lies in one set: to hold that out would be to hold out the class."""
    return (classes >= 0) & (pd.Series(sets).groupby(classes).transform("nunique").to_numpy() == 1)


def _subject_column(obs: pd.DataFrame, classes: Array, neighbor: Array | None) -> str | None:
    """One that is named so, or else one with many values in which most samples have their nearest neighbour."""
    found = {}
    for name, values in obs.items():
        codes = Resampling(values).groups
        sizes = np.bincount(codes)
        if not 2 < len(sizes) < len(codes) or _is_whole_class(codes, classes).mean() > 0.1:
            continue
        if _SUBJECT.fullmatch(str(name).casefold().rpartition(":")[2]):
            found[str(name)] = 0
        elif (
            neighbor is not None and values.dtype.kind != "f" and sizes.max() <= len(codes) / FEWEST_TO_JUDGE
        ):
            repeated = sizes[codes] > 1
            if repeated.mean() > 0.5 and np.mean((codes[neighbor] == codes)[repeated]) > 0.5:
                found[str(name)] = len(sizes)
    return min(found, key=found.__getitem__, default=None)


def _neighbors(views: Views) -> tuple[Array, Array] | None:
    if not FEWEST_TO_JUDGE <= len(views) <= _MOST_COMPARED or views.shape[1] < _FEWEST_COLUMNS:
        return None
    rng = np.random.default_rng(0)
    points = reduce(np.add, map(_sketch, views.arrays, views.present.T, repeat(rng)))
    index, squares = nearest(points, min(_LARGEST_SET, len(views) // 4))
    rows, ranks = np.nonzero(squares < 1e-5)  # these are lost in rounding
    squares[rows, ranks] = squared_norms(points[rows] - points[index[rows, ranks]])
    return index, np.sqrt(np.maximum.accumulate(squares, axis=1))


def _sketch(array: Matrix, has: Array, rng: np.random.Generator) -> Array:
    """The rows, on one scale and with a total variance of one, summed with random signs into a few columns."""
    width = array.shape[1]
    signs = rng.choice(np.array([-1, 1], np.float32), width)
    projection = sparse.csr_array(
        (signs, rng.permutation(width) % _SKETCH_WIDTH, np.arange(width + 1)), (width, _SKETCH_WIDTH)
    )
    if not has.any():
        return np.zeros((len(has), _SKETCH_WIDTH), np.float32)
    rows, present = Rows.of(array), np.flatnonzero(has)
    sample = rows.take(present[evenly_spaced(len(present), sample_size(width, 500))]).astype(np.float64)
    summary = Summary.of_block(_finite(sample, np.zeros(width)))

    def of_block(block: Matrix) -> Array:
        block = _finite(block.astype(np.float64), summary.mean)
        if summary.density < MOSTLY_ZERO:
            return dense(unit_rows(map_cells(block, lambda x, _: np.arcsinh(x), summary.mean)) @ projection)
        return np.arcsinh((dense(block) - summary.mean) * reciprocal(summary.spread)) @ projection

    points = rows.map(of_block).take()
    points = (points - points[has].mean(axis=0)) * has[:, None]
    return (points / (np.sqrt(points[has].var(axis=0).sum()) or 1)).astype(np.float32)


def _finite(block: Matrix, fill: Array) -> Matrix:
    return map_cells(block, lambda x, own: np.where(np.isfinite(x), x, own), fill)


def _near_copies(index: Array, distances: Array, classes: Array) -> Array:
    """The sets of a design with replicates if there is one, and otherwise the few samples that all but agree."""
    n, k = index.shape
    # In d dimensions, these steps from one neighbour to the next are exponential with mean 1 / d (Facco et al. 2017).
    steps = np.arange(1, k) * np.diff(np.log(np.maximum(distances, 1e-9)), axis=1)
    usual = np.median(steps[steps > 0]) / np.log(2) if steps.any() else 1
    sizes = np.where(steps.max(axis=1) > _JUMP * usual, steps.argmax(axis=1) + 1, 0)
    inside = np.arange(k) < sizes[:, None]
    is_closed = (sizes > 0) & np.all(~inside | (sizes[index] == sizes[:, None]), axis=1)
    if is_closed.mean() >= 0.5:  # these show how far apart the other replicates lie
        reach = np.median((distances[:, :-1] + distances[:, 1:])[is_closed, sizes[is_closed] - 1]) / 2
        sets = _linked(index, (inside & is_closed[:, None]) | (distances < reach))
        # A few sets to a class are its kinds, such as the poses of one face.
        if pd.Series(sets).groupby(classes).nunique().median() >= (
            _FEWEST_SETS if classes.max() > 0 else FEWEST_TO_JUDGE
        ):
            return sets
    return _linked(index, distances <= min((0.1 / n) ** usual, _CLOSE) * np.median(distances[:, 0]))


def _linked(index: Array, is_link: Array) -> Array:
    n, (rows, ranks) = len(index), np.nonzero(is_link)
    sets = connected_components(
        sparse.csr_array((np.ones(len(rows)), (rows, index[rows, ranks])), (n, n)), False
    )[1]
    # With a few coarse columns, whole kinds of samples agree.
    return np.where(np.bincount(sets)[sets] > max(n / 4, 2), n + np.arange(n), sets)


def _joined(first: Array, second: Array) -> Array:
    """The groups in which samples are together if they are in either."""
    size = first.max() + second.max() + 2
    links = sparse.csr_array((np.ones(len(first)), (first, first.max() + 1 + second)), (size, size))
    return connected_components(links, directed=False)[1][first]
