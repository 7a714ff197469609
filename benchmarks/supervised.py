"""Classes, numbers, survival and a predicted view, beside scikit-learn's linear models."""

from functools import partial
from itertools import product

import mudata
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.preprocessing import normalize

import mvframe
from common import SIX, best_seconds, load, run_parts, show, synthetic
from mvframe.evaluation.contenders import Preparation
from mvframe.numerics import concordant_pairs, dense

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


def glioma(folder):
    files = folder / "files" / "TCGA_LGG_csv"
    tables = {
        name: pd.read_csv(files / f"{name}.csv", index_col=0) for name in ("rna", "mirna", "methylation")
    }
    return mvframe.Views(tables, obs=pd.read_csv(folder / "omics" / "lgg_clinical.csv", index_col=0))


def in_five_folds(predict, views, y):
    """The outcomes of the samples that have one, and ``predict(training views, their y, other views)``."""
    rows = np.flatnonzero(~np.isnan(y).reshape(len(y), -1).any(axis=1))
    folds = [(rows[train], rows[test]) for train, test in KFold(5, shuffle=True, random_state=0).split(rows)]
    found = np.concatenate([predict(views[train], y[train], views[test]) for train, test in folds])
    return y[np.concatenate([test for _, test in folds])], found


def numbers(folder):
    """Besides age, the most variable feature of one view from the other views."""

    def ridge(known, y, new):
        preparation = Preparation(random_state=0).fit(known)
        model = RidgeCV(np.logspace(-3, 4, 15)).fit(dense(preparation.joined(known)), y)
        return model.predict(dense(preparation.joined(new)))

    def ours(method, known, y, new):
        model = fitted(method, known, y)
        return np.column_stack([model.predict(new), model.predict_interval(new)])

    cases = {"TCGA_LGG, age": (views := glioma(folder), views.obs["age"].to_numpy())}
    for name, target, unit in (
        ("breast_tcga", "protein", np.array),
        ("gastrectomy", "metabolites", np.log1p),
    ):
        views = labelled(folder, name)[0]
        tables = dict(zip(views.names, views.arrays, strict=True))
        values = unit(dense(tables.pop(target)).astype(float))
        cases[f"{name}, one of {target}"] = (
            mvframe.Views(tables),
            values[:, np.nanvar(values, axis=0).argmax()],
        )
    table = {name: {"RidgeCV": r2_score(*in_five_folds(ridge, *case))} for name, case in cases.items()}
    for (name, case), method in product(cases.items(), ("regress", "regress_panel")):
        y, found = in_five_folds(partial(ours, method), *case)
        inside = (found[:, 1] <= y) & (y <= found[:, 2])
        table[name] |= {method: r2_score(y, found[:, 0]), f"{method}, covered": inside.mean()}
    show("R2 in five folds, and the share inside the 90% intervals", pd.DataFrame(table).T, 3)


def survival(folder):
    views = glioma(folder)
    y = views.obs[["days", "died"]].to_numpy(float)

    def concordance(method, clinical):
        truth, risk = in_five_folds(
            lambda known, own, new: fitted(method, known, own, clinical=clinical).predict(new), views, y
        )
        right, known = concordant_pairs(*truth.T, risk)
        return right.sum() / known.sum()

    y[y[:, 0] < 0] = np.nan
    table = {
        name: {"views": concordance(name, None), "with age": concordance(name, "age")}
        for name in ("risk", "risk_panel")
    }
    show("TCGA_LGG, concordance in five folds", pd.DataFrame(table).T, 3)


def shuffled_outcomes(folder, draws=20):
    """Half of TCGA_LGG trains and half tests. The age moves with the outcome, so only the views lose their meaning."""
    views, rows = glioma(folder), []
    views = views[(views.obs[["days", "age"]] >= 0).all(axis=1).to_numpy()]
    for seed in range(draws):
        order = np.random.default_rng(seed).permutation(len(views))
        mixed = mvframe.Views(views.arrays, obs=views.obs.iloc[order].reset_index(drop=True))
        known, new, follow_up = mixed[::2], mixed[1::2], {"time": "days", "event": "died"}
        added = fitted("risk", known, clinical="age", **follow_up).added_value_
        rows.append(
            {
                "R2": fitted("regress", known, known.obs["age"]).score(new, new.obs["age"]),
                "concordance": fitted("risk", known, **follow_up).score(new),
                "added value claimed": added.loc["added", "lower"] > 0,
            }
        )
    show(f"Shuffled outcomes, means of {draws} draws", pd.DataFrame(rows).mean().to_frame().T, 3)


def noise(folder, draws=20):
    rows = []
    for seed in range(draws):
        views = mvframe.Views(list(np.random.default_rng(seed).normal(size=(2, 220, 300))))
        stack, panel = (fitted(method, views[:20], np.arange(20) % 2) for method in ("stack", "panel"))
        sure = [np.mean(model.predict_proba(views[20:]).max(axis=1) > 0.9) for model in (stack, panel)]
        rows.append([stack.view_worth_["with_all"].iloc[0], *sure])
    columns = ["view_worth_", "stack, above 0.9", "panel, above 0.9"]
    show("20 samples of noise, in %", 100 * pd.DataFrame(rows, columns=columns).mean().to_frame().T)


def wide_classes(n):
    """Three views of 500 columns, and five classes that overlap."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=n)
    return np.split(0.1 * rng.normal(size=(5, 1500))[y] + rng.normal(size=(n, 1500)), 3, axis=1), y


def speed(folder):
    table = {}
    for n in (2500, 5000):
        arrays, y = wide_classes(n)
        views, days = (
            mvframe.Views(arrays),
            np.column_stack([np.exp(arrays[0][:, :9].sum(axis=1) + y), y > 0]),
        )
        calls = {
            "LogisticRegressionCV": partial(
                LogisticRegressionCV().fit, Preparation().fit(views).joined(views), y
            ),
            "stack": partial(fitted, "stack", views, y),
            "regress": partial(fitted, "regress", views, np.log(days[:, 0])),
            "risk": partial(fitted, "risk", views, days),
        }
        table[n] = dict(zip(calls, best_seconds(*calls.values(), repeats=1), strict=True))
    show("Seconds for one fit on 1,500 features", pd.DataFrame(table).T)


def growth(folder):
    seconds = best_seconds(*(partial(fitted, "stack", *wide_classes(n)) for n in (2000, 20_000)), repeats=1)
    show('Seconds for "stack" on 1,500 features', pd.DataFrame([seconds], columns=[2000, 20_000]))


if __name__ == "__main__":
    outcomes = numbers, survival, shuffled_outcomes
    run_parts(__doc__, stack, panel, breast, cells, novelty, noise, *outcomes, many_samples, speed, growth)
