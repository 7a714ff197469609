"""Classes and a predicted view: "stack", "panel" and "translate" beside scikit-learn's linear models."""

import mudata
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import normalize

import mvframe
from common import SIX, load, run_parts, show, synthetic
from mvframe.evaluation.contenders import Preparation
from mvframe.numerics import dense

OMICS = {
    "cite_pbmc": "cell_type",
    "snare_cortex": "cell_type",
    "breast_tcga": "subtype",
    "gastrectomy": "group",
}
REPEATS = 3


def labelled(folder, name):
    """The samples that have a label, and their labels."""
    if name not in OMICS:
        views, y = load(folder, name)
        return mvframe.Views(views), y
    views = mvframe.Views(mudata.read_h5mu(folder / "omics" / f"{name}.h5mu"))
    views = views[views.obs[OMICS[name]].notna().to_numpy()]
    return views, views.obs[OMICS[name]].to_numpy(str)


def halves(y):
    rows = np.arange(len(y))
    return [train_test_split(rows, train_size=0.5, stratify=y, random_state=seed) for seed in range(REPEATS)]


def fitted(method, views, y=None, **options):
    return mvframe.build(method, random_state=0, **options).fit(views, y)


def rna_of(views):
    return {"rna": views.arrays[views.names.index("rna")]}


def against_logistic_regression(views, y, train, test):
    stack, preparation = (
        fitted("stack", views[train], y[train]),
        Preparation(random_state=0).fit(views[train]),
    )
    known, new = preparation.joined(views[train]), preparation.joined(views[test])
    peers = {
        f"logistic, C = {C:,}": LogisticRegression(C=C, max_iter=1000)
        .fit(known, y[train])
        .score(new, y[test])
        for C in (10, 1000)
    }
    return peers | scores_of(stack, views[test], y[test])


def scores_of(model, views, y):
    probabilities = model.predict_proba(views)
    accuracy = np.mean(model.classes_[probabilities.argmax(axis=1)] == y)
    return {"accuracy": accuracy, "confidence": probabilities.max(axis=1).mean()}


def over_the_sets(folder, measure):
    sets = {name: labelled(folder, name) for name in [*SIX, *OMICS]}
    table = pd.DataFrame(
        {
            name: pd.DataFrame([measure(views, y, *half) for half in halves(y)]).mean()
            for name, (views, y) in sets.items()
        }
    ).T
    table.loc["mean"] = table.mean()
    return 100 * table


def own_split_and_shuffled_labels(views, y):
    train = (views.obs["split"] == "train").to_numpy()
    shuffled = [np.random.default_rng(seed).permutation(y) for seed in range(REPEATS)]
    return {
        method: {
            "own split": fitted(method, views[train], y[train]).score(views[~train], y[~train]),
            "shuffled labels": np.mean(
                [
                    cross_val_predict(mvframe.build(method, random_state=0), views, own) == own
                    for own in shuffled
                ]
            ),
            "commonest class": pd.Series(y).value_counts(normalize=True).max(),
        }
        for method in ("stack", "panel")
    }


def flags_of_unseen_classes(views, y):
    """Leave each class out of the fit in turn, and count how many of its samples are flagged."""
    train, test = halves(y)[0]
    shares = {}
    for name in np.unique(y):
        for method in ("stack", "panel"):
            seen = train[y[train] != name]
            flags = fitted(method, views[seen], y[seen]).is_novel(views[test])
            shares[method, name] = {
                "unseen": flags[y[test] == name].mean(),
                "known": flags[y[test] != name].mean(),
            }
    return pd.DataFrame(shares).T.groupby(level=0).agg(["mean", "min", "max"])


def protein_from_rna(views, train, test):
    rna, protein = (views.arrays[views.names.index(name)] for name in ("rna", "protein"))
    rna, protein = sparse.csr_array(rna, dtype=float), dense(protein)
    model = fitted("translate", views[train], target="protein")
    found = {"translate": np.log1p(model.predict(rna_of(views[test])))}
    for name, x in {"log counts": rna, "log counts per 10,000": 1e4 * normalize(rna, "l1")}.items():
        ridge = RidgeCV(np.logspace(-1, 6, 15), alpha_per_target=True)
        x = dense(x.log1p())
        found[f"ridge on {name}"] = ridge.fit(x[train], np.log1p(protein[train])).predict(x[test])
    truth = pd.DataFrame(protein[test])
    scores = {
        name: {
            "correlation of logarithms": np.log1p(truth).corrwith(pd.DataFrame(logs)).mean(),
            "correlation of counts": truth.corrwith(pd.DataFrame(np.expm1(logs))).mean(),
            "R2 of counts": (1 - ((truth - np.expm1(logs)) ** 2).mean() / truth.var(ddof=0)).mean(),
        }
        for name, logs in found.items()
    }
    scores["translate"]["feature_scores_"] = model.feature_scores_.mean()
    return pd.DataFrame(scores).T


def stack(folder):
    show('"stack", half for training, in %', over_the_sets(folder, against_logistic_regression))


def panel(folder):
    def measure(views, y, train, test):
        return scores_of(fitted("panel", views[train], y[train]), views[test], y[test])

    show('"panel", half for training, in %', over_the_sets(folder, measure))


def breast(folder):
    show(
        "breast_tcga, in %",
        100 * pd.DataFrame(own_split_and_shuffled_labels(*labelled(folder, "breast_tcga"))),
    )


def cells(folder):
    views, y = labelled(folder, "cite_pbmc")
    transfer = [fitted("stack", views[a], y[a]).score(rna_of(views[b]), y[b]) for a, b in halves(y)]
    show("cite_pbmc, the query with RNA only, in %", 100 * pd.DataFrame({"stack": [np.mean(transfer)]}))
    scores = sum(protein_from_rna(views, *half) for half in halves(y)) / REPEATS
    show("cite_pbmc, protein from RNA", scores, 3)


def novelty(folder):
    for name in ("cite_pbmc", "MSRC-v1"):
        shares = flags_of_unseen_classes(*labelled(folder, name))
        show(f"{name}, samples flagged when a class is left out of the fit, in %", 100 * shares)


def many_samples(folder, n=200_000):
    views, y = synthetic(n + 10_000)
    views = mvframe.Views(views)
    joined = np.hstack(views.arrays)
    peer = {"logistic": LogisticRegression().fit(joined[:n], y[:n]).score(joined[n:], y[n:])}
    ours = scores_of(fitted("stack", views[:n], y[:n]), views[n:], y[n:])
    show(f'"stack" on {n:,} synthetic samples, in %', 100 * pd.DataFrame([peer | ours]))


if __name__ == "__main__":
    run_parts(__doc__, stack, panel, breast, cells, novelty, many_samples)
