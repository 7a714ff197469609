"""The markers of the clusters, sample by sample, under tracks of what else is known."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from mvframe.compute.arrays import Array, reciprocal
from mvframe.estimator import Fit, Model
from mvframe.explain.features import gathered, marking_features
from mvframe.explain.inputs import check_count, label_name
from mvframe.numerics import sample_rows
from mvframe.plots.drawing import (
    GREY,
    Key,
    axes,
    color_scale,
    colors_of,
    legend,
    name_clusters,
    plain,
    view_colors,
)
from mvframe.views import Views
from mvframe.views.follow_up import obs_column

_MOST_SAMPLES = 1000  # a pixel each
_MOST_NAMED_ROWS = 80  # that can be read
_LIMIT = 2.5  # standard deviations; a wider range would wash out the usual values


def markers(
    model: Model, X: Any, *, top: int = 2, tracks: str | Sequence[str] = (), ax: Axes | None = None
) -> Axes:
    """Draw a heat map of the features that are highest in each cluster, with a column for each sample.

    Colours are z-scores of the features as the model scales them. A sample that lacks the view is grey.

    Parameters
    ----------
    model : fitted method
        One that clusters or classifies.
    X : views
        Samples in any form that the model takes. Above 1,000, a fixed random choice is drawn.
    top : int
        The most features for each cluster and view.
    tracks : str or list of str
        Columns of ``obs`` to show as coloured strips above the map.
    ax : Axes, optional
        Where to draw.
    """
    check_count("top", top)
    fit = Fit.of(model)
    views = fit.match(X)
    labels = fit.labels(views)
    found = marking_features(fit, views, labels, top, signed=True)
    return draw_markers(fit, views, labels, found, [tracks] if isinstance(tracks, str) else tracks, ax)


def draw_markers(
    fit: Fit, views: Views, labels: Array, found: pd.DataFrame, tracks: Sequence[str], ax: Axes | None
) -> Axes:
    """``found`` is from `marking_features`. Each feature is shown with the cluster that it marks best."""
    best = found.groupby("cluster")["correlation"].transform("max")
    found = found[found["correlation"] > np.maximum(best / 2, 0)]  # a view need not mark every cluster
    found = found.sort_values("correlation", ascending=False, kind="stable")
    found = found.drop_duplicates(["view", "position"]).sort_values("cluster", kind="stable")
    if found.empty:
        raise ValueError("There is nothing to draw: no feature is higher in one cluster than in the others.")
    rows, kind = sample_rows(len(views), _MOST_SAMPLES), label_name(fit) or "cluster"
    rows = rows[np.argsort(labels[rows], kind="stable")]
    strips, key = _tracks([obs_column(views.obs, name) for name in tracks], labels)

    ax, n, height = axes(ax), len(rows), max(len(found) / 30, 1)
    colormap, scores = colormaps["RdBu_r"].with_extremes(bad=GREY), _z_scores(fit, views, found, rows)
    extent = (0, n, len(found), 0)
    image = ax.imshow(scores, colormap, vmin=-_LIMIT, vmax=_LIMIT, extent=extent, interpolation="none")
    top = -0.3 - height * len(strips)
    ax.imshow(strips[:, rows], extent=(0, n, -0.3, top), interpolation="none")
    ax.set(aspect="auto", xlim=(0, n), ylim=(len(found), top))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)

    colors, named = view_colors(fit.view_names), found if len(found) <= _MOST_NAMED_ROWS else found[:0]
    names = [*tracks, kind, *(own if isinstance(own, str) else f"column {own}" for own in named["feature"])]
    heights = np.append(top + height * (np.arange(len(strips)) + 0.5), np.arange(len(named)) + 0.5)
    ax.set_yticks(heights, map(plain, names), fontsize="small")
    for label, view in zip(ax.get_yticklabels()[len(strips) :], named["view"], strict=True):
        label.set_color(tuple(colors[view]))
    ax.vlines(name_clusters(ax.xaxis, labels[rows]), top, len(found), color="white", linewidth=1.5)
    ax.set_xlabel(f"{n:,}{f' of {len(views):,}' if n < len(views) else ''} samples, by {kind}")
    key += [("View", None), *((view, colors[view]) for view in colors if view in set(found["view"]))]
    legend(ax, key, marker="s")
    corner = ax.inset_axes((1.03, 0, 0.18, 0.02))
    ax.figure.colorbar(image, corner, orientation="horizontal", label="z-score", ticks=[-2, 0, 2])
    return ax


def _z_scores(fit: Fit, views: Views, found: pd.DataFrame, rows: Array) -> Array:
    scores = np.full((len(found), len(rows)), np.nan)
    for view, scaled in fit.scaled(views).items():
        own, has = (found["view"] == views.names[view]).to_numpy(), views.present[rows, view]
        if own.any() and has.any():
            values = gathered(scaled, rows[has], found["position"].to_numpy()[own])
            scores[np.ix_(own, has)] = ((values - values.mean(axis=0)) * reciprocal(values.std(axis=0))).T
    return scores


def _tracks(columns: list[pd.Series], labels: Array) -> tuple[Array, Key]:
    """A strip of colours for each column and one for the clusters, and the columns' key. No two share colours."""
    clusters, used = colors_of(pd.Series(labels), None)
    strips, key, n_used = [], Key(), len(used)
    for values, shade in zip(columns, cycle(["Greens", "Purples", "Oranges"])):
        strip, entries = colors_of(values, scale := color_scale(values, shade), n_used)
        n_used += 0 if scale else len(entries)
        strips.append(strip)
        key += [(values.name, None), *entries]
    return np.array([*strips, clusters]), key
