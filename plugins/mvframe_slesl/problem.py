"""The convex problem whose solution is the views' candidate graphs."""

from collections.abc import Sequence

import attrs

from mvframe.plugin import Array, Proximal, State

__all__ = ["SelfExpressionProblem"]

BLOCK_ROWS = 512  # of the codes at a time, so that they stay in the cache


@attrs.frozen(kw_only=True, eq=False)
class SelfExpressionProblem:
    """Minimise sum_v sum_i ||column i of H_v'(I - Z_v)|| + rho / 2 sum_v ||Z_v||^2 + gamma fusion(Z).

    H_v = ``factors[v]`` diag(``strengths[v]``) V' is the thin SVD of a view's latent rows, and the orthonormal
    ``basis`` Q spans all the factors. Rows that ``present`` marks False have no error term.

    A solver's state holds ``"codes"``, the (m, n, r) array of the Z_v'Q. ``start`` is its last state on the
    previous problem, with every array turned to this basis, or None.
    """

    factors: Sequence[Array]
    strengths: Sequence[Array]
    basis: Array
    present: Array
    rho: float
    gamma: float
    fusion: Proximal
    start: State | None = None
