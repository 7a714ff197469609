"""Self-weighting in which each view first earns its voice."""

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Evidence
from mvframe.weighting.power import Power


class Earned(Power):
    """The power weighting, with each view turned down as far as it is noise.

    A view keeps its voice if its columns agree with each other, or it agrees with another view, so a signal
    that only one view has still counts. A larger ``r`` evens out the weights of the views with a full voice.
    """

    def trust(self, evidence: Evidence) -> Array:
        return np.sqrt(evidence.voices)  # they are shares of variance, and the weights multiply values
