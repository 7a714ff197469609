"""What links and coordinates add on Cora and starmap, and that shuffled ones do no harm. For docs/links.md."""

import anndata
import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import mvframe
from common import clustering_accuracy, data_folder, nearest_neighbour_accuracy, show, splits

SEEDS = range(3)


def cora(folder):
    file = scipy.io.loadmat(folder / "files" / "Cora_named_mixed_orientation.mat")
    views = mvframe.Views([sparse.csr_array(file["coracontent"])], links={"cites": file["coracites"]})
    return views, file["y"].ravel()


def starmap(folder):
    cells = anndata.read_h5ad(folder / "omics" / "starmap.h5ad")
    return mvframe.Views([cells.X], coordinates=cells.obsm["spatial"]), cells.obs["layer"].to_numpy()


def scores(views, y, seed):
    labels = mvframe.build("slesl", n_clusters=len(set(y)), random_state=seed).fit_predict(views)
    embedding = mvframe.build("kmsa", random_state=seed).fit_transform(views)
    return {
        "SLESL accuracy": clustering_accuracy(y, labels),
        "SLESL ARI": adjusted_rand_score(y, labels),
        "KMSA 1-NN": np.mean([nearest_neighbour_accuracy(embedding, y, *split) for split in splits(y, 5)]),
    }


def with_and_without(views, y, seed):
    mixed_up = np.random.default_rng(seed).permutation(len(y))
    shuffled = {name: network[mixed_up][:, mixed_up] for name, network in views.links.items()}
    forms = {"no links": {}, "links": views.links, "shuffled links": shuffled}
    return pd.DataFrame(
        {name: scores(mvframe.Views(views.arrays, links=own), y, seed) for name, own in forms.items()}
    ).T


def new_samples(views, y, seed):
    """5-NN accuracy on the quarter of the samples that KMSA was not fitted on."""
    n = 3 * len(y) // 4
    old, new = views[:n], views[n:]

    def accuracy(training, embed):
        model = mvframe.build("kmsa", random_state=seed)
        classifier = KNeighborsClassifier().fit(model.fit_transform(training), y[:n])
        return {
            name: 100 * classifier.score(model.transform(X)[-len(new) :], y[n:]) for name, X in embed.items()
        }

    ways = {"no links": new.arrays, "links among them": new, "links to the fitted too": views}
    return pd.Series(accuracy(old.arrays, {"fit without links": new.arrays}) | accuracy(old, ways))


def thin_layers(seed):
    """Four kinds in layers that are one spot thick."""
    rng = np.random.default_rng(seed)
    xy = rng.permutation(np.indices((30, 24)).reshape(2, -1).T)
    y = rng.permutation(np.arange(24) % 4)[xy[:, 1]]
    return mvframe.Views([0.5 * rng.normal(size=(4, 30))[y] + rng.normal(size=(720, 30))], coordinates=xy), y


def mean_over_seeds(measure, views, y):
    orders = [np.random.default_rng(seed).permutation(len(y)) for seed in SEEDS]
    return sum(measure(views[order], y[order], seed) for seed, order in enumerate(orders)) / len(orders)


if __name__ == "__main__":
    folder = data_folder(__doc__)
    sets = {"Cora": cora(folder), "starmap": starmap(folder)}
    for name, data in sets.items():
        show(name, mean_over_seeds(with_and_without, *data), 2)
    show("Thin layers", sum(with_and_without(*thin_layers(seed), seed) for seed in SEEDS) / len(SEEDS), 2)
    show(
        "New samples",
        pd.DataFrame({name: mean_over_seeds(new_samples, *data) for name, data in sets.items()}),
    )
