"""The graph of sparsity preserving projections (Qiao, Chen and Tan, 2010)."""

from typing import ClassVar

import attrs
import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import aslinearoperator

from mvframe.compute.arrays import Array, Matrix, spans, unit_rows
from mvframe.compute.threads import parallel_map
from mvframe.numerics.axes import compact_coordinates
from mvframe.numerics.lasso import sparse_codes
from mvframe.numerics.moments import Scatter
from mvframe.numerics.neighbors import nearest, neighbor_matrix
from mvframe.parts.data import View
from mvframe.parts.interfaces import Graph
from mvframe.parts.validators import real, whole


@attrs.frozen(kw_only=True)
class SPP:
    """Keeps each sample's sparse code over the ``n_neighbors`` most similar others (None takes up to 50).

    The l1 penalty is ``sparsity`` times the least penalty that would give an empty code. A larger ``ridge``
    gives a smoother projection.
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
    residual = aslinearoperator(eye_array(n, format="csr") - codes)
    return Graph(P=residual.T @ residual, B=Scatter(n), ridge=ridge)  # on centred features, B is the identity
