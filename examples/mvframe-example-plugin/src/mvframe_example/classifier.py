from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from mvframe.plugin import Array, Classifier, Data, State


class Centroids(Classifier):
    """The class whose mean is nearest, over all the views."""

    def learn(self, data: Data, /) -> State:
        members = np.eye(len(data.class_names))[data.classes()]
        shares = members / members.sum(axis=0)
        return {"means": [rows.map(lambda block, own: own.T @ block, shares).sum() for rows in data.views]}

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return cdist(block, state["means"][view], "sqeuclidean")

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return softmax(-sum(codes) / 2, axis=1)
