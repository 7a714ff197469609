"""How a result compares with what is known: survival, and true classes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mvframe.explain import Survival
from mvframe.explain.facts import as_text
from mvframe.plots.coloring import per_sample
from mvframe.plots.drawing import axes, legend, palette, plain, ticks

_MOST_DETAILED_CURVES = 8
_MOST_ANNOTATED_CLASSES = 20


def survival(result: Survival, *, ax: Axes | None = None) -> Axes:
    """Draw the Kaplan-Meier curves of `mvframe.explain.survival`, with a tick where a sample was last seen.

    Up to eight clusters also get their 95% bands, and the numbers still at risk.
    """
    ax, curves = axes(ax), dict(list(result.curves.groupby("cluster")))
    is_detailed, end = len(curves) <= _MOST_DETAILED_CURVES, result.curves["time"].max()
    times = [time for time in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end) if 0 <= time <= end]
    lines = []
    for place, (curve, color) in enumerate(zip(curves.values(), palette(len(curves)), strict=True)):
        lines += ax.step(curve["time"], curve["survival"], where="post", color=color, linewidth=1.6)
        left = curve[curve["censored"] > 0]
        ax.plot(left["time"], left["survival"], "|", color=color, markersize=4, markeredgewidth=0.6)
        if is_detailed:
            ax.fill_between(
                curve["time"], curve["lower"], curve["upper"], step="post", color=color, alpha=0.12, lw=0
            )
            for time in times:
                at_risk = curve["at_risk"][curve["time"] >= time].to_numpy().max(initial=0)
                _write_below(ax, f"{at_risk:,}", time, place + 1, color=color, ha="center")
    if is_detailed:
        _write_below(ax, "At risk", 0, 0, ha="center")
    ax.set(
        xlabel=plain(result.time),
        ylabel="Still without the event",
        xticks=times,
        xlim=(0, None),
        ylim=(0, 1.02),
    )
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if not np.isnan(result.p):
        ax.set_title(f"Log-rank p = {result.p:.2g}", fontsize="medium")
    legend(ax, lines, curves, "cluster")
    return ax


def confusion(true: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many samples of each true class went to each predicted class or cluster.

    Darker cells hold a larger share of their row. Two series with ids are matched by id, and samples that lack
    either value are left out.
    """
    counts = confusion_counts(true, predicted)
    ax, shares = axes(ax), counts.div(counts.sum(axis=1), axis=0).to_numpy()
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest", aspect="auto")
    is_short = max(map(len, counts.columns)) <= 3
    slant: dict[str, Any] = {} if is_short else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(*ticks(counts.columns), **slant)
    ax.set_yticks(*ticks(counts.index))
    ax.set(xlabel=plain(counts.columns.name), ylabel=plain(counts.index.name))
    ax.spines[:].set_visible(False)
    if max(counts.shape) <= _MOST_ANNOTATED_CLASSES:
        for row, column in np.argwhere(shares):
            color = "white" if shares[row, column] > 0.6 else "black"
            ax.text(
                column,
                row,
                f"{counts.iat[row, column]:,}",
                color=color,
                ha="center",
                va="center",
                size="small",
            )
    return ax


def confusion_counts(true: Any, predicted: Any) -> pd.DataFrame:
    """True classes by predicted ones, as text. If they are the same classes, the diagonal holds the right ones."""
    index = true.index if isinstance(true, pd.Series) else pd.RangeIndex(len(true))
    pairs = pd.DataFrame(
        {"True": per_sample(true, index), "Predicted": per_sample(predicted, index)}
    ).dropna()
    if pairs.empty:
        raise ValueError("No sample has both a true and a predicted class.")
    counts = pd.crosstab(pairs["True"], pairs["Predicted"]).rename(index=as_text, columns=as_text)
    if set(counts.columns) <= set(counts.index):
        counts = counts.reindex(columns=counts.index.rename("Predicted"), fill_value=0)
    titles = [own.name if isinstance(own, pd.Series) else None for own in (true, predicted)]
    return (
        counts
        if None in titles or titles[0] == titles[1]
        else counts.rename_axis(index=titles[0], columns=titles[1])
    )


def _write_below(ax: Axes, text: str, time: float, line: int, **style: Any) -> None:
    offset = (0, -40 - 11 * line)
    ax.annotate(text, (time, 0), offset, textcoords="offset points", fontsize="small", **style)
