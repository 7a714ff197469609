"""Telling the user what preparation does to their values, and what is wrong with new ones."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.compute.rows import is_dask
from mvframe.preprocessing.preprocessor import Preprocessor
from mvframe.preprocessing.spoiling import Inspection, Spoiled
from mvframe.preprocessing.view_preprocessor import ViewPreprocessor
from mvframe.views.container import Views
from mvframe.views.conversion import sources
from mvframe.views.schema import first_few

_FILLED_WITH = {
    "mean": "with their column's mean",
    "median": "with their column's median",
    "model": "from a model of all the views",
}
_FEWEST_FOR_MOSTLY = 5  # rows

_is_told = ContextVar("is_told", default=False)


@contextmanager
def already_told() -> Iterator[None]:
    """For a pass over the data that a fit has just warned about."""
    token = _is_told.set(True)
    try:
        yield
    finally:
        _is_told.reset(token)


def scalings_in_words(preprocessor: Preprocessor) -> str:
    """Which scaling each view got, and why."""
    each = (f"{own.cleaner.name}: {own.description}" for own in preprocessor.used.values())
    return f"Scaling of {'; of '.join(each)}."


def screened(preprocessor: Preprocessor, views: Views, inspections: Mapping[int, Inspection]) -> Views:
    """Warn of gaps and spoiling rows. Failed rows become missing views, where the method allows that."""
    failed = np.zeros((len(views), len(views.names)), bool)
    for v, own in preprocessor.used.items():
        if v in inspections:
            failed[:, v] = inspections[v].failed & own.repair.zero_is_failure
            for message in () if _is_told.get() else _findings(preprocessor, own, views, v, inspections[v]):
                warnings.warn(message, stacklevel=4)
    if not (preprocessor.allows_missing and failed.any()):
        return views
    has_another = (views.present & ~failed)[:, list(preprocessor.used)].any(axis=1, keepdims=True)
    return views.without(failed & has_another)


def screened_as_new(preprocessor: Preprocessor, views: Views) -> Views:
    """The same by the fit's standards, with a warning for each view on another scale.

    Results on Dask are lazy, and the training data has been screened. So these two are read here only if the fit
    gives reason to expect failed rows.
    """
    used = preprocessor.used
    may_skip = _is_told.get() or any(map(is_dask, views.arrays))
    if may_skip and not any(own.repair.saw_failures for own in used.values()):
        return views
    inspections = {v: own.repair.inspect(views, v) for v, own in used.items() if views.present[:, v].any()}
    for v, inspection in inspections.items():
        rows = used[v].cleaner.numbers(inspection.sample)
        scale = used[v].scale
        if scale and (difference := scale.difference(rows, preprocessor.across.batches is not None)):
            warnings.warn(
                f"View {views.names[v]!r} seems to be on another scale than in the fit: {difference}. Give it in "
                "the same units and with the same normalisation, or the results mean little.",
                stacklevel=4,
            )
    return screened(preprocessor, views, inspections)


def _findings(
    preprocessor: Preprocessor, own: ViewPreprocessor, views: Views, v: int, inspection: Inspection
) -> Iterator[str]:
    if own.cleaner.fill is not None and not preprocessor.keep_gaps and inspection.survey.gaps.any():
        how = _FILLED_WITH[preprocessor.impute or "mean"]
        yield _filled_cells(views, v, inspection.survey.gaps, int(inspection.has.sum()), how)
    for spoiled in inspection.findings(views.names[v], views.index):
        yield f"{spoiled} {_treatment(spoiled, own, preprocessor.allows_missing)}"


def _filled_cells(views: Views, v: int, gaps: Array, n: int, how: str) -> str:
    source = sources(views.categories[v])
    by_column = pd.Series(gaps, views.columns[v])
    if source:
        by_column = by_column.rename(source).groupby(level=0, sort=False).first()
    count, mostly_empty = by_column.sum(), by_column.index[by_column > n / 2].tolist()
    cells = "1 empty cell" if count == 1 else f"{count:,} empty cells"
    message = f"View {views.names[v]!r}: filled {cells} ({count / (n * len(by_column)):.1%}) {how}."
    if mostly_empty and n >= _FEWEST_FOR_MOSTLY:
        message += f" Mostly empty, and so mostly made up: {first_few(mostly_empty)}."
    return message


def _treatment(spoiled: Spoiled, own: ViewPreprocessor, allows_missing: bool) -> str:
    if own.is_as_given:
        return "The view is not scaled, so such rows are used as they are."
    if spoiled.fault == "far":
        done = "" if own.repair.usual_range is None else ", and are cut back to the usual range"
        return f"Such rows do not count in the scaling{done}. Their own results mean little."
    done = "count as missing" if allows_missing else "get typical values"
    return f"Such rows {done}. If the zeros are real, say so with Views(present=)."
