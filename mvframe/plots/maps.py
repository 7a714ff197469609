"""The samples one by one: as points on a map, or as the columns of a heat map."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.manifold import TSNE

from mvframe.compute.arrays import Array, Matrix, reciprocal
from mvframe.compute.rows import Rows
from mvframe.compute.threads import cores
from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import check_count, label_name, sample_points, sampled_rows
from mvframe.explain.views import gathered, marking_features
from mvframe.numerics import sample_rows
from mvframe.numerics.axes import compact_coordinates
from mvframe.parts.extras import require_extra
from mvframe.parts.spelling import mention
from mvframe.plots.drawing import (
    GREY,
    Key,
    axes,
    color_scale,
    colors_of,
    column_of,
    draw_points,
    legend,
    name_clusters,
    per_sample,
    plain,
    view_colors,
)
from mvframe.views import Views
from mvframe.views.obs import obs_column

_MOST_POINTS = 50_000  # more only cover each other
_MOST_SAMPLES = 1000  # a pixel each
_MOST_NAMED_ROWS, _MOST_NAMED_VALUES = 80, 8  # that can be read
_LIMIT = 2.5  # standard deviations; a wider range would wash out the usual values


def embedding(
    Z: Any, labels: Any = None, *, components: Sequence[int | str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the samples at two components.

    Parameters
    ----------
    Z : array or data frame with one row per sample
        An embedding. A frame's column names label the axes. A single column is spread out vertically. Above
        50,000 rows, a fixed random choice of that many is drawn.
    labels : one value per sample, optional
        Classes, clusters or measurements to colour by. Samples with None or NaN are grey. If ``Z`` and the
        labels both have ids they are matched by id, and otherwise by position.
    components : pair of int or str, optional
        The columns to draw, by position from 0 or by name. None takes the first two.
    ax : Axes, optional
        Where to draw.
    """
    if sparse.issparse(Z) or np.ndim(Z) not in (1, 2) or 0 in np.shape(Z):
        raise ValueError(f"Z must be one dense embedding, samples by components; its shape is {np.shape(Z)}.")
    frame = pd.DataFrame(Z if isinstance(Z, pd.DataFrame | pd.Series) else np.asarray(Z))
    chosen = range(min(frame.shape[1], 2)) if components is None else _positions(components, frame.columns)
    rows = sample_rows(len(frame), _MOST_POINTS)
    points = frame.iloc[rows, chosen].to_numpy(float)
    names = [plain(name) if isinstance(name, str) else f"Column {name}" for name in frame.columns[chosen]]
    if flat := len(chosen) == 1:
        points = np.column_stack([points, np.random.default_rng(1).random(len(rows))])
    ax = draw_points(points, per_sample(labels, frame.index), rows, ax)
    ax.set(xlabel=names[0], ylabel="Spread out at random" if flat else names[1])
    if flat:
        ax.set_yticks([])
    if len(rows) < len(frame):
        ax.set_title(f"{len(rows):,} of {len(frame):,} samples", fontsize="medium")
    return ax


def umap(model: Model, X: Any, color: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw a UMAP of all samples, from all components. It needs the ``umap`` extra.

    The last layout is kept, so that the same map in other colours comes at once.

    Parameters
    ----------
    model : fitted method
        Any. One that gives no components is mapped by the principal components of the joined views.
    X : views
        Samples in any form that the model takes.
    color : str, or one value per sample, optional
        A column of ``obs``, a feature such as "CD4" or "protein:CD4", or values. None takes the model's clusters.
    ax : Axes, optional
        Where to draw.
    """
    require_extra("umap", "umap")
    fit = Fit.of(model)
    views = fit.match(X)
    if len(views) < 5:
        raise ValueError(f"A UMAP needs at least 5 samples; got {len(views)}.")
    if color is None and label_name(fit):
        color = pd.Series(fit.labels(views), name=label_name(fit))
    labels, points = column_of(views, color), sample_points(fit, views).astype(np.float32)
    ax = draw_map(_umap_layout(points.tobytes(), len(points)), labels, np.arange(len(points)), ax)
    ax.set(xlabel="UMAP 1", ylabel="UMAP 2")
    return ax


def tissue(X: Any, color: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the samples where they lie, at the first two of their ``coordinates``.

    Parameters
    ----------
    X : Views
        Samples with coordinates.
    color : str, or one value per sample, optional
        A column of ``obs``, a feature, or values such as ``model.labels_``.
    ax : Axes, optional
        Where to draw.
    """
    if not isinstance(X, Views) or X.coordinates is None or X.coordinates.shape[1] < 2:
        raise ValueError(
            f"A tissue map needs two coordinates for each sample. Give {mention('coordinates')}."
        )
    ink = 20_000  # so that neighbours nearly touch
    ax = draw_points(X.coordinates[:, :2], column_of(X, color), np.arange(len(X)), ax, ink)
    ax.set(aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def view_tsne(
    model: Model,
    X: Any,
    view: str | int,
    labels: Any = None,
    *,
    after: bool = True,
    max_samples: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Draw a t-SNE map of one view, before or after the model has worked on it.

    Parameters
    ----------
    model : fitted method
        Any.
    X : views
        Samples in any form that the model takes.
    view : str or int
        The view's name or position.
    labels : str, or one value per sample, optional
        What to colour by: a column of ``obs``, a feature, or values.
    after : bool
        True maps the view's codes, and False its scaled features.
    max_samples : int
        With more samples, a fixed random choice is mapped.
    ax : Axes, optional
        Where to draw.
    """
    fit = Fit.of(model)
    views = fit.match(X)
    labels = column_of(views, labels)
    if view not in views.names and view not in range(len(views.names)):
        raise ValueError(f"There is no view {view!r}. The model has {views.names}.")
    position = views.names.index(view) if isinstance(view, str) else view
    if position not in fit.usable_views(views):
        raise ValueError(f"View {views.names[position]!r} is constant or absent, so there is nothing to map.")
    check_count("max_samples", max_samples)
    rows = sample_rows(views.present[:, position], len(sampled_rows(views, max_samples)))
    values = fit.codes(views[rows])[position] if after else fit.prepared(views[rows])[position].take()
    ax = draw_map(tsne_points(values), labels, rows, ax)
    ax.set_title(f"{plain(views.names[position])}: {'after' if after else 'before'}", fontsize="medium")
    return ax


def tsne_points(values: Matrix) -> Array:
    x = compact_coordinates(Rows.of(values), 50)
    x = np.pad(x, ((0, 0), (0, max(2 - x.shape[1], 0))))
    if len(x) < 4 or not np.ptp(x, axis=0).any():
        return x[:, :2]
    # Fewer and coarser steps than scikit-learn's defaults, which would take most of a report's time.
    tsne = TSNE(perplexity=min(30, (len(x) - 1) / 3), max_iter=350, angle=0.8, random_state=0)
    with cores(1):  # on so few points, t-SNE's threads mostly wait for each other
        return tsne.fit_transform(x / np.abs(x).max())


def draw_map(points: Array, labels: pd.Series | None, rows: Array, ax: Axes | None) -> Axes:
    """Points on axes whose units mean nothing."""
    ax = draw_points(points, labels, rows, ax)
    ax.set(xticks=[], yticks=[])
    return ax


@lru_cache(maxsize=1)
def _umap_layout(content: bytes, n: int) -> Array:
    points = np.frombuffer(content, np.float32).reshape(n, -1).copy()
    layout = require_extra("umap", "umap").UMAP(min(15, n - 1), random_state=0, n_jobs=1)
    return layout.fit_transform(points)


def _positions(components: Sequence[int | str], columns: pd.Index) -> list[int]:
    known: dict[int | str, int] = {place: place for place in range(len(columns))}
    known |= {name: place for place, name in enumerate(columns) if isinstance(name, str)}
    if np.shape(components) != (2,) or any(one not in known for one in components):
        raise ValueError(
            f"components must be two of the {len(columns)} columns, by name or by position from 0; got {components!r}."
        )
    return [known[one] for one in components]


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
    shades = cycle(["Greens", "Purples", "Oranges"])
    for values in columns:
        if scale := color_scale(values):
            scale.set_cmap(next(shades))
        strip, entries = colors_of(values, scale, n_used)
        if len(entries) > _MOST_NAMED_VALUES:
            entries = [(f"{values.nunique():,} values", "none")]
        n_used += 0 if scale else len(entries)
        strips.append(strip)
        key += [(values.name, None), *entries]
    return np.array([*strips, clusters]), key
