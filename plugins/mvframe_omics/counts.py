"""Reads counted by RNA-seq and metagenome tools. Their files, one for each sample, become one view."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path, PureWindowsPath
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Contents, Source, Table, listing, mention
from mvframe_omics.grid import Grid, TextFormat, first_rows, is_number, read_columns, read_grid, rows_of
from mvframe_omics.matrices import names_apart

_POSITION = ["Chr", "Start", "End", "Strand", "Length"]
_ALIGNMENTS = re.compile(r"([._]?Aligned\.[\w.]*out|[._]sorted)?\.(bam|sam|cram)$", re.IGNORECASE)
# What the tools and their users put after a sample's name.
_ENDING = re.compile(
    r"((^|[._-])(htseq|counts?|quant|abundance|genes|isoforms|results|bracken|salmon|kallisto|rsem)"
    r"|[._-]?ReadsPerGene(\.out)?|[._-](metaphlan|profile)|\.rna_seq\.\w+)+$",
    re.IGNORECASE,
)
_SUFFIXES = (".sf", ".tsv", ".tab", ".txt", ".results", ".bracken", ".counts", ".gz")
# Unassigned reads, as STAR and HTSeq name them. Early versions of HTSeq wrote no underscores.
_COUNTERS = (
    r"__.*|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
)
_STRANDS = ["unstranded", "stranded_first", "stranded_second"]
_LIST_ONLY_FINDS = ("Bracken", "MetaPhlAn")
_STRANDED = 0.9  # of the reads on one strand; an unstranded library has half on each
_MOST_GENES = 250_000  # lines in which to look for HTSeq's counters
_FILES_TO_JUDGE = 20  # an aligner leaves about ten files for each sample


class _PerSample(TextFormat):
    """A tool that writes a file for each sample: into one folder, or into a folder each."""

    def kind(self, file: Source) -> str | None:
        """The name of the file's format, if it is one of this reader's."""
        raise NotImplementedError

    def parse(self, file: Source) -> Grid:
        """The file's values. A lone sample that the file does not name has the name ""."""
        raise NotImplementedError

    def recognises(self, source: Source) -> bool:
        if not source.path.is_dir():
            return self.kind(source) is not None
        first = next(self._files(source, _FILES_TO_JUDGE), None)
        return first is not None and len(self.parse(Source(first.path)).samples) == 1

    def read(self, source: Source) -> Contents:
        if source.path.is_dir():
            return self._joined(list(self._files(source)), source.path.resolve().name)
        grid = self.parse(source)
        if len(grid.samples) == 1:
            return self._joined([source], source.name)
        return grid.contents(source)

    def pool(self, sources: list[Source]) -> Contents:
        """Files or folders of one sample each are joined. Those of several are views of their own."""
        found = [list(self._files(own)) if own.path.is_dir() else [own] for own in sources]
        if self._is_one_sample(found[0]) and len(self.parse(found[0][0]).samples) == 1:
            return self._joined(list(chain(*found)), str(self.kind(found[0][0])).split()[0].lower())
        parts = [self.read(own) for own in sources]
        return Contents(
            tables=[table for part in parts for table in part.tables],
            notes=[note for part in parts for note in part.notes],
        )

    def _is_one_sample(self, files: list[Source]) -> bool:
        return len(set(map(self.kind, files))) == len(files)

    def _files(self, folder: Source, most: int | None = None) -> Iterator[Source]:
        def fitting(paths: list[Path]) -> list[Source]:
            files = (Source(path, folder.request) for path in paths if path.is_file())
            return [file for file in islice(files, most) if self.kind(file)]

        inside = _listed(folder.path)
        if own := fitting(inside):
            yield from own
            return
        folders = islice(filter(Path.is_dir, inside), most)
        candidates = ([path for path in _listed(sub) if path.suffix in _SUFFIXES] for sub in folders)
        each = list(filter(None, map(fitting, candidates)))
        # Folders that hold several samples are views, which are read one by one.
        if len(each) > 1 and all(map(self._is_one_sample, each)):
            yield from chain(*each)

    def _joined(self, found: list[Source], name: str) -> Contents:
        kinds = [str(self.kind(file)) for file in found]
        kind = min(kinds, key=lambda own: (-kinds.count(own), own))
        files = [file for file, own in zip(found, kinds, strict=True) if own == kind]
        grids = [self.parse(file) for file in files]
        if kind == "HTSeq":
            _refuse_cut_files(files[0].path, grids[0].features.iloc[0])
        features = pd.Index(pd.concat([grid.features for grid in grids]).unique())
        values = np.zeros((len(grids), len(features)))
        for file, grid, row in zip(files, grids, values, strict=True):
            if len(grid.samples) > 1 or grid.features.duplicated().any():
                raise ValueError(
                    f"{file.path} has several samples, or lists a feature twice. Give it by itself."
                )
            if len(grid.features) < len(features) and kind not in _LIST_ONLY_FINDS:
                raise ValueError(
                    f"{name}: {file.path} and the other files do not list the same genes. Count all samples with one "
                    "annotation."
                )
            row[features.get_indexer(grid.features)] = grid.values[0]
        ids = _sample_names(files, [grid.samples[0] for grid in grids])
        notes = [f"{name}: joined {len(files)} files from {kind} into one view."]
        notes += sorted({grid.note for grid in grids} - {""})
        if others := set(kinds) - {kind}:
            notes.append(f"{name}: left out the files from {listing(others)}.")
        return Contents(tables=[Table(name=name, values=values, ids=ids, columns=features)], notes=notes)


class FeatureCounts(_PerSample):
    """The output of featureCounts. Samples are named after their alignment files."""

    def kind(self, file: Source) -> str | None:
        return "featureCounts" if first_rows(file, 1)[0][1:6] == _POSITION else None

    def parse(self, file: Source) -> Grid:
        rows = rows_of(file, comments=False)
        header = next(rows)
        # Attributes that were asked for, such as an Entrez id, stand between the length and the alignment files.
        first = next((j for j, name in enumerate(header) if _ALIGNMENTS.search(name)), 6)
        grid = read_grid(file, header, rows, header[:first])
        return attrs.evolve(grid, samples=_alignment_names(grid.samples))


class HTSeq(_PerSample):
    """The output of htseq-count, without its counters of unassigned reads. Samples are named after their files."""

    def kind(self, file: Source) -> str | None:
        row = first_rows(file, 2)[1]
        if len(row) < 2 or not row[-1].isdecimal():
            return None
        with file.open("replace") as stream:
            starts = (line[:20].lstrip('"_') for line in islice(stream, _MOST_GENES))
            has_counters = any(start.startswith(("no_feature", "too_low_aQual")) for start in starts)
        return "HTSeq" if has_counters else None

    def parse(self, file: Source) -> Grid:
        rows = rows_of(file)
        first, second = next(rows), next(rows)
        if not all(map(is_number, first[-1:])) or not first[0] or len(first) < len(second):
            grid = read_grid(file, [""] * (len(second) - len(first)) + first, chain([second], rows))
            return without_counters(attrs.evolve(grid, samples=_alignment_names(grid.samples)))
        grid = read_grid(file, [f"column {j + 1}" for j in range(len(first))], chain([first, second], rows))
        if len(grid.samples) > 1:
            raise ValueError(
                f"{file.path.name} has counts for {len(grid.samples)} samples but does not name them. "
                "Add a first line with their ids, as htseq-count does with --with-header."
            )
        return without_counters(attrs.evolve(grid, samples=[""]))


class Quantification(_PerSample):
    """The files of salmon, kallisto, RSEM, STAR, Bracken or MetaPhlAn. ``variables`` chooses the measure."""

    # The first heading, and the measures with the default first.
    _TOOLS: ClassVar = {
        "salmon": ("Name", ["NumReads", "TPM"]),
        "kallisto": ("target_id", ["est_counts", "tpm"]),
        "RSEM genes": ("gene_id", ["expected_count", "TPM", "FPKM"]),
        "RSEM isoforms": ("transcript_id", ["expected_count", "TPM", "FPKM"]),
        "STAR at GDC": ("gene_id", [*_STRANDS, "tpm_unstranded", "fpkm_unstranded"]),
        "Bracken": ("name", ["new_est_reads", "fraction_total_reads"]),
        "MetaPhlAn": ("#clade_name", ["relative_abundance"]),
    }

    def kind(self, file: Source) -> str | None:
        header = _header(file)
        if header[0] == "N_unmapped" and len(header) == 4:
            return "STAR"
        if header[:3] == ["name", "taxonomy_id", "taxonomy_lvl"] and header[-1].endswith(("_num", "_frac")):
            return "Bracken combined"
        for tool, (first, measures) in self._TOOLS.items():
            if header[0] == first and set(measures) <= set(header):
                return "salmon genes" if tool == "salmon" and ".genes." in file.path.name else tool
        return None

    def parse(self, file: Source) -> Grid:
        tool, header = str(self.kind(file)), _header(file)
        rows = (row for row in rows_of(file, comments=False) if row != header or tool == "STAR")
        if tool == "Bracken combined":  # each sample has a column of reads and one of shares
            counts = [j for j, name in enumerate(header) if name.endswith("_num") and name != "total_num"]
            grid = read_columns(file, header, rows, counts)
            names = [re.sub(r"(\.bracken)?(\.t[sx][vt])?_num$", "", own) for own in grid.samples]
            return Grid(grid.values, names, grid.annotation.iloc[:, :1])
        measures = _STRANDS if tool == "STAR" else self._TOOLS[tool.replace("salmon genes", "salmon")][1]
        names = ["gene", *_STRANDS] if tool == "STAR" else header
        if len(file.variables) > 1:
            raise ValueError(f"{file.path.name}: give {mention('variables')} one of {listing(measures)}.")
        measure = file.choose(measures)[0]
        genes = (row for row in rows if not re.fullmatch(_COUNTERS, row[0]))
        grid = read_columns(file, names, genes, [names.index(name) for name in measures])
        note = f"Took the column {measure}; {mention('variables')} can name {listing(measures)}."
        if measure == _STRANDS[0] and (reads := grid.values[1:3].sum(axis=1)).max() > _STRANDED * reads.sum():
            note += f" The library looks stranded: {_STRANDS[1 + reads.argmax()]} would leave out antisense reads."
        return Grid(grid.values[[measures.index(measure)]], [""], grid.annotation.iloc[:, :1], note)


def _header(file: Source) -> list[str]:
    """MetaPhlAn writes its header as a comment."""
    commented = (line.split("\t") for line in file.head[:10] if line.startswith("#clade_name"))
    return next(commented, None) or first_rows(file, 1)[0]


def without_counters(grid: Grid) -> Grid:
    return grid.where(~grid.features.str.fullmatch(_COUNTERS))


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _refuse_cut_files(whole: Path, first_gene: str) -> None:
    """Without its last lines, a file of HTSeq has lost its signature but not its first gene."""
    for other in (Source(path) for path in _listed(whole.parent) if path.suffix == whole.suffix):
        if first_rows(other, 1)[0][0] == first_gene and not HTSeq().kind(other):
            raise ValueError(f"{whole.parent.name}/{other.path.name} was cut short. Count that sample again.")


def _sample_names(files: list[Source], given: list[str]) -> list[str]:
    """The names inside the files, or else those of the files or of their folders."""
    paths = [file.path.absolute().with_name(file.name) for file in files]
    is_named = all(given) and len(set(given)) == len(given)
    if names := given if is_named else names_apart(paths, _ENDING):
        return names
    raise ValueError(
        f"{files[0].path.name} and the files beside it repeat a sample. Give each view's files as NAME=PATH."
    )


def _alignment_names(files: list[str]) -> list[str]:
    """Name each sample by its alignment file or, if these are all called alike, by the folder that differs."""
    paths = [PureWindowsPath(_ALIGNMENTS.sub("", file)) for file in files]  # it knows both kinds of slash
    are_paths = any(map(_ALIGNMENTS.search, files)) or all(len(path.parts) > 1 for path in paths)
    return (are_paths and names_apart(paths)) or files
