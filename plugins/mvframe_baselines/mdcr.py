"""Multi-view dimensionality co-reduction."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mvframe.numerics import quadratic_form
from mvframe.plugin import Array, Data, State, option, real
from mvframe_baselines.algebra import neighbor_count, normalized_affinity
from mvframe_baselines.iterating import Iterative, coupled_sweeps
from mvframe_baselines.projection import LinearProjection, Moments


class MDcR(LinearProjection, Iterative):
    """Multi-view dimensionality co-reduction (Zhang et al.): projections that keep neighbours and agree.

    Maximises sum_v tr(Yv' Nv Yv) + coupling / (m - 1) sum_{v<u} ||Yv' Yu||^2 over Yv = Xv Pv with Pv' Pv = I,
    for the normalised affinities N. Each trace and each norm, which is the linear HSIC, is scaled to be at
    most one. The consensus is the principal directions of the views' codes.

    Parameters
    ----------
    coupling : float
        What agreement between the views counts; 1 balances the two terms.

    Attributes
    ----------
    objective_history_ : array
        The objective after each sweep.
    n_iter_ : int
        The number of sweeps.
    """

    _one_space: ClassVar[bool] = False

    coupling: float = option(1.0, real(above=0, also=(0,)))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        cells, advice = super()._working_cells(n, widths, d)
        return cells + 2 * n * min(
            max(widths), n, self.max_rank
        ), advice  # a graph needs a whole view at once

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d, products = self._dimension_within(data, moments), moments.products
        variances = data.map_views(lambda v: np.linalg.eigvalsh(products[v][v])[-d:])
        scales = [np.linalg.norm(leading) ** -0.5 for leading in variances]

        def smoothness(v: int) -> Array:
            affinity, _ = normalized_affinity(data.view(v), neighbor_count(self.n_neighbors, data.n))
            (form,) = quadratic_form([affinity], moments.centred(v), products[v][v])
            return form / variances[v].sum()

        def cross(v: int, u: int, basis: Array) -> Array:
            return scales[v] * scales[u] * (products[v][u] @ basis)

        strength = self.coupling / max(len(scales) - 1, 1)
        solution, history = self._converged(coupled_sweeps(data.map_views(smoothness), cross, strength, d))
        return [
            np.pad(np.sqrt(data.n) * scale * basis, ((0, 0), (0, d - basis.shape[1])))
            for scale, basis in zip(scales, solution["bases"], strict=True)
        ], history
