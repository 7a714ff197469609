"""Series matrices from NCBI's Gene Expression Omnibus."""

from collections.abc import Iterator
from itertools import chain, takewhile
from typing import ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source
from mvframe_omics.grid import Row, read_columns, rows_of

_FIELDS = ("geo_accession", "title", "source_name_ch1", "source_name_ch2")


@attrs.frozen
class SeriesMatrix:
    """A GEO series matrix. Each of the samples' characteristics becomes a column of obs."""

    suffixes: ClassVar = ("",)

    def recognises(self, source: Source) -> bool:
        return bool(source.head) and source.head[0].lstrip('"').startswith(("!Series_", "!Sample_"))

    def read(self, source: Source) -> Contents:
        rows = rows_of(source, errors="replace")  # submitters describe their studies in any encoding
        about = list(takewhile(lambda row: row[0] != "!series_matrix_table_begin", rows))
        table = _until_the_end(rows, source)
        header, first = next(table, []), next(table, None)
        obs = (
            source.guess_obs(_facts(about))
            if any(row[0] == "!Sample_geo_accession" for row in about)
            else None
        )
        if first is None:
            note = (
                f"{source.path.name} describes the samples but holds no values, as is usual for sequencing. "
                "They are in the series' supplementary files."
            )
            return Contents(obs=obs, notes=[note])
        grid = read_columns(source, header, chain([first], table), range(1, len(header)))
        return Contents(tables=[grid.table(source.name)], obs=obs)


def _until_the_end(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    for row in rows:
        if row[0] == "!series_matrix_table_end":
            return
        yield row
    raise ValueError(f"{source.path.name} was cut short: it lacks the line !series_matrix_table_end.")


def _facts(about: list[Row]) -> pd.DataFrame:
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
