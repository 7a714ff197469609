"""Self-weighting that first drops views of noise."""

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Evidence
from mvframe.weighting.power import Power


class Alignment(Power):
    """The power weighting, after a test that drops each view that shares nothing with any other.

    It cannot judge two views, and it also drops a view whose signal no other view has. A larger ``r`` evens
    out the weights of the rest.
    """

    def trust(self, evidence: Evidence) -> Array:
        # None up to three standard deviations above chance, and full from six.
        trust = np.clip((evidence.support - 3) / 3, 0, 1)
        return trust / trust.max() if trust.any() else np.ones(len(trust))
