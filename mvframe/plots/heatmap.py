"""The markers of the clusters, sample by sample, under tracks of what else is known."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from mvframe.compute.arrays import Array, reciprocal
from mvframe.estimator import Fit, Model
from mvframe.explain.features import gathered, marking_features
from mvframe.explain.inputs import check_count, label_name
from mvframe.numerics import sample_rows
from mvframe.plots.drawing import (
    axes,
    classes_of,
    legend,
    needs_a_scale,
    palette,
    plain,
    scale_of,
    view_colors,
)
from mvframe.views import Views
from mvframe.views.follow_up import obs_column

_MOST_SAMPLES = 1000  # a pixel each
_MOST_NAMED_ROWS, _MOST_NAMED_CLUSTERS, _MOST_NAMED_VALUES = 80, 20, 8  # that can be read
_LIMIT = 2.5  # standard deviations; a wider range would wash out the usual values
_UNKNOWN = to_rgb("white")
_TRACK_SCALES = ["Greens", "Purples", "Oranges"]

Key = list[tuple[str, Any]]  # the texts and colours of a legend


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
        raise ValueError(
            "No feature is higher in one cluster than in the others, so there is nothing to draw."
        )
    codes, clusters = classes_of(labels)
    rows = sample_rows(len(views), _MOST_SAMPLES)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    strips, key = _tracks(views, tracks, rows)
    strips.append(palette(len(clusters))[codes[rows]])

    ax, n, height = axes(ax), len(rows), max(len(found) / 30, 1)
    colormap = colormaps["RdBu_r"].with_extremes(bad="#d9d9d9")
    scores = _z_scores(fit, views, found, rows)
    image = ax.imshow(
        scores, colormap, vmin=-_LIMIT, vmax=_LIMIT, extent=(0, n, len(found), 0), interpolation="none"
    )
    top = -0.3 - height * len(strips)
    ax.imshow(np.array(strips), extent=(0, n, -0.3, top), interpolation="none")
    ax.set(aspect="auto", xlim=(0, n), ylim=(len(found), top))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)

    kind = label_name(fit) or "cluster"
    colors = view_colors(fit.view_names)
    _name_rows(ax, [*tracks, kind], top + height * (np.arange(len(strips)) + 0.5), found, colors)
    _name_clusters(ax, clusters, np.bincount(codes[rows], minlength=len(clusters)))
    ax.set_xlabel(f"{n:,}{f' of {len(views):,}' if n < len(views) else ''} samples, by {kind}")
    key += [
        ("View", "none"),
        *((name, color) for name, color in colors.items() if name in set(found["view"])),
    ]
    legend(ax, [Patch(color=color) for _, color in key], [text for text, _ in key])
    for text, (_, color) in zip(ax.get_legend().get_texts(), key, strict=True):  # type: ignore[union-attr]
        text.set_fontweight("bold" if isinstance(color, str) else "normal")  # a heading has the colour "none"
    ax.figure.colorbar(
        image,
        ax.inset_axes((1.03, 0, 0.18, 0.02)),
        orientation="horizontal",
        label="z-score",
        ticks=[-2, 0, 2],
    )
    return ax


def _z_scores(fit: Fit, views: Views, found: pd.DataFrame, rows: Array) -> Array:
    scores = np.full((len(found), len(rows)), np.nan)
    for view, scaled in fit.scaled(views).items():
        own, has = (found["view"] == views.names[view]).to_numpy(), views.present[rows, view]
        if own.any() and has.any():
            values = gathered(scaled, rows[has], found["position"].to_numpy()[own])
            scores[np.ix_(own, has)] = ((values - values.mean(axis=0)) * reciprocal(values.std(axis=0))).T
    return scores


def _tracks(views: Views, names: Sequence[str], rows: Array) -> tuple[list[Array], Key]:
    """A strip of colours for each column of obs, and their key. No two tracks share colours, while they last."""
    strips, key, n_scales, n_classes = [], [], 0, 0
    entries: Key
    swatches = np.vstack([colormaps[name](np.arange(8))[:, :3] for name in ("Set2", "Accent", "Set1")])
    for name in names:
        values = obs_column(views.obs, name)
        if needs_a_scale(values):
            numbers = values.to_numpy(float, na_value=np.nan)
            scale = scale_of(numbers, _TRACK_SCALES[n_scales % len(_TRACK_SCALES)])
            strips.append(
                np.where(np.isnan(numbers[rows, None]), _UNKNOWN, scale.to_rgba(numbers[rows])[:, :3])
            )
            low, high = scale.get_clim()
            ends = scale.to_rgba(np.array([low, high]))
            entries = [(f"{low:.3g} or less", ends[0]), (f"{high:.3g} or more", ends[1])]
            n_scales += 1
        else:
            codes, classes = classes_of(values)
            is_named = len(classes) <= _MOST_NAMED_VALUES
            colors = (
                np.roll(swatches, -n_classes, axis=0)[: len(classes)] if is_named else palette(len(classes))
            )
            strips.append(np.vstack([colors, _UNKNOWN])[codes[rows]])
            entries = (
                list(zip(classes, colors, strict=True))
                if is_named
                else [(f"{len(classes)} values", _UNKNOWN)]
            )
            n_classes += len(classes) * is_named
        key += [(name, "none"), *entries]
    return strips, key


def _name_rows(
    ax: Axes, tracks: list[str], heights: Array, found: pd.DataFrame, colors: dict[str, Any]
) -> None:
    named = found if len(found) <= _MOST_NAMED_ROWS else found[:0]
    features = [name if isinstance(name, str) else f"column {name}" for name in named["feature"]]
    ax.set_yticks([*heights, *np.arange(len(named)) + 0.5], map(plain, tracks + features), fontsize="small")
    for label, view in zip(ax.get_yticklabels()[len(tracks) :], named["view"], strict=True):
        label.set_color(colors[view])


def _name_clusters(ax: Axes, clusters: list[str], sizes: Array) -> None:
    if len(clusters) > _MOST_NAMED_CLUSTERS:
        ax.set_xticks([])
        return
    ends = np.cumsum(sizes)
    ax.set_xticks(ends - sizes / 2, map(plain, clusters), rotation=90 if max(map(len, clusters)) > 3 else 0)
    for end in ends[:-1]:
        ax.axvline(end, color="white", linewidth=1.5)
