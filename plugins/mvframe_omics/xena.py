"""Matrices from UCSC Xena, which head the column of genes with the word "sample"."""

import re
from itertools import islice
from typing import ClassVar

import attrs

from mvframe.plugin import Contents, Source
from mvframe_omics.counts import without_counters
from mvframe_omics.grid import first_rows, is_number, left_out, read_grid, rows_of

# How the large cohorts name their samples: TCGA, GTEx, TARGET, CPTAC, MMRF, DepMap, ICGC, Treehouse, GEO and SRA.
_SAMPLE = re.compile(r"(TCGA|GTEX|TARGET|C3[LN]|MMRF|ACH)[-_.].+|(DO|SA|SP|GSM|SRR)\d{4,}|THR?\d\d_\d{4}.*")
_CORNER = re.compile(
    r"(xena_)?sample(ID|_description)?|Ensembl_ID|miRNA_ID|Gene Symbol|Composite Element REF|peptide_target",
    re.IGNORECASE,
)
# Whatever a cohort calls its samples, none is called like these genes and probes.
_FEATURE = re.compile(r"(TP53|EGFR|MYC|GAPDH|ACTB|PTEN|KRAS|BRCA1|ESR1|ENSG\d{11}\S*|cg\d{8})\t")
_ANNOTATION = ("Locus ID", "Gene ID")
_CLINICAL = "clinicalMatrix"


@attrs.frozen
class Xena:
    """A Xena matrix, known by a public cohort's ids or by its genes, or a clinicalMatrix for obs."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        if _CLINICAL in source.path.name:
            return source.path.is_file()
        header, row = first_rows(source, 2)
        if len(header) != len(row) or not _CORNER.fullmatch(header[0]):
            return False
        samples = [name for name in header if _SAMPLE.fullmatch(name)]
        is_cohort = header[0] == "xena_sample" or 2 * len(samples) > len(header)
        return is_number(row[-1]) and (is_cohort or _lists_genes(source))

    def read(self, source: Source) -> Contents:
        if _CLINICAL in source.path.name:
            return Contents(obs=source.guess_obs(sep="\t"))
        rows = (row for row in rows_of(source) if not row[0].startswith("#"))
        grid = without_counters(read_grid(source, next(rows), rows, _ANNOTATION))
        return Contents(tables=[grid.table(source.name)], notes=left_out(source, grid))


def _lists_genes(source: Source) -> bool:
    if "\t" not in source.head[0]:
        return False
    with source.open("replace") as stream:
        return len(list(islice(filter(_FEATURE.match, stream), 3))) == 3
