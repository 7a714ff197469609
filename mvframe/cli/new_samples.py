"""Reading files for a model that is already fitted."""

import warnings
from contextlib import suppress

from mvframe.cli.console import note
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.estimator import Fit
from mvframe.io.reading import Dataset
from mvframe.io.records import listing
from mvframe.preprocessing.screening import scalings_in_words
from mvframe.views import Views
from mvframe.views.recognising import Outline, outlines, recognise
from mvframe.views.schema import Schema


def read_for_model(inputs: Inputs, fit: Fit, align_features: bool) -> tuple[Dataset, Views]:
    """Return the files as they were read, and the views that the model uses, under its names and in its order."""
    whole, used, selection = fit.fitted.given_schema, fit.fitted.schema, fit.fitted.selection
    for name, _ in inputs.sources:
        if name and not any(known == name or known.startswith(f"{name}.") for known in whole.names):
            raise ValueError(f"The model has no view {name!r}. Its views are: {listing(whole.names, 40)}.")
    dataset = show_notes(_read(inputs, outlines(whole), outlines(used)))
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
    note(scalings_in_words(fit.fitted.preprocessor))
    aligns = align_features or (fit.model.can_align_features and fit.model.align_features)
    positions = [used.names.index(name) for name in found]
    return dataset, used.arrange(views, positions, fit.name, fit.fitted.stand_ins() if aligns else None)


def _recognised(views: Views, known: list[Outline]) -> list[str]:
    """The model's name for each of the views."""
    matches = recognise(outlines(Schema.of(views)), known)
    for new, (view, reason) in matches.items():
        if reason == "position":
            warnings.warn(
                f"Took {new.name!r} as the model's {view.name!r} by position alone. To be sure, give NAME=PATH.",
                stacklevel=2,
            )
        else:
            note(f"Matched {new.name!r} to the model's {view.name!r} by {reason}.")
    return [view.name for view, _ in matches.values()]


def _read(inputs: Inputs, known: list[Outline], used: list[Outline]) -> Dataset:
    """A few new samples give the reader little to go on, so the model's shapes check its guesses."""
    attempts: list[dict[str, object]] = [{}]
    if inputs.options["orientation"] is None:
        attempts += [{"orientation": "rows"}, {"orientation": "columns"}]
    if inputs.options["variables"] is None:  # in a .mat file, one sample looks like a vector of labels
        attempts += [{"variables": [view.name for view in known]}]
    for changes in attempts:
        with suppress(ValueError), warnings.catch_warnings(record=True) as caught:
            dataset = inputs.read(**changes)
            if all(any(map(new.can_be, known + used)) for new in outlines(Schema.of(dataset.views))):
                break
    else:
        return inputs.read()  # for the error that the files earn as they are
    for warning in caught:
        warnings.warn(warning.message, stacklevel=2)
    if changes.get("orientation") == "columns" and len(dataset.views) > 1 and not all(dataset.views.columns):
        warnings.warn(
            "Took the columns as the samples, since only then do the widths fit the model. If the rows are the "
            "samples, the files have the wrong number of features.",
            stacklevel=2,
        )
    return dataset
