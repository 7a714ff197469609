"""The data frames of `mvframe.explain`, and what a fit left on the model."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy import sparse

from mvframe.compute.arrays import Array
from mvframe.estimator import Fit, Model
from mvframe.numerics import sample_rows
from mvframe.plots.drawing import (
    BLUE,
    GREY,
    ORANGE,
    SLANTED,
    axes,
    bars,
    heat_map,
    legend,
    line,
    name_clusters,
    plain,
    required,
    ticks,
    view_colors,
)

_MOST_NAMED = 15  # bars or rows, whose names can be read
_LEVEL = 0.05  # the false discovery rate under which a row counts as found


def variance_explained(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the first 15 rows of the result of `mvframe.explain.variance_explained`, with a bar for each view.

    For other components, select their rows, as in ``shares.loc[[2, 5]]``.
    """
    return _by_component(shares.head(_MOST_NAMED).dropna(axis=1, how="all"), "Variance explained", False, ax)


def view_shares(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.view_shares` as one stacked bar for each component."""
    return _by_component(shares, "Share", True, ax)


def _by_component(shares: pd.DataFrame, ylabel: str, stacked: bool, ax: Axes | None) -> Axes:
    ax, colors, places = axes(ax), _colors(shares, shares.columns), np.arange(len(shares))
    width, starts = 0.8 if stacked else 0.8 / shares.shape[1], stacked * (shares.cumsum(axis=1) - shares)
    for place, view in enumerate(shares):
        lefts = places - 0.4 + (0 if stacked else place * width)
        ax.bar(lefts, shares[view], width, starts[view], align="edge", color=colors[view])
    legend(ax, [(view, colors[view]) for view in shares], marker="s")
    names, step = shares.attrs.get("components", {}), -(-len(shares) // _MOST_NAMED)
    ax.set_xticks(places[::step], [plain(names.get(own, own)) for own in shares.index[::step]], **SLANTED)
    ax.set(xlabel="Component", ylabel=ylabel)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def view_agreement(agreement: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.view_agreement` as a heat map."""
    ax, texts = axes(ax), agreement.map("{:z.2f}".format).where(agreement.notna(), "n/a")
    image = heat_map(ax, agreement, texts if len(texts) <= 10 else None)
    if len(texts) > 10:  # too many for a number in each cell
        ax.figure.colorbar(image, ax=ax, label="Agreement", shrink=0.6)
    return ax


def features(table: pd.DataFrame, which: int | str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the 15 strongest features of one component or cluster, coloured by view.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `mvframe.explain.component_features` or `mvframe.explain.cluster_features`.
    which : int or str, optional
        The cluster, or the component by its number or its name in the output. None takes the table's first.
    ax : Axes, optional
        Where to draw.
    """
    kind = table.columns[0]
    choices = table[kind].unique().tolist()
    names = table.attrs.get("components", {})
    which = next((number for number, name in names.items() if name == which), which)
    which = choices[0] if which is None and choices else which
    if which not in choices:
        raise ValueError(f"The table has no {kind} {which!r}. It has {choices}.")
    chosen, colors = table[table[kind] == which].head(_MOST_NAMED), _colors(table, table["view"])
    label = f"Correlation with {plain(names.get(which, f'{kind} {which}'))}"
    ax = bars(ax, chosen["feature"], chosen["correlation"], label, [colors[view] for view in chosen["view"]])
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=(-1.35, 1.35), xticks=[-1, -0.5, 0, 0.5, 1])
    legend(ax, [(view, colors[view]) for view in colors if view in set(chosen["view"])], marker="s")
    return ax


def suspect_rows(suspects: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the first 15 rows of the result of `mvframe.explain.suspect_rows`, coloured by view."""
    first, colors = suspects.head(_MOST_NAMED), _colors(suspects, suspects["view"])
    ax = bars(ax, first["id"], first["trust"], "Trust", [colors[view] for view in first["view"]])
    ax.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    names = [f"{plain(id_)} in {plain(view)}" for id_, view in zip(first["id"], first["view"], strict=True)]
    ax.set_yticks(range(len(first)), names)
    ax.set_xlim(0, 1.1)
    return ax


def cluster_stability(stability: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.cluster_stability`, in orange for clusters under 0.75."""
    scores = stability["jaccard"]
    ax = bars(ax, stability.index, scores, "Mean Jaccard overlap", np.where(scores < 0.75, ORANGE, BLUE))
    ax.set(ylabel="Cluster", xlim=(0, 1.1))
    return ax


def retrieval(matches: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw, from the result of `mvframe.explain.retrieve`, how many queries have found their own id by rank."""
    own = matches["query"].to_numpy(object) == matches["match"].to_numpy(object)
    found = pd.Series(own).groupby(matches["rank"].to_numpy()).mean().cumsum()
    ax = line(ax, found.index, found)
    ax.set(xlabel="Rank", ylabel="Share of queries that found their own id", ylim=(0, 1.02))
    return ax


def _colors(table: pd.DataFrame, views: Iterable[str]) -> dict[str, Array]:
    """A table from `mvframe.explain` knows all the model's views, also when it lists only some."""
    return view_colors([*table.attrs.get("views", ()), *views])


def view_weights(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``view_weights_`` as bars."""
    fit = Fit.of(model)
    weights = required(fit.results.view_weights, fit, "view_weights_")
    return bars(ax, fit.view_names, weights, "Weight", list(view_colors(fit.view_names).values()))


def convergence(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``objective_history_``, or else its ``residual_history_``, by iteration."""
    fit = Fit.of(model)
    is_objective = fit.results.objective_history is not None
    found = fit.results.objective_history if is_objective else fit.results.residual_history
    history = np.asarray(required(found, fit, "objective_history_ or residual_history_"))
    ax = line(ax, np.arange(1, len(history) + 1), history)
    ax.set(xlabel="Iteration", ylabel="Objective" if is_objective else "Residual")
    if not is_objective and history.max() > 100 * history.min() > 0:
        ax.set_yscale("log")
    else:  # a change in the sixth digit must look flat
        margin = 0.05 * np.ptp(history) + 0.01 * np.abs(history).max() or 1
        ax.set_ylim(history.min() - margin, history.max() + margin)
    return ax


def affinity(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``affinity_`` with the samples ordered by cluster.

    Above 200 samples each cell is the mean over a run of them, so no dense n x n array is made.
    """
    fit = Fit.of(model)
    links = sparse.csr_array(required(fit.results.affinity, fit, "affinity_"))
    labels, n = required(fit.results.labels, fit, "labels_"), links.shape[0]
    side = min(n, 200)
    cell = np.argsort(np.argsort(labels, kind="stable")) * side // n
    pooling = sparse.csr_array((1 / np.bincount(cell)[cell], (cell, np.arange(n))))
    image = (pooling @ links @ pooling.T).toarray()
    ax = axes(ax)
    darkest = np.quantile(image[image > 0], 0.8) if image.max() > 0 else 1  # a few links dwarf the rest
    ax.imshow(image, cmap="Blues", vmin=0, vmax=darkest, extent=(0, n, n, 0), interpolation="nearest")
    for axis, lines in ((ax.xaxis, ax.vlines), (ax.yaxis, ax.hlines)):
        lines(name_clusters(axis, labels), 0, n, color=GREY, linewidth=0.5)
    ax.spines[:].set_visible(True)
    ax.set(xlabel="Samples, by cluster", ylabel="Samples, by cluster")
    return ax


def sample_weights(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``sample_weights_`` as a strip of dots for each view, without the zeros of absent rows.

    Above 2,000 rows in a view, a fixed random choice is drawn.
    """
    fit = Fit.of(model)
    weights = required(fit.results.sample_weights, fit, "sample_weights_")
    ax, rng = axes(ax), np.random.default_rng(0)
    for view, (column, color) in enumerate(zip(weights.T, view_colors(fit.view_names).values(), strict=True)):
        given = column[column > 0]
        given = given[sample_rows(len(given), 2000)]
        heights = view + rng.uniform(-0.3, 0.3, len(given))
        ax.scatter(given, heights, color=color, s=10, alpha=0.6, linewidths=0, rasterized=len(given) > 200)
    ax.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    ax.set_yticks(*ticks(fit.view_names))
    ax.set(xlabel="Weight of each sample's row", xlim=(0, 1.02), ylim=(weights.shape[1] - 0.5, -0.5))
    return ax


def eigenvalue_gaps(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the gap of each number of clusters that ``n_clusters="auto"`` considered, with the best marked."""
    fit = Fit.of(model)
    counts = np.asarray(required(fit.results.suggested_n_clusters, fit, "suggested_n_clusters_"))
    gaps = np.asarray(required(fit.results.suggestion_gaps, fit, "suggestion_gaps_"))
    shown = counts <= max(30, 1.5 * counts[:3].max())  # a long flat tail would squeeze the rest
    ax = axes(ax)
    drawn = ax.bar(counts[shown], gaps[shown], color=np.where(counts[shown] == counts[0], ORANGE, BLUE))
    ax.bar_label(drawn, [own if own in counts[:3] else "" for own in counts[shown]], fontsize="small")
    ax.set(xlabel="Number of clusters", ylabel="Eigenvalue gap")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.margins(y=0.1)
    return ax


def volcano(
    table: pd.DataFrame, view: str | None = None, contrast: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each feature's p-value against its effect, from `mvframe.explain.differences`, and name the clearest.

    ``view`` and ``contrast`` default to those with the smallest p-value.
    """
    rows = _chosen(table, view=view, contrast=contrast)
    ax, view, heights = axes(ax), rows["view"].iloc[0], -np.log10(rows["p"].clip(lower=1e-300))
    found = rows["q"] < _LEVEL
    kinds = {"higher": (found & (rows["effect"] > 0), ORANGE), "lower": (found & (rows["effect"] < 0), BLUE)}
    for marked, color in [(~found, GREY), *kinds.values()]:
        size = np.clip(8000 / len(rows), 4, 20)
        ax.scatter(rows["effect"][marked], heights[marked], size, color, lw=0, rasterized=len(rows) > 200)
    edge, top = 1.1 * rows["effect"].abs().max() or 1, 1.08 * max(heights.max(), 2)
    for side, (marked, _) in zip((1, -1), kinds.values(), strict=True):
        style: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "size": "x-small"}
        style["arrowprops"] = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (0.5 - side / 2, 0.5)}
        ceiling = top
        for row in rows[marked].head(5).itertuples():  # the names stand clear of the dots, below each other
            ceiling = min(heights[row.Index], ceiling - 0.05 * top)
            ax.annotate(plain(row.feature), (row.effect, heights[row.Index]), (side * edge, ceiling), **style)
    key = [(f"{marked.sum():,} {name}", color) for name, (marked, color) in kinds.items()]
    legend(ax, key, f"q < {_LEVEL}")
    label = "Effect" if table.attrs.get("scales", {}).get(view, "none") == "none" else "log2 fold change"
    ax.set(xlabel=label, ylabel="-log10 p", xlim=(-1.7 * edge, 1.7 * edge), ylim=(0, top))
    ax.set_title(f"{plain(view)}: {plain(rows['contrast'].iloc[0])}", fontsize="medium")
    return ax


def enrichment(
    table: pd.DataFrame, target: str | None = None, view: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the scores of the 15 clearest sets of `mvframe.explain.enrichment`. Those with q of 0.05 or more are grey.

    ``target`` and ``view`` default to those with the smallest p-value.
    """
    rows = _chosen(table, target=target, view=view).head(_MOST_NAMED).sort_values("score", ascending=False)
    colors = np.where(rows["q"] < _LEVEL, np.where(rows["score"] > 0, ORANGE, BLUE), GREY)
    ax = bars(ax, rows["set"], rows["score"], f"Score (grey: q ≥ {_LEVEL})", colors)
    # Pathways' names are long, and what tells them apart often follows a prefix that they all share.
    names = [plain(name, 80).replace("_", " ") for name in rows["set"]]
    if len({name.partition(" ")[0] for name in names}) == 1 < len(names):
        names = [name.split(" ", 1)[-1] for name in names]
    ax.set_yticks(range(len(names)), [textwrap.fill(name, 44) for name in names], size="x-small")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.margins(x=0.25)
    ax.set_title(f"{plain(rows['view'].iloc[0])}: {plain(rows['target'].iloc[0])}", fontsize="medium")
    return ax


def feature_pairs(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the correlations among the features of the clearest `mvframe.explain.feature_pairs`. Dots mark q < 0.05.

    A pair that the table does not list is grey.
    """
    rows = _chosen(table).drop_duplicates(["first", "second"])
    for side in ("first", "second"):
        rows = rows[rows[side].isin(table.sort_values("p", kind="stable")[side].unique()[:_MOST_NAMED])]
    r, q = (rows.pivot(index="first", columns="second", values=name) for name in ("correlation", "q"))
    left, _, right = np.linalg.svd(r.fillna(0))  # puts features with the same partners side by side
    r = r.iloc[np.argsort(left[:, 0]), np.argsort(right[0])]
    ax, dots = axes(ax), np.where(q.reindex_like(r) < _LEVEL, "●", "")
    image = heat_map(ax, r, dots, colormaps["RdBu_r"].with_extremes(bad="#e0e0e0"), low=-1)
    ax.tick_params(labelsize="small")
    first, second = map(plain, table.attrs.get("pair", ("first", "second")))
    ax.set(ylabel=first, xlabel=second)
    ax.figure.colorbar(image, ax=ax, label=f"Correlation (dot: q < {_LEVEL})", shrink=0.7)
    return ax


def _chosen(table: pd.DataFrame, **wanted: str | None) -> pd.DataFrame:
    """The rows with these values, clearest first. The clearest row settles those that are None."""
    if table.empty:
        raise ValueError("The table has no rows to draw.")
    rows = table.sort_values("p", kind="stable", ignore_index=True)
    for column, value in sorted(wanted.items(), key=lambda item: item[1] is None):
        if value is not None and value not in set(rows[column]):
            raise ValueError(f"The table has no {column} {value!r}. It has {rows[column].unique().tolist()}.")
        rows = rows[rows[column] == (rows[column].iloc[0] if value is None else value)]
    return rows
