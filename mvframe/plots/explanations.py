"""The data frames of `mvframe.explain`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mvframe.compute.arrays import Array
from mvframe.plots.drawing import BLUE, GREY, ORANGE, axes, bars, legend, plain, ticks, view_colors

_MOST_BARS = 15
_MOST_ANNOTATED_VIEWS = 10


def variance_explained(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the first 15 rows of the result of `mvframe.explain.variance_explained`, with a bar for each view.

    For other components, select their rows, as in ``shares.loc[[2, 5]]``.
    """
    ax, shown, colors = (
        axes(ax),
        shares.head(_MOST_BARS).dropna(axis=1, how="all"),
        _colors(shares, shares.columns),
    )
    width = 0.8 / shown.shape[1]
    groups = [
        ax.bar(np.arange(len(shown)) - 0.4 + (place + 0.5) * width, shown[view], width, color=colors[view])
        for place, view in enumerate(shown.columns)
    ]
    legend(ax, groups, shown.columns)
    ax.set_ylabel("Variance explained")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _name_components(ax, shown)
    return ax


def view_shares(shares: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `mvframe.explain.view_shares` as one stacked bar for each component."""
    ax, starts, colors = axes(ax), shares.cumsum(axis=1) - shares, _colors(shares, shares.columns)
    stacks = [
        ax.bar(np.arange(len(shares)), shares[view], bottom=starts[view], color=colors[view])
        for view in shares.columns
    ]
    legend(ax, stacks, shares.columns)
    ax.set(ylabel="Share", ylim=(0, 1))
    _name_components(ax, shares)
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
    chosen = table[table[kind] == which].head(_MOST_BARS)
    colors = _colors(table, table["view"])
    ax = bars(
        ax,
        chosen["feature"],
        chosen["correlation"],
        f"Correlation with {plain(names.get(which, f'{kind} {which}'))}",
        [colors[view] for view in chosen["view"]],
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlim=(-1.35, 1.35), xticks=[-1, -0.5, 0, 0.5, 1])
    shown = [view for view in colors if view in set(chosen["view"])]
    legend(ax, [Patch(color=tuple(colors[view])) for view in shown], shown)
    return ax


def suspect_rows(suspects: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the first 15 rows of the result of `mvframe.explain.suspect_rows`, coloured by view."""
    first, colors = suspects.head(_MOST_BARS), _colors(suspects, suspects["view"])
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
    ax = axes(ax)
    ax.plot(found.index, found.to_numpy(), color=BLUE, marker="o", markersize=3)
    ax.set(xlabel="Rank", ylabel="Share of queries that found their own id", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def _colors(table: pd.DataFrame, views: Iterable[str]) -> dict[str, Array]:
    """A table from `mvframe.explain` knows all the model's views, also when it lists only some."""
    return view_colors(list(dict.fromkeys([*table.attrs.get("views", ()), *views])))


def _name_components(ax: Axes, table: pd.DataFrame) -> None:
    names = table.attrs.get("components", {})
    positions, texts = ticks([names.get(number, number) for number in table.index])
    step = -(-len(positions) // _MOST_BARS)
    ax.set_xticks(positions[::step], texts[::step], rotation=45, ha="right", rotation_mode="anchor")
    ax.set_xlabel("Component")
