"""Points that stand in for the training samples, so that a model need not hold any."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import (
    MOSTLY_ZERO,
    Array,
    Matrix,
    chunks,
    rows_at_once,
    squared_distances,
    squared_norms,
)
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import DIRECT_UP_TO, column_signs, principal_axes
from mvframe.numerics.products import times
from mvframe.numerics.summary import Summary

_LEADING_AXES = 128  # of a view too large for all of them; more did not change the accuracy
_FAR = 4  # median distances from the mean. A row beyond would draw the points towards itself
# Of the directions of mostly empty rows. With them all, the covariances of a column that one sample holds are its row.
_SPANNED_SHARE = 1 / 3


@attrs.frozen(kw_only=True, eq=False)
class Landmarks:
    """Made-up points with the mean and the covariance of some rows. They depend on nothing else.

    Compare ``points`` with ``coordinates(block)``: their inner products and distances are those with the rows.
    In a wide view the points lie in the span of ``axes``, which has a row for each of ``columns`` (None is all).
    Keep it in a method's state as ``landmarks.state``, and restore it with ``Landmarks(**state)``.

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((20, 3))
    >>> points = Landmarks.draw(Rows.of(x), 40).points
    >>> np.allclose(np.cov(points.T, bias=True), np.cov(x.T, bias=True))
    True
    """

    points: Matrix
    axes: Array | None = None
    columns: Array | None = None

    @classmethod
    def draw(cls, rows: Rows, count: int) -> Landmarks:
        """Make ``count`` points like the ``rows``, which are read several times."""
        dtype, summary = rows.take(np.zeros(1, int)).dtype, Summary.of(rows)
        if not (near := _near_rows(rows, summary.mean)).all():
            rows = rows.where(near)
            summary = Summary.of(rows)
        columns, rank = _columns_and_rank(summary, count)
        centre = summary.mean if columns is None else summary.mean[columns]
        if columns is not None:
            rows = rows.map(lambda block: block[:, columns]).cache_if_small()
        axes = principal_axes(rows, centre, rank)
        along = _times(centre, axes)
        scores = rows.map(
            lambda x: _times(x, axes) - along if sparse.issparse(x) else _times(x - centre, axes)
        ).take()
        offsets = _white_points(count, axes.shape[1]) @ _root(scores, axes)
        if columns is None and len(centre) <= count:
            return cls(points=(centre + offsets @ axes.T).astype(dtype))
        rest = centre - axes @ along.astype(axes.dtype)
        points = offsets + along
        if (length := np.linalg.norm(rest)) > 1e-6 * np.linalg.norm(centre):
            axes = np.column_stack([axes, (rest / length).astype(axes.dtype)])
            points = np.column_stack([points, np.full(count, length)])
        turn = _frame(axes.shape[1])  # a principal axis may be little else than one unusual sample
        axes_type = np.float32 if len(chunks(*axes.shape)) > 1 else dtype  # they are most of a wide model
        return cls(
            points=np.pad(points @ turn, ((0, 0), (0, 1))).astype(dtype),
            axes=(axes @ turn.astype(axes.dtype)).astype(axes_type, copy=False),
            columns=columns,
        )

    @property
    def state(self) -> dict[str, Any]:
        """The fields, in a form that a model file can hold."""
        return attrs.asdict(self, recurse=False)

    def coordinates(self, block: Matrix, /) -> Matrix:
        """Return the rows themselves, or their places along the axes and, last, their distance from those."""
        if self.axes is None:
            return block
        along = _times(block if self.columns is None else block[:, self.columns], self.axes)
        rest = np.sqrt(np.maximum(squared_norms(block) - squared_norms(along), 0))
        return np.column_stack([along, rest])

    def of_columns(self, start: int, stop: int) -> Landmarks:
        """Return the same points, seen only in these columns."""
        if self.axes is None:
            return Landmarks(points=self.points[:, start:stop])
        columns = np.arange(len(self.axes)) if self.columns is None else self.columns
        inside = (start <= columns) & (columns < stop)
        axes, factor = np.linalg.qr(self.axes[inside])
        points = np.pad(self.points[:, :-1] @ factor.T, ((0, 0), (0, 1)))
        return Landmarks(points=points, axes=axes, columns=columns[inside] - start)


def _near_rows(rows: Rows, centre: Array) -> Array:
    squares = rows.map(lambda block: squared_distances(block, centre)).take()
    near = squares <= _FAR**2 * np.median(squares)
    is_rare_trait = np.ptp(squares[near]) <= 1e-6 * squares[near].max() if near.any() else True
    return near | is_rare_trait


def _columns_and_rank(summary: Summary, count: int) -> tuple[Array | None, int]:
    """The columns that the points fill (None is all), and the most directions that they span."""
    width, n = len(summary.mean), summary.n
    rank = min(count - 1, count if min(n, width) <= DIRECT_UP_TO else _LEADING_AXES)
    if width <= count or summary.density >= MOSTLY_ZERO:
        return None, min(rank, rows_at_once(width, least=_LEADING_AXES // 2))
    usable = np.flatnonzero(summary.nonzero)
    rank = min(rank, math.ceil(_SPANNED_SHARE * n), rows_at_once(len(usable), least=_LEADING_AXES))
    most_varied = np.argsort(-summary.squares[usable], kind="stable")[: rows_at_once(rank)]
    return np.sort(usable[most_varied]), rank


def _times(x: Matrix, axes: Array) -> Array:
    return times(x, axes).astype(x.dtype, copy=False)


def _root(scores: Array, axes: Array) -> Array:
    """A square root of the scores' covariance, whose product with the axes does not depend on the rows' order."""
    spreads = np.sqrt(np.mean(scores.astype(np.float64) ** 2, axis=0))
    root = np.diag(spreads * column_signs(scores))
    is_symmetric = np.isclose(scores.max(axis=0), -scores.min(axis=0), rtol=1e-6, atol=0)
    # In a balanced category, the rows settle neither the axes nor their signs, so fixed directions do.
    for tied in np.split(
        np.arange(len(spreads)), np.flatnonzero(spreads[1:] < (1 - 1e-7) * spreads[:-1]) + 1
    ):
        if len(tied) > 1 or is_symmetric[tied].any():
            fixed = np.random.default_rng(tied[0]).standard_normal((len(tied), len(axes)), np.float32)
            left, _, right = np.linalg.svd(fixed @ axes[:, tied])
            root[np.ix_(tied, tied)] = left @ right * spreads[tied]
    return root


def _white_points(count: int, width: int) -> Array:
    """Fixed points with mean zero and unit covariance. In opposite pairs, they give a kernel's linear part cleanly."""
    if count % 2 == 0 and 2 * width < count:
        half = np.sqrt(count / 2) * _frame(count // 2)[:, 1 : width + 1]
        return np.vstack([half, -half])
    return np.sqrt(count) * _frame(count)[:, 1 : width + 1]


@lru_cache(maxsize=8)
def _frame(size: int) -> Array:
    """A fixed random rotation whose first column is constant, so that the others sum to zero."""
    normals = np.random.default_rng(0).standard_normal((size, size))
    normals[:, 0] = 1
    frame, factor = np.linalg.qr(normals)
    return frame * np.sign(factor.diagonal())
