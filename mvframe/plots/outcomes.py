"""How a result compares with what is known: survival, true classes and observed numbers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from sklearn.metrics import auc, roc_curve

from mvframe.explain import Survival
from mvframe.numerics.survival import curves_by_group, thirds
from mvframe.plots.drawing import BLUE, GREY, axes, draw_points, heat_map, legend, palette, per_sample, plain
from mvframe.views.obs import as_text

_MOST_CURVES = 8  # more bands, or rows of numbers at risk, cannot be told apart


def survival(result: Survival, *, ax: Axes | None = None) -> Axes:
    """Draw the Kaplan-Meier curves of `mvframe.explain.survival`, with a tick where a sample was last seen.

    Up to eight curves also get their 95% bands, and the numbers still at risk.
    """
    ax = _draw_curves(result.curves, result.time, "cluster", ax)
    if not np.isnan(result.p):
        ax.set_title(f"Log-rank p = {result.p:.2g}", fontsize="medium")
    return ax


def survival_by_risk(risk: Any, time: Any, event: Any, *, ax: Axes | None = None) -> Axes:
    """Draw Kaplan-Meier curves for the thirds of a predicted risk. ``event`` is 1 if it happened, and 0 if not."""
    cases = _paired(risk=risk, time=time, event=event).astype(float)
    curves = curves_by_group(cases["time"], cases["event"], thirds(cases["risk"]))
    title = plain(getattr(risk, "name", None) or "predicted risk")
    return _draw_curves(curves, getattr(time, "name", None) or "Time", title, ax)


def roc(true: Any, probabilities: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each class's ROC curve against the other classes, with the area under it (AUC).

    ``probabilities`` has a column for each class. Of two classes the second is drawn, and of many the first eight.
    """
    ax, key = axes(ax), []
    for name, cases, color in _by_class(true, probabilities):
        false_alarms, hits, _ = roc_curve(cases["member"], cases["probability"])
        ax.plot(false_alarms, hits, color=color, clip_on=False)
        key.append((f"{name}: {auc(false_alarms, hits):.2f}", color))
    legend(ax, key, "AUC")
    ax.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1))
    return _with_diagonal(ax)


def calibration(true: Any, probabilities: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw how often a class is the true one, against the probability that it was given, in five bins.

    Points on the diagonal are well calibrated, and larger ones hold more samples. The arguments are those of `roc`.
    """
    ax, classes = axes(ax), _by_class(true, probabilities)
    for _, cases, color in classes:
        bins = cases.groupby(np.digitize(cases["probability"], [0.2, 0.4, 0.6, 0.8]))
        given, found = bins["probability"].mean(), bins["member"].mean()
        ax.plot(given, found, color=color, linewidth=1)
        ax.scatter(given, found, 8 + 120 * bins.size() / len(cases), color=color, clip_on=False)
    legend(ax, [(name, color) for name, _, color in classes])
    ax.set(xlabel="Predicted probability", ylabel="Share truly in the class", xlim=(0, 1), ylim=(0, 1))
    return _with_diagonal(ax)


def predicted(observed: Any, predicted: Any, interval: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw predicted against observed numbers. ``interval`` has each prediction's lower and upper end, in its order."""
    cases = _paired(predicted=predicted, observed=observed).astype(float)
    ax = draw_points(cases[["observed", "predicted"]].to_numpy(), None, np.arange(len(cases)), ax)
    if interval is not None:
        lower, upper = np.asarray(interval)[cases.index].T
        ax.vlines(cases["observed"], lower, upper, BLUE, alpha=0.15, zorder=0, rasterized=True)
    ax.set(xlabel="Observed", ylabel="Predicted")
    ax.update_datalim([[cases["observed"].min()] * 2, [cases["observed"].max()] * 2])
    return _with_diagonal(ax)


def confusion(true: Any, predicted: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many samples of each true class went to each predicted class or cluster.

    Darker cells hold a larger share of their row. Two series with ids are matched by id, and samples that lack
    either value are left out.
    """
    pairs = _paired(true=true, predicted=predicted)
    counts = pd.crosstab(pairs["true"], pairs["predicted"]).rename(index=as_text, columns=as_text)
    if set(counts.columns) <= set(counts.index):  # the diagonal then holds the right ones
        counts = counts.reindex(columns=counts.index, fill_value=0)
    texts = counts.map("{:,}".format).where(counts > 0, "") if max(counts.shape) <= 20 else None  # that fit
    heat_map(ax := axes(ax), counts.div(counts.sum(axis=1), axis=0), texts)
    titles = [own.name if isinstance(own, pd.Series) else None for own in (true, predicted)]
    titles = ["True", "Predicted"] if None in titles or titles[0] == titles[1] else titles
    ax.set(ylabel=plain(titles[0]), xlabel=plain(titles[1]))
    return ax


def _paired(**columns: Any) -> pd.DataFrame:
    """The samples that have all these values, by their position in the first. Series with ids are matched by id."""
    first = next(iter(columns.values()))
    index = first.index if isinstance(first, pd.Series) else pd.RangeIndex(len(first))
    cases = pd.DataFrame({name: per_sample(values, index) for name, values in columns.items()}).dropna()
    if cases.empty:
        raise ValueError(f"No sample has all of these values: {', '.join(columns)}.")
    return cases


def _by_class(true: Any, probabilities: pd.DataFrame) -> list[tuple[str, pd.DataFrame, Any]]:
    """For each class to draw: its name, the samples' ``probability`` and whether each is a ``member``, its colour."""
    if not isinstance(probabilities, pd.DataFrame):
        raise TypeError("probabilities must be a data frame: pd.DataFrame(values, columns=model.classes_).")
    classes: dict[str, pd.DataFrame] = {}
    for name, values in probabilities.iloc[:, int(probabilities.shape[1] == 2) :].items():
        cases = _paired(probability=values, true=true)
        member = cases["true"].map(as_text) == as_text(name)
        if member.nunique() == 2 and len(classes) < _MOST_CURVES:
            classes[as_text(name)] = cases.assign(member=member)
    if not classes:
        raise ValueError("No column of probabilities is the true class of some samples and not of others.")
    return list(zip(classes, classes.values(), palette(len(classes)), strict=True))


def _with_diagonal(ax: Axes) -> Axes:
    ax.axline((ax.get_xlim()[0],) * 2, slope=1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    return ax


def _draw_curves(table: pd.DataFrame, time_name: str, title: str, ax: Axes | None) -> Axes:
    ax, curves = axes(ax), dict(list(table.groupby("cluster", sort=False)))
    is_detailed, end = len(curves) <= _MOST_CURVES, table["time"].max()
    times = [time for time in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end) if 0 <= time <= end]
    for place, (curve, color) in enumerate(zip(curves.values(), palette(len(curves)), strict=True)):
        ax.step(curve["time"], curve["survival"], where="post", color=color, linewidth=1.6)
        left = curve[curve["censored"] > 0]
        ax.plot(left["time"], left["survival"], "|", color=color, markersize=4, markeredgewidth=0.6)
        if is_detailed:
            band = curve["time"], curve["lower"], curve["upper"]
            ax.fill_between(*band, step="post", color=color, alpha=0.12, lw=0)
            for time in times:
                at_risk = curve["at_risk"][curve["time"] >= time].to_numpy().max(initial=0)
                _write_below(ax, f"{at_risk:,}", time, place + 1, color=color, ha="center")
    if is_detailed:
        _write_below(ax, "At risk", 0, 0, ha="center")
    ax.set(xlabel=plain(time_name), xticks=times, xlim=(0, None))
    ax.set(ylabel="Still without the event", ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    legend(ax, zip(curves, palette(len(curves)), strict=True), title)
    return ax


def _write_below(ax: Axes, text: str, time: float, line: int, **style: Any) -> None:
    offset = (0, -40 - 11 * line)
    ax.annotate(text, (time, 0), offset, textcoords="offset points", fontsize="small", **style)
