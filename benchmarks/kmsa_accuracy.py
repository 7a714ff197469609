"""1-NN accuracy of KMSA's consensus with each graph on the six, beside careful scikit-learn on the joined views."""

import numpy as np
import pandas as pd

import mvframe
from common import SIX, data_folder, load, nearest_neighbour_accuracy, show, splits
from mvframe.evaluation.contenders import CarefulLDA, CarefulPCA


def accuracy(model, views, y, train, test):
    embedding = model.fit(views[train], y[train]).transform(views)
    return nearest_neighbour_accuracy(embedding, y, train, test)


def accuracies(data_sets, repeats):
    graphs = ("pca", "joint", "lpp", "spp", "lda")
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
