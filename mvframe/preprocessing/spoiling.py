"""Finding the rows that would spoil a fit: far out of scale, all zero after a failed assay, or copies."""

from __future__ import annotations

from typing import Literal

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, Matrix
from mvframe.preprocessing.copies import is_original, originals
from mvframe.preprocessing.survey import Ruler, Survey, sample_of
from mvframe.views.container import Views
from mvframe.views.schema import first_few

# Far rows lie this many times further out than all the others. A long tail has no such jump. The more rows
# there are, the likelier they are a cluster, so the jump must grow with their number, up to one beyond doubt.
_JUMP_PER_ROW = 8
_SURE_JUMP = 100
_FEWEST_ROWS = 10


@attrs.frozen(kw_only=True, eq=False)
class Spoiled:
    """Some samples with one fault. Copies are copies in all views, so their ``view`` is None."""

    fault: Literal["far", "zeros", "copies"]
    view: str | None
    ids: pd.Index

    def __str__(self) -> str:
        count, named = len(self.ids), first_few(self.ids.tolist())
        rows = "1 row is" if count == 1 else f"{count:,} rows are"
        return {
            "far": f"View {self.view!r}: {rows} far out of scale, as if in another unit: {named}.",
            "zeros": f"View {self.view!r}: {rows} all zero where the others are well filled, as after a failed "
            f"assay: {named}.",
            "copies": f"{count:,} samples are exact copies (duplicates) of earlier ones: {named}.",
        }[self.fault]


@attrs.frozen(kw_only=True, eq=False)
class Inspection:
    """A view's survey, and the standards by which its rows are judged."""

    survey: Survey
    has: Array
    sample: Matrix  # some of the rows that it has
    ruler: Ruler | None
    limit: float  # of the distance; infinite if no row is far
    zero_is_failure: bool
    is_kernel: bool = False  # similarities are no measurements: a sample may well be like all others, or none

    @classmethod
    def of(cls, views: Views, v: int, is_kernel: bool = False) -> Inspection:
        """Take the standards from the view itself."""
        array, has = views.arrays[v], views.present[:, v]
        sample = sample_of(array, has)
        ruler = Ruler.of(sample) if has.sum() >= _FEWEST_ROWS and not is_kernel else None
        survey = Survey.of(array, has, ruler)
        filled = survey.nonzero > 0
        zero_is_data = is_kernel or views.presence_is_given or bool(views.categories[v])
        zero_is_failure = not zero_is_data and _are_well_filled(survey.nonzero[filled], array.shape[1])
        judged = survey.distances[filled if zero_is_failure else has]
        limit = np.inf if ruler is None else _limit(judged, by_totals=not ruler.columns.size)
        return cls(
            survey=survey,
            has=has,
            sample=sample,
            ruler=ruler,
            limit=limit,
            zero_is_failure=zero_is_failure,
            is_kernel=is_kernel,
        )

    @property
    def failed(self) -> Array:
        return self.has & (self.survey.nonzero == 0) & self.zero_is_failure

    @property
    def far(self) -> Array:
        return (self.survey.distances > self.limit) & ~self.failed

    @property
    def sound(self) -> Array:
        return self.has & ~self.failed & ~self.far

    def findings(self, view: str, ids: pd.Index) -> list[Spoiled]:
        found = [
            Spoiled(fault="far", view=view, ids=ids[self.far]),
            Spoiled(fault="zeros", view=view, ids=ids[self.failed]),
        ]
        return [own for own in found if len(own.ids)]


def spoiling_rows(views: Views, *, every_copy: bool = False) -> list[Spoiled]:
    """The rows that a fit on these views would name and, if asked, copies too few to harm one."""
    found = [
        own
        for v, name in enumerate(views.names)
        for own in Inspection.of(views, v).findings(name, views.index)
    ]
    firsts = originals(views, even_few=every_copy)
    return found if firsts is None else [*found, copies_among(views.index, firsts)]


def copies_among(ids: pd.Index, firsts: Array) -> Spoiled:
    return Spoiled(fault="copies", view=None, ids=ids[~is_original(firsts)])


def _are_well_filled(nonzero: Array, width: int) -> bool:
    """Whether nearly all these rows have so many values that a row with none is no matter of chance."""
    return len(nonzero) >= _FEWEST_ROWS and bool(np.quantile(nonzero, 0.05) >= np.clip(width / 4, 3, 100))


def _limit(distances: Array, by_totals: bool) -> float:
    """The middle of the last jump among the furthest tenth. Totals, as of words, vary widely by nature."""
    furthest = np.sort(distances)[::-1][: len(distances) // 10 + 1]
    outer, inner = furthest[:-1], furthest[1:]
    needed = _SURE_JUMP if by_totals else np.minimum(_JUMP_PER_ROW * np.arange(1, len(furthest)), _SURE_JUMP)
    jumps = np.flatnonzero((inner > 0) & (outer / needed > inner))
    return float(np.sqrt(outer[jumps[-1]]) * np.sqrt(inner[jumps[-1]])) if jumps.size else np.inf
