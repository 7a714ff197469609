"""Whether two groups of samples are apart, or only two slices of one cloud.

The samples are placed on the line from one group to the other, each by a line that was drawn without it. One cloud
has a single peak on that line, however skewed its features are, and a trend is flat. So there is a *gap* if the line
has a valley, or the groups lie further apart than the halves of a trend. There is *structure* if the line is flatter
than a Gaussian.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import attrs
import numpy as np
from scipy.special import bdtr, ndtri

from mvframe.compute.arrays import Array, Matrix, reciprocal, squared_norms
from mvframe.compute.rows import Rows
from mvframe.numerics.axes import top_eigenpairs
from mvframe.numerics.neighbors import nearest

_FEW_COLUMNS = 6  # in so few, neighbours are no noise, and can trace shapes such as rings
_JOINED_WIDTH, _LEAST_WIDTH = 120, 15  # principal components of all the views together, and of each
_LOCAL_WIDTH = 20  # of two groups' own principal components, among which the line is drawn
_FOLDS = 5  # so a line is drawn from most of the samples
_TRUSTED_ROWS = 400  # with more, the test would find how real clouds differ from the ideal ones
_STREAK = 1.65  # how much longer than wide the halves of a trend are; real kinds without a gap reach 1.6
_FEWEST_IN_A_STREAK = 40  # samples; a curve can be drawn through fewer, wherever they lie
_HALVES_OF_A_TREND = 12**0.5  # their separation, which the two sides of a peak do not reach
_SEPARATION_ERROR = 0.45  # of its logarithm, times the root of 1 / size summed; a Gaussian's halves have 0.37
_FEWEST_MEMBERS = 5  # a smaller group can pass no test


@attrs.frozen(kw_only=True)
class Split:
    """The evidence for a split, in standard deviations above chance.

    ``gap`` is against any single peak or trend, and ``structure`` against a Gaussian cloud. ``is_streak`` says
    that the two groups are the halves of something long and thin. ``separation`` is the distance between them in
    units of their own spread, and ``size`` counts their independent samples.
    """

    gap: float = 0.0
    structure: float = 0.0
    is_streak: bool = False
    separation: float = 0.0
    size: int = 4

    @property
    def z(self) -> float:
        """The evidence for two kinds, which may overlap."""
        return self.gap if self.is_streak else max(self.gap, self.structure)


def judge_split(points: Array, side: Array, groups: Array) -> Split:
    """Test the split of `plain_points` into the rows that ``side`` marks and the rest.

    Rows with the same code in ``groups``, such as those of one patient, count for less the more alike they are.
    """
    if min(side.sum(), (~side).sum()) < 2:
        return Split()
    x, groups = _local_scores(points), np.unique(groups, return_inverse=True)[1]
    line = _held_out_line(x, side, groups if groups.any() else np.arange(len(x)))
    if not np.ptp(line):
        return Split()
    repeats = _design_effect(line, groups) if groups.any() else 1
    size, (arc, width) = max(round(len(x) / repeats), 4), _along_curve(line, x)
    is_streak = len(x) >= _FEWEST_IN_A_STREAK and _spread(arc, side) > _STREAK * width
    gap = gap_on_line(arc if is_streak else line, side, repeats)
    separation = _separation(line, side)
    if (
        points.shape[1] <= _FEW_COLUMNS
        and repeats < 2
        and (other := _gap_among_neighbours(x, side)) > max(gap, 2)
    ):
        gap, separation = other, np.inf
    return Split(
        gap=gap,
        structure=_flatness(line, size),
        is_streak=is_streak,
        separation=separation,
        size=size,
    )


def gap_on_line(line: Array, side: Array, repeats: float = 1) -> float:
    """The evidence that values on a line fall into these two sides, with each counting for 1 / ``repeats``."""
    low, high = np.median(line[~side]), np.median(line[side])
    sizes = np.minimum([side.sum() / repeats, (~side).sum() / repeats], _TRUSTED_ROWS / 2)
    error = _SEPARATION_ERROR * np.sqrt(np.sum(1 / np.maximum(sizes - 2, 0.1)))
    ordered, best = np.sort(line), np.log(max(_separation(line, side), 1) / _HALVES_OF_A_TREND) / error
    for width in np.array([0.125, 0.25, 0.5]) * (high - low) if high > low else ():
        places = np.array([low, high, *np.linspace(low + width, high - width, 7)])
        counts = np.searchsorted(ordered, places + width / 2) - np.searchsorted(ordered, places - width / 2)
        peak, valley = counts[:2].min() / repeats, counts[2:].min() / repeats
        # Under a single peak, a window between two others holds no less than the emptier of them. A shallow
        # valley may be a bend in a trend.
        if 2 * valley < peak:
            best = max(best, -ndtri(max(bdtr(round(valley), round(valley + peak), 0.5), 1e-300)))
    return float(best)


def best_split(points: Array) -> Array:
    """Mark one of two groups among `plain_points`: by 2-means, from the leading axis that divides most cleanly."""
    x, n = _local_scores(points), len(points)
    if n < 2 * _FEWEST_MEMBERS or not x.any():
        return np.zeros(n, bool)
    leading, sizes = x[:, :3], np.arange(_FEWEST_MEMBERS, n - _FEWEST_MEMBERS + 1)
    ordered = np.sort(leading, axis=0)
    between = np.cumsum(ordered, axis=0)[sizes - 1] ** 2 / (sizes * (n - sizes))[:, None]
    cut, axis = np.unravel_index(np.argmax(between * reciprocal(leading.var(axis=0))), between.shape)
    side = leading[:, axis] > ordered[sizes[cut] - 1, axis]
    for _ in range(10 * side.any()):
        first, second = x[side].mean(axis=0), x[~side].mean(axis=0)
        moved = (x - (first + second) / 2) @ (first - second) > 0
        side = moved if _FEWEST_MEMBERS <= moved.sum() <= n - _FEWEST_MEMBERS else side
    return side


def plain_points(scores: Sequence[Array], present: Array, weights: Array) -> Array:
    """Join the views' leading principal scores, each view with a variance of its weight; NaN where it is absent."""
    width, blocks = max(_JOINED_WIDTH // len(scores), _LEAST_WIDTH), []
    for own, has, weight in zip(scores, present.T, weights, strict=True):
        variance = np.sum(own[has, :width] ** 2, dtype=np.float64) / has.sum()
        blocks.append(np.where(has[:, None], own[:, :width] * np.sqrt(weight / (variance or 1)), np.nan))
    return np.hstack(blocks)


def without_depth(scores: Array, axes: Array, centre: Array, rows: Rows) -> Array:
    """Take from the principal ``scores`` of scaled counts what sequencing depth alone does to them.

    Depth shows in how many features a row has, and it moves all features of one abundance alike. Kinds of sample
    may differ in depth too, but they move each feature in its own way, and that stays. Other views are not changed.
    """
    if centre.min() < 0 or not centre.any():
        return scores
    filled, squares = rows.map(_filled_and_squares).take_each()
    if not np.allclose(squares[has := filled > 0], 1, atol=1e-3):
        return scores
    order, abundance = np.argsort(centre), np.empty(len(centre))
    abundance[order] = np.cumsum(centre[order]) / centre.sum()
    used = centre > 0
    curves = np.polynomial.legendre.legvander(2 * abundance[used] - 1, min(int(used.sum()) // 30, 3))
    alike = np.linalg.qr(np.hstack([curves, curves * centre[used, None]]))[0]
    directions, cosines, _ = np.linalg.svd(axes[used].T @ alike, full_matrices=False)
    directions, depth = directions[:, cosines > 0.5], np.log(filled[has])
    design, cleaned = np.vander(depth - depth.mean(), 4), scores.copy()
    cleaned[has] -= design @ np.linalg.lstsq(design, scores[has] @ directions)[0] @ directions.T
    return cleaned


def _filled_and_squares(block: Matrix) -> tuple[Array, Array]:
    return (block != 0).sum(axis=1), squared_norms(block)


def has_two_modes(values: Array) -> float:
    """The evidence that one column falls into two groups."""
    side = best_split(values[:, None])
    return gap_on_line(values, side) if side.sum() > 1 else 0.0


def _local_scores(points: Array) -> Array:
    """Along the rows' own principal axes. An absent view is put at their centre, where it can make no gap."""
    known = ~np.isnan(points)
    x = np.where(known, points - np.nansum(points, axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    if len(x) < x.shape[1]:
        values, vectors = top_eigenpairs(x @ x.T, _LOCAL_WIDTH)
        return vectors * np.sqrt(values.clip(0))
    return x @ top_eigenpairs(x.T @ x, _LOCAL_WIDTH)[1]


def _held_out_line(x: Array, side: Array, groups: Array) -> Array:
    """Each row's place from -0.5 to 0.5 between the two means, by a shrunken discriminant of the other folds."""
    rough = np.bincount(groups, x @ (x[side].mean(axis=0) - x[~side].mean(axis=0))) / np.bincount(groups)
    folds, line = (np.argsort(np.argsort(rough)) % _FOLDS)[groups], np.zeros(len(x))
    for held in (folds == fold for fold in range(_FOLDS)):
        first, second = x[~held & side], x[~held & ~side]
        if len(first) and len(second):
            a, b = first.mean(axis=0), second.mean(axis=0)
            within = np.vstack([first - a, second - b])
            scatter = within.T @ within
            ridge = np.trace(scatter) * (0.3 / len(a) + 3 / len(within)) + 1e-12
            normal = np.linalg.solve(scatter + ridge * np.eye(len(a)), a - b)
            line[held] = (x[held] - (a + b) / 2) @ normal / ((a - b) @ normal + 1e-300)
    return line


def _along_curve(line: Array, x: Array) -> tuple[Array, float]:
    """Each row's place along a parabola through the rows, and their widest spread across it.

    On a straight line, the ends of a bent trend would pile up into two peaks.
    """
    for _ in range(3):
        line = (line - line.mean()) / (line.std() + 1e-300)
        coefficients = np.linalg.lstsq(np.vander(line, 3), x)[0]
        grid = np.linspace(1.3 * line.min(), 1.3 * line.max(), 400)
        curve = np.vander(grid, 3) @ coefficients
        closest = np.argmax(x @ curve.T - squared_norms(curve) / 2, axis=1)
        line = np.cumsum(np.linalg.norm(np.gradient(curve, axis=0), axis=1))[closest]
    across = x - curve[closest]
    return line, float(np.sqrt(np.linalg.eigvalsh(across.T @ across / len(x))[-1].clip(0)))


def _separation(line: Array, side: Array) -> float:
    return float(line[side].mean() - line[~side].mean()) / (_spread(line, side) + 1e-12)


def _spread(line: Array, side: Array) -> float:
    return float(np.sqrt((line[side].var(ddof=1) + line[~side].var(ddof=1)) / 2))


def _design_effect(line: Array, groups: Array) -> float:
    """How many samples count as one. Fourth moments repeat by the fourth power of the groups' correlation."""
    sizes, deviations = np.bincount(groups), line - line.mean()
    pairs, squares = np.sum(sizes * (sizes - 1)), deviations @ deviations
    correlation = (np.sum(np.bincount(groups, deviations) ** 2) / squares - 1) * len(line) / max(pairs, 1)
    return float(1 + np.clip(correlation, 0, 1) ** 4 * pairs / len(line))


def _flatness(line: Array, size: int) -> float:
    mean, error = _gaussian_peakedness(min(size, _TRUSTED_ROWS))
    return float((mean - _log_peakedness(line)) / error)


@cache
def _gaussian_peakedness(size: int) -> tuple[float, float]:
    draws = _log_peakedness(np.random.default_rng(0).standard_normal((size, 300)))
    return draws.mean(), draws.std()


def _log_peakedness(values: Array) -> Array:
    """Kurtosis less squared skewness less 1 (Pearson), which is 2 for a Gaussian, and 0 only for two points."""
    z = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    squares = z * z
    return np.log(
        np.maximum(np.mean(squares * squares, axis=0) - np.mean(squares * z, axis=0) ** 2 - 1, 1e-6)
    )


def _gap_among_neighbours(x: Array, side: Array) -> float:
    """For groups that no line divides. Without a gap, the chance that no neighbour is across falls by 4/9 with each."""
    across = np.any(side[nearest(x, min(30, len(x) - 1))[0]] != side[:, None], axis=0)
    return float(-ndtri(min(len(x) / 4 * (4 / 9) ** np.argmax([*across, True]), 0.5)))
