"""Embeddings of the views' neighbour graphs: MSE and co-regularised spectral embedding."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from scipy.special import softmax
from sklearn.metrics import pairwise_distances_chunked

from mvframe.numerics import Scatter
from mvframe.plugin import Array, Data, Matrix, State, option, real
from mvframe_baselines.base import (
    Iterative,
    Operator,
    Sweeps,
    coupled_sweeps,
    leading_vectors,
    neighbor_count,
    normalized_affinity,
    separate_spaces,
    shared_space,
)


class Spectral(Iterative):
    """A method that places only its training rows, and keeps them to place any others."""

    def learn(self, data: Data, /) -> State:
        k = neighbor_count(self.n_neighbors, data.n)
        affinities, widths = zip(*data.map_views(lambda v: normalized_affinity(data.view(v), k)), strict=True)
        places, axes, results = self._places(affinities, self._dimension(data.n))
        rows = [view.take() for view in data.views]
        state = {"rows": rows, "places": places, "widths": list(widths), "n_neighbors": k}
        return {**state, **self._consensus(axes), **results}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        """The heat-weighted mean place of the nearest training rows, and of any that tie with the last."""
        k, width = state["n_neighbors"], state["widths"][view]

        def place(squares: Array, start: int) -> Array:
            reach = np.partition(squares, k - 1, axis=1)[:, [k - 1]]
            near = squares <= reach + 1e-9 * (reach + width)
            return softmax(np.where(near, -squares / width, -np.inf), axis=1) @ state["places"][view]

        chunks = pairwise_distances_chunked(
            block, state["rows"][view], reduce_func=place, working_memory=32, squared=True
        )
        return np.vstack(list(chunks))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        graphs = 8 * len(widths) * neighbor_count(self.n_neighbors, n)
        return n * (graphs + 20 * (d + 10)), "Fit on a subset, then apply the model."

    def _places(self, affinities: Sequence[Matrix], d: int) -> tuple[list[Array], Array, State]:
        """Each view's embedding of the training rows, the axes of the consensus, and the model's attributes."""
        raise NotImplementedError


class MSE(Spectral):
    """Multiview spectral embedding (Xia et al.): one embedding that is smooth on every view's graph.

    Minimises sum_v av^r tr(Y' Lv Y) over centred Y with Y'Y = I and weights a that sum to one, for the
    normalised Laplacians L. In each view, a sample takes the heat-weighted mean of Y over its nearest
    training rows. The consensus weighs these by a.

    Parameters
    ----------
    r : float
        Above 1; more evens the weights out.

    Attributes
    ----------
    embedding_ : (n, d) array
        Y itself.
    view_weights_ : (m,) array
        The learned weights.
    objective_history_ : array
        The objective after each sweep.
    n_iter_ : int
        The number of sweeps.
    """

    described_as: ClassVar[str] = "multiview spectral embedding (Xia et al. 2010)"

    r: float = option(3.0, real(above=1))

    def _places(self, affinities: Sequence[Matrix], d: int) -> tuple[list[Array], Array, State]:
        solution, history = self._converged(self._sweeps(affinities, d))
        embedding, weights = solution["embedding"], solution["weights"]
        signs, axes = shared_space([embedding] * len(weights), weights)
        embedding = embedding * signs[0]
        return (
            [embedding] * len(weights),
            axes,
            {"embedding_": embedding, "view_weights_": weights, **history},
        )

    def _sweeps(self, affinities: Sequence[Matrix], d: int) -> Sweeps:
        weights, embedding = np.full(len(affinities), 1 / len(affinities)), None
        while True:
            shares = softmax(self.r * np.log(np.maximum(weights, np.finfo(float).tiny)))
            mixed = sum(share * affinity for share, affinity in zip(shares, affinities, strict=True))
            embedding = leading_vectors(_centred(mixed), d, embedding)
            # A graph in many pieces costs nothing, up to rounding.
            costs = np.maximum(
                [d - np.vdot(embedding, affinity @ embedding) for affinity in affinities], 1e-9
            )
            weights = softmax(-np.log(costs) / (self.r - 1))
            yield {"embedding": embedding, "weights": weights}, float(weights**self.r @ costs)


class CoReg(Spectral):
    """Co-regularised spectral embedding (Kumar et al.): each view's own embedding, pulled towards the others'.

    Maximises sum_v tr(Uv' (I + Nv) Uv) + coupling sum_{v<u} ||Uv' Uu||^2 over centred Uv with Uv' Uv = I, for
    the normalised affinities N. In each view, a sample takes the heat-weighted mean of Uv over its nearest
    training rows. The consensus is the principal directions of these.

    Parameters
    ----------
    coupling : float
        What agreement between the views counts.

    Attributes
    ----------
    view_embeddings_ : list of (n, d) arrays
        The Uv themselves, for the views that are not constant.
    objective_history_ : array
        The objective after each sweep.
    n_iter_ : int
        The number of sweeps.
    """

    described_as: ClassVar[str] = "co-regularised spectral embedding (Kumar et al. 2011)"
    per_sample: ClassVar[tuple[str, ...]] = ("view_embeddings_",)

    coupling: float = option(0.02, real(above=0, also=(0,)))

    def _places(self, affinities: Sequence[Matrix], d: int) -> tuple[list[Array], Array, State]:
        own = [_centred(affinity) for affinity in affinities]
        solution, history = self._converged(coupled_sweeps(own, lambda v, u, basis: basis, self.coupling, d))
        signs, axes = separate_spaces(solution["bases"])
        places = [basis * sign for basis, sign in zip(solution["bases"], signs, strict=True)]
        return places, axes, {"view_embeddings_": places, **history}


def _centred(affinity: Matrix) -> Operator:
    """I + N among centred vectors. The shift leaves the constant vector, which says nothing, in last place."""
    n = affinity.shape[0]
    return Scatter(n) @ aslinearoperator(sparse.eye_array(n) + affinity) @ Scatter(n)
