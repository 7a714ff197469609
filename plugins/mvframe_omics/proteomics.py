"""Protein quantities from MaxQuant, DIA-NN, Spectronaut and FragPipe."""

import re
from pathlib import PureWindowsPath

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source, Table, require_extra
from mvframe_omics.grid import (
    Row,
    TextFormat,
    first_rows,
    read_columns,
    read_long,
    rows_of,
    to_numbers,
    wide_table,
)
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
_LONG = (
    ("Run", "R.FileName", "File.Name"),
    ("Protein.Group", "PG.ProteinGroups", "PG.ProteinAccessions"),
    ("PG.MaxLFQ", "PG.Normalised", "PG.Quantity"),
)
_MOST_Q = {"Global.PG.Q.Value": 0.01, "PG.Q.Value": 0.05}  # as DIA-NN filters its own matrices
_DIANN_FACT = re.compile(r"(Protein|Precursor|N|First|Stripped|Modified|Global)\.[\w.]+|Genes|Proteotypic")
_QUANTITIES = (
    r"(?:\[\d+\] )?(.+)\.PG\.Quantity",
    r"(.+) MaxLFQ Intensity",
    r"(.+)(?<!Unique)(?<!Total) Intensity",
)
_FEATURES = ("Precursor.Id", "Protein.Group", "Protein.Ids", "PG.ProteinGroups", "Protein ID", "Genes")
_RAW_FILE = re.compile(r"(\.(raw|d|mzml|wiff2?|dia|htrms))+$", re.IGNORECASE)


class ProteinGroups(TextFormat):
    """MaxQuant's protein groups, without reverse hits and contaminants. ``variables`` chooses the intensity."""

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


class Matrix(TextFormat):
    """A table of proteins by runs from DIA-NN, Spectronaut or FragPipe."""

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        return bool(_runs(header)) and not _long_columns(header)

    def read(self, source: Source) -> Contents:
        rows = rows_of(source, errors="replace")
        header = next(rows)
        runs = _runs(header)
        grid = read_columns(source, header, rows, list(runs))
        grid = attrs.evolve(grid, samples=_run_names(list(runs.values())))
        ids = next(grid.annotation[name] for name in _FEATURES if name in grid.annotation)
        note = f"{source.path.name}: took the columns like {header[min(runs)]!r} as the samples."
        return Contents(tables=[grid.table(source.name, ids)], notes=[note])


class Report(TextFormat):
    """The long report of DIA-NN or Spectronaut, as runs by protein groups."""

    def recognises(self, source: Source) -> bool:
        return bool(_long_columns(_header(source)))

    def read(self, source: Source) -> Contents:
        header = _header(source)
        run, protein, quantity = _long_columns(header)
        wanted = [name for name in (run, protein, quantity, "R.Condition", *_MOST_Q) if name in header]
        long = (
            pd.read_parquet(source.path, columns=wanted) if _is_parquet(source) else read_long(source, wanted)
        )
        is_kept = long[protein] != ""
        for name in _MOST_Q.keys() & set(wanted):
            is_kept &= ~(to_numbers(long[name]) > _MOST_Q[name])
        # A protein's quantity is repeated for each of its precursors, and is 0 if it could not be measured.
        values = long[[run, protein]].assign(value=to_numbers(long[quantity]))[is_kept].drop_duplicates()
        runs = long.drop_duplicates(run)
        names = dict(zip(runs[run], _run_names(list(runs[run])), strict=True))
        values = values.assign(**{run: values[run].map(names)})[values["value"] > 0]
        advice = "With several channels, export a matrix of proteins by samples."
        table = wide_table(source, source.name, values, advice)
        note = f"{source.path.name}: took {quantity} of each {protein}, without {(~is_kept).sum()} doubtful rows."
        obs = runs.filter(["R.Condition"]).set_axis(list(names.values()))
        return Contents(tables=[table], obs=obs, notes=[note])


def _is_parquet(source: Source) -> bool:
    return source.path.suffix.lower() == ".parquet" and source.path.is_file()


def _header(source: Source) -> Row:
    if _is_parquet(source):
        return require_extra("pyarrow.parquet", "parquet").read_schema(source.path).names
    return first_rows(source, 1)[0]


def _long_columns(header: Row) -> list[str]:
    """The columns of the run, the protein group and its quantity, if there are all three."""
    found = [next((name for name in choices if name in header), "") for choices in _LONG]
    return found if all(found) else []


def _runs(header: Row) -> dict[int, str]:
    """The columns of quantities by position, each with its run's name."""
    if header[0] in ("Protein.Group", "Protein.Ids") or header[:2] == ["Genes", "N.Sequences"]:
        return {j: name for j, name in enumerate(header) if name and not _DIANN_FACT.fullmatch(name)}
    for pattern in _QUANTITIES if {"PG.ProteinGroups", "Protein ID"}.intersection(header) else ():
        if runs := {j: found[1] for j, name in enumerate(header) if (found := re.fullmatch(pattern, name))}:
            return runs
    return {}


def _run_names(files: list[str]) -> list[str]:
    """Without the folder and the suffix, unless only these tell the runs apart."""
    names = [_RAW_FILE.sub("", PureWindowsPath(file).name) for file in files]
    return names if len(set(names)) == len(names) else files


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
    rows = rows_of(source, errors="replace", comments=False)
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
