"""The closing sections: each view on its own, the course of the fit, and how to repeat it."""

from functools import partial

import pandas as pd

import mvframe
from mvframe import plots
from mvframe.compute.threads import parallel_map
from mvframe.explain.coordinates import has_own_codes
from mvframe.plots.maps import draw_map, tsne_points, view_values
from mvframe.report.markup import Section, code, figure, folded, paragraph, side_by_side, table
from mvframe.report.run import Run

_MAPPED_VIEWS = 6
_MAPPED_SAMPLES = 300


def before_and_after(run: Run) -> Section | None:
    if run.predicts:
        return None
    usable = run.fit.usable_views(run.views)
    coloring, labels = list(run.colorings.items() or [("", None)])[-1]
    maps = [(view, after) for view in usable[:_MAPPED_VIEWS] for after in {False, has_own_codes(run.fit)}]
    inputs = [view_values(run.fit, run.views, view, after, _MAPPED_SAMPLES) for view, after in maps]
    places = parallel_map(tsne_points, [values for values, _ in inputs])
    figures = [
        figure(
            partial(draw_map, points, labels, rows),
            f"view-{view}-{'after' if after else 'before'}",
            f"{run.views.names[view]}: {'after' if after else 'before'}",
            height=3,
        )
        for (view, after), (_, rows), points in zip(maps, inputs, places, strict=True)
    ]
    guide = "t-SNE maps of each view alone: before, as it was given"
    guide += ", and after, as the method rewrote it." if has_own_codes(run.fit) else "."
    if coloring:
        guide += (
            f" Dots are coloured by {coloring}; where the colours part, that view alone tells them apart."
        )
    if len(run.views) > _MAPPED_SAMPLES:
        guide += f" Each map shows up to {_MAPPED_SAMPLES} random samples."
    if len(usable) > _MAPPED_VIEWS:
        guide += f" Only the first {_MAPPED_VIEWS} views are shown."
    return Section("Each view before and after", guide, [side_by_side(*figures)])


def fit(run: Run) -> Section | None:
    model, found, figures = run.model, run.fit.findings, []
    if found.objective_history is not None or found.residual_history is not None:
        caption = "The method improves its answer step by step. A curve that ends low or flat has settled."
        figures.append(figure(partial(plots.convergence, model), "convergence", caption))
    if found.affinity is not None and found.labels is not None:
        caption = (
            "Links between similar samples. Clean clusters are squares on the diagonal with little outside."
        )
        figures.append(figure(partial(plots.affinity, model), "affinity", caption, 4.4, 4.2))
    guide = "Checks on the calculation itself, for the samples that the model was fitted on."
    return Section("How the fit went", guide, [side_by_side(*figures)]) if figures else None


def repeating(run: Run, command: str) -> Section:
    options = {name: str(value) for name, value in run.model.get_params().items()}
    parts = [code(command)] if command else []
    if run.model.random_state is None:
        parts.append(paragraph("The fit had no seed, so another may give a slightly different result."))
    parts.append(
        folded("All settings", table(pd.DataFrame(options.items(), columns=["Option", "Value"]), "settings"))
    )
    return Section("Repeating this run", f"Made with mvframe {mvframe.__version__}.", parts)
