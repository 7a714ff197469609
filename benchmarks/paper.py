"""The experiments of the KMSA paper, on the public data that comes closest to its own."""

import argparse
import warnings
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone

import mvframe
from common import load, show
from mvframe import evaluation, plots

KMSA = {"kmsa pca": mvframe.build("kmsa"), "kmsa lda": mvframe.build("kmsa", graph="lda")}
NINE = {name: name for name in ("mdcr", "mse", "pcafc", "gma", "cca", "mvda", "coreg")} | KMSA
FIXED_WEIGHTS = {
    "kmsa pca, fixed": mvframe.build("kmsa", weighting="uniform"),
    "kmsa lda, fixed": mvframe.build("kmsa", graph="lda", weighting="uniform"),
}
SUPERVISED = ["mvda", "kmsa lda", "kmsa lda, fixed", "careful PCA + LDA"]
ONE_EMBEDDING = ["pcafc", "kpca", "mse", "careful PCA", "careful PCA + LDA"]  # they have no best view
PAPER_TABLE_V = {
    "kmsa pca": [64.16, 74.56, 79.44, 74.23, 83.73, 87.50],
    "kmsa lda": [67.42, 77.03, 84.55, 78.64, 87.28, 92.49],
}
RETRIEVED = 10
RETRIEVAL_SCORES = ["precision", "recall", "f1", "map"]


def consensus(results):
    return results[results["view"] == "consensus"]


def best_view(results, score):
    """As in the paper, the view with the best mean score on the test rows, which flatters every method."""
    own = results[(results["view"] == "consensus") == results["method"].isin(ONE_EMBEDDING)]
    setting = [name for name in ("method", "train_share", "dimension") if name in own]
    means = own.assign(mean=own.groupby([*setting, "view"])[score].transform("mean"))
    best = means.loc[means.groupby(setting)["mean"].idxmax(), [*setting, "view"]]
    return own.merge(best)


def accuracies(results):
    table = results.pivot_table("accuracy", "method", ["train_share", "dimension"], sort=False)
    return 100 * table.set_axis([f"{share:.0%} d={d}" for share, d in table.columns], axis=1)


def retrieval_scores(results):
    return (
        100
        * results[results["n_retrieved"] == RETRIEVED].groupby("method", sort=False)[RETRIEVAL_SCORES].mean()
    )


def show_with_winners(title, table):
    """Print a table, and each method that beats the KMSA that knows as much about the labels as it does."""
    show(title, table, 2)
    for method in table.index.difference([*KMSA, *FIXED_WEIGHTS], sort=False):
        rival = "kmsa lda" if method in SUPERVISED else "kmsa pca"
        lead = table.loc[method] - table.loc[rival]
        if wins := [f"{column} (+{points:.1f})" for column, points in lead[lead >= 0.05].items()]:
            print(f"  {method} beats {rival}: {', '.join(wins)}")


def checked(results):
    if len(errors := results.dropna(subset="error")):
        raise SystemExit(f"{errors['method'].iloc[0]} failed: {errors['error'].iloc[0]}")
    return results


def table_v(folder, repeats):
    views, y = load(folder, "ORL_gsi_lbp_edh")
    results = checked(evaluation.compare_classification(views, y, NINE, each_view=True, repeats=repeats))
    best = accuracies(best_view(results, "accuracy"))
    show_with_winners("Table V: ORL, 1-NN accuracy (%), best view", best)
    show_with_winners("Table V: ORL, 1-NN accuracy (%), consensus", accuracies(consensus(results)))
    margins = best.loc[list(KMSA)] - pd.DataFrame(PAPER_TABLE_V, best.columns).T
    show(
        "KMSA's best view minus the paper's figure. Our features differ: the paper gives no settings.",
        margins,
        2,
    )
    print(f"  At or above the paper in {(margins >= 0).to_numpy().sum()} of {margins.size} cells.")
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    ax = evaluation.plot_accuracy(consensus(results).query("train_share == 0.3"), ax=figure.subplots())
    ax.set_title("ORL, 30% training, consensus")
    return figure


def three_sources(folder, repeats):
    views, y = load(folder, "3sources")
    results = checked(
        evaluation.compare_classification(views, y, NINE, dimensions=30, each_view=True, repeats=repeats)
    )
    show_with_winners("3Sources, 1-NN accuracy (%), best view", accuracies(best_view(results, "accuracy")))
    show_with_winners("3Sources, 1-NN accuracy (%), consensus", accuracies(consensus(results)))
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for ax, (share, rows) in zip(
        figure.subplots(1, 2, sharey=True), consensus(results).groupby("train_share"), strict=True
    ):
        evaluation.plot_spread(rows, ax=ax).set_title(f"3Sources, {share:.0%} training, consensus")
    return figure


def retrieval(folder, repeats):
    views, y = load(folder, "Corel5k_test499")
    methods = NINE | FIXED_WEIGHTS | {"kcca": "kcca", "kpca": "kpca"}
    results = checked(evaluation.compare_retrieval(views, y, methods, each_view=True, repeats=repeats))
    for name, rows in {"best view": best_view(results, "map"), "consensus": consensus(results)}.items():
        table = retrieval_scores(rows)
        show_with_winners(f"Corel5k, retrieval of {RETRIEVED} at d = 50 (%), {name}", table)
        gains = table.loc[list(KMSA)] - table.loc[list(FIXED_WEIGHTS)].to_numpy()
        show(f"Table VI: learned minus fixed weights, {name}", gains, 2)
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    drawn = consensus(results[~results["method"].isin(FIXED_WEIGHTS)])
    evaluation.plot_precision_recall(drawn, ax=figure.subplots()).set_title("Corel5k, d = 50, consensus")
    return figure


def convergence(folder, repeats):
    figure, sweeps = Figure(figsize=(9, 4), layout="constrained"), pd.DataFrame()
    sets = ["ORL_gsi_lbp_edh", "3sources", "Corel5k_test499"]
    for name, column in zip(sets, figure.subplots(2, len(sets)).T, strict=True):
        for (method, model), ax in zip(KMSA.items(), column, strict=True):
            fitted = clone(model).set_params(random_state=0).fit(*load(folder, name))
            sweeps.loc[method, name] = fitted.n_iter_
            plots.convergence(fitted, ax=ax).set_title(f"{method}, {name}", fontsize="medium")
    show("Sweeps until the objective falls by under 0.01% (the paper: 10 to 12)", sweeps.astype(int))
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with benchmarks/*.npz")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--pictures", type=Path, help="a folder to draw the figures in")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for experiment in (table_v, three_sources, retrieval, convergence):
        figure = experiment(arguments.data, arguments.repeats)
        if arguments.pictures:
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            figure.savefig(arguments.pictures / f"paper_{experiment.__name__}.png", dpi=90)
