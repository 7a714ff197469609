"""The graphs that need no labels: variance, neighbours in one view or in all, and reconstruction."""

from typing import ClassVar

import attrs
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from mvframe.compute.arrays import (
    Array,
    Matrix,
    pad_rows,
    reciprocal,
    scale_rows,
    spans,
    squared_norms,
    unit_rows,
)
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map
from mvframe.numerics.axes import compact_coordinates, principal_axes
from mvframe.numerics.compiling import jit
from mvframe.numerics.moments import Scatter
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.numerics.reliability import earned_voices
from mvframe.parts.data import Data, View
from mvframe.parts.interfaces import Graph
from mvframe.parts.options import real, whole

_COMPONENTS = 60  # of each view, and of them all; the rest is mostly noise
_SPREAD_SHARE = 0.1  # of the total scatter in B, which bounds how far a direction is stretched
_DAMPING = 1e-3  # of the trace, so that neighbours which repeat or outnumber the columns get one answer
_MAX_SWEEPS = 300  # of the lasso; only neighbours that nearly repeat take as many
_TOLERANCE = 1e-6  # on codes of size one


@attrs.frozen(kw_only=True)
class PCA:
    """Keeps the most variance: P = -(I - 11'/n), with orthonormal projections."""

    allows_sampling: ClassVar[bool] = True
    streams: ClassVar[bool] = True

    def build(self, view: View, /) -> Graph:
        return Graph(P=-Scatter(view.n))


@attrs.frozen(kw_only=True)
class LPP:
    """Keeps neighbours close: S_ij = exp(-distance^2 / mean) where either sample is among the other's nearest.

    He and Niyogi, 2003. ``n_neighbors=None`` takes 10, or all the others if there are fewer. A larger ``ridge``
    gives a smoother projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=3.0, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        heat = view.neighbors(self.n_neighbors or min(10, view.n - 1))
        heat.data = np.exp(-heat.data / (heat.data.mean() or 1))  # the mean is zero in categorical views
        similarity = heat.maximum(heat.T)
        degrees = sparse.diags_array(similarity.sum(axis=1), format="csr")
        return Graph(P=degrees - similarity, B=degrees, ridge=self.ridge)


@attrs.frozen(kw_only=True)
class Joint:
    """Keeps close, in every view, the samples that are nearest in all the views together.

    Such neighbours are of one kind more often than a single view's, so what parts them is mostly noise, and
    each direction is measured in units of that noise. ``n_neighbors=None`` takes 3, or all the others if there
    are fewer. A larger ``ridge`` gives a smoother projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=2.0, validator=real(above=0))

    def build_all(self, data: Data, /) -> list[Graph]:
        places = _joint_places(data)
        if data.present.all():
            return [self._among(places, data.view(0).rng)] * len(data.views)
        return [self._among(places[has], data.view(v).rng) for v, has in enumerate(data.present.T)]

    def _among(self, places: Array, rng: np.random.Generator) -> Graph:
        k = self.n_neighbors or min(3, len(places) - 1)
        neighbors, _ = nearest(places, k, rng)
        links = neighbor_matrix(neighbors, np.full(neighbors.shape, 1 / (2 * k)))
        links = links + links.T
        laplacian = sparse.diags_array(links.sum(axis=1), format="csr") - links
        constraint = laplacian + _SPREAD_SHARE * sparse.eye_array(len(places), format="csr")
        return Graph(P=laplacian, B=constraint, ridge=self.ridge)


def _joint_places(data: Data) -> Array:
    """The samples in the leading principal directions of the views side by side, each with its earned voice."""
    amplitudes = np.sqrt(earned_voices(data.views, data.present)).tolist()

    def own_places(v: int) -> Array:
        directions = _directions(compact_coordinates(data.view(v).x, _COMPONENTS))
        return pad_rows(amplitudes[v] * directions, data.present[:, v])

    joined = np.hstack(data.map_views(own_places))
    joined -= joined.mean(axis=0)
    axes = principal_axes(Rows.of(joined), np.zeros(joined.shape[1]), _COMPONENTS)
    scores = joined @ axes.astype(joined.dtype)
    # Half way to equal spreads, so that the weaker directions also have a say.
    return _directions(scores / np.sqrt(scores.std(axis=0)))


def _directions(centred: Array) -> Array:
    """Rows of about length one. With few columns they keep some of their length, which then says much."""
    squares = squared_norms(centred)
    return scale_rows(centred, reciprocal(np.sqrt(squares + squares.mean() / centred.shape[1])))


@attrs.frozen(kw_only=True)
class SPP:
    """Keeps each sample's sparse code over the ``n_neighbors`` most similar others (None takes up to 50).

    Qiao, Chen and Tan, 2010. The l1 penalty is ``sparsity`` times the least that would give an empty code. A larger
    ``ridge`` gives a smoother projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    sparsity: float = attrs.field(default=0.1, validator=real(above=0, below=1))
    ridge: float = attrs.field(default=3.0, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        points = unit_rows(local_coordinates(view))
        candidates, _ = nearest(points, self.n_neighbors or min(50, view.n - 1), view.rng)

        def code(cut: slice) -> Array:
            atoms = points[candidates[cut]].astype(np.float64, copy=False)
            correlations = np.einsum("ijk,ik->ij", atoms, points[cut])
            return sparse_codes(atoms @ atoms.mT, correlations, float(self.sparsity))

        codes = np.concatenate(parallel_map(code, spans(view.n, 128)))
        return reconstruction_graph(neighbor_matrix(candidates, codes), self.ridge)


def local_coordinates(view: View) -> Array:
    """Centred dense rows: exact up to 1,024 samples, and in at most 256 principal directions above that."""
    return compact_coordinates(view.x, view.n if view.n <= 1024 else 256)


def reconstruction_graph(codes: Matrix, ridge: float) -> Graph:
    """P = (I - R)'(I - R) for the codes R, kept as two factors because their product is much denser."""
    n = codes.shape[0]
    residual = aslinearoperator(sparse.eye_array(n, format="csr") - codes)
    return Graph(P=residual.T @ residual, B=Scatter(n), ridge=ridge)  # on centred features, B is the identity


@attrs.frozen(kw_only=True)
class NPE:
    """Keeps the weights, summing to one, that best rebuild each sample from its nearest others.

    He, Cai, Yan and Zhang, 2005. ``n_neighbors=None`` takes 10, or all the others if there are fewer. A larger
    ``ridge`` gives a smoother projection.
    """

    allows_sampling: ClassVar[bool] = True

    n_neighbors: int | None = attrs.field(default=None, validator=whole(1, also=(None,)))
    ridge: float = attrs.field(default=3.0, validator=real(above=0))

    def build(self, view: View, /) -> Graph:
        k = self.n_neighbors or min(10, view.n - 1)
        neighbors, distances = nearest(view.x, k, view.rng)
        points = local_coordinates(view)

        def weigh(cut: slice) -> Array:
            offsets = (points[neighbors[cut]] - points[cut, None]).astype(np.float64, copy=False)
            offsets[distances[cut] == 0] = 0  # what parts a sample from its copies is only rounding
            grams = offsets @ offsets.mT
            traces = np.trace(grams, axis1=1, axis2=2)
            grams += np.where(traces > 0, _DAMPING * traces, 1)[:, None, None] * np.eye(k)
            weights = np.linalg.solve(grams, np.ones(k))
            return weights / weights.sum(axis=1, keepdims=True)

        weights = np.concatenate(parallel_map(weigh, spans(view.n, 128)))
        return reconstruction_graph(neighbor_matrix(neighbors, weights), self.ridge)


@jit
def sparse_codes(grams: Array, correlations: Array, sparsity: float) -> Array:
    """Row i minimises r' grams[i] r / 2 - r' correlations[i] + sparsity * max|correlations[i]| * |r|_1."""
    n, k = correlations.shape
    codes = np.zeros((n, k))
    for i in range(n):
        gram, code, slope = grams[i], codes[i], correlations[i].copy()
        penalty = sparsity * np.abs(slope).max()
        for _ in range(_MAX_SWEEPS):
            largest_change = 0.0
            for j in range(k):
                pull = slope[j] + gram[j, j] * code[j]
                new = (pull - np.sign(pull) * penalty) / gram[j, j] if abs(pull) > penalty else 0.0
                change = new - code[j]
                if change != 0:
                    for other in range(k):
                        slope[other] -= change * gram[j, other]
                    code[j] = new
                    largest_change = max(largest_change, abs(change))
            if largest_change < _TOLERANCE:
                break
    return codes
