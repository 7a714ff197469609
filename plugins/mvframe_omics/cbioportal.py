"""The files of a study on cBioPortal, and mutations in the MAF format."""

from itertools import dropwhile

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import (
    Row,
    TextFormat,
    first_rows,
    is_number,
    left_out,
    read_facts,
    read_grid,
    read_long,
    rows_of,
    to_numbers,
)
from mvframe_omics.matrices import readable_names

_FEATURE_IDS = ("Hugo_Symbol", "Entrez_Gene_Id", "Composite.Element.REF", "ENTITY_STABLE_ID", "geneset_id")
_ANNOTATION = (
    *_FEATURE_IDS,
    "Cytoband",
    "Locus ID",
    "NAME",
    "DESCRIPTION",
    "URL",
    "TRANSCRIPT_ID",
    "GENE_SYMBOL",
)
_MUTATION = ("Tumor_Sample_Barcode", "Hugo_Symbol")
# The classes of the MAF specification that leave the protein as it is.
_SILENT = ("Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA", "Splice_Region")


class Profile(TextFormat):
    """A cBioPortal data file of expression, copy numbers, methylation, proteins or a generic assay."""

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        return len(header) > 1 and header[0] in _FEATURE_IDS and not set(_MUTATION) <= set(header)

    def read(self, source: Source) -> Contents:
        rows = dropwhile(lambda row: row[0].startswith("#"), rows_of(source))
        header = next(rows)
        plain = {name.lower(): name for name in header}
        if "sample_id" in plain and "value" in plain:
            return _from_long(source, header[0], plain["sample_id"], plain["value"])
        annotation = [*_ANNOTATION, *_declared_annotation(source)]
        samples = [j for j, name in enumerate(header) if name.strip() and name not in annotation]
        top = [row for row in first_rows(source, 100)[1:-1] if len(row) >= len(header)]
        if top and header[0] == "ENTITY_STABLE_ID" and not any(_has_number(row, samples) for row in top):
            return _in_words(source, header, list(rows), samples)
        grid = read_grid(source, header, rows, annotation)
        symbols = grid.features.where(grid.features != "NA", "")
        names = readable_names(symbols, grid.annotation.get("Entrez_Gene_Id", grid.features))
        return Contents(tables=[grid.table(source.name, names)], notes=left_out(source, grid))


class Mutations(TextFormat):
    """A MAF file, as samples by genes: 1 where a mutation changes the protein."""

    def recognises(self, source: Source) -> bool:
        return set(_MUTATION) <= set(first_rows(source, 1)[0])

    def read(self, source: Source) -> Contents:
        long = read_long(source, [*_MUTATION, "Variant_Classification"])
        rows, samples = pd.factorize(long["Tumor_Sample_Barcode"])
        is_kept = ~long["Hugo_Symbol"].isin(["", "Unknown"])
        is_kept &= ~long.filter(["Variant_Classification"]).isin(_SILENT).any(axis="columns")
        columns, genes = pd.factorize(long["Hugo_Symbol"][is_kept])
        counts = sparse.csr_array(
            (np.ones(len(columns)), (rows[is_kept], columns)), (len(samples), len(genes))
        )
        note = (
            f"{source.path.name}: 1 marks a mutated gene, without {(~is_kept).sum()} silent or non-coding mutations. "
            "A sample that the file does not list lacks this view."
        )
        return Contents(
            tables=[Table(name=source.name, values=counts.sign(), ids=samples, columns=genes)], notes=[note]
        )


class Clinical(TextFormat):
    """A cBioPortal clinical file, which goes to obs. Patients are matched to samples by the sample file beside it."""

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        return any(line.startswith(("#STRING", "#NUMBER", "#BOOLEAN")) for line in source.head[:6]) and (
            "PATIENT_ID" in header or "SAMPLE_ID" in header
        )

    def read(self, source: Source) -> Contents:
        facts = _facts(source)
        beside = Source(source.path.with_name(source.path.name.replace("patient", "sample")))
        if facts.index.name == "SAMPLE_ID" or beside.path == source.path or not self.recognises(beside):
            return Contents(obs=facts)
        samples = _facts(beside)
        obs = samples.join(facts.drop(columns=samples.columns, errors="ignore"), on="PATIENT_ID")
        note = f"{source.path.name}: matched the patients to their samples by {beside.path.name}."
        return Contents(obs=obs, notes=[note])


def _declared_annotation(source: Source) -> list[str]:
    """The columns that the study's meta file says are about the features."""
    for path in source.path.parent.glob("meta_*.txt"):
        lines = (line.partition(":") for line in Source(path).head)
        fields = {key.strip(): value.strip() for key, _, value in lines}
        if fields.get("data_filename") == source.path.name:
            return [name.strip() for name in fields.get("generic_entity_meta_properties", "").split(",")]
    return []


def _from_long(source: Source, feature: str, sample: str, value: str) -> Contents:
    long = read_long(source, [feature, sample, value])
    if long.duplicated([feature, sample]).any():
        raise ValueError(
            f"{source.path.name} gives a sample several values for one {feature}. Keep one of each."
        )
    return Contents(tables=[Table.of_long(source.name, long[sample], long[feature], to_numbers(long[value]))])


def _has_number(row: Row, columns: list[int]) -> bool:
    return any(is_number(row[j]) and any(map(str.isdigit, row[j])) for j in columns)


def _in_words(source: Source, header: Row, rows: list[Row], samples: list[int]) -> Contents:
    """An assay of categories, such as the gain or loss of each arm of a chromosome."""
    cells = pd.DataFrame({row[0]: [row[j] for j in samples] for row in rows}, dtype=object)
    values = cells.mask(cells.isin(["", "NA"])).astype("category")
    return Contents(
        tables=[Table(name=source.name, values=values, ids=[header[j] for j in samples], columns=values)]
    )


def _facts(source: Source) -> pd.DataFrame:
    rows = (row for row in rows_of(source) if not row[0].startswith("#"))
    header = next(rows)
    ids = "SAMPLE_ID" if "SAMPLE_ID" in header else "PATIENT_ID"
    body = list(rows)
    facts = read_facts(source, header, body, ids).rename_axis(ids)
    if "PATIENT_ID" in facts:  # as text, even where patients are numbered
        facts["PATIENT_ID"] = [row[header.index("PATIENT_ID")].strip() for row in body]
    return facts
