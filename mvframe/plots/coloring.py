"""What samples are coloured by: lining it up with them, and turning it into colours and a key."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb
from matplotlib.lines import Line2D

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.explain.contrasts import gathered
from mvframe.explain.facts import as_text, is_amount
from mvframe.plots.drawing import BLUE, GREY, axes, legend, palette, plain
from mvframe.views import Views
from mvframe.views.conversion import is_default_index
from mvframe.views.wide import first_few

_MOST_LEGEND_ENTRIES = 18
_MOST_NUMBERED_CLASSES = 12


def per_sample(labels: Any, index: pd.Index) -> pd.Series | None:
    """One value for each sample: by id where both sides have ids, and otherwise by position."""
    if labels is None:
        return None
    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]
    if not isinstance(labels, pd.Series):
        values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)  # NaN must stay NaN
        if values.shape not in ((len(index),), (len(index), 1)):
            raise ValueError(
                f"labels must hold one label for each of the {len(index)} samples, not shape {values.shape}."
            )
        return pd.Series(values.ravel())
    if labels.index.equals(index) or is_default_index(index) or is_default_index(labels.index):
        if len(labels) != len(index):
            raise ValueError(
                f"labels must hold one label for each of the {len(index)} samples, not {len(labels)}."
            )
        return labels.reset_index(drop=True)
    if labels.index.has_duplicates or not index.isin(labels.index).any():
        cause = "repeat an id" if labels.index.has_duplicates else "share no id with the samples"
        raise ValueError(f"The labels {cause}. To match them by position, give labels.to_numpy().")
    return labels.reindex(index).reset_index(drop=True)


def column_of(views: Views, color: Any) -> pd.Series | None:
    """The values of a column of obs, of a feature ("CD4" or "protein:CD4"), or those given."""
    if not isinstance(color, str):
        return per_sample(color, views.index)
    if color in views.obs:
        return views.obs[color].reset_index(drop=True)
    places = [
        (view, position)
        for view, columns in enumerate(views.columns)
        for position, feature in enumerate(columns or ())
        if color in (feature, f"{views.names[view]}:{feature}")
    ]
    if not places:
        raise ValueError(
            f"{color!r} is no feature and no column of obs, which has {first_few(list(views.obs))}."
        )
    if len(holders := sorted({f"{views.names[view]}:{color}" for view, _ in places})) > 1:
        raise ValueError(f"Several views have the feature {color!r}. Choose among {first_few(holders)}.")
    view, position = places[0]
    values = gathered(Rows.of(views.arrays[view]), np.arange(len(views)), np.array([position]))[:, 0]
    feature = pd.Series(np.where(views.present[:, view], values, np.nan), name=color)
    feature.attrs["is_feature"] = True
    return feature


def needs_a_scale(values: pd.Series) -> bool:
    """Whether values are shown on a colour scale, and not as classes."""
    if values.attrs.get("is_feature"):
        return True
    return is_amount(values) and values.dtype.kind not in "mM" and values.nunique() > _MOST_NUMBERED_CLASSES


def scale_of(values: Array, colormap: str = "viridis") -> ScalarMappable:
    """A few extreme values would leave one colour for all the rest, so they share the ends."""
    low, high = np.nanpercentile(values, [1, 99])
    return ScalarMappable(Normalize(low, high if high > low else np.nanmax(values)), colormap)


def classes_of(labels: Any) -> tuple[Array, list[str]]:
    """Each sample's class as 0, 1, ..., with -1 where it is missing, and the sorted classes as text."""
    codes, classes = pd.factorize(labels, sort=True)
    return codes, [as_text(name) for name in classes]


def draw_points(
    points: Array, labels: pd.Series | None, rows: Array, ax: Axes | None, ink: float = 8000
) -> Axes:
    """Colours come from all ``labels``, so that a class keeps its colour whichever ``rows`` are drawn.

    ``ink`` is the area that the dots share.
    """
    ax = axes(ax)
    order = np.random.default_rng(0).permutation(len(rows))  # or the last class would cover the others
    colors = np.array([to_rgb(BLUE)])
    if labels is not None:
        order = order[
            np.argsort(labels.notna().to_numpy()[rows][order], kind="stable")
        ]  # grey goes underneath
        colors = (_on_a_scale if needs_a_scale(labels) else _as_classes)(ax, labels, rows[order])
    size = float(np.clip(ink / len(rows), 1.5, 24))
    x, y = points[order].T
    ax.scatter(x, y, c=colors, s=size, alpha=0.8, linewidths=0, rasterized=len(rows) > 200)
    return ax


def _on_a_scale(ax: Axes, labels: pd.Series, rows: Array) -> Array:
    values = labels.to_numpy(float, na_value=np.nan)
    scale = scale_of(values)
    ax.figure.colorbar(scale, ax=ax, label=_title(labels) or "", shrink=0.7, extend="both")
    return np.where(np.isnan(values[rows, None]), to_rgb(GREY), scale.to_rgba(values[rows])[:, :3])


def _as_classes(ax: Axes, labels: pd.Series, rows: Array) -> Array:
    codes, classes = classes_of(labels)
    key = np.vstack([palette(len(classes)), to_rgb(GREY)])  # the code -1 takes the last
    shown = len(classes) if len(classes) <= _MOST_LEGEND_ENTRIES else 10
    entries: list[tuple[str, Any]] = list(zip(classes[:shown], key, strict=False))
    if shown < len(classes):
        entries.append((f"and {len(classes) - shown:,} more", "none"))
    if (codes < 0).any():
        entries.append(("no label", GREY))
    dots = [Line2D([], [], marker="o", linestyle="", color=color) for _, color in entries]
    legend(ax, dots, [name for name, _ in entries], _title(labels))
    return key[codes[rows]]


def _title(labels: pd.Series) -> str | None:
    return plain(labels.name) if isinstance(labels.name, str) else None
