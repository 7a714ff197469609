import numpy as np
from sklearn.cluster import AgglomerativeClustering

from mvframe.plugin import Clusterer, Data, State, option, whole


class Ward(Clusterer):
    """Ward's hierarchical clustering of the joined views. It labels only its training samples."""

    n_clusters: int = option(2, whole(1))

    def learn(self, data: Data, /) -> State:
        joined = np.hstack([rows.take() for rows in data.views])
        return {"labels_": AgglomerativeClustering(self.n_clusters).fit_predict(joined)}
