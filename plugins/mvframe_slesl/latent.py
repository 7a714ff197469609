"""Step 1: each view's rows, centred and of unit length, in their leading weighted principal directions."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import principal_axes, reciprocal, scale_rows, squared_norms
from mvframe.plugin import Array, Matrix, Rows


@attrs.frozen(kw_only=True, eq=False)
class Sphere:
    """A view whose rows are (x - centre) * inverse_lengths, which is never formed: sparse rows stay sparse."""

    rows: Rows
    centre: Array
    inverse_lengths: Array  # zero for a row that says nothing

    @classmethod
    def of(cls, rows: Rows, present: Array) -> Sphere:
        total, has_values = rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum(), present
        centre = total / has_values.sum()
        lengths = rows.map(lambda x: distances_from(centre, x)).take()
        return cls(rows=rows, centre=centre, inverse_lengths=reciprocal(lengths) * has_values)

    def embed(self, weights: Array, n_latent: int) -> tuple[Array, Array]:
        """The axes that best rebuild the weighted rows, and the unweighted rows along them."""
        axes = principal_axes(self.rows, self.centre, n_latent, self.inverse_lengths * np.sqrt(weights))
        offset = self.centre @ axes
        scores = self.rows.map(lambda x: project(x, axes, offset)).take()
        return axes, scale_rows(scores, self.inverse_lengths)


def project(block: Matrix, axes: Array, offset: Array) -> Array:
    return block @ axes.astype(block.dtype, copy=False) - offset.astype(block.dtype, copy=False)


def distances_from(centre: Array, block: Matrix) -> Array:
    if sparse.issparse(block):
        squares = squared_norms(block) - 2 * (block @ centre) + centre @ centre
    else:
        squares = squared_norms(block - centre.astype(block.dtype))
    return np.sqrt(np.where(squares > 1e-12 * (centre @ centre), squares, 0), dtype=np.float64)
