from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.optimize import nnls
from sklearn.decomposition import non_negative_factorization

from mvframe.plugin import Array, Data, Reducer, State


class NMF(Reducer):
    """Each sample as a sum of a few parts, none of which is negative."""

    nonnegative: ClassVar[bool] = True

    n_components: int = 3
    scaling: str = "none"

    def learn(self, data: Data, /) -> State:
        joined = np.hstack([rows.take() for rows in data.views])
        parts = non_negative_factorization(
            joined, n_components=self.n_components, init="nndsvda", tol=1e-5, max_iter=5000, random_state=0
        )[1]
        parts /= np.linalg.norm(parts, axis=1, keepdims=True)
        basis, triangle = np.linalg.qr(parts.T)
        return {"bases": np.split(basis, np.cumsum(data.widths)[:-1]), "triangle": triangle}

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return block @ state["bases"][view]

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return np.array([nnls(state["triangle"], row)[0] for row in sum(codes)])
