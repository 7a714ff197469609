"""Every embedding method and graph on MSRC-v1, and the speed of cca and kcca beside cca-zoo's."""

from functools import partial

import pandas as pd
from cca_zoo.linear import MCCA
from cca_zoo.nonparametric import KCCA
from sklearn.preprocessing import StandardScaler

import mvframe
from common import best_seconds, data_folder, load, show
from mvframe.evaluation import compare_classification, summarize

FLOOR = 55
COMPONENTS = 6  # the most that MSRC-v1's seven classes allow
TIMED_COMPONENTS = 5  # cca-zoo allows no more than the rank of the narrowest view


def accuracy(folder):
    models = {name: mvframe.build(name) for name in mvframe.available()}
    methods = {name: model for name, model in models.items() if hasattr(model, "transform")}
    methods |= {f"kmsa {graph}": mvframe.build("kmsa", graph=graph) for graph in mvframe.available("graph")}
    results = compare_classification(
        *load(folder, "MSRC-v1"), methods, dimensions=COMPONENTS, train_shares=0.5
    )
    table = 100 * summarize(results).set_index("method")[["accuracy", "accuracy_std"]]
    show(f"MSRC-v1, 1-NN accuracy (%): 50% training, d = {COMPONENTS}, 10 splits", table)
    print(f"Under {FLOOR}%: {', '.join(table.index[~(table['accuracy'] >= FLOOR)]) or 'none'}")


def speed(folder):
    views, _ = load(folder, "handwritten")
    scaled = [StandardScaler().fit_transform(x) for x in views]  # ours scales within the timed fit
    # cca-zoo's KCCA keeps its default, linear kernel, which is the harder bar: with a Gaussian kernel like
    # ours, it solves a dense eigenproblem of size 12,000.
    peers = {"cca": (MCCA(TIMED_COMPONENTS, shrinkage=0.5), 5), "kcca": (KCCA(TIMED_COMPONENTS), 2)}
    table = pd.DataFrame()
    for name, (peer, repeats) in peers.items():
        ours = mvframe.build(name, n_components=TIMED_COMPONENTS, random_state=0)
        calls = partial(ours.fit, views), partial(peer.fit, scaled)
        table.loc[name, ["mvframe", "cca-zoo"]] = best_seconds(*calls, repeats=repeats)
    show("Seconds to fit handwritten", table.assign(ratio=table["mvframe"] / table["cca-zoo"]), 3)


if __name__ == "__main__":
    folder = data_folder(__doc__)
    accuracy(folder)
    speed(folder)
