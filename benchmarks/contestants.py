"""Each method of the scaling benchmark as a function from views to an embedding or to labels."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import normalize

import mvframe
from common import careful_spectral, nemo
from mvframe.evaluation.contenders import CarefulPCA


def kmsa(views, y, **options):
    return mvframe.build("kmsa", random_state=0, **options).fit_transform(views, y)


def slesl(views, y, **options):
    return mvframe.build("slesl", n_clusters=10, random_state=0, **options).fit_predict(views)


def nystroem_pca(views, y):
    features = (Nystroem(n_components=512, random_state=0).fit_transform(x) for x in views)
    return normalize(np.hstack([PCA(30, random_state=0).fit_transform(own) for own in features]))


def joined_pca(views, y):
    views = mvframe.Views(views)
    return CarefulPCA(30, random_state=0).fit(views).transform(views)


OURS = {f"kmsa {graph}": partial(kmsa, graph=graph) for graph in ("pca", "lda", "lpp")} | {"slesl": slesl}
PEERS = {
    "scikit-learn Nystroem + PCA": nystroem_pca,
    "scikit-learn careful PCA": joined_pca,
    "scikit-learn spectral": lambda views, y: careful_spectral(views, 10),
    "imml NEMO": lambda views, y: nemo(views, 10),
}
