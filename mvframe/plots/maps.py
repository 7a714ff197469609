"""Samples as points."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from scipy import sparse
from sklearn.manifold import TSNE

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.compute.threads import cores
from mvframe.estimator import Fit, Model
from mvframe.explain.sampling import check_count, sampled_rows, some_rows
from mvframe.numerics.axes import compact_coordinates
from mvframe.plots.drawing import BLUE, GREY, axes, legend, palette, plain
from mvframe.views import Views
from mvframe.views.labels import aligned_labels

_MOST_POINTS = 50_000
_MOST_LEGEND_ENTRIES = 18
_TSNE_WIDTH = 50


def embedding(Z: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the samples at their first two components.

    Parameters
    ----------
    Z : array with one row per sample
        An embedding. A single column is spread out vertically. Above 50,000 rows, a fixed random choice of
        that many is drawn.
    labels : array of one value per sample, optional
        Classes or clusters to colour by, as numbers or text. Samples with None or NaN are grey.
    ax : Axes, optional
        Where to draw.
    """
    Z = Z if sparse.issparse(Z) else np.asarray(Z)
    Z = Z[:, None] if Z.ndim == 1 else Z
    if sparse.issparse(Z) or Z.ndim != 2 or 0 in Z.shape:
        raise ValueError(f"Z must be one dense embedding, samples by components, but has shape {Z.shape}.")
    rows = some_rows(len(Z), _MOST_POINTS)
    points, flat = Z[rows, :2], Z.shape[1] == 1
    if flat:
        points = np.column_stack([points, np.random.default_rng(1).random(len(rows))])
    ax = _draw_points(points, _per_sample(labels, len(Z)), rows, ax)
    ax.set(xlabel="Component 1", ylabel="Spread out at random" if flat else "Component 2")
    if flat:
        ax.set_yticks([])
    if len(rows) < len(Z):
        ax.set_title(f"{len(rows):,} of {len(Z):,} samples", fontsize="medium")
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
    labels : array of one value per sample, optional
        Classes or clusters to colour by.
    after : bool
        True maps the view's codes, and False its scaled features.
    max_samples : int
        With more samples, a fixed random choice is mapped.
    ax : Axes, optional
        Where to draw.
    """
    fit = Fit.of(model)
    views = fit.match(X)
    labels = _per_sample(
        aligned_labels(labels, views) if isinstance(labels, pd.Series) else labels, len(views)
    )
    if view not in views.names and view not in range(len(views.names)):
        raise ValueError(f"There is no view {view!r}. The model has {views.names}.")
    position = views.names.index(view) if isinstance(view, str) else view
    if position not in fit.usable_views(views):
        raise ValueError(f"View {views.names[position]!r} is constant or absent, so there is nothing to map.")
    check_count("max_samples", max_samples)
    values, rows = view_values(fit, views, position, after, max_samples)
    ax = draw_tsne(tsne_points(values), labels, rows, ax)
    ax.set_title(f"{plain(views.names[position])}: {'after' if after else 'before'}", fontsize="medium")
    return ax


def view_values(fit: Fit, views: Views, view: int, after: bool, limit: int) -> tuple[Matrix, Array]:
    """The codes or the scaled features of some samples that have the view, and which rows they are."""
    rows = np.flatnonzero(views.present[:, view])
    rows = rows[some_rows(len(rows), len(sampled_rows(views, limit)))]
    sample = views[rows]
    return fit.codes(sample)[view] if after else fit.prepared(sample)[view].take(), rows


def tsne_points(values: Matrix) -> Array:
    x = compact_coordinates(Rows.of(values), _TSNE_WIDTH)
    x = np.pad(x, ((0, 0), (0, max(2 - x.shape[1], 0))))
    if len(x) < 4 or not np.ptp(x, axis=0).any():
        return x[:, :2]
    # Fewer and coarser steps than scikit-learn's defaults: a report holds a dozen of these maps.
    tsne = TSNE(perplexity=min(30, (len(x) - 1) / 3), max_iter=350, angle=0.8, random_state=0)
    with cores(1):  # on so few points, t-SNE's threads mostly wait for each other
        return tsne.fit_transform(x / np.abs(x).max())


def draw_tsne(points: Array, labels: Array | None, rows: Array, ax: Axes | None) -> Axes:
    ax = _draw_points(points, labels, rows, ax)
    ax.set(xticks=[], yticks=[])
    return ax


def _draw_points(points: Array, labels: Array | None, rows: Array, ax: Axes | None) -> Axes:
    """Colours come from all ``labels``, so that a class keeps its colour whichever ``rows`` are drawn."""
    ax = axes(ax)
    order = np.random.default_rng(0).permutation(len(rows))  # or the last class would cover the others
    colors = np.array([to_rgb(BLUE)])
    if labels is not None:
        codes, classes = classes_of(labels)
        key = np.vstack([palette(len(classes)), to_rgb(GREY)])  # the code -1 takes the last
        order = order[np.argsort(codes[rows][order] >= 0, kind="stable")]  # grey goes underneath
        colors = key[codes[rows][order]]
        _legend(ax, classes, key, bool((codes < 0).any()))
    size = float(np.clip(8000 / len(rows), 1.5, 24))
    x, y = points[order].T
    ax.scatter(x, y, c=colors, s=size, alpha=0.8, linewidths=0, rasterized=len(rows) > 200)
    return ax


def classes_of(labels: Array) -> tuple[Array, list[str]]:
    """Each sample's class as 0, 1, ..., with -1 where it is missing, and the sorted classes as text."""
    codes, classes = pd.factorize(labels, sort=True)
    return codes, [str(name).removesuffix(".0") if isinstance(name, float) else str(name) for name in classes]


def _per_sample(labels: Any, n: int) -> Array | None:
    if labels is None:
        return None
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)  # NaN must stay NaN
    if values.shape not in ((n,), (n, 1)):
        raise ValueError(f"labels must hold one label for each of the {n} samples, not shape {values.shape}.")
    return values.ravel()


def _legend(ax: Axes, classes: list[str], key: Array, some_missing: bool) -> None:
    shown = len(classes) if len(classes) <= _MOST_LEGEND_ENTRIES else 10
    entries: list[tuple[str, Any]] = list(zip(classes[:shown], key, strict=False))
    if shown < len(classes):
        entries.append((f"and {len(classes) - shown:,} more", "none"))
    if some_missing:
        entries.append(("no label", GREY))
    dots = [Line2D([], [], marker="o", linestyle="", color=color) for _, color in entries]
    legend(ax, dots, [name for name, _ in entries])
