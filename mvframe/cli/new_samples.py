"""Reading files for a model that is already fitted."""

import warnings
from collections.abc import Mapping
from typing import Any

from mvframe.cli.console import note
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.estimator import Fit
from mvframe.exceptions import ReadingWarning
from mvframe.io.reading import Dataset
from mvframe.io.records import Table
from mvframe.parts.spelling import listing, mention
from mvframe.views import Views
from mvframe.views.schema import Schema
from mvframe.views.selection import Outline, outlines, recognise


def read_for_model(inputs: Inputs, fit: Fit, align_features: bool) -> tuple[Dataset, Views]:
    """Return the files as they were read, and the views that the model uses, under its names and in its order."""
    whole, used, selection = fit.fitted.given_schema, fit.fitted.schema, fit.fitted.selection
    for name, _ in inputs.sources:
        if name and not any(known == name or known.startswith(f"{name}.") for known in whole.names):
            raise ValueError(f"The model has no view {name!r}. Its views are: {listing(whole.names, 40)}.")
    dataset = show_notes(_read(inputs, fit.fitted.reading, outlines(whole), outlines(used)))
    views = dataset.views
    if selection is not None and selection.is_one_table(views):
        note(f"Found the panel's features in {views.names[0]!r}.")
        views = selection.divide(views, fit.name)
        found = views.names
    else:
        found = _recognised(views, outlines(whole))
        if selection is not None:
            views = selection.take(views, [whole.names.index(name) for name in found], fit.name)
            found = views.names
    if lacking := [repr(name) for name in used.names if name not in found]:
        note(f"No file holds {listing(lacking)}: taken as missing for every sample.")
    note(fit.fitted.preprocessor.description)
    aligns = align_features or fit.model.align_features
    positions = [used.names.index(name) for name in found]
    return dataset, used.arrange(views, positions, fit.name, fit.fitted.stand_ins() if aligns else None)


def _recognised(views: Views, known: list[Outline]) -> list[str]:
    """The model's name for each of the views."""
    matches = recognise(outlines(Schema.of(views)), known)
    for new, (view, reason) in matches.items():
        if reason == "position":
            warnings.warn(
                f"Took {new.name!r} as the model's {view.name!r} by position alone. To be sure, give NAME=PATH.",
                ReadingWarning,
                stacklevel=2,
            )
        else:
            note(f"Matched {new.name!r} to the model's {view.name!r} by {reason}.")
    return [view.name for view, _ in matches.values()]


def _read(inputs: Inputs, trained: Mapping[str, Any], known: list[Outline], used: list[Outline]) -> Dataset:
    """Read the files as those of the training were read, or else in a way that gives the model's shapes."""

    def check(tables: list[Table]) -> None:
        for table in tables:
            columns, ids = frozenset(table.columns or ()) or None, frozenset(table.feature_ids or ())
            new = Outline(table.name, table.values.shape[1], columns, ids)
            if not any(new.can_be(view) or new.overlaps(view) for view in known + used):
                raise ValueError(f"{new} fits no view of the model.")

    open_options = {name for name, value in inputs.options.items() if value is None}
    trained = {name: value for name, value in trained.items() if name in open_options}
    side = {name: value for name, value in trained.items() if name == "orientation"}
    # In a .mat file, one sample looks like a vector of labels.
    others: list[dict[str, Any]] = [
        {"orientation": "rows"},
        {"orientation": "columns"},
        {"variables": [view.name for view in known]},
    ]
    attempts = [trained, side, {}, *(own for own in others if own.keys() <= open_options)]
    for changes in (own for position, own in enumerate(attempts) if own not in attempts[:position]):
        try:
            dataset = inputs.read(check=check, **changes)
        except ValueError:
            continue
        if changes and changes in (trained, side):
            note(f"Read as in training, with {', '.join(mention(*option) for option in changes.items())}.")
        elif changes == others[1] and len(dataset.views) > 1 and not all(dataset.views.columns):
            raise ValueError(
                "The files have the wrong number of features, unless their columns are the samples. If they are, "
                f"give {mention('orientation', 'columns')}."
            )
        return dataset
    return inputs.read(**side)  # for the error that the files earn as they are
