"""1-NN accuracy of KMSA's consensus on nine data sets, beside careful scikit-learn on the joined views."""

import numpy as np
import pandas as pd

import mvframe
from common import SIX, data_folder, load, nearest_neighbour_accuracy, show, splits
from mvframe.evaluation.careful import CarefulLDA, CarefulPCA
from mvframe.numerics import dense


def accuracy(model, views, y, train, test):
    embedding = model.fit(views[train], y[train]).transform(views)
    return nearest_neighbour_accuracy(embedding, y, train, test)


def load_cora(folder):
    cora = mvframe.read_views(folder / "files" / "Cora_named_mixed_orientation.mat")
    order = np.random.default_rng(0).permutation(len(cora.labels))
    return [dense(x)[order].astype(float) for x in cora.views.arrays], cora.labels[order]


def accuracies(data_sets, repeats):
    graphs = ("pca", "lpp", "spp", "lda")
    methods = {f"kmsa {graph}": mvframe.build("kmsa", graph=graph, random_state=0) for graph in graphs}
    methods |= {"careful PCA": CarefulPCA(30, 0), "careful PCA + LDA": CarefulLDA(30, 0)}
    table = pd.DataFrame()
    for name, (views, y) in data_sets.items():
        for method, model in methods.items():
            scores = [accuracy(model, mvframe.Views(views), y, *split) for split in splits(y, repeats)]
            table.loc[method, name] = np.mean(scores)
    show(f"Accuracy, %: 30% training, d = 30, {repeats} splits", table.assign(mean=table.mean(axis=1)))


if __name__ == "__main__":
    folder = data_folder(__doc__)
    accuracies({name: load(folder, name) for name in SIX}, 10)
    accuracies({"Cora": load_cora(folder)} | {name: load(folder, name) for name in ("Scene15", "Hdigit")}, 3)
