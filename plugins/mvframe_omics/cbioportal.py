"""The files of a study on cBioPortal."""

import re
from itertools import dropwhile
from typing import ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source, mention
from mvframe_omics.grid import first_rows, left_out, read_facts, read_grid, rows_of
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
_NO_VALUE = re.compile(r"\[(Not \w+|Unknown|Discrepancy|Pending)\]", re.IGNORECASE)


@attrs.frozen
class Profile:
    """A cBioPortal data file of expression, copy numbers, methylation, proteins or a generic assay."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        header = first_rows(source, 1)[0]
        return len(header) > 1 and header[0] in _FEATURE_IDS

    def read(self, source: Source) -> Contents:
        rows = dropwhile(lambda row: row[0].startswith("#"), rows_of(source))
        header = next(rows)
        if "Tumor_Sample_Barcode" in header:
            raise ValueError(
                f"{source.path.name} lists mutations, one in each row. To make a view of it, count them by sample "
                "and gene: pandas.crosstab(table.Tumor_Sample_Barcode, table.Hugo_Symbol). In a study's folder, "
                f"choose the other files with {mention('variables')}."
            )
        grid = read_grid(source, header, rows, _ANNOTATION)
        symbols = grid.features.where(grid.features != "NA", "")
        names = readable_names(symbols, grid.annotation.get("Entrez_Gene_Id", grid.features))
        return Contents(tables=[grid.table(source.name, names)], notes=left_out(source, grid))


@attrs.frozen
class Clinical:
    """A cBioPortal clinical file, which goes to obs. Patients are matched to samples by the sample file beside it."""

    suffixes: ClassVar = ("",)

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


def _facts(source: Source) -> pd.DataFrame:
    rows = (row for row in rows_of(source) if not row[0].startswith("#"))
    header = next(rows)
    ids = "SAMPLE_ID" if "SAMPLE_ID" in header else "PATIENT_ID"
    body = [["" if _NO_VALUE.fullmatch(cell) else cell for cell in row] for row in rows]
    facts = read_facts(source, header, body, ids).rename_axis(ids)
    if "PATIENT_ID" in facts:  # as text, even where patients are numbered
        facts["PATIENT_ID"] = [row[header.index("PATIENT_ID")].strip() for row in body]
    return facts
