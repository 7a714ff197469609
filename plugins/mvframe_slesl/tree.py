"""The clusters as a tree in which each split has passed a test, and the level of it that is given by default.

The first guess is divided for as long as a split passes, and whatever fails a test is joined again. The default
level keeps the first guess's splits that passed, and adds each further one that is as clear as those.
"""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np
from scipy.cluster.hierarchy import average
from scipy.spatial.distance import cdist, squareform
from scipy.special import ndtr

from mvframe.numerics import Split, best_split, by_falling_size, group_links, indicators, judge_split
from mvframe.plugin import Array, Matrix

_ANY_AT_ALL = 3.8  # z that one split must reach, or there is one cluster: p = 0.01 among 150 tried
_TO_DIVIDE, _TO_KEEP = 3.3, 1.65  # z: p = 0.0005 for a split that was searched for, and 0.05 for one at hand
_ABOUT_AS = 0.9  # a separation or a distance is measured to about a tenth
_MOST_LEAVES = 200  # more are no use to a reader, and their tests would be slow


@attrs.frozen(kw_only=True, eq=False)
class Tree:
    """``levels[k - 1]`` holds each leaf's cluster when there are k, and ``p[k - 2]`` is of the split that made k."""

    leaves: Array
    levels: Array
    p: Array
    n_clusters: int

    @property
    def labels(self) -> Array:
        return self.levels[self.n_clusters - 1][self.leaves]


@attrs.frozen(kw_only=True, eq=False)
class _Merge:
    """Two branches, as their leaves; the samples of the two parts of them that touch; and the test between those."""

    left: Array
    right: Array
    touching: tuple[Array, Array]
    split: Split
    distance: float
    is_between_clusters: bool


@attrs.frozen(eq=False)
class Grower:
    """Grows the tree of some samples, and tests no pair of groups twice."""

    points: Array  # NaN where a view is absent
    affinity: Matrix
    groups: Array
    _judged: dict[tuple[bytes, bytes], Split] = attrs.field(factory=dict, init=False)

    def tree(self, guess: Array) -> Tree:
        leaves, clusters, merges = self._tested(self._divided(guess), guess)
        leaves, clusters, merges = self._tested(leaves, _clear_clusters(merges, leaves))
        side = best_split(self.points)
        tests = [merge.split.z for merge in merges if merge.is_between_clusters]
        if max([*tests, self._judge(np.flatnonzero(side), np.flatnonzero(~side)).z]) < _ANY_AT_ALL:
            leaves, clusters, merges = 0 * leaves, 0 * leaves, []
        levels = [np.arange(leaves.max() + 1)]
        for merge in merges:
            levels.append(np.where(np.isin(levels[0], merge.right), levels[-1][merge.left[0]], levels[-1]))
        samples = np.unique(leaves, return_index=True)[1]
        return Tree(
            leaves=leaves,
            levels=np.array([by_falling_size(level[leaves])[samples] for level in levels[::-1]]),
            p=ndtr([-merge.split.z for merge in merges[::-1]]),
            n_clusters=int(clusters.max()) + 1,
        )

    def _divided(self, labels: Array) -> Array:
        leaves, waiting = labels.copy(), list(range(labels.max() + 1))
        while waiting and leaves.max() + 1 < _MOST_LEAVES:
            rows = np.flatnonzero(leaves == (leaf := waiting.pop(0)))
            side = best_split(self.points[rows])
            if self._judge(rows[side], rows[~side]).z > _TO_DIVIDE:
                waiting += [leaf, leaves.max() + 1]
                leaves[rows[side]] = waiting[-1]
        return leaves

    def _tested(self, leaves: Array, clusters: Array) -> tuple[Array, Array, list[_Merge]]:
        """Join the two leaves or clusters with the weakest split, until every split of their tree passes."""
        while True:
            leaves, clusters = by_falling_size(leaves), by_falling_size(clusters)
            merges = list(self._merges(leaves, clusters))
            weakest = min(merges, key=lambda merge: merge.split.z, default=None)
            if weakest is None or weakest.split.z >= _TO_KEEP:
                return leaves, clusters, merges
            first, second = weakest.touching
            joined = clusters if weakest.is_between_clusters else leaves
            joined[second] = joined[first[0]]

    def _merges(self, leaves: Array, clusters: Array) -> Iterator[_Merge]:
        """By the mean distance between leaves: first within the clusters, and then between them."""
        if not leaves.any():
            return
        home = clusters[np.unique(leaves, return_index=True)[1]]
        of_leaves, of_clusters = self._nearness(leaves), self._nearness(clusters)
        distances = of_leaves[0]
        apart = (home[:, None] != home) * (distances.max() + 1)
        branches = [np.array([leaf]) for leaf in range(len(home))]
        for first, second, _, _ in average(squareform(distances + apart, checks=False)).astype(int):
            left, right = branches[first], branches[second]
            branches.append(np.concatenate([left, right]))
            is_between = bool(home[left[0]] != home[right[0]])
            labels, ours, theirs = (
                (clusters, home[left], home[right]) if is_between else (leaves, left, right)
            )
            apartness, links = of_clusters if is_between else of_leaves
            pairs = np.ix_(ours, theirs)
            nearest = np.lexsort((apartness[pairs].ravel(), -links[pairs].ravel()))[0]
            a, b = ours[nearest // len(theirs)], theirs[nearest % len(theirs)]
            touching = np.flatnonzero(labels == a), np.flatnonzero(labels == b)
            yield _Merge(
                left=left,
                right=right,
                touching=touching,
                split=self._judge(*touching),
                distance=apartness[a, b] if is_between else distances[np.ix_(left, right)].mean(),
                is_between_clusters=is_between,
            )

    def _nearness(self, labels: Array) -> tuple[Array, Array]:
        """The distances between the groups' means, and the shares of their links that join them."""
        members, known = indicators(labels).T, ~np.isnan(self.points)
        means = members @ np.nan_to_num(self.points) / np.maximum(members @ known.astype(np.float32), 1)
        links = group_links(self.affinity, labels)
        shares = links / (links.sum(axis=1) + 1e-12)
        return cdist(means, means), shares + shares.T

    def _judge(self, first: Array, second: Array) -> Split:
        ours, theirs = sorted([first.tobytes(), second.tobytes()])
        if (ours, theirs) not in self._judged:
            rows = np.concatenate([first, second])
            side = np.arange(len(rows)) < len(first)
            self._judged[ours, theirs] = judge_split(self.points[rows], side, self.groups[rows])
        return self._judged[ours, theirs]


def _clear_clusters(merges: list[_Merge], leaves: Array) -> Array:
    """The clusters, divided at each split that is as clear as the least clear between them."""
    between = [merge for merge in merges if merge.is_between_clusters]
    separation = _ABOUT_AS * min((merge.split.separation for merge in between), default=0)
    distance = _ABOUT_AS * min((merge.distance for merge in between), default=np.inf)
    distance = np.inf if np.isinf(separation) else distance  # the means of rings say nothing
    clusters = np.arange(leaves.max() + 1)
    holds_clear = np.zeros(len(clusters), bool)
    for merge in merges:
        split, both = merge.split, np.concatenate([merge.left, merge.right])
        # Two of three: as far apart, as well separated, and with a gap.
        signs = [merge.distance >= distance, split.separation >= separation, split.gap > _TO_DIVIDE]
        if merge.is_between_clusters or sum(signs) >= 2 or holds_clear[both].any():
            holds_clear[both] = True
        else:
            clusters[both] = clusters[both[0]]
    return clusters[leaves]
