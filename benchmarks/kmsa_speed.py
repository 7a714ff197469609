"""KMSA on handwritten: its time beside randomized KernelPCA on each view, and what the landmarks cost in accuracy."""

import numpy as np
import pandas as pd
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import scale

import mvframe
from common import best_seconds, data_folder, load, nearest_neighbour_accuracy, on_one_thread, show, splits

if __name__ == "__main__":
    views, y = load(data_folder(__doc__), "handwritten")

    def kmsa(**options):
        return mvframe.build("kmsa", **{"random_state": 0} | options).fit_transform(views)

    def kernel_pca():
        peer = KernelPCA(30, kernel="rbf", eigen_solver="randomized", random_state=0)
        return [peer.fit_transform(scale(x)) for x in views]

    def accuracy(z):
        return np.mean([nearest_neighbour_accuracy(z, y, *split) for split in splits(y, 10)])

    calls = {
        "kmsa": kmsa,
        "kmsa, one core": lambda: kmsa(n_jobs=1),
        "KernelPCA": kernel_pca,
        "KernelPCA, one core": on_one_thread(kernel_pca),
    }
    seconds = pd.Series(best_seconds(*calls.values()), list(calls))
    ratios = seconds / seconds[["KernelPCA", "KernelPCA, one core"]].min()
    show("Warm fit_transform", pd.DataFrame({"seconds": seconds, "ratio to the faster peer": ratios}), 2)
    scores = {"512 landmarks, 5 seeds": np.mean([accuracy(kmsa(random_state=seed)) for seed in range(5)])}
    show("1-NN accuracy, %", pd.Series(scores | {"exact kernel": accuracy(kmsa(n_landmarks=len(y)))}), 2)
