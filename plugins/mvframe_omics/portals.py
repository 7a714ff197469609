"""Tables from public repositories: GEO, UCSC Xena, and the Broad Institute's GCT."""

import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile

import pandas as pd

from mvframe.plugin import Contents, Source
from mvframe_omics.counts import without_counters
from mvframe_omics.grid import (
    Row,
    TextFormat,
    first_rows,
    is_number,
    read_columns,
    read_facts,
    read_grid,
    rows_of,
)

_FIELDS = ("geo_accession", "title", "source_name_ch1", "source_name_ch2")
# How the large cohorts name their samples: TCGA, GTEx, TARGET, CPTAC, MMRF, DepMap, ICGC, Treehouse, GEO and SRA.
_SAMPLE = re.compile(r"(TCGA|GTEX|TARGET|C3[LN]|MMRF|ACH)[-_.].+|(DO|SA|SP|GSM|SRR)\d{4,}|THR?\d\d_\d{4}.*")
_CORNER = re.compile(
    r"(xena_)?sample(ID|_description)?|Ensembl_ID|miRNA_ID|Gene Symbol|Composite Element REF|peptide_target",
    re.IGNORECASE,
)
_ANNOTATION = ("Locus ID", "Gene ID")
_CLINICAL = "clinicalMatrix"
_NO_VALUE = ("na", "-666")


class SeriesMatrix(TextFormat):
    """A GEO series matrix. Each of the samples' characteristics becomes a column of obs."""

    def recognises(self, source: Source) -> bool:
        return bool(source.head) and source.head[0].lstrip('"').startswith(("!Series_", "!Sample_"))

    def read(self, source: Source) -> Contents:
        rows = rows_of(source, errors="replace")  # submitters describe their studies in any encoding
        about = list(takewhile(lambda row: row[0] != "!series_matrix_table_begin", rows))
        table = _until(rows, "!series_matrix_table_end", source)
        header, first = next(table, []), next(table, None)
        has_samples = any(row[0] == "!Sample_geo_accession" for row in about)
        obs = source.guess_obs(_characteristics(about)) if has_samples else None
        if first is None:
            note = (
                f"{source.path.name} describes the samples but holds no values, as is usual for sequencing. "
                "They are in the series' supplementary files."
            )
            return Contents(obs=obs, notes=[note])
        grid = read_columns(source, header, chain([first], table), range(1, len(header)))
        return Contents(tables=[grid.table(source.name)], obs=obs)


def _until(rows: Iterator[Row], end: str, source: Source) -> Iterator[Row]:
    for row in rows:
        if row[0] == end:
            return
        yield row
    raise ValueError(f"{source.path.name} was cut short: it lacks the line {end}.")


def _characteristics(about: list[Row]) -> pd.DataFrame:
    lines = [(row[0].removeprefix("!Sample_"), row[1:]) for row in about if row[0].startswith("!Sample_")]
    fields = dict(lines)
    facts = {name: dict(enumerate(fields[name])) for name in _FIELDS if name in fields}
    for field, cells in lines:
        if field.startswith("characteristics"):
            # Each cell names its own key, since the lines shift where a sample lacks a characteristic.
            for sample, cell in enumerate(cells):
                key, value = _key_and_value(cell, field)
                if value:
                    column = facts.setdefault(key, {})
                    column[sample] = f"{column[sample]}; {value}" if sample in column else value
    return pd.DataFrame(facts, dtype=object).reset_index(drop=True)


def _key_and_value(cell: str, field: str) -> tuple[str, str]:
    key, colon, value = map(str.strip, cell.partition(":"))
    if not colon:
        return field, key
    return f"{key} (ch2)" if field.endswith("ch2") else key, value


class SOFT(TextFormat):
    """A GEO data set (GDS) in the SOFT format. Each kind of subset becomes a column of obs."""

    def recognises(self, source: Source) -> bool:
        starts = ("^DATABASE", "^DATASET", "^SERIES", "^SAMPLE", "^PLATFORM", "^Annotation")
        return bool(source.head) and source.head[0].startswith(starts)

    def read(self, source: Source) -> Contents:
        facts: dict[str, dict[str, str]] = {}
        fields: dict[str, str] = {}
        rows = rows_of(source, errors="replace", sep="\t")
        for row in takewhile(lambda row: row[0] != "!dataset_table_begin", rows):
            key, _, value = row[0].partition(" = ")
            fields[key] = value
            if key == "!subset_type":  # the last line of a subset
                members = fields["!subset_sample_id"].split(",")
                subset = fields.get("!subset_description", "")
                facts.setdefault(value, {}).update(dict.fromkeys(members, subset))
        if (header := next(rows, None)) is None:
            raise ValueError(
                f"{source.path.name} is a SOFT file of GEO, but no data set (GDS). Fetch the series matrix instead, "
                "or convert it with GEOparse: get_GEO(filepath=FILE).pivot_samples('VALUE').to_csv(...)."
            )
        # A full file adds annotation after the samples.
        samples = [j for j, name in enumerate(header) if name.startswith("GSM")] or range(2, len(header))
        grid = read_columns(source, header, _until(rows, "!dataset_table_end", source), samples)
        return Contents(tables=[grid.table(source.name)], obs=pd.DataFrame(facts, dtype=object))


class Xena(TextFormat):
    """A Xena matrix, known by a public cohort's ids, or a clinicalMatrix for obs."""

    def recognises(self, source: Source) -> bool:
        if _CLINICAL in source.path.name:
            return source.path.is_file()
        header, row = first_rows(source, 2)
        if len(header) != len(row) or not _CORNER.fullmatch(header[0]):
            return False
        samples = [name for name in header if _SAMPLE.fullmatch(name)]
        is_cohort = header[0] == "xena_sample" or 2 * len(samples) > len(header)
        return is_number(row[-1]) and is_cohort

    def read(self, source: Source) -> Contents:
        if _CLINICAL in source.path.name:
            return Contents(obs=source.guess_obs(sep="\t"))
        rows = rows_of(source, comments=False)
        return without_counters(read_grid(source, next(rows), rows, _ANNOTATION)).contents(source)


class GCT(TextFormat):
    """A GCT file of version 1.2 or 1.3. The rows about the samples in 1.3 go to obs."""

    def recognises(self, source: Source) -> bool:
        return bool(source.head) and source.head[0].strip('\t," ') in ("#1.2", "#1.3")

    def read(self, source: Source) -> Contents:
        rows = rows_of(source)
        version, sizes, header = islice(rows, 3)
        n_features, n_samples, *more = map(int, " ".join(sizes).split())
        n_annotations, n_facts = more if version[0].strip() == "#1.3" else (1, 0)
        is_numbered = header[:3] == ["id", "Name", "Description"]  # GTEx puts row numbers before the genes
        n_annotations = max(n_annotations, 2 * is_numbered)
        facts = list(islice(rows, n_facts))
        samples = [j for j, name in enumerate(header) if j > n_annotations and name.strip()]
        grid = read_columns(source, header, rows, samples)
        if grid.values.shape != (n_samples, n_features):
            raise ValueError(
                f"{source.path.name} announces {n_features} features and {n_samples} samples in its second line, "
                f"but holds {len(grid.features)} and {len(grid.samples)}. Mend that line, or fetch the file again."
            )
        obs = None
        if facts:
            about = ([header[j], *("" if row[j] in _NO_VALUE else row[j] for row in facts)] for j in samples)
            obs = read_facts(source, ["id", *(row[0] for row in facts)], about, "id")
        features = grid.annotation["Name"] if is_numbered else None
        return Contents(tables=[grid.table(source.name, features)], obs=obs)
