"""The frames that comparisons return, with a row per run: their summary and their pictures."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from mvframe.plots.drawing import BLUE, GREY, SLANTED, axes, legend, line, palette, plain

CONSENSUS = "consensus"
SETTINGS = ["method", "view", "train_share", "dimension", "n_retrieved"]
SCORES = ["accuracy", "nmi", "ari", "purity", "precision", "recall", "f1", "map"]
TITLES = {name: name.capitalize() for name in SETTINGS + SCORES} | {
    "train_share": "Training",
    "n_retrieved": "Retrieved",
    "nmi": "NMI",
    "ari": "ARI",
    "map": "mAP",
}
_IN_NAMES = {"train_share": "{:.0%} training", "dimension": "d = {}", "n_retrieved": "top {}"}


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the spread of each score over a comparison's repeats.

    Returns
    -------
    pandas.DataFrame
        A row for each method, view and setting. Each score has its mean, and its standard deviation as
        ``<score>_std``. ``lower`` and ``upper`` are the mean 95% interval of the accuracy. ``runs`` counts the repeats
        that worked, and ``error`` says why another failed.
    """
    scores = columns_among(results, SCORES)
    wanted = {name: (name, "min") for name in columns_among(results, ["n_components"])}
    for score in scores:
        wanted |= {score: (score, "mean"), f"{score}_std": (score, "std")}
    wanted |= {end: (end, "mean") for end in columns_among(results, ["lower", "upper"])}
    wanted |= {"runs": (scores[0], "count"), "error": ("error", "first")}
    return results.groupby(columns_among(results, SETTINGS), sort=False).agg(**wanted).reset_index()


def columns_among(results: pd.DataFrame, names: list[str]) -> list[str]:
    return [name for name in names if name in results]


def plot_accuracy(results: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the mean accuracy against the dimension, from `compare_classification`."""
    return _curves(results, "dimension", "dimension", "accuracy", ax)


def plot_precision_recall(results: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the mean precision against the mean recall as more samples are returned, from `compare_retrieval`."""
    return _curves(results, "n_retrieved", "recall", "precision", ax)


def plot_spread(results: pd.DataFrame, score: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a box for each method and setting: a ``score`` over the repeats. None takes accuracy, or mAP."""
    score = score or ("map" if "map" in results else "accuracy")
    _require(results, score)
    if score == "map":  # it is of the whole ranking, and so the same for any number returned
        results = results[results["n_retrieved"] == results["n_retrieved"].min()]
    groups, ax = _named_groups(results, score, apart_from=""), axes(ax)
    colors: dict[str, Any] = {"boxprops": {"facecolor": GREY}, "medianprops": {"color": BLUE, "linewidth": 2}}
    ax.boxplot([rows[score] for rows in groups.values()], widths=0.6, patch_artist=True, **colors)
    ax.set_xticks(range(1, len(groups) + 1), map(plain, groups), **SLANTED)
    ax.set(ylabel=TITLES[score])
    return ax


def _curves(results: pd.DataFrame, along: str, x: str, y: str, ax: Axes | None) -> Axes:
    _require(results, along, y)
    groups, ax = _named_groups(results, y, apart_from=along), axes(ax)
    colors, markers = palette(len(groups)), "osD^v"
    for rows, color, marker in zip(groups.values(), colors, cycle(markers)):
        means = rows.groupby(along, as_index=False)[columns_among(rows, SCORES)].mean()
        line(ax, means[x], means[y], color, marker)
    ax.set(xlabel=TITLES[x], ylabel=TITLES[y])
    legend(ax, zip(groups, colors, strict=True), marker=markers)
    return ax


def _named_groups(results: pd.DataFrame, score: str, apart_from: str) -> dict[str, pd.DataFrame]:
    """The runs that worked, by method and by each other setting that varies."""
    worked = results[results[score].notna()]
    if worked.empty:
        raise ValueError("There is nothing to draw: these results have no run that worked.")
    varying = [name for name in columns_among(worked, SETTINGS[1:]) if worked[name].nunique() > 1]
    keys = ["method", *(name for name in varying if name != apart_from)]
    return {
        ", ".join(_IN_NAMES.get(key, "{}").format(rows[key].iloc[0]) for key in keys): rows
        for _, rows in worked.groupby(keys, sort=False)
    }


def _require(results: pd.DataFrame, *columns: str) -> None:
    if lacking := [name for name in columns if name not in results or name not in TITLES]:
        scores = ", ".join(columns_among(results, SCORES))
        raise ValueError(f"This plot needs {lacking[0]!r}, and these results have the scores: {scores}.")
