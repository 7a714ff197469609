"""The data frames of `mvframe.explain`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mvframe.plots.drawing import BLUE, GREY, ORANGE, axes, bars, legend, palette, plain, ticks

_MOST_BARS = 15
_MOST_ANNOTATED_VIEWS = 10


def view_shares(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.view_shares` as one stacked bar for each component."""
    ax, starts = axes(ax), shares.cumsum(axis=1) - shares
    stacks = [
        ax.bar(shares.index, shares[view], bottom=starts[view], color=color)
        for view, color in zip(shares.columns, palette(shares.shape[1]), strict=True)
    ]
    legend(ax, stacks, shares.columns)
    ax.set(xlabel="Component", ylabel="Share", ylim=(0, 1))
    ax.set_xticks(shares.index[:: -(-len(shares) // 8)])
    return ax


def view_agreement(agreement: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.view_agreement` as a heat map."""
    ax, values = axes(ax), agreement.to_numpy(float)
    is_large = len(values) > _MOST_ANNOTATED_VIEWS
    image = ax.imshow(values, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    ax.set_xticks(
        *ticks(agreement.columns), rotation=90 if is_large else 30, ha="right", rotation_mode="anchor"
    )
    ax.set_yticks(*ticks(agreement.index))
    ax.spines[:].set_visible(False)
    if is_large:
        ax.figure.colorbar(image, ax=ax, label="Agreement", shrink=0.6)
        return ax
    for (row, column), value in np.ndenumerate(values):
        text, color = "n/a" if np.isnan(value) else f"{value:z.2f}", "white" if value > 0.6 else "black"
        ax.text(column, row, text, color=color, ha="center", va="center", fontsize="small")
    return ax


def features(table: pd.DataFrame, which: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the 15 strongest features of one component or cluster, coloured by view.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `mvframe.explain.component_features` or `mvframe.explain.cluster_features`.
    which : int, optional
        The component or cluster. None takes the first in the table.
    ax : Axes, optional
        Where to draw.
    """
    kind = table.columns[0]
    choices = table[kind].unique().tolist()
    which = choices[0] if which is None and choices else which
    if which not in choices:
        raise ValueError(f"The table has no {kind} {which!r}. It has {choices}.")
    chosen = table[table[kind] == which].head(_MOST_BARS)
    views = sorted(table["view"].unique())
    colors = dict(zip(views, palette(len(views)), strict=True))
    ax = bars(
        ax,
        chosen["feature"],
        chosen["correlation"],
        f"Correlation with {kind} {plain(which)}",
        [colors[view] for view in chosen["view"]],
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=(-1.35, 1.35), xticks=[-1, -0.5, 0, 0.5, 1])
    shown = sorted(chosen["view"].unique())
    legend(ax, [Patch(color=colors[view]) for view in shown], shown)
    return ax


def suspect_rows(suspects: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the first 15 rows of the result of `mvframe.explain.suspect_rows`, in orange if under 0.5."""
    first = suspects.head(_MOST_BARS)
    ax = bars(ax, first["id"], first["trust"], "Trust", np.where(first["trust"] < 0.5, ORANGE, BLUE))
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
    ax = axes(ax)
    ax.plot(found.index, found.to_numpy(), color=BLUE, marker="o", markersize=3)
    ax.set(xlabel="Rank", ylabel="Share of queries that found their own id", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
