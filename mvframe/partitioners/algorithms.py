"""The built-in partitioners, and running any partitioner."""

import random
import warnings

import attrs
import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import ward
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn import cluster
from sklearn.metrics import euclidean_distances

from mvframe.compute.arrays import Array, reciprocal, scale_rows, unit_rows
from mvframe.exceptions import ResultWarning
from mvframe.numerics.axes import top_eigenpairs
from mvframe.numerics.groups import by_falling_size, indicators, leak, silhouette, smoothed
from mvframe.numerics.spectrum import rough_spectrum
from mvframe.partitioners.boundaries import leakiest_pair, merged_by_distance, moved_to_gaps
from mvframe.parts.extras import require_extra
from mvframe.parts.interfaces import Partitioner, PartitionProblem
from mvframe.parts.options import real, whole
from mvframe.parts.registry import label

_WARD_ROWS, _ROWS_PER_START = (500, 1000), 50  # its time is quadratic, and so many place the starts well
_RESOLUTIONS = 1e-3, 1e3  # from one community to nearly one for each sample
_HALVINGS = 12  # of that range's logarithm, which leave a third of a percent
_SIZE_POWERS = 0.6, 0.3  # in the cost of a merge: for kinds that are rare, and very rare
_FAR_CLEANER = 4  # times less leak, which no partition of round clusters has over another
_CLEAN = 0.04  # the leak of clusters that end at gaps
_CLEARLY_TIGHTER = 0.02  # in silhouette; by less, a merging is as often worse as better


def partition(partitioner: Partitioner, problem: PartitionProblem) -> Array:
    """Return the partitioner's clusters, numbered 0, 1, ... in order of falling size.

    Samples with the same row in the embedding always share a cluster.
    """
    n = len(problem.embedding)
    if problem.n_clusters == 1:
        return np.zeros(n, np.int64)
    _, first, copy_of = np.unique(problem.embedding.round(5), axis=0, return_index=True, return_inverse=True)
    if len(first) < problem.n_clusters:
        warnings.warn(
            f"There are fewer distinct clusters ({len(first)}) than the {problem.n_clusters} that were asked for, "
            "because the other samples repeat these.",
            ResultWarning,
            stacklevel=2,
        )
    labels = copy_of if len(first) <= problem.n_clusters else np.asarray(partitioner.partition(problem))
    if labels.shape != (n,):
        raise ValueError(
            f"The partitioner {label(partitioner)} gave labels of shape {labels.shape} for {n} samples."
        )
    # Ties give identical samples different neighbours.
    return by_falling_size(labels[first[copy_of]])


@attrs.frozen(kw_only=True)
class Consensus:
    """The agreement of two spectral and two k-means partitions, with its boundaries then moved to gaps.

    The members go wrong in different ways, and the last step lets clusters be very unequal in size. Where there
    are more gaps than clusters, a graph cannot say which are the widest, and plain distances decide.
    """

    def partition(self, problem: PartitionProblem, /) -> Array:
        count, rng = problem.n_clusters, problem.rng
        values, vectors = _spectrum_of(problem)
        classic = scale_rows(vectors[:, :count], reciprocal(np.sqrt(problem.affinity.sum(axis=1))))
        members = [
            _k_means(_faded(values, vectors), count, rng),
            _k_means(classic, count, rng),
            KMeans().partition(problem),
            KMeans(n_steps=0).partition(problem),
        ]
        labels = moved_to_gaps(
            problem.affinity, _k_means(_shared_directions(members, count), count, rng), rng
        )
        if leak(problem.affinity, members[1]) < leak(problem.affinity, labels) / _FAR_CLEANER:
            labels = members[1]  # the only member that follows long shapes, such as rings
        return labels if problem.points is problem.embedding else _or_by_distance(problem, labels)


def _or_by_distance(problem: PartitionProblem, labels: Array) -> Array:
    """Cut into many pieces and merge the nearest. That finds a rare, distant kind before a large kind's parts."""
    count, affinity = problem.n_clusters, problem.affinity
    n_pieces = min(max(5 * count // 2, 20), len(labels) // 5)
    if n_pieces <= count:
        return labels
    pieces = KMeans().partition(attrs.evolve(problem, n_clusters=n_pieces))
    best = silhouette(problem.points, labels) + _CLEARLY_TIGHTER
    for power in _SIZE_POWERS:
        merged = merged_by_distance(problem.points, affinity, pieces, count, power)
        if leak(affinity, merged) < _CLEAN and (tightness := silhouette(problem.points, merged)) > best:
            best, labels = tightness, merged
    return labels


def _shared_directions(members: list[Array], count: int) -> Array:
    """The samples along the leading axes of all the members' clusters, each cluster of length one."""
    clusters = unit_rows(sparse.vstack([indicators(labels).T for labels in members], format="csr"))
    return unit_rows(clusters.T @ top_eigenpairs((clusters @ clusters.T).toarray(), count)[1])


@attrs.frozen(kw_only=True)
class Spectral:
    """k-means on the leading eigenvectors of the normalised affinity."""

    def partition(self, problem: PartitionProblem, /) -> Array:
        n_pieces, pieces = connected_components(problem.affinity, directed=False)
        if n_pieces > problem.n_clusters:  # the eigenvectors cannot say which belong together
            return merged_by_distance(problem.points, problem.affinity, pieces, problem.n_clusters)
        return _k_means(_faded(*_spectrum_of(problem)), problem.n_clusters, problem.rng)


def _spectrum_of(problem: PartitionProblem) -> tuple[Array, Array]:
    """Twice the usual vectors: with only c, a knot of near-duplicates can take a cluster for itself."""
    return rough_spectrum(problem.affinity, 2 * problem.n_clusters + 1, problem.rng)


def _faded(values: Array, vectors: Array) -> Array:
    """Unit rows of the eigenvectors, which count for less and less as their eigenvalues fall to the last."""
    return unit_rows(vectors * ((values - values[-1]) ** 2 + 1e-9))


@attrs.frozen(kw_only=True)
class KMeans:
    """k-means on the directions of the embedding's rows, started from Ward's clusters.

    Parameters
    ----------
    n_steps : int
        How often each row is first replaced by the mean of its neighbours, which averages its noise away.
    """

    n_steps: int = attrs.field(default=3, validator=whole(0))

    def partition(self, problem: PartitionProblem, /) -> Array:
        points = unit_rows(smoothed(problem.affinity, problem.embedding, self.n_steps))
        return _k_means(points, problem.n_clusters, problem.rng)


def _k_means(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    n_rows = max(np.clip(_ROWS_PER_START * n_clusters, *_WARD_ROWS), 10 * n_clusters)
    start = _ward_means(points[rng.permutation(len(points))[:n_rows]], n_clusters)
    return cluster.KMeans(n_clusters, init=start, n_init=1, random_state=0).fit_predict(points)


def _ward_means(points: Array, n_clusters: int) -> Array:
    """The means of the groups that are left after all but the last merges."""
    n, points = len(points), points.astype(np.float64)
    merges = ward(squareform(euclidean_distances(points), checks=False))[: n - n_clusters, :2].astype(int)
    parents = np.arange(2 * n - n_clusters)  # merge i makes node n + i; a group is one tree of these
    parents[merges] = parents[n:, None]
    members = indicators(connected_components(indicators(parents), directed=False)[1][:n])
    return members.T @ points / members.sum(axis=0)[:, None]


@attrs.frozen(kw_only=True)
class Leiden:
    """The communities of highest modularity (Traag et al. 2019). It needs the extra ``leiden``.

    Parameters
    ----------
    resolution : float, optional
        More gives more clusters, and ``n_clusters`` is then ignored; scanpy's default is 1. None searches for
        the resolution that gives ``n_clusters``.
    """

    resolution: float | None = attrs.field(default=None, validator=real(above=0, also=(None,)))

    def partition(self, problem: PartitionProblem, /) -> Array:
        igraph = require_extra("igraph", "leiden")
        links, seed = sparse.triu(problem.affinity, 1), int(problem.rng.integers(2**32))
        graph = igraph.Graph(len(problem.embedding), np.column_stack([links.row, links.col]))
        weights = links.data.tolist()

        def communities(resolution: float) -> Array:
            igraph.set_random_number_generator(random.Random(seed))
            try:
                return np.array(graph.community_leiden("modularity", weights, resolution).membership)
            finally:
                igraph.set_random_number_generator(random)  # its default

        if self.resolution is not None:
            return communities(self.resolution)
        (low, high), labels = _RESOLUTIONS, communities(_RESOLUTIONS[1])
        for _ in range(_HALVINGS):
            if labels.max() < problem.n_clusters:
                break
            middle = (low * high) ** 0.5
            if (found := communities(middle)).max() + 1 >= problem.n_clusters:
                high, labels = middle, found
            else:
                low = middle
        for _ in range(labels.max() + 1 - problem.n_clusters):  # no resolution may give that very count
            _, kept, freed = leakiest_pair(problem.affinity, labels)
            labels[labels == freed] = kept
        return labels
