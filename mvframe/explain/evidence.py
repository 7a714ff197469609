"""Whether the samples fall into clusters at all, or are one cloud that a method has cut up."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from sklearn.cluster import KMeans

from mvframe.compute.arrays import Array, pad_rows, unit_rows
from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import check_count, sampled_rows
from mvframe.numerics.axes import compact_coordinates, top_eigenpairs

_ROWS = 1500
_JOINED_COMPONENTS = 120  # shared out among the views
_FEWEST_COMPONENTS = 15  # of one view
_CLUSTERED_COMPONENTS = 30
_LEVEL = 0.05


@attrs.frozen(kw_only=True)
class ClusterEvidence:
    """The result of `cluster_evidence`.

    Attributes
    ----------
    z : float
        By how many standard deviations the data's clusters are tighter than those of the surrogates.
    p : float
        The chance of clusters this tight in data that has none. It is never below 1 / (``n_surrogates`` + 1).
    n_clusters : int
        The number of clusters that was tested.
    """

    z: float
    p: float
    n_clusters: int

    @property
    def sentence(self) -> str:
        """The verdict in words."""
        figures = f"z = {self.z:.1f}, p = {self.p:.2g}"
        if self.p < _LEVEL:
            return (
                f"Evidence of clusters: these {self.n_clusters} are tighter than the slices of one cloud "
                f"({figures})."
            )
        return (
            f"No evidence of clusters: one cloud can be cut into {self.n_clusters} slices that are as tight "
            f"({figures}). Do not take them for separate kinds."
        )


def cluster_evidence(
    model: Model, X: Any, *, n_surrogates: int = 39, random_state: Any = 0
) -> ClusterEvidence:
    """Test whether the samples form clusters, against surrogates: Gaussian clouds with the same covariance.

    Data and surrogates are cut by k-means into as many clusters as the model found, so the test costs no refit
    and works for any method. Skew or curvature can pass it too, and it does not say that the count is right.

    Parameters
    ----------
    model : fitted method
        One that clusters. It gives the count, and the preparation of the views without their links.
    X : views
        The samples. Up to 1,500 of them are read.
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
    count, rows = len(np.unique(fit.labels(views))), sampled_rows(views, _ROWS)
    if not 2 <= count <= len(rows) / 2:
        raise ValueError(
            f"A test for clusters needs at least 2 of them, with 2 samples each; got {count} in {len(rows)} samples."
        )
    views, weights = views[rows], fit.findings.view_weights
    prepared = {v: own for v, own in fit.unlinked(views).items() if weights is None or weights[v] > 0}
    if not prepared:
        raise ValueError("These samples have none of the views that the clusters rest on.")
    present, width = (
        views.present[:, list(prepared)],
        max(_JOINED_COMPONENTS // len(prepared), _FEWEST_COMPONENTS),
    )
    scores = [
        pad_rows(compact_coordinates(own.cache().where(has), width), has).astype(np.float64)
        for own, has in zip(prepared.values(), present.T, strict=True)
    ]
    joined, edges = np.hstack(scores), np.cumsum([own.shape[1] for own in scores])[:-1]
    clouds, rng = _Cloud.for_each_pattern(joined, present), np.random.default_rng(random_state)
    real = _looseness(scores, count, rng)
    chance = np.empty(n_surrogates)
    for draw in range(n_surrogates):
        for cloud in clouds:
            joined[cloud.rows] = cloud.draw(rng)
        chance[draw] = _looseness(np.hsplit(joined, edges), count, rng)
    return ClusterEvidence(
        z=float((chance.mean() - real) / max(chance.std(), 1e-3)),
        p=float((np.sum(chance <= real + 1e-6) + 1) / (n_surrogates + 1)),
        n_clusters=count,
    )


@attrs.frozen(kw_only=True, eq=False)
class _Cloud:
    """Some rows as ``mean + U @ shape``, where U has centred, orthonormal columns."""

    rows: Array
    mean: Array
    shape: Array

    @classmethod
    def for_each_pattern(cls, joined: Array, present: Array) -> list["_Cloud"]:
        """Samples that lack the same views go together, so that a surrogate lacks them too."""
        patterns, clouds = np.unique(present, axis=0, return_inverse=True)[1], []
        for rows in (np.flatnonzero(patterns == pattern) for pattern in range(patterns.max() + 1)):
            mean = joined[rows].mean(axis=0)
            _, strengths, axes = np.linalg.svd(joined[rows] - mean, full_matrices=False)
            shape = (strengths[:, None] * axes)[: len(rows) - 1] * joined[rows].any(axis=0)
            clouds.append(cls(rows=rows, mean=mean, shape=shape))
        return clouds

    def draw(self, rng: np.random.Generator) -> Array:
        """Other rows with exactly this mean and covariance."""
        noise = rng.standard_normal((len(self.rows), len(self.shape)))
        noise -= noise.mean(axis=0)
        return self.mean + noise @ np.linalg.solve(np.linalg.cholesky(noise.T @ noise).T, self.shape)


def _looseness(scores: Sequence[Array], count: int, rng: np.random.Generator) -> float:
    """The logarithm of the share of the variance that k-means leaves within its clusters."""
    joined = np.hstack([_evened(own) for own in scores])
    joined -= joined.mean(axis=0)
    points = (joined @ top_eigenpairs(joined.T @ joined, _CLUSTERED_COMPONENTS)[1]).astype(np.float32)
    k_means = KMeans(count, n_init=3 if count <= 10 else 1, random_state=int(rng.integers(2**31)))
    return float(np.log(k_means.fit(points).inertia_ / np.sum(points**2) + 1e-9))


def _evened(scores: Array) -> Array:
    """Unit rows, which tame outliers. One or two columns would lose their shape that way."""
    return (
        unit_rows(scores)
        if scores.shape[1] > 2
        else scores / np.sqrt(np.mean(scores**2) * scores.shape[1] + 1e-300)
    )
