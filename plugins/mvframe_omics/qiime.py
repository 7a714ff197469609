"""QIIME's feature tables, as text, BIOM or an artifact, and its metadata."""

import io
import json
import re
import zipfile
from itertools import dropwhile
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import TextFormat, first_rows, is_number, read_facts, read_grid, rows_of
from mvframe_omics.matrices import checked

_FEATURE_HEADER = re.compile(r'"?#(OTU|Feature|ASV)[ _]?ID\b', re.IGNORECASE)
_SAMPLE_HEADER = re.compile(r'"?(#Sample ?ID|sample-id)\b', re.IGNORECASE)
_ANNOTATION = re.compile(r"taxon(omy)?|consensus ?lineage|confidence", re.IGNORECASE)
# INSDC's terms
_NO_VALUE = ("not applicable", "missing", "not collected", "not provided", "restricted access")


class FeatureTable(TextFormat):
    """A QIIME feature table as text, from ``biom convert``."""

    def recognises(self, source: Source) -> bool:
        return any(map(_FEATURE_HEADER.match, source.head[:10]))

    def read(self, source: Source) -> Contents:
        rows = dropwhile(lambda row: not _FEATURE_HEADER.match(row[0]), rows_of(source))
        header, body = next(rows), (row for row in rows if not row[0].startswith("#"))
        return read_grid(source, header, body, list(filter(_ANNOTATION.fullmatch, header))).contents(source)


class Metadata(TextFormat):
    """A QIIME metadata or mapping file, which goes to obs."""

    def recognises(self, source: Source) -> bool:
        comments = [line for line in source.head if line.lstrip('"').startswith("#")]
        if any(_FEATURE_HEADER.match(line) or line.startswith("#clade_name") for line in comments):
            return False
        if any("#q2:" in line[:5] for line in comments):
            return True
        has_words = not all(map(is_number, first_rows(source, 2)[1][1:]))
        return bool(comments) and any(map(_SAMPLE_HEADER.match, source.head[:10])) and has_words

    def read(self, source: Source) -> Contents:
        rows = list(rows_of(source))
        header, *body = (row for row in rows if _SAMPLE_HEADER.match(row[0]) or not row[0].startswith("#"))
        types = next((row for row in rows if row[0].strip() == "#q2:types"), [])
        categories = [
            name for name, kind in zip(header, types, strict=False) if kind.lower() == "categorical"
        ]
        body = [["" if cell.strip().lower() in _NO_VALUE else cell for cell in row] for row in body]
        return Contents(obs=read_facts(source, ["id", *header[1:]], body, "id", categories))


@attrs.frozen
class BIOM:
    """A BIOM table of version 1 or 2, alone or inside a QIIME 2 artifact. It stays sparse."""

    suffixes: ClassVar = (".biom", ".qza")

    def read(self, source: Source) -> Contents:
        import h5py

        if source.path.suffix.lower() == ".qza":
            values, samples, features = _from_hdf5(_unpacked(source))
        elif h5py.is_hdf5(source.path):
            values, samples, features = _from_hdf5(source.path)
        else:
            with source.open() as stream:
                values, samples, features = _from_json(json.load(stream))
        return Contents(tables=[Table(name=source.name, values=values, ids=samples, columns=features)])


def _unpacked(source: Source) -> io.BytesIO:
    with zipfile.ZipFile(source.path) as artifact:
        for name in artifact.namelist():
            if name.endswith("/data/feature-table.biom"):
                return io.BytesIO(artifact.read(name))
    raise ValueError(f"{source.path.name} holds no feature table. Give the artifact of type FeatureTable.")


def _from_hdf5(file: Any) -> tuple[Any, list[str], list[str]]:
    import h5py

    with h5py.File(file) as root:
        samples, features = (
            list(root[f"{axis}/ids"].asstr("utf-8")[:]) for axis in ("sample", "observation")
        )
        parts = tuple(root[f"sample/matrix/{part}"][:] for part in ("data", "indices", "indptr"))
    return checked(sparse.csr_array(parts, (len(samples), len(features)))), samples, features


def _from_json(table: dict[str, Any]) -> tuple[Any, list[str], list[str]]:
    samples, features = ([entry["id"] for entry in table[axis]] for axis in ("columns", "rows"))
    data = np.array(table["data"], np.float64).T
    if table["matrix_type"] == "dense":
        return sparse.csr_array(data), samples, features
    columns, rows = data[:2].astype(np.int64)
    return sparse.csr_array((data[2], (rows, columns)), (len(samples), len(features))), samples, features
