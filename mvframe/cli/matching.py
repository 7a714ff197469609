"""Which of a model's views each new file holds."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import attrs
import numpy as np
from scipy import sparse

from mvframe.cli.console import note
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.io.reading import Dataset
from mvframe.io.records import listing
from mvframe.views import Views
from mvframe.views.schema import Layout


@attrs.frozen
class Outline:
    """What is known of a view without its values."""

    name: str
    width: int
    columns: frozenset[str] | None

    def can_be(self, other: "Outline") -> bool:
        return self.columns == other.columns if self.columns and other.columns else self.width == other.width

    def __str__(self) -> str:
        return f"{self.name!r} ({self.width} features)"


def read_for_model(inputs: Inputs, layout: Layout) -> tuple[Dataset, Views]:
    """Return the files as they were read, and their views under the model's names and in its order."""
    for name, _ in inputs.sources:
        if name and not any(known == name or known.startswith(f"{name}.") for known in layout.names):
            raise ValueError(f"The model has no view {name!r}. Its views are: {listing(layout.names, 40)}.")
    known = _outlines(layout.names, layout.widths, layout.columns)
    dataset = show_notes(_read(inputs, known))
    matches = match(_outlines_of(dataset.views), known)
    for new, (view, reason) in matches.items():
        if reason == "position":
            warnings.warn(
                f"Took {new.name!r} as the model's {view.name!r} by position alone. To be sure, give NAME=PATH.",
                stacklevel=2,
            )
        else:
            note(f"Matched {new.name!r} to the model's {view.name!r} by {reason}.")
    sources = {view.name: dataset.views.names.index(new.name) for new, (view, _) in matches.items()}
    if lacking := [repr(name) for name in layout.names if name not in sources]:
        note(f"No file holds {listing(lacking)}: taken as missing for every sample.")
    return dataset, _rearranged(dataset.views, sources, layout)


def match(given: Sequence[Outline], known: Sequence[Outline]) -> dict[Outline, tuple[Outline, str]]:
    """Give each new view a known one and the reason. The surer rules go first, and only clear cases count."""
    rules: dict[str, Callable[[Outline, Outline], bool]] = {
        "name": lambda new, view: new.name == view.name,
        "column names": lambda new, view: new.columns is not None and new.columns == view.columns,
        "a similar name": lambda new, view: view is _most_alike(new, known),
        "width": Outline.can_be,
    }
    matches: dict[Outline, tuple[Outline, str]] = {}
    left, free = list(given), list(known)
    for reason, rule in rules.items():
        pairs = [(new, view) for new in left for view in free if rule(new, view)]
        for new, view in pairs:
            if sum(one is new or other is view for one, other in pairs) == 1:
                matches[new] = view, reason
                left.remove(new)
                free.remove(view)

    in_order = all(given.index(new) == known.index(view) for new, (view, _) in matches.items())
    if len(given) == len(known) and in_order and all(map(Outline.can_be, left, free)):
        matches |= {new: (view, "position") for new, view in zip(left, free, strict=True)}
    elif left:
        raise ValueError(_why_unmatched(left[0], free, known))
    return {new: matches[new] for new in given}


def _why_unmatched(new: Outline, free: list[Outline], known: Sequence[Outline]) -> str:
    if candidates := [view for view in free if new.can_be(view)]:
        return (
            f"Cannot tell which file holds which view: {new} fits the model's {listing(candidates)}. "
            f"Say which is which as NAME=PATH, such as {candidates[0].name}=FILE."
        )
    return (
        f"{new} has the columns of no view that the model still lacks. Its views are {listing(known, 40)}. "
        "Give NAME=PATH to see what differs, or choose the views in a file with --variables."
    )


def _most_alike(new: Outline, known: Sequence[Outline]) -> Outline | None:
    """The one view whose name is most like this one's: rna for rna_new or new_rna, and 1_train for 1_test."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", name.lower()))

    def likeness(view: Outline) -> tuple[bool, int]:
        shared = words(view.name) & words(new.name)
        return shared == words(view.name) or new.name.lower().startswith(view.name.lower()), len(shared)

    best = max(map(likeness, known))
    closest = [view for view in known if likeness(view) == best]
    return closest[0] if any(best) and len(closest) == 1 else None


def _read(inputs: Inputs, known: list[Outline]) -> Dataset:
    """A few new samples give the reader little to go on, so the model's shapes check its guesses."""
    attempts: list[dict[str, object]] = [{}]
    if inputs.options["orientation"] is None:
        attempts += [{"orientation": "rows"}, {"orientation": "columns"}]
    if inputs.options["variables"] is None:  # in a .mat file, one sample looks like a vector of labels
        attempts += [{"variables": [view.name for view in known]}]
    for changes in attempts:
        with suppress(ValueError), warnings.catch_warnings(record=True) as caught:
            dataset = inputs.read(**changes)
            if all(any(map(new.can_be, known)) for new in _outlines_of(dataset.views)):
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


def _rearranged(views: Views, sources: dict[str, int], layout: Layout) -> Views:
    """Return all of the model's views. Those without a source are empty and marked as absent."""
    arrays = {}
    present = np.zeros((len(views), len(layout.names)), bool)
    for view, (name, width) in enumerate(zip(layout.names, layout.widths, strict=True)):
        if name in sources:
            arrays[name], present[:, view] = views.arrays[sources[name]], views.present[:, sources[name]]
        else:
            arrays[name] = sparse.csr_array((len(views), width), dtype=np.float32)
    columns = {name: views.columns[source] for name, source in sources.items()}
    return Views(arrays, index=views.index, columns=columns, present=present)


def _outlines(names: list[str], widths: list[int], columns: list[list[str] | None]) -> list[Outline]:
    headers = [frozenset(header) if header else None for header in columns]
    return list(map(Outline, names, widths, headers))


def _outlines_of(views: Views) -> list[Outline]:
    return _outlines(views.names, [array.shape[1] for array in views.arrays], views.columns)
