"""1-NN accuracy of KMSA's consensus on six data sets, beside careful scikit-learn on the joined views."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

import mvframe
from common import SIX, careful_join, data_folder, load, nearest_neighbour_accuracy, show, splits

REPEATS = 10


def kmsa(views, y, train, graph):
    model = mvframe.build("kmsa", graph=graph, random_state=0)
    return model.fit([x[train] for x in views], y[train]).transform(views)


def careful_pca(views, y, train):
    joined = careful_join([x[train] for x in views], views)
    return normalize(PCA(30, random_state=0).fit(joined[train]).transform(joined))


def careful_lda(views, y, train):
    joined = careful_join([x[train] for x in views], views)
    scores = (
        PCA(min(200, len(train) - 1, joined.shape[1]), random_state=0).fit(joined[train]).transform(joined)
    )
    lda = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3, n_components=min(30, len(set(y)) - 1))
    return normalize(lda.fit(scores[train], y[train]).transform(scores))


if __name__ == "__main__":
    folder = data_folder(__doc__)
    methods = {f"kmsa {graph}": partial(kmsa, graph=graph) for graph in ("pca", "lpp", "spp", "lda")}
    methods |= {"careful PCA": careful_pca, "careful PCA + LDA": careful_lda}
    table = pd.DataFrame()
    for name in SIX:
        views, y = load(folder, name)
        for method, embed in methods.items():
            scores = [nearest_neighbour_accuracy(embed(views, y, a), y, a, b) for a, b in splits(y, REPEATS)]
            table.loc[method, name] = np.mean(scores)
    show(f"Accuracy, %: 30% training, d = 30, {REPEATS} splits", table.assign(mean=table.mean(axis=1)))
