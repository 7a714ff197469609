"""The self-weighting of the KMSA paper."""

import attrs
import numpy as np

from mvframe.compute.arrays import Array, reciprocal
from mvframe.parts.interfaces import Evidence, Weights
from mvframe.parts.options import real


@attrs.frozen(kw_only=True)
class Power:
    """Minimises sum_v a_v^r cost_v on the simplex, so a view that fits better weighs more.

    A larger ``r`` evens the weights out.
    """

    r: float = attrs.field(default=3.0, validator=real(above=1, below=100))

    def weigh(self, evidence: Evidence, /) -> Weights:
        trust = self.trust(evidence)
        # At least 1, so that the power cannot overflow.
        costs = evidence.costs / evidence.costs[trust > 0].min()
        shares = trust * np.maximum(costs, 1) ** (-1 / (self.r - 1))
        shares /= shares.sum()
        return Weights(shares=shares, multipliers=trust * (shares * reciprocal(trust)) ** self.r, trust=trust)

    def trust(self, evidence: Evidence) -> Array:
        return np.ones(len(evidence.costs))
