"""The opening sections: the warnings, the data and the maps."""

from collections.abc import Iterable, Sequence
from functools import partial
from warnings import WarningMessage

import pandas as pd

from mvframe import plots
from mvframe.numerics import sample_rows
from mvframe.plots.maps import draw_map, tsne_points
from mvframe.report.markup import (
    Section,
    bullets,
    counted,
    figure,
    folded,
    listed,
    paragraph,
    side_by_side,
    table,
)
from mvframe.report.run import Run

_MAPPED_SAMPLES = 1000
_FILLINGS = {
    "mean": "its feature's mean",
    "median": "its feature's median",
    "model": "a model of all the views",
}


def cautions(messages: Iterable[object]) -> Section | None:
    distinct = dict.fromkeys(str(own.message if isinstance(own, WarningMessage) else own) for own in messages)
    guide = "Read these first: they may change how far the rest can be trusted."
    finding = (
        f"Read the {'warning' if len(distinct) == 1 else counted(len(distinct), 'warning')} below first."
    )
    return Section("Warnings", guide, [bullets(distinct)], finding) if distinct else None


def data(run: Run, notes: Sequence[str]) -> Section:
    present, preprocessor = run.views.present, run.fit.fitted.preprocessor
    scalings = [
        own.description if own else "left out: all samples were the same" for own in preprocessor.by_view
    ]
    summary = {
        "View": run.views.names,
        "Features": [array.shape[1] for array in run.views.arrays],
        "Samples with it": present.sum(axis=0),
        "Without": (~present).sum(axis=0),
        "Scaling": scalings,
    }
    parts = [table(pd.DataFrame(summary), "data")]
    if not present.all():
        parts.append(
            paragraph(f"Samples with every view: {present.all(axis=1).sum():,} of {len(present):,}.")
        )
    if run.model.impute:
        parts.append(paragraph(f"Any empty cell was filled from {_FILLINGS[run.model.impute]}."))
    if batches := preprocessor.across.batches:
        parts.append(
            paragraph(f"The effects of {listed([repr(name) for name in batches.columns])} were removed.")
        )
    if weights := preprocessor.across.link_weights:
        each = listed([f"{weight:.2f} for {name!r}" for name, weight in weights.items()])
        parts.append(
            paragraph(f"Samples were smoothed over their links, with a weight of {each}; 0 is not at all.")
        )
    if notes:
        parts.append(folded("How the files were read, and what had to be guessed", bullets(notes)))
    guide = "Check that these numbers are what you expect. Features are the columns of a view, such as genes."
    return Section("The data", guide, parts)


def sample_map(run: Run) -> Section:
    mapped = sample_rows(len(run.rows), _MAPPED_SAMPLES)
    places = tsne_points(run.points.to_numpy()[mapped]) if run.points.shape[1] > 2 else None
    kind = "component" if run.has_components else "principal component"
    leading = f"The first two {kind}s" if run.points.shape[1] > 1 else f"The only {kind}"
    some = f" ({len(mapped):,} random samples)" if len(mapped) < len(run.views) else ""
    rows = []
    for name, values in _colorings(run).items():
        colored, labels = (
            ("", None) if values is None else (f", coloured by {values.name}", values.iloc[run.rows])
        )
        labels = None if labels is None else labels.reset_index(drop=True)
        figures = [
            figure(partial(plots.embedding, run.points, labels), f"components{name}", f"{leading}{colored}.")
        ]
        if places is not None:
            caption = f"All {kind}s, flattened by t-SNE{some}{colored}."
            figures.append(figure(partial(draw_map, places, labels, mapped), f"tsne{name}", caption))
        if run.sample.coordinates is not None and run.sample.coordinates.shape[1] > 1:
            caption = f"Where the samples lie{colored}."
            figures.append(
                figure(partial(plots.tissue, run.sample, labels), f"tissue{name}", caption, 7, 3.8)
            )
        rows.append(side_by_side(*figures))
    guide = "Each dot is a sample, and close dots are alike when all views are taken together."
    if places is not None:
        guide += " A t-SNE map keeps neighbours together, but the sizes of its islands and gaps mean little."
    return Section("Map of the samples", guide + run.sampling, rows)


def _colorings(run: Run) -> dict[str, pd.Series | None]:
    """By the ending of a file's name. Without labels, the column of obs that the result goes with best."""
    found: dict[str, pd.Series | None] = {
        f"-by-{name.split()[-1]}": own for name, own in run.colorings.items()
    }
    if run.labels is None and run.related_columns:
        found["-by-obs"] = run.views.obs[run.related_columns[0]]
    return found or {"": None}
