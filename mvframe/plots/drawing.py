"""What all plots share: axes, colours and their keys, and names that stay text."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, hsv_to_rgb, to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit
from mvframe.explain.inputs import is_amount, may_be_codes
from mvframe.explain.views import gathered
from mvframe.parts.spelling import first_few
from mvframe.views import Views
from mvframe.views.conversion import is_default_index
from mvframe.views.obs import as_text

T = TypeVar("T")
Key = list[tuple[object, Any]]  # the texts and colours of a legend

BLUE, ORANGE, GREY = "#1f77b4", "#e8710a", "#b8b8b8"
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
_VIEW_COLORS = ["#332288", "#2a8f7f", "#cc6677", "#999933", "#aa4499", "#3d94c6", "#882255", "#117733"]
_LONGEST_NAME, _MOST_TICKS, _MOST_LEGEND_ENTRIES = 30, 40, 18  # that fit a figure of ordinary size
_MOST_NAMED_CLUSTERS = 20  # whose names can be read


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


def plain(name: object, longest: int = _LONGEST_NAME) -> str:
    """A user's name as one short line that Matplotlib will not read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > longest:  # ids often differ only at their ends
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def palette(count: int) -> Array:
    """``count`` different RGB colours, none of them the grey that stands for "unknown"."""
    pairs = colormaps["tab20"](np.delete(np.arange(20), [14, 15]))[:, :3]
    if count <= len(pairs):
        return np.vstack([pairs[::2], pairs[1::2]])[:count]
    steps = np.arange(count)
    hues = steps * 0.618034 % 1  # the golden ratio keeps consecutive hues apart
    return hsv_to_rgb(np.column_stack([hues, 0.9 - 0.4 * (steps % 2), 0.95 - 0.17 * (steps % 3)]))


def view_colors(names: Iterable[str]) -> dict[str, Array]:
    """Each view's colour, from its place among all the model's views. They are not the colours of classes."""
    names = list(dict.fromkeys(names))
    few = len(names) <= len(_VIEW_COLORS)
    return dict(zip(names, to_rgba_array(_VIEW_COLORS)[:, :3] if few else palette(len(names)), strict=False))


def ticks(names: Sequence[object]) -> tuple[range, list[str]]:
    """The positions and texts of as many of these names as an axis can hold."""
    positions = range(0, len(names), max(-(-len(names) // _MOST_TICKS), 1))
    return positions, [plain(names[position]) for position in positions]


def name_clusters(axis: Axis, labels: Array) -> Array:
    """Name the clusters along an axis of samples in their order, if the names can be read. Returns the borders."""
    codes, names = classes_of(labels)
    sizes = np.bincount(codes) if len(names) <= _MOST_NAMED_CLUSTERS else np.zeros(0)
    turn = 90 if axis.axes.xaxis is axis and max(map(len, names)) > 3 else 0
    axis.set_ticks(sizes.cumsum() - sizes / 2, map(plain, names[: len(sizes)]), rotation=turn)
    return sizes.cumsum()[:-1]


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


def line(ax: Axes | None, x: Any, y: Any, color: Any = BLUE, marker: str = "o") -> Axes:
    """A curve through its points."""
    ax = axes(ax)
    ax.plot(x, y, color=color, marker=marker, markersize=3)
    if np.asarray(x).dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def heat_map(
    ax: Axes, shades: pd.DataFrame, texts: Any = None, cmap: Any = "Blues", low: int = 0
) -> AxesImage:
    """Cells from ``low`` to 1, under the names of their rows and columns, and with any ``texts`` in them."""
    image = ax.imshow(shades, cmap, vmin=low, vmax=1, aspect="auto", interpolation="nearest")
    positions, names = ticks(shades.columns)
    ax.set_xticks(positions, names, **SLANTED if max(map(len, names)) > 3 else {})
    ax.set_yticks(*ticks(shades.index))
    ax.spines[:].set_visible(False)
    for (row, column), text in () if texts is None else np.ndenumerate(texts):
        if text:
            color = "white" if abs(shades.iat[row, column]) > 0.6 else "black"
            ax.text(column, row, text, color=color, ha="center", va="center", fontsize="small")
    return image


def legend(ax: Axes, key: Iterable[tuple[object, Any]], title: str | None = None, marker: Any = "o") -> None:
    """Names and their colours beside the axes, where they hide no data. A name of the colour None is a heading."""
    names, colors = zip(*key, strict=True)
    shapes = zip(colors, cycle(marker))
    dots = [
        Line2D([], [], ls="", marker=shape, color="none" if own is None else own) for own, shape in shapes
    ]
    style: dict[str, Any] = {
        "frameon": False,
        "fontsize": "small",
        "title_fontsize": "small",
        "alignment": "left",
    }
    box = ax.legend(dots, [" "] * len(dots), loc="upper left", bbox_to_anchor=(1, 1), title=title, **style)
    for text, name, color in zip(box.get_texts(), names, colors, strict=True):
        # `legend` itself may drop a name that starts with an underscore.
        text.set(text=plain(name), fontweight="bold" if color is None else "normal")


def per_sample(labels: Any, index: pd.Index) -> pd.Series | None:
    """One value for each sample: by id where both sides have ids, and otherwise by position."""
    if labels is None:
        return None
    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]
    by_id = isinstance(labels, pd.Series) and not (is_default_index(index) or is_default_index(labels.index))
    if not by_id or labels.index.equals(index):
        # NaN must stay NaN.
        labels = np.asarray(labels, object) if isinstance(labels, list | tuple) else labels
        if (shape := np.shape(labels)) not in ((len(index),), (len(index), 1)):
            raise ValueError(f"labels must hold one label for each of the {len(index)} samples, not {shape}.")
        return pd.Series(np.ravel(labels) if len(shape) > 1 else labels).reset_index(drop=True)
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
        raise ValueError(f"{color!r} is no feature and no column of obs ({first_few(list(views.obs))}).")
    if len(holders := sorted({f"{views.names[view]}:{color}" for view, _ in places})) > 1:
        raise ValueError(f"Several views have the feature {color!r}. Choose among {first_few(holders)}.")
    view, position = places[0]
    values = gathered(Rows.of(views.arrays[view]), np.arange(len(views)), np.array([position]))[:, 0]
    feature = pd.Series(np.where(views.present[:, view], values, np.nan), name=color)
    feature.attrs["is_feature"] = True
    return feature


def color_scale(values: pd.Series) -> ScalarMappable | None:
    """None for values that are shown as classes. A few extremes share the ends, or the rest would have one colour."""
    is_measured = is_amount(values) and values.dtype.kind not in "mM" and not may_be_codes(values)
    if not (values.attrs.get("is_feature") or (is_measured and values.nunique() > 12)):
        return None
    low, high, highest = np.nanpercentile(values.to_numpy(float, na_value=np.nan), [1, 99, 100])
    return ScalarMappable(Normalize(low, high if high > low else highest), "viridis")


def colors_of(values: pd.Series, scale: ScalarMappable | None, first: int = 0) -> tuple[Array, Key]:
    """Each sample's colour and their key: on the ``scale``, or as classes from the palette's ``first`` colour on."""
    if scale:
        numbers, (low, high) = values.to_numpy(float, na_value=np.nan), scale.get_clim()
        colors = np.where(np.isnan(numbers[:, None]), to_rgb(GREY), scale.to_rgba(numbers)[:, :3])
        ends = scale.to_rgba(np.array([low, high]))
        return colors, [(f"{low:.3g} or less", ends[0]), (f"{high:.3g} or more", ends[1])]
    codes, classes = classes_of(values)
    colors = np.vstack([palette(first + len(classes))[first:], to_rgb(GREY)])  # the code -1 takes the last
    key: Key = list(zip(classes, colors, strict=False))
    if len(key) > _MOST_LEGEND_ENTRIES:
        key[10:] = [(f"and {len(key) - 10:,} more", "none")]
    return colors[codes], key + [("no label", GREY)] * bool(np.any(codes < 0))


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
        order = order[np.argsort(labels.notna().to_numpy()[rows][order], kind="stable")]  # grey goes beneath
        scale, title = color_scale(labels), plain(labels.name) if isinstance(labels.name, str) else None
        colors, key = colors_of(labels, scale)
        colors = colors[rows[order]]
        if scale:
            ax.figure.colorbar(scale, ax=ax, label=title or "", shrink=0.7, extend="both")
        else:
            legend(ax, key, title)
    size = float(np.clip(ink / len(rows), 1.5, 24))
    x, y = points[order].T
    ax.scatter(x, y, c=colors, s=size, alpha=0.8, linewidths=0, rasterized=len(rows) > 200)
    return ax
