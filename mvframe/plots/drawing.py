"""What all plots share: axes, colours, and names that stay text."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array

from mvframe.compute.arrays import Array
from mvframe.estimator import Fit

T = TypeVar("T")

BLUE, ORANGE, GREY = "#1f77b4", "#e8710a", "#b8b8b8"
_VIEW_COLORS = ["#332288", "#2a8f7f", "#cc6677", "#999933", "#aa4499", "#3d94c6", "#882255", "#117733"]
_LONGEST_NAME = 30
_MOST_TICKS = 40


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here: importing it picks a backend

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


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


def legend(ax: Axes, handles: Sequence[Any], names: Iterable[object], title: str | None = None) -> None:
    """A legend beside the axes, where it hides no data."""
    box = ax.legend(
        handles,
        [" "] * len(handles),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title=title,
        title_fontsize="small",
        alignment="left",
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(plain(name))  # `legend` itself may drop a name that starts with an underscore
