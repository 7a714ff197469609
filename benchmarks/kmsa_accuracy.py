"""1-NN accuracy of KMSA's consensus on nine data sets, beside careful scikit-learn on the joined views."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

import mvframe
from common import SIX, careful_join, data_folder, load, nearest_neighbour_accuracy, show, splits
from mvframe.numerics import dense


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


def load_cora(folder):
    cora = mvframe.read_views(folder / "files" / "Cora_named_mixed_orientation.mat")
    order = np.random.default_rng(0).permutation(len(cora.labels))
    return [dense(x)[order].astype(float) for x in cora.views.arrays], cora.labels[order]


def accuracies(data_sets, repeats):
    methods = {f"kmsa {graph}": partial(kmsa, graph=graph) for graph in ("pca", "lpp", "spp", "lda")}
    methods |= {"careful PCA": careful_pca, "careful PCA + LDA": careful_lda}
    table = pd.DataFrame()
    for name, (views, y) in data_sets.items():
        for method, embed in methods.items():
            scores = [nearest_neighbour_accuracy(embed(views, y, a), y, a, b) for a, b in splits(y, repeats)]
            table.loc[method, name] = np.mean(scores)
    show(f"Accuracy, %: 30% training, d = 30, {repeats} splits", table.assign(mean=table.mean(axis=1)))


if __name__ == "__main__":
    folder = data_folder(__doc__)
    accuracies({name: load(folder, name) for name in SIX}, 10)
    accuracies({"Cora": load_cora(folder)} | {name: load(folder, name) for name in ("Scene15", "Hdigit")}, 3)
