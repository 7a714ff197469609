"""The one sampler of rows, and a sample that lacks nothing that a method needs to learn."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows

_RESERVED = 0.25  # of the sample, at most, for rare kinds of rows
_GLANCE = 16  # rows, among which nearly every view varies


def sample_rows(among: int | Array, size: int, rng: np.random.Generator | None = None) -> Array:
    """Return the ascending positions of ``size`` random rows, or of all if there are no more.

    ``among`` is the number of rows, or a mask of those to choose from. Without ``rng``, the choice is the same
    each time.

    Examples
    --------
    >>> sample_rows(np.array([True, False, True]), 5)
    array([0, 2])
    >>> len(sample_rows(10_000, 5))
    5
    """
    if np.ndim(among):
        return np.flatnonzero(among)[sample_rows(int(np.count_nonzero(among)), size, rng)]
    n = int(among)
    return (
        np.arange(n)
        if n <= size
        else np.sort((rng or np.random.default_rng(0)).choice(n, size, replace=False))
    )


def evenly_spaced(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def learning_sample(views: Sequence[Rows], present: Array, size: int, rng: np.random.Generator) -> Array:
    """Mark ``size`` rows, and a few more for a view that would otherwise be constant, such as a rare trait."""
    turns, m = rng.random(len(present)), len(views)
    quota = int(_RESERVED * size / (m * (m + 3) / 2)) + 2
    for kind in () if present.all() else _kinds(present):
        turns[_first(quota, kind, turns)] -= 1
    keep = np.zeros(len(present), bool)
    keep[np.argpartition(turns, size)[:size]] = True
    return with_every_view(views, present, keep, turns, quota)


def with_every_view(views: Sequence[Rows], present: Array, keep: Array, turns: Array, quota: int) -> Array:
    """Mark up to ``quota`` more rows, by their ``turns``, for each view that is absent or constant in those kept."""
    for rows, has in zip(views, present.T, strict=True):
        keep[_first(0 if (keep & has).any() else 2, has, turns)] = True
        some = rows.take(np.flatnonzero(keep & has)[:_GLANCE])
        if not _differ(some[:1], some).any():
            others = rows.map(partial(_differ, some[:1])).take() & has
            keep[_first(0 if (others & keep).any() else quota, others, turns)] = True
    return keep


def _kinds(present: Array) -> Iterator[Array]:
    """The rows that have a view, those that tie two views together, and those that have only one."""
    for v, w in combinations_with_replacement(range(present.shape[1]), 2):
        yield present[:, v] & present[:, w]
    yield from present.T & (present.sum(axis=1) == 1)


def _first(count: int, among: Array, turns: Array) -> Array:
    rows = np.flatnonzero(among)
    return rows if len(rows) <= count else rows[np.argpartition(turns[rows], count)[:count]]


def _differ(row: Matrix, block: Matrix) -> Array:
    return (block != row[np.zeros(block.shape[0], int)]).sum(axis=1) > 0
