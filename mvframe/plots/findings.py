"""The tables of tests: of features, of gene sets and of pairs."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from mvframe.plots.drawing import BLUE, GREY, ORANGE, axes, bars, heat_map, legend, plain

_LEVEL = 0.05  # the false discovery rate under which a row counts as found
_MOST_NAMED = 15  # along one axis, so that the names can be read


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
    ax, dots = axes(ax), np.where(q.reindex_like(r) < _LEVEL, "•", "")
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
