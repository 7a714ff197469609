"""What all plots share: axes, colours and their keys, and names that stay text."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, hsv_to_rgb, to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit
from mvframe.explain.features import gathered
from mvframe.explain.inputs import as_text, is_amount, may_be_codes
from mvframe.views import Views
from mvframe.views.conversion import is_default_index
from mvframe.views.schema import first_few

T = TypeVar("T")

BLUE, ORANGE, GREY = "#1f77b4", "#e8710a", "#b8b8b8"
_VIEW_COLORS = ["#332288", "#2a8f7f", "#cc6677", "#999933", "#aa4499", "#3d94c6", "#882255", "#117733"]
_LONGEST_NAME, _MOST_TICKS, _MOST_LEGEND_ENTRIES = 30, 40, 18  # that fit a figure of ordinary size


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here: importing it picks a backend

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def save_panels(panels: Sequence[Callable[..., Any]], path: Path, inches: tuple[float, float]) -> None:
    """Draw one picture of this size for each function, two abreast. Each takes ``ax``."""
    columns, rows = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure((inches[0] * columns, inches[1] * rows), layout="constrained")
    for place, draw in enumerate(panels, start=1):
        draw(ax=figure.add_subplot(rows, columns, place))
    figure.savefig(path, dpi=150)


def required(found: T | None, fit: Fit, what: str) -> T:
    """A finding that a plot needs."""
    if found is None:
        raise ValueError(f"This {fit.name} has no {what} to plot.")
    return found


def plain(name: object) -> str:
    """A user's name as one short line that Matplotlib will not read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > _LONGEST_NAME:  # ids often differ only at their ends
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    return text.replace("$", r"\$")


def palette(count: int) -> Array:
    """``count`` different RGB colours, none of them the grey that stands for "unknown"."""
    pairs = colormaps["tab20"](np.delete(np.arange(20), [14, 15]))[:, :3]
    if count <= len(pairs):
        return np.vstack([pairs[::2], pairs[1::2]])[:count]
    steps = np.arange(count)
    hues = steps * 0.618034 % 1  # the golden ratio keeps consecutive hues apart
    return hsv_to_rgb(np.column_stack([hues, 0.9 - 0.4 * (steps % 2), 0.95 - 0.17 * (steps % 3)]))


def view_colors(names: Sequence[str]) -> dict[str, Array]:
    """Each view's colour, from its place among all the model's views. They are not the colours of classes."""
    few = len(names) <= len(_VIEW_COLORS)
    return dict(zip(names, to_rgba_array(_VIEW_COLORS)[:, :3] if few else palette(len(names)), strict=False))


def ticks(names: Sequence[object]) -> tuple[range, list[str]]:
    """The positions and texts of as many of these names as an axis can hold."""
    positions = range(0, len(names), max(-(-len(names) // _MOST_TICKS), 1))
    return positions, [plain(names[position]) for position in positions]


def bars(ax: Axes | None, names: Iterable[object], values: Any, xlabel: str, color: Any = BLUE) -> Axes:
    """Horizontal bars from the top down, with their names and values."""
    ax, values = axes(ax), np.asarray(values, float)
    drawn = ax.barh(np.arange(len(values)), values, color=color, height=0.7)
    if len(values) <= _MOST_TICKS:
        ax.bar_label(drawn, fmt="%.2f", padding=3, fontsize="small")
    ax.set_yticks(*ticks(list(names)))
    ax.set(xlabel=xlabel, ylim=(max(len(values), 1) - 0.4, -0.6))
    ax.margins(x=0.15)
    return ax


def legend(
    ax: Axes, handles: Sequence[Any], names: Iterable[object], title: str | None = None, low: bool = False
) -> None:
    """A legend beside the axes, where it hides no data."""
    box = ax.legend(
        handles,
        [" "] * len(handles),
        loc="lower left" if low else "upper left",
        bbox_to_anchor=(1, 0 if low else 1),
        frameon=False,
        fontsize="small",
        title=title,
        title_fontsize="small",
        alignment="left",
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(plain(name))  # `legend` itself may drop a name that starts with an underscore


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
    is_measured = is_amount(values) and values.dtype.kind not in "mM" and not may_be_codes(values)
    return is_measured and values.nunique() > 12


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
