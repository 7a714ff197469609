"""Step 1: each view's rows, centred and of unit length, in their leading weighted principal directions."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import principal_axes, reciprocal, scale_rows, squared_norms, top_eigenpairs
from mvframe.plugin import Array, Matrix, Rows

_EXACT_UP_TO = 1000  # samples


@attrs.frozen(kw_only=True, eq=False)
class LatentSpace:
    """A view's centred unit rows as ``coordinates`` along the axes ``span``, which is all that later steps read.

    For small n the span is the whole row space. Otherwise it is the leading 2 ``n_latent`` unweighted axes, in
    single precision: the weights only turn the latent axes a little, so one reading of the view is enough.
    """

    centre: Array
    span: Array
    coordinates: Array
    least_length: float
    n_latent: int

    @classmethod
    def of(cls, rows: Rows, present: Array, n_latent: int) -> LatentSpace:
        centre = rows.map(lambda x: x.sum(axis=0, dtype=np.float64)).sum() / present.sum()
        lengths = rows.map(lambda x: _distances_from(centre, x)).take()
        # A row at the centre, such as an imputed one, differs from it only by rounding and has no direction.
        least_length = float(1e-5 * lengths[present].mean())
        inverse_lengths = reciprocal(lengths) * (present & (lengths > least_length))
        is_small = len(rows) <= _EXACT_UP_TO
        span = principal_axes(rows, centre, len(rows) if is_small else 2 * n_latent, inverse_lengths)
        offset = centre.astype(span.dtype) @ span
        scores = rows.map(
            lambda x: project(x.astype(min(x.dtype, span.dtype), copy=False), span, offset)
        ).take()
        coordinates = scale_rows(scores, inverse_lengths).astype(np.float64 if is_small else np.float32)
        return cls(
            centre=centre, span=span, coordinates=coordinates, least_length=least_length, n_latent=n_latent
        )

    def embed(self, weights: Array) -> Latent:
        """The axes that best rebuild the weighted rows."""
        factor, strengths, axes = thin_svd(scale_rows(self.coordinates, np.sqrt(weights)), self.n_latent)
        return Latent(factor=factor, strengths=strengths, axes=axes)


@attrs.frozen(kw_only=True, eq=False)
class Latent:
    """The weighted latent rows H = factor diag(strengths), and their axes within the span."""

    factor: Array
    strengths: Array
    axes: Array


def thin_svd(x: Array, max_rank: int) -> tuple[Array, Array, Array]:
    """U, s and V for the leading singular values that stand clear of rounding."""
    values, right = top_eigenpairs((x.T @ x).astype(np.float64), max_rank)
    keep = values > values[0] * (1e-5 if x.dtype == np.float32 else 1e-11)
    strengths, right = np.sqrt(values[keep]), right[:, keep]
    return x @ (right / strengths).astype(x.dtype), strengths, right


def project(block: Matrix, axes: Array, offset: Array) -> Array:
    return block @ axes.astype(block.dtype, copy=False) - offset.astype(block.dtype, copy=False)


def _distances_from(centre: Array, block: Matrix) -> Array:
    if sparse.issparse(block):
        squares = squared_norms(block) - 2 * (block @ centre) + centre @ centre
    else:
        squares = squared_norms(block - centre.astype(block.dtype))
    rounding = 1e-12 if sparse.issparse(block) or block.dtype == np.float32 else 1e-24
    return np.sqrt(np.where(squares > rounding * (centre @ centre), squares, 0), dtype=np.float64)
