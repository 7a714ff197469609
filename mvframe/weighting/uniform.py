"""Fixed, equal weights."""

import attrs
import numpy as np

from mvframe.parts.interfaces import Evidence, Weights


@attrs.frozen(kw_only=True)
class Uniform:
    """Gives each of the m views the weight 1/m."""

    def weigh(self, evidence: Evidence, /) -> Weights:
        shares = np.full(len(evidence.costs), 1 / len(evidence.costs))
        return Weights(shares=shares, multipliers=shares)
