"""Facts about the samples: a table of text, numbers, booleans and gaps."""

import numpy as np
import pandas as pd

from mvframe.io.guessing.sheets import Sheet
from mvframe.io.guessing.text import MISSING, NO_HEADING, is_id_heading, is_text, to_ids, to_number, to_text
from mvframe.io.records import Request, listing


def to_obs(sheet: Sheet, request: Request) -> pd.DataFrame:
    """Return the sheet's columns, each in its own type, indexed by id if there are ids."""
    names = sheet.names or []
    frame = sheet.frame[sheet.frame.apply(to_text).ne("").any(axis="columns")]
    id_at = _find_ids(frame, names, sheet.source, request)
    kept = [j for j, name in enumerate(names) if j != id_at and not NO_HEADING.fullmatch(name)]
    if repeated := [names[j] for j in kept if names.count(names[j]) > 1]:
        raise ValueError(f"{sheet.source} has two columns named {repeated[0]!r}. Rename one.")
    obs = pd.DataFrame({names[j]: typed(frame[j], j, sheet, request) for j in kept}, frame.index)
    if id_at is None:
        return obs.reset_index(drop=True)
    request.note(f"{sheet.source}: the ids are in {sheet.describe(id_at)}.")
    ids = to_ids(frame[id_at])
    return obs.set_axis(ids)[ids != ""]


def _find_ids(frame: pd.DataFrame, names: list[str], source: str, request: Request) -> int | None:
    """The ids are in the column that names most samples. Without views to go by, they are the first text."""
    if request.id_column in names:
        return names.index(str(request.id_column))
    samples = {name for table in request.views if table.ids is not None for name in table.ids}
    samples |= {
        name for table in request.views if table.rows_are != "settled" for name in table.columns or ()
    }
    if names[0] in samples:
        raise ValueError(f"{source} starts with the sample {names[0]!r}. Add a line of column names.")
    ids = {j: to_ids(frame[j]) for j in frame}
    distinct = [j for j in frame if 2 * ids[j].nunique() > len(frame)]
    like_ids = [j for j in distinct if is_id_heading(names[j]) or (j == 0 and is_text(ids[j]))]
    # Ages or row numbers can also match ids that are numbers, but only by chance.
    matches = {j: len(samples.intersection(ids[j])) for j in frame}
    fitting = [j for j in frame if matches[j] and (j == 0 or is_id_heading(names[j]) or is_text(ids[j]))]
    fitting += [j for j in distinct if 2 * matches[j] > len(frame)]
    if fitting:
        return max(fitting, key=lambda j: (j in like_ids and names[j] != "index", matches[j], bool(names[j])))
    return like_ids[0] if like_ids else None


def typed(column: pd.Series, j: int, sheet: Sheet, request: Request) -> pd.Series:
    """Read text as booleans or numbers if every filled cell is one."""
    if not (pd.api.types.is_object_dtype(column) or isinstance(column.dtype, pd.StringDtype)):
        return column
    text = pd.Series(to_text(column), column.index, object)
    filled = text[~text.isin(MISSING)]
    if len(filled) and filled.str.lower().isin(["true", "false"]).all():
        flags = filled.str.lower() == "true"
        return flags if len(flags) == len(text) else flags.astype("boolean").reindex(text.index)
    numbers = {cell: to_number(cell, sheet.decimal) for cell in filled.unique()}
    words = [cell for cell, number in numbers.items() if number is None]
    if not words and not filled.str.fullmatch(r"0\d+").any():  # 007 is a code
        values = text.map(numbers).astype(float)
        return values.astype(np.int64) if (values % 1 == 0).all() and values.abs().max() < 2**53 else values
    if words and 2 * len(words) < len(numbers):
        request.warn(
            f"{sheet.source}: {sheet.describe(j)} is kept as text, since it holds {listing(map(repr, words), 3)} "
            "among its numbers. Leave missing values empty."
        )
    return filled.reindex(text.index)
