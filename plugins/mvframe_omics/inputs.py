"""The tables that people prepare for other programs: MetaboAnalyst and MOFA."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source
from mvframe_omics.grid import (
    Row,
    TextFormat,
    first_rows,
    is_number,
    read_columns,
    read_facts,
    rows_of,
    separator,
    wide_table,
)

_FACT = re.compile(
    r"(class[ _.]?)?labels?|class|groups?|phenotype|condition|treatment|disease|diagnosis|genotype|time|batch"
    r"|#class.*",  # as in its sister tools for microbiomes and expression
    re.IGNORECASE,
)
_NEEDED = ("sample", "feature", "value")


@attrs.frozen
class MetaboAnalyst:
    """A table with the samples' names in its first row and their classes in the second, as for MetaboAnalyst."""

    suffixes: ClassVar = (".csv", ".tsv", ".txt")

    def recognises(self, source: Source) -> bool:
        header, classes = first_rows(source, 2)
        if any(line.startswith("#CLASS") for line in source.head[1:2]):
            return True
        is_headed = len(header) == len(classes) > 2 and _FACT.fullmatch(classes[0].strip())
        return bool(is_headed) and _are_classes(classes[1:])

    def read(self, source: Source) -> Contents:
        rows = (row for row in rows_of(source) if not re.match("#(?!NAME|CLASS)", row[0]))
        header, facts = next(rows), [next(rows)]
        for row in rows:
            if not _is_fact(row):
                break
            facts.append(row)
        else:
            raise ValueError(f"{source.path.name} has rows that describe the samples, but no row of numbers.")
        samples = [j for j, name in enumerate(header) if j and name.strip()]
        grid = read_columns(source, header, chain([row], rows), samples)
        names = [row[0].strip().removeprefix("#").removeprefix("CLASS:") for row in facts]
        about = ([header[j], *(row[j] for row in facts)] for j in samples)
        obs = read_facts(source, ["id", *names], about, "id")
        note = f"{source.path.name}: took the columns as the samples, since the row {names[0]!r} gives their classes."
        return Contents(tables=[grid.table(source.name)], obs=obs, labels=names[0], notes=[note])


def _are_classes(cells: Row) -> bool:
    """A sample may be called "treatment" too, but its measurements are no words and do not repeat."""
    return not all(map(is_number, cells)) or len(set(cells)) <= (len(cells) + 1) / 2


def _is_fact(row: Row) -> bool:
    """Further rows may describe the samples, as in a time series."""
    cells = list(filter(None, row[1:]))
    is_words = not any(map(is_number, cells)) and any(map(str.isalpha, "".join(cells)))
    return is_words or bool(_FACT.fullmatch(row[0].strip()))


class LongTable(TextFormat):
    """A table with the columns sample, feature, value and, if there are several, view. Others go to obs."""

    def recognises(self, source: Source) -> bool:
        return is_long(first_rows(source, 1)[0])

    def read(self, source: Source) -> Contents:
        with source.open() as stream:
            long = pd.read_csv(stream, sep=separator(source), dtype=object, keep_default_na=False)
        return widened(long, source)


def is_long(columns: Iterable[object]) -> bool:
    return {str(name).lower() for name in columns}.issuperset(_NEEDED)


def widened(long: pd.DataFrame, source: Source) -> Contents:
    """Make a table of each view. A value that is not listed is missing."""
    known = {name: name.lower() for name in long if name.lower() in (*_NEEDED, "view")}
    long = long.rename(columns=known).astype({"sample": str, "feature": str})
    groups = long.groupby("view", sort=False, observed=True) if "view" in long else [(source.name, long)]
    by_view = {str(name): rows for name, rows in groups}
    advice = "Give each sample its own id, also across groups."
    tables = [wide_table(source, own, by_view[own][list(_NEEDED)], advice) for own in source.choose(by_view)]
    others = long.drop(columns=["feature", "value", "view"], errors="ignore").groupby("sample", sort=False)
    facts = others.first().loc[:, others.nunique().max() == 1]
    obs = None if facts.columns.empty else source.guess_obs(facts.reset_index(), id_column="sample")
    return Contents(tables=tables, obs=obs)
