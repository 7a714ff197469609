"""Facts about the samples: a table of text, numbers, booleans and gaps."""

import numpy as np
import pandas as pd

from mvframe.io import cells
from mvframe.io.cells import SAMPLED_ROWS, is_id_heading
from mvframe.io.orientation import plain_ids, starts_of
from mvframe.io.records import Request
from mvframe.io.sheets import Sheet
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import listing


def to_obs(sheet: Sheet, request: Request) -> pd.DataFrame:
    """Return the sheet's columns, each in its own type, indexed by id if there are ids."""
    names = sheet.names or []
    text = pd.DataFrame({j: cells.to_ids(sheet.column(j)) for j in range(len(names))})
    text = text[text.ne("").any(axis="columns")]
    id_at = _find_ids(text, names, sheet.source, request)
    kept = [j for j, name in enumerate(names) if j != id_at and not cells.NO_HEADING.fullmatch(name)]
    if repeated := [names[j] for j in kept if names.count(names[j]) > 1]:
        raise ValueError(f"{sheet.source} has two columns named {repeated[0]!r}. Rename one.")
    rows = text.index if id_at is None else text.index[text[id_at] != ""]
    obs = pd.DataFrame({names[j]: typed(sheet, j, request, rows) for j in kept}, rows)
    if id_at is None:
        return obs.reset_index(drop=True)
    request.note(f"{sheet.source}: the ids are in {sheet.describe(id_at)}.")
    return obs.set_axis(pd.Index(text[id_at][rows]).rename(None))


def _find_ids(text: pd.DataFrame, names: list[str], source: str, request: Request) -> int | None:
    """The ids are in the column that names most samples. Without views to go by, they are the first text."""
    if request.id_column in names:
        return names.index(str(request.id_column))
    sides = [side for table in request.views for side in table.sides]
    samples = {name for side in sides for name in side}
    if names[0] in samples:
        raise ValueError(f"{source} starts with the sample {names[0]!r}. Add a line of column names.")
    distinct = [j for j in text if 2 * text[j].nunique() > len(text)]
    in_words = [j for j in text if cells.is_text(text[j].head(SAMPLED_ROWS))]
    like_ids = [j for j in distinct if is_id_heading(names[j]) or (j == 0 and j in in_words)]
    matches = {j: len(samples.intersection(text[j])) for j in text}
    if not any(matches[j] for j in in_words):  # the samples' ids may be longer, or have dots for dashes
        plain = [name for side in sides for name in plain_ids(side[:SAMPLED_ROWS])]
        starts = {start for name in plain for start in starts_of(name)}
        for j in (j for j in in_words if j in distinct or is_id_heading(names[j])):
            if (count := len(starts.intersection(plain_ids(text[j].unique())))) > 1:
                matches[j] = count
    # Ages or row numbers can also match ids that are numbers, but only by chance.
    fitting = [j for j in text if matches[j] and (j == 0 or is_id_heading(names[j]) or j in in_words)]
    fitting += [j for j in distinct if 2 * matches[j] > len(text)]
    if fitting:
        return max(fitting, key=lambda j: (j in like_ids and names[j] != "index", matches[j], bool(names[j])))
    return like_ids[0] if like_ids else None


def typed(sheet: Sheet, j: int, request: Request, rows: pd.Index | None = None) -> pd.Series:
    """A column as booleans or numbers if every filled cell is one. A declared type stays."""
    column = sheet.column(j) if rows is None else sheet.column(j)[rows]
    if not (pd.api.types.is_object_dtype(column) or isinstance(column.dtype, pd.StringDtype)):
        return column
    text = pd.Series(cells.to_text(column), column.index, object)
    filled = text[~text.isin(words().gaps)]
    if len(filled) and filled.str.lower().isin(["true", "false"]).all():
        flags = filled.str.lower() == "true"
        return flags if len(flags) == len(text) else flags.astype("boolean").reindex(text.index)
    known = [cell for cell in filled.unique() if not cells.UNKNOWN.fullmatch(cell)]
    numbers = {cell: cells.to_number(cell, sheet.decimal) for cell in known}
    strays = [cell for cell, number in numbers.items() if number is None]
    if not strays and not filled.str.fullmatch(r"0\d+").any():  # 007 is a code
        values = text.map(numbers).astype(float)
        return values.astype(np.int64) if (values % 1 == 0).all() and values.abs().max() < 2**53 else values
    if strays and 2 * len(strays) < len(numbers):
        request.warn(
            f"{sheet.source}: {sheet.describe(j)} is kept as text, since it holds {listing(map(repr, strays), 3)} "
            "among its numbers. Leave missing values empty."
        )
    return filled.reindex(text.index)
