"""Cluster samples of which half lack a view."""

import numpy as np
from sklearn.datasets import load_digits

import mvframe
from mvframe.evaluation import clustering_scores

X, y = (values[:800] for values in load_digits(return_X_y=True))
arrays = {"top": X[:, :24], "middle": X[:, 24:40], "bottom": X[:, 40:]}
lost = np.random.default_rng(0).integers(6, size=len(y))  # 3 to 5 name no view

for name, present in {"complete": None, "incomplete": lost[:, None] != np.arange(3)}.items():
    labels = mvframe.build("slesl", n_clusters=10, random_state=0).fit_predict(
        mvframe.Views(arrays, present=present)
    )
    print(f"{name}: accuracy {clustering_scores(y, labels)['accuracy']:.1%}")
