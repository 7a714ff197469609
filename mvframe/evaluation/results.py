"""The frames that comparisons return, with a row per run: their summary, as a frame or as text, and their pictures."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, product
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from mvframe.plots.drawing import BLUE, GREY, SLANTED, axes, legend, line, palette, plain, save_panels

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
_INCHES = (5.5, 4)  # of a panel, with room for its legend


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


def tables(results: pd.DataFrame, retrieved: int) -> Iterator[tuple[str, list[list[Any]]]]:
    """Titles and cells, with a row for each method and view: its dimensions side by side, or else its scores."""
    summary, repeats = summarize(results), results["repeat"].nunique()
    names = ["method", "view"] if summary["view"].nunique() > 1 else ["method"]
    scores, blocks = columns_among(summary, SCORES), {"Clustering": summary}
    if "train_share" in summary:
        blocks = {
            f"1-NN accuracy, {share:.0%} training": own for share, own in summary.groupby("train_share")
        }
    elif "n_retrieved" in summary:
        retrieved = min(retrieved, summary["n_retrieved"].max())
        by_dimension = summary[summary["n_retrieved"] == retrieved].groupby("dimension")
        blocks = {f"Retrieval of {retrieved} samples, d = {d}": rows for d, rows in by_dimension}
    for title, rows in blocks.items():
        lines: dict[tuple[str, ...], dict[str, str]] = {}
        for row, score in product(rows.to_dict("records"), scores):
            heading = f"d = {row['dimension']}" if "train_share" in row else TITLES[score]
            lines.setdefault(tuple(row[name] for name in names), {})[heading] = _cell(row, score, repeats)
        cells = pd.DataFrame([*lines.values()], [*lines]).fillna("")
        body = [[*name, *own] for name, *own in cells.itertuples()]
        yield title, [[*map(TITLES.get, names), *cells], *body]


def draw(results: pd.DataFrame, path: Path) -> None:
    """Draw the consensus: for each training share if there are any, an overview and the spread."""
    results = results[(results["view"] == CONSENSUS) & results["error"].isna()]
    if "dimension" not in results:
        return save_panels([partial(plot_spread, results, own) for own in ("accuracy", "nmi")], path, _INCHES)

    def panel(plot: Callable[..., Axes], rows: pd.DataFrame, title: str) -> Callable[..., Any]:
        return lambda ax: plot(rows, ax=ax).set_title(title)

    d, panels = results["dimension"].max(), []
    for share, rows in results.groupby("train_share") if "train_share" in results else [(None, results)]:
        largest = rows[rows["dimension"] == d], f"d = {d}"
        overview = (
            (plot_accuracy, rows, f"{share:.0%} training") if share else (plot_precision_recall, *largest)
        )
        panels += [panel(*overview), panel(plot_spread, *largest)]
    return save_panels(panels, path, _INCHES)


def _cell(row: dict[str, Any], score: str, repeats: int) -> str:
    if not row["runs"]:
        return "failed"
    text = f"{100 * row[score]:.1f}"
    if row["runs"] > 1:
        text += f" ({100 * row[f'{score}_std']:.1f})"
    if score == "accuracy":
        text += f" [{100 * row['lower']:.0f}, {100 * row['upper']:.0f}]"
    if row.get("n_components") != row.get("dimension"):
        text += f" at d = {row['n_components']}"
    return text if row["runs"] == repeats else f"{text}, {row['runs']} of {repeats} runs"
