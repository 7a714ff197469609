"""MOFA's long table: a row for each value, with its sample, its feature and its view."""

from collections.abc import Iterable
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Contents, Source, Table
from mvframe_omics.grid import first_rows, separator

_NEEDED = ("sample", "feature", "value")


@attrs.frozen
class LongTable:
    """A table with the columns sample, feature, value and, if there are several, view. Others go to obs."""

    suffixes: ClassVar = ("",)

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
    by_view = (
        {str(name): rows for name, rows in long.groupby("view", sort=False, observed=True)}
        if "view" in long
        else {source.name: long}
    )
    tables = [_table(by_view[name], name, source) for name in source.choose(by_view)]
    others = long.drop(columns=["feature", "value", "view"], errors="ignore").groupby("sample", sort=False)
    facts = others.first().loc[:, others.nunique().max() == 1]
    obs = None if facts.columns.empty else source.guess_obs(facts.reset_index(), id_column="sample")
    return Contents(tables=tables, obs=obs)


def _table(long: pd.DataFrame, name: str, source: Source) -> Table:
    if (repeats := long.duplicated(["sample", "feature"])).any():
        sample, feature = long[repeats].iloc[0][["sample", "feature"]]
        raise ValueError(
            f"{source.path.name} gives sample {sample!r} more than one value for {feature!r} of {name!r}. "
            "Give each sample its own id, also across groups."
        )
    (rows, samples), (columns, features) = pd.factorize(long["sample"]), pd.factorize(long["feature"])
    values = np.full((len(samples), len(features)), np.nan)
    filled = long["value"].notna() & ~long["value"].isin(["", "NA"])
    values[rows[filled], columns[filled]] = long["value"][filled].astype(np.float64)
    return Table(name=name, values=values, ids=samples, columns=features)
