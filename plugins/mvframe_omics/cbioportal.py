"""The files of a study on cBioPortal, and mutations in the MAF format."""

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import (
    Row,
    TextFormat,
    first_rows,
    is_number,
    read_facts,
    read_grid,
    read_long,
    rows_of,
    wide_table,
)
from mvframe_omics.matrices import readable_names

_FEATURE_IDS = ("Hugo_Symbol", "Entrez_Gene_Id", "Composite.Element.REF", "ENTITY_STABLE_ID", "geneset_id")
_ANNOTATION = ("Cytoband", "Locus ID", "NAME", "DESCRIPTION", "URL", "TRANSCRIPT_ID", "GENE_SYMBOL")
_MUTATION = ("Tumor_Sample_Barcode", "Hugo_Symbol")
# The classes of the MAF specification that leave the protein as it is.
_SILENT = ("Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA", "Splice_Region")


class Profile(TextFormat):
    """A cBioPortal data file of expression, copy numbers, methylation, proteins or a generic assay."""

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        return len(header) > 1 and header[0] in _FEATURE_IDS and not set(_MUTATION) <= set(header)

    def read(self, source: Source) -> Contents:
        rows = rows_of(source, comments=False)
        header = next(rows)
        plain = {name.lower(): name for name in header}
        if "sample_id" in plain and "value" in plain:
            used = [plain["sample_id"], header[0], plain["value"]]
            long = read_long(source, used)[used]
            return Contents(tables=[wide_table(source, source.name, long, "Keep one of each.")])
        annotation = [*_FEATURE_IDS, *_ANNOTATION, *_declared_annotation(source)]
        samples = [j for j, name in enumerate(header) if name.strip() and name not in annotation]
        top = [row for row in first_rows(source, 100)[1:-1] if len(row) >= len(header)]
        if top and header[0] == "ENTITY_STABLE_ID" and not any(_has_number(row, samples) for row in top):
            return _in_words(source, header, list(rows), samples)
        grid = read_grid(source, header, rows, annotation)
        symbols = grid.features.where(grid.features != "NA", "")
        names = readable_names(symbols, grid.annotation.get("Entrez_Gene_Id", grid.features))
        return grid.contents(source, names)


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
        shape = len(samples), len(genes)
        values = sparse.csr_array((np.ones(len(columns)), (rows[is_kept], columns)), shape).sign()
        note = (
            f"{source.path.name}: 1 marks a mutated gene, without {(~is_kept).sum()} silent or non-coding mutations. "
            "A sample that the file does not list lacks this view."
        )
        table = Table(name=source.name, values=values, ids=samples, columns=genes)
        return Contents(tables=[table], notes=[note])


class Clinical(TextFormat):
    """A cBioPortal clinical file, which goes to obs. Patients are matched to samples by the sample file beside it."""

    def recognises(self, source: Source) -> bool:
        has_types = any(line.startswith(("#STRING", "#NUMBER", "#BOOLEAN")) for line in source.head[:6])
        return has_types and not {"PATIENT_ID", "SAMPLE_ID"}.isdisjoint(first_rows(source, 1)[0])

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


def _has_number(row: Row, columns: list[int]) -> bool:
    return any(is_number(row[j]) and any(map(str.isdigit, row[j])) for j in columns)


def _in_words(source: Source, header: Row, rows: list[Row], samples: list[int]) -> Contents:
    """An assay of categories, such as the gain or loss of each arm of a chromosome."""
    cells = pd.DataFrame({row[0]: [row[j] for j in samples] for row in rows}, dtype=object)
    values = cells.mask(cells.isin(["", "NA"])).astype("category")
    ids = [header[j] for j in samples]
    return Contents(tables=[Table(name=source.name, values=values, ids=ids, columns=values)])


def _facts(source: Source) -> pd.DataFrame:
    header, *body = rows_of(source, comments=False)
    ids = "SAMPLE_ID" if "SAMPLE_ID" in header else "PATIENT_ID"
    facts = read_facts(source, header, body, ids).rename_axis(ids)
    if "PATIENT_ID" in facts:  # as text, even where patients are numbered
        facts["PATIENT_ID"] = [row[header.index("PATIENT_ID")].strip() for row in body]
    return facts
