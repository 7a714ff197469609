"""The Broad Institute's GCT files, as GTEx, GenePattern and Morpheus write them."""

from itertools import islice
from typing import ClassVar

import attrs

from mvframe.plugin import Contents, Source
from mvframe_omics.grid import read_columns, read_facts, rows_of

_NO_VALUE = ("na", "-666")


@attrs.frozen
class GCT:
    """A GCT file of version 1.2 or 1.3. The rows about the samples in 1.3 go to obs."""

    suffixes: ClassVar = ("",)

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
        return Contents(
            tables=[grid.table(source.name, grid.annotation["Name"] if is_numbered else None)], obs=obs
        )
