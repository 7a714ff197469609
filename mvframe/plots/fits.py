"""What a fit left on the model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import sparse

from mvframe.estimator import Fit, Model
from mvframe.explain.sampling import some_rows
from mvframe.plots.drawing import BLUE, GREY, ORANGE, axes, bars, required, ticks, view_colors

_AFFINITY_CELLS = 200  # along each side
_MOST_NAMED_CLUSTERS = 20
_WEIGHT_DOTS = 2000  # for each view
_MOST_GAPS = 30


def view_weights(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``view_weights_`` as bars."""
    fit = Fit.of(model)
    weights = required(fit.findings.view_weights, fit, "view_weights_")
    return bars(ax, fit.view_names, weights, "Weight", list(view_colors(fit.view_names).values()))


def convergence(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``objective_history_``, or else its ``residual_history_``, by iteration."""
    fit = Fit.of(model)
    is_objective = fit.findings.objective_history is not None
    found = fit.findings.objective_history if is_objective else fit.findings.residual_history
    history = np.asarray(required(found, fit, "objective_history_ or residual_history_"))
    ax = axes(ax)
    ax.plot(np.arange(1, len(history) + 1), history, color=BLUE, marker="o", markersize=3)
    ax.set(xlabel="Iteration", ylabel="Objective" if is_objective else "Residual")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if not is_objective and history.max() > 100 * history.min() > 0:
        ax.set_yscale("log")
    else:  # a change in the sixth digit must look flat
        margin = 0.05 * np.ptp(history) + 0.01 * np.abs(history).max() or 1
        ax.set_ylim(history.min() - margin, history.max() + margin)
    return ax


def affinity(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``affinity_`` with the samples ordered by cluster.

    Above 200 samples each cell is the mean over a run of them, so no dense n x n array is made.
    """
    fit = Fit.of(model)
    links = sparse.csr_array(required(fit.findings.affinity, fit, "affinity_"))
    labels, n = required(fit.findings.labels, fit, "labels_"), links.shape[0]
    side = min(n, _AFFINITY_CELLS)
    cell = np.argsort(np.argsort(labels, kind="stable")) * side // n
    pooling = sparse.csr_array((1 / np.bincount(cell)[cell], (cell, np.arange(n))))
    image = (pooling @ links @ pooling.T).toarray()
    ax = axes(ax)
    darkest = np.quantile(image[image > 0], 0.8) if image.max() > 0 else 1  # a few links dwarf the rest
    ax.imshow(image, cmap="Blues", vmin=0, vmax=darkest, extent=(0, n, n, 0), interpolation="nearest")
    clusters, sizes = np.unique(labels, return_counts=True)
    if len(clusters) <= _MOST_NAMED_CLUSTERS:
        ends = np.cumsum(sizes)
        for axis, lines in ((ax.xaxis, ax.vlines), (ax.yaxis, ax.hlines)):
            axis.set_ticks(ends - sizes / 2, [str(cluster) for cluster in clusters])
            lines(ends[:-1], 0, n, color=GREY, linewidth=0.5)
    ax.spines[:].set_visible(True)
    ax.set(xlabel="Samples, by cluster", ylabel="Samples, by cluster")
    return ax


def sample_weights(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw a model's ``sample_weights_`` as a strip of dots for each view, without the zeros of absent rows.

    Above 2,000 rows in a view, a fixed random choice is drawn.
    """
    fit = Fit.of(model)
    weights = required(fit.findings.sample_weights, fit, "sample_weights_")
    ax, rng = axes(ax), np.random.default_rng(0)
    for view, (column, color) in enumerate(zip(weights.T, view_colors(fit.view_names).values(), strict=True)):
        given = column[column > 0]
        given = given[some_rows(len(given), _WEIGHT_DOTS)]
        heights = view + rng.uniform(-0.3, 0.3, len(given))
        ax.scatter(given, heights, color=color, s=10, alpha=0.6, linewidths=0, rasterized=len(given) > 200)
    ax.axvline(0.5, color=GREY, linewidth=0.8, linestyle="--")
    ax.set_yticks(*ticks(fit.view_names))
    ax.set(xlabel="Weight of each sample's row", xlim=(0, 1.02), ylim=(weights.shape[1] - 0.5, -0.5))
    return ax


def eigenvalue_gaps(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the gap of each number of clusters that ``n_clusters="auto"`` considered, with the best marked."""
    fit = Fit.of(model)
    counts = np.asarray(required(fit.findings.suggested_n_clusters, fit, "suggested_n_clusters_"))
    gaps = np.asarray(required(fit.findings.suggestion_gaps, fit, "suggestion_gaps_"))
    shown = counts <= max(_MOST_GAPS, 1.5 * counts[:3].max())  # a long flat tail would squeeze the rest
    ax = axes(ax)
    ax.bar(counts[shown], gaps[shown], color=np.where(counts[shown] == counts[0], ORANGE, BLUE))
    for count, gap in zip(counts[:3], gaps[:3], strict=True):
        ax.annotate(
            str(count), (count, gap), (0, 2), textcoords="offset points", ha="center", fontsize="small"
        )
    ax.set(xlabel="Number of clusters", ylabel="Eigenvalue gap")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.margins(y=0.1)
    return ax
