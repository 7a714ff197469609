"""MaxQuant's proteinGroups.txt."""

import re
from typing import ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import Row, first_rows, read_columns, rows_of
from mvframe_omics.matrices import readable_names

# The most comparable between samples comes first. A dot stands for a space in a table that went through R.
_MEASURES = {
    "LFQ intensity": r"LFQ.intensity.(.+)",
    "Reporter intensity corrected": r"Reporter.intensity.corrected.(\d.*)",
    "Reporter intensity": r"Reporter.intensity.(\d.*)",
    "Intensity": r"Intensity[ .](.+)",
    "iBAQ": r"iBAQ[ .](?!peptides$)(.+)",
}
_IDS = ("Majority protein IDs", "Protein IDs")
_FLAGS = ("Reverse", "Decoy", "Potential contaminant", "Contaminant")


@attrs.frozen
class ProteinGroups:
    """MaxQuant's protein groups, without reverse hits and contaminants. ``variables`` chooses the intensity."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        has_intensities = "Intensity" in header or any(_samples(header, measure) for measure in _MEASURES)
        return any(name.replace(".", " ") in _IDS for name in header[:10]) and has_intensities

    def read(self, source: Source) -> Contents:
        header = next(rows_of(source))
        measures = [measure for measure in _MEASURES if _samples(header, measure)]
        if not measures:
            raise ValueError(
                f"{source.path.name} has one intensity for the whole study. In MaxQuant, give each sample its own "
                "experiment name."
            )
        found = [
            _read(source, measure, measure if source.variables else source.name)
            for measure in (source.choose(measures) if source.variables else measures[:1])
        ]
        return Contents(tables=[table for table, _ in found], notes=[note for _, note in found])


def _samples(header: Row, measure: str) -> dict[int, str]:
    """The columns of one measure by position, without the sums over experiments or over SILAC channels."""
    pattern = re.compile(_MEASURES[measure])
    names = {j: match[1] for j, name in enumerate(header) if (match := pattern.fullmatch(name))}
    split = [re.fullmatch(r"([LMH]|\d+)[ .](.+)", name) for name in names.values()]
    channels = {match[1] for match in split if match}
    is_labelled = measure.startswith("Reporter") or {"L", "H"} <= channels.intersection(names.values())
    sums = {part for match in split if match for part in match.groups()} if is_labelled else set()
    return {j: name for j, name in names.items() if name not in sums}


def _read(source: Source, measure: str, name: str) -> tuple[Table, str]:
    rows = (row for row in rows_of(source, errors="replace") if not row[0].startswith("#"))
    header = next(rows)
    samples = _samples(header, measure)
    grid = read_columns(source, [column.replace(".", " ") for column in header], rows, list(samples))
    ids = next(column for column in _IDS if column in grid.annotation)
    is_false = grid.annotation.filter(_FLAGS).eq("+").any(axis="columns")
    is_false |= grid.annotation[ids].str.startswith(("REV__", "CON__"))
    grid = attrs.evolve(grid.where(~is_false), samples=list(samples.values()))
    proteins = grid.annotation[ids]
    genes = grid.annotation.get("Gene names", pd.Series("", proteins.index))
    note = (
        f"{source.path.name}: took the {measure!r} columns, where 0 means not detected, and left out "
        f"{is_false.sum()} reverse hits and contaminants."
    )
    return grid.table(name, readable_names(genes, proteins)), note
