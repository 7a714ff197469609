"""Reads counted per gene by featureCounts or HTSeq, in one file or in a folder with a file for each sample."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import PureWindowsPath
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import Grid, first_rows, is_number, left_out, read_grid, rows_of

_POSITION = ["Chr", "Start", "End", "Strand", "Length"]
_ALIGNMENTS = re.compile(r"([._]?Aligned\.[\w.]*out|[._]sorted)?\.(bam|sam|cram)$", re.IGNORECASE)
_COUNTS = re.compile(r"([._-](htseq|counts?))+$", re.IGNORECASE)
# Early versions of HTSeq wrote these without the underscores.
_COUNTERS = r"__.*|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
_MOST_GENES = 250_000
_FILES_TO_JUDGE = 10


@attrs.frozen
class FeatureCounts:
    """The output of featureCounts. Samples are named after their alignment files."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        return _is_featurecounts(source) or _has_a_file_per_sample(source, _is_featurecounts, _featurecounts)

    def read(self, source: Source) -> Contents:
        table, notes = _read(source, _is_featurecounts, _featurecounts)
        return Contents(
            tables=[attrs.evolve(table, ids=_sample_names(pd.Index(table.ids).tolist()))], notes=notes
        )


@attrs.frozen
class HTSeq:
    """The output of htseq-count, without its counters of unassigned reads. Samples are named after their files."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        return _is_htseq(source) or _has_a_file_per_sample(source, _is_htseq, _htseq)

    def read(self, source: Source) -> Contents:
        table, notes = _read(source, _is_htseq, _htseq)
        note = f"{source.path.name}: left out HTSeq's counters, such as __no_feature, which are no genes."
        return Contents(tables=[table], notes=[*notes, note])


def without_counters(grid: Grid) -> Grid:
    return grid.where(~grid.features.str.fullmatch(_COUNTERS))


def _is_featurecounts(source: Source) -> bool:
    return first_rows(source, 1)[0][1:6] == _POSITION


def _featurecounts(source: Source) -> Grid:
    rows = dropwhile(lambda row: row[0].startswith("#"), rows_of(source))
    header = next(rows)
    # Attributes that were asked for, such as an Entrez id, stand between the length and the alignment files.
    first = next((j for j, name in enumerate(header) if _ALIGNMENTS.search(name)), 6)
    return read_grid(source, header, rows, header[:first])


def _is_htseq(source: Source) -> bool:
    row = first_rows(source, 2)[1]
    if len(row) < 2 or not row[-1].isdecimal():
        return False
    with source.open("replace") as stream:
        starts = (line[:20].lstrip('"_') for line in islice(stream, _MOST_GENES))
        return any(start.startswith(("no_feature", "too_low_aQual")) for start in starts)


def _htseq(source: Source) -> Grid:
    rows = rows_of(source)
    first, second = next(rows), next(rows)
    if not all(map(is_number, first[-1:])) or not first[0] or len(first) < len(second):
        header = [""] * (len(second) - len(first)) + first
        grid = read_grid(source, header, chain([second], rows))
        return without_counters(attrs.evolve(grid, samples=_sample_names(grid.samples)))
    header = [f"column {j + 1}" for j in range(len(first))]
    grid = read_grid(source, header, chain([first, second], rows))
    if len(grid.samples) > 1:
        raise ValueError(
            f"{source.path.name} has counts for {len(grid.samples)} samples but does not name them. "
            "Add a first line with their ids, as htseq-count does with --with-header."
        )
    return without_counters(attrs.evolve(grid, samples=[_COUNTS.sub("", source.name)]))


def _files(folder: Source) -> Iterator[Source]:
    paths = sorted(folder.path.iterdir()) if folder.path.is_dir() else []
    return (Source(path) for path in paths if path.is_file() and not path.name.startswith("."))


def _has_a_file_per_sample(
    folder: Source, fits: Callable[[Source], bool], parse: Callable[[Source], Grid]
) -> bool:
    first = next(filter(fits, islice(_files(folder), _FILES_TO_JUDGE)), None)
    return first is not None and len(parse(first).samples) == 1


def _read(
    source: Source, fits: Callable[[Source], bool], parse: Callable[[Source], Grid]
) -> tuple[Table, list[str]]:
    if source.path.is_file():
        grid = parse(source)
        if len(grid.samples) == 1:
            raise ValueError(
                f"{source.path.name} holds one sample. Give the folder of such files, which is read as one view."
            )
        return grid.table(source.name), left_out(source, grid)
    counted = {file.path.name: parse(file) for file in _files(source) if fits(file)}
    others = [file for file in _files(source) if file.path.name not in counted]
    first = next(iter(counted))
    genes, kinds = (
        counted[first].features,
        {file.path.suffix for file in _files(source) if file.path.name in counted},
    )
    for file in others:
        # Without its last lines, a file of counts has lost its signature but not its first gene.
        if file.path.suffix in kinds and first_rows(file, 1)[0][0] == genes.iloc[0]:
            raise ValueError(f"{source.path.name}/{file.path.name} was cut short. Count that sample again.")
    for name, grid in counted.items():
        if grid.features.tolist() != genes.tolist():
            raise ValueError(
                f"In {source.path.name}, {name} and {first} do not list the same genes in the same order. "
                "Count all samples with one annotation."
            )
    values = np.vstack([grid.values for grid in counted.values()])
    ids = [sample for grid in counted.values() for sample in grid.samples]
    notes = [f"{source.path.name}: joined {len(counted)} files of counts into one view."]
    if unread := [file.path.name for file in others if file.path.suffix != ".summary"]:
        notes.append(f"{source.path.name}: did not read {', '.join(unread)}.")
    return Table(name=source.path.resolve().name, values=values, ids=ids, columns=genes), notes


def _sample_names(files: list[str]) -> list[str]:
    """Name each sample by its alignment file or, if these are all called alike, by the folder that differs."""
    paths = [PureWindowsPath(_ALIGNMENTS.sub("", file)) for file in files]  # it knows both kinds of slash
    if not any(map(_ALIGNMENTS.search, files)) and not all(len(path.parts) > 1 for path in paths):
        return files
    for parts in zip(*(reversed(path.parts) for path in paths), strict=False):
        if pd.Index(parts).is_unique:
            return list(parts)
    return files
