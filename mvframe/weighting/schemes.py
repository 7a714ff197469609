"""The built-in view weightings."""

import attrs
import numpy as np

from mvframe.compute.arrays import Array, reciprocal
from mvframe.parts.interfaces import Evidence, Weights
from mvframe.parts.options import real


@attrs.frozen(kw_only=True)
class Uniform:
    """Gives each of the m views the weight 1/m."""

    def weigh(self, evidence: Evidence, /) -> Weights:
        shares = np.full(len(evidence.costs), 1 / len(evidence.costs))
        return Weights(shares=shares, multipliers=shares)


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


class Earned(Power):
    """The power weighting, with each view turned down as far as it is noise.

    A view keeps its voice if its columns agree with each other, or it agrees with another view, so a signal
    that only one view has still counts. A larger ``r`` evens out the weights of the views with a full voice.
    """

    def trust(self, evidence: Evidence) -> Array:
        return np.sqrt(evidence.voices)  # they are shares of variance, and the weights multiply values


class Alignment(Power):
    """The power weighting, after a test that drops each view that shares nothing with any other.

    It cannot judge two views, and it also drops a view whose signal no other view has. A larger ``r`` evens
    out the weights of the rest.
    """

    def trust(self, evidence: Evidence) -> Array:
        # None up to three standard deviations above chance, and full from six.
        trust = np.clip((evidence.support - 3) / 3, 0, 1)
        return trust / trust.max() if trust.any() else np.ones(len(trust))
