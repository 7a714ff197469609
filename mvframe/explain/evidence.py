"""Whether the samples fall into clusters at all, or are one cloud or trend that a method has cut up."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from scipy.spatial.distance import cdist

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import Study, check_count, sampled_rows
from mvframe.numerics import best_split, indicators, judge_split, plain_points, without_depth
from mvframe.numerics.splits import gap_on_line
from mvframe.preprocessing.subspace import Subspace

_ROWS = 1500  # a gap that these do not show is too shallow to matter
_AXES = 60  # of a view; further ones are noise
_MOST_PAIRS = 10  # each further test would raise the bar for the others
_LEVEL = 0.05  # the usual one
_CLEARLY_FLAT = 3.3  # z: p = 0.0005, since the splits were searched for


@attrs.frozen(kw_only=True)
class ClusterEvidence:
    """The result of `cluster_evidence`.

    Attributes
    ----------
    z : float
        By how many standard deviations the clearest gap between two clusters exceeds those of the surrogates.
    p : float
        The chance of such a gap in data that has none. It is never below 1 / (``n_surrogates`` + 1).
    is_bound : bool
        Whether ``p`` is that floor, so that the true chance may be far smaller.
    is_trend : bool
        Whether there is no gap, but the samples spread more evenly than one cloud.
    n_clusters : int
        The number of clusters that was tested.
    """

    z: float
    p: float
    is_bound: bool
    is_trend: bool
    n_clusters: int

    @property
    def sentence(self) -> str:
        """The verdict in words."""
        figures = f"z = {self.z:.1f}, p {'<=' if self.is_bound else '='} {self.p:.2g}"
        if self.p < _LEVEL:
            which = f"at least two of these {self.n_clusters}" if self.n_clusters > 2 else "the samples"
            return f"Evidence of clusters: {which} show a gap that no single cloud or trend has ({figures})."
        shape = "lie along a trend, or form kinds that overlap" if self.is_trend else "are like one cloud"
        advice = " Do not take the clusters for separate kinds." if self.n_clusters > 1 else ""
        return f"No evidence of clusters: the samples {shape}, with no gap ({figures}).{advice}"


def cluster_evidence(
    model: Model, X: Any, *, groups: Any = None, n_surrogates: int = 39, random_state: Any = 0
) -> ClusterEvidence:
    """Test whether there is a gap between any two neighbouring clusters. It does not say that the count is right.

    The samples of two clusters are placed on the line between them. The surrogates are spread evenly along it,
    which is as near to a gap as one cloud or trend comes, whatever its features' distributions. What sequencing
    depth alone explains is taken out first. The test costs no refit, and works for any method.

    Parameters
    ----------
    model : fitted method
        One that clusters. It gives the clusters, and the preparation of the views without their links.
    X : views
        The samples. Up to 1,500 of them are read.
    groups : str, optional
        A column of ``obs``, such as the patient, whose samples are not independent. None takes the model's.
    n_surrogates : int
        More allow a smaller p.
    random_state : int, optional
        The seed of the surrogates.

    Returns
    -------
    ClusterEvidence
        With ``z``, ``p`` and a ``sentence``.
    """
    check_count("n_surrogates", n_surrogates)
    fit = Fit.of(model)
    views = fit.match(X)
    labels, rows = fit.labels(views), sampled_rows(views, _ROWS)
    count = len(np.unique(labels))
    if count > len(rows) / 2 or fit.model.get_params().get("n_clusters") == 1:
        raise ValueError(
            f"A test for clusters needs at least 2 of them, with 2 samples each; got {count} in {len(rows)} samples."
        )
    subjects, weights = Study.of(views, groups, fit=fit).groups[rows], fit.results.view_weights
    views, weights = views[rows], np.ones(len(views.names)) if weights is None else weights
    prepared = {v: own for v, own in fit.unlinked(views).items() if weights[v] > 0}
    if not prepared:
        raise ValueError("These samples have none of the views that the clusters rest on.")
    present = views.present[:, list(prepared)]
    points = plain_points(list(map(_scores, prepared.values(), present.T)), present, weights[list(prepared)])
    pairs = list(_pairs(points, np.unique(labels[rows], return_inverse=True)[1]))
    splits = [judge_split(points[among], side, subjects[among]) for among, side in pairs]

    rng, chance = np.random.default_rng(random_state), np.full(n_surrogates, -np.inf)
    for split, (_, side) in zip(splits, pairs, strict=True):
        is_upper = np.arange(split.size) >= np.clip((1 - side.mean()) * split.size, 2, split.size - 2)
        gaps = [gap_on_line(line, is_upper) for line in np.sort(rng.random((n_surrogates, split.size)))]
        chance = np.maximum(chance, gaps)
    flatness = max(split.structure for split in [*splits, judge_split(points, best_split(points), subjects)])
    widest = max(split.gap for split in splits)
    p = float((np.sum(chance >= widest) + 1) / (n_surrogates + 1))
    return ClusterEvidence(
        z=float((widest - chance.mean()) / max(chance.std(), 1e-3)),
        p=p,
        is_bound=bool(widest > chance.max()),
        is_trend=p >= _LEVEL and flatness > _CLEARLY_FLAT,
        n_clusters=count,
    )


def _scores(rows: Rows, present: Array) -> Array:
    rows = rows.cache()
    subspace = Subspace.fit(rows, present, _AXES)
    return without_depth(rows.map(subspace.scores, present).take(), subspace.axes, subspace.centre, rows)


def _pairs(points: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """The rows and sides of the largest clusters, each with its nearest; or of the cleanest split of a single one."""
    if not labels.any():
        yield np.ones(len(labels), bool), best_split(points)
        return
    sizes = np.bincount(labels)
    means = indicators(labels).T @ np.nan_to_num(points) / sizes[:, None]
    nearest = np.argmin(cdist(means, means) + np.diag(np.full(len(sizes), np.inf)), axis=1)
    for pair in sorted({tuple(sorted((own, nearest[own]))) for own in np.argsort(-sizes)[:_MOST_PAIRS]}):
        among = np.isin(labels, pair)
        yield among, labels[among] == pair[0]
