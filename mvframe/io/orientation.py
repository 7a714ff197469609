"""Decide for each table whether its rows or its columns are the samples, and line up the forms of their ids."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations, compress, product
from typing import Any, NoReturn

import attrs
import numpy as np
import pandas as pd

from mvframe.io.cells import LABEL_HEADING, SAMPLED_ROWS, heads_samples, to_labels
from mvframe.io.records import Request, RowsAre, Table
from mvframe.io.vocabulary import words
from mvframe.parts.spelling import listing, mention
from mvframe.views.joining import respelled

# Tables share column names like f0, f1, ... without sharing anything else.
_NUMBERED = re.compile(r"(?:|[fvxc]|pc|col|column|dim|var|feat|feature|gene)[ _.]?(\d+)", re.IGNORECASE)
# Running numbers, by how much they look like samples. P04637 may as well be an entry in a database.
_CODES = {
    3: r"(s|pt|id|subj|samp|pat)[ _.-]?\d+",
    2: r"(?!p\d{5}$)(p|c|n|r|row|obs)[ _.-]?\d+",
    -1: r"([fgvx]|pc|col|dim|var|prot|met|rna)[ _.]?\d+",
    1: r"[a-z]{0,2}[ _.-]?\d{1,4}",
}
_FEWEST_SAMPLES = 10  # without names, fewer columns are a few features rather than a few samples
_NAMES_TO_JUDGE = 20_000  # on each side: a few well-known ones must be found among them
_MOST_PARTS = 7  # of an id

Plan = list[bool]  # for each table, whether to transpose it


def rows_are(table: Table, corner: str = "") -> RowsAre:
    """What the heading of the ids, and the names along both sides, say about the rows."""
    ids, columns = _spread(table.ids), _spread(table.columns)
    is_bare, facts = corner.lower() in ("id", "ids"), [] if table.obs is None else list(table.obs)
    of_rows, of_columns = _leaning(ids), _leaning(columns)
    if words().feature_heading.fullmatch(corner) or of_rows < 0 <= of_columns:
        return "features"
    if (heads_samples(corner) and not is_bare) or of_rows > of_columns:
        return "samples"
    if of_rows < of_columns or any(map(words().telling_fact.fullmatch, facts + (table.columns or [])[:10])):
        return "features"
    row_code, column_code = _code_of(ids), _code_of(columns)
    if row_code == -1 and column_code >= 2:
        return "either" if is_bare else "features"
    if is_bare:
        return "samples"
    if column_code == 3 > row_code or (row_code == -1 and "".join(columns).isdecimal()):
        return "either"
    # Weaker signs only confirm the custom of a row for each sample. They never turn a table.
    are_numbers = bool(ids) and all(map(str.isdecimal, ids))
    counts = are_numbers and (len(table) < SAMPLED_ROWS or max(map(int, ids)) < 10 * len(table))
    is_usual = counts or row_code > column_code or _are_numbered(columns) or table.values.shape[1] < 3
    return None if is_usual or _differ_in_unit(table.values) else "either"


def _spread(names: Sequence[str] | pd.Index | None) -> list[str]:
    return [] if names is None else list(names[:: 1 + len(names) // (2 * _NAMES_TO_JUDGE)])


def _leaning(names: list[str]) -> int:
    """1 for the names of samples, -1 for those of features, of which a few well-known ones are enough."""
    if 2 * sum(bool(words().sample_name.fullmatch(name)) for name in names) > len(names):
        return 1
    return -int(sum(bool(words().feature_name.fullmatch(name)) for name in names) > min(2, len(names) // 2))


def _code_of(names: list[str]) -> int:
    """How much running numbers look like samples: S01 does, a7 somewhat, and g5 does not."""
    fitting = (rank for rank, code in _CODES.items() if all(map(re.compile(code, re.I).fullmatch, names)))
    return next(fitting, 0) if names else 0


def _differ_in_unit(values: Any) -> bool:
    """Whether the columns differ in size far more than the cells within one, as age and glucose do."""
    if not isinstance(values, np.ndarray):
        return False
    sizes = pd.DataFrame(np.abs(values[:SAMPLED_ROWS, :SAMPLED_ROWS], dtype=float))
    sizes = np.log(sizes.where(sizes > 0))
    spreads = sizes.std().dropna()
    return not spreads.empty and bool(sizes.median().std() > 2 * spreads.median())


def _are_numbered(names: list[str]) -> bool:
    numbers = [_NUMBERED.fullmatch(name) for name in names]
    return all(numbers) and any(match and int(match[1]) <= 1 for match in numbers)


def orient(tables: list[Table], request: Request, *, one_file: bool) -> list[Table]:
    """Return the tables with samples in rows."""
    if not all(len(table) for table in tables):
        raise ValueError(f"Every row of {next(table.name for table in tables if not len(table))} is empty.")
    if request.id_parts is None:
        _refuse_longer_ids(tables)
    if request.orientation is None:
        plan = _guess([_shortened(table, request.id_parts) for table in tables], request, one_file)
    else:
        plan = [request.orientation == "columns" and table.rows_are != "settled" for table in tables]
    tables = [turn(table, request) if turned else table for table, turned in zip(tables, plan, strict=True)]
    return _with_short_ids(tables, request)


def turn(table: Table, request: Request) -> Table:
    """Transpose a features-by-samples table. One of its rows may be the labels."""
    table = table.turned(request)
    facts = [words().feature_fact.fullmatch(name) is not None for name in _names(table, False) or ()]
    if table.ids is not None and any(facts) and not all(facts):
        request.warn(
            f"{table.name}: left out {listing(compress(table.ids, facts))}, as facts about the features."
        )
        kept = np.flatnonzero(np.logical_not(facts))
        table = attrs.evolve(table, values=table.values[kept], ids=table.ids[kept])
    columns = table.columns or []
    label_row = request.labels or next(filter(LABEL_HEADING.fullmatch, columns), None)
    if label_row in columns and isinstance(table.values, np.ndarray):
        j = columns.index(label_row)
        values, labels = np.delete(table.values, j, axis=1), to_labels(table.values[:, j])
        return attrs.evolve(table, values=values, columns=columns[:j] + columns[j + 1 :], labels=labels)
    return table


def _guess(tables: list[Table], request: Request, one_file: bool) -> Plan:
    """Go by a table whose samples are known, if the others have them too, and else by the views alone."""
    if settled := [table for table in tables if table.rows_are == "settled"]:
        anchor = max(settled, key=lambda table: (table.ids is not None, table.is_view))
        if plan := _match(tables, anchor, False):
            return plan
        views = [table for table in tables if table.is_view]
        if len(views) == len(tables) or any(table.ids is None for table in tables) or not views:
            return _unmatched(tables)
        turned = dict(zip(views, _guess(views, request, one_file), strict=True))
        return [turned.get(table, False) for table in tables]
    by_rows, by_columns = (_match(tables, tables[0], turned) for turned in (False, True))
    hints = {table.rows_are for table in tables}
    named = all(table.ids is not None for table in tables)

    if by_rows and by_columns:
        if "features" in hints and "samples" not in hints:
            return by_columns
        if any(by_rows) and by_columns == [not turned for turned in by_rows] and not named:
            _refuse(tables, "either side could be the samples")
        same_columns = all(set(table.columns or ()) == set(tables[0].columns or ()) for table in tables)
        if named and same_columns and "samples" not in hints and not _same_ids(tables):
            _refuse(tables, "they share all their column names, and only some row names")
        if hints == {"either"} and (tables[0].sides or min(tables[0].values.shape) >= _FEWEST_SAMPLES):
            _refuse(tables, "nothing says which side holds them")
        request.note(
            f"Took the rows as the samples; if the columns are, give {mention('orientation', 'columns')}."
        )
        return by_rows
    if by_columns and all(by_columns):
        # Training and test rows, given as two views by mistake, look just like this.
        plausible = one_file and tables[0].values.shape[1] >= _FEWEST_SAMPLES
        if "samples" in hints or not (named or plausible):
            _refuse(tables, "their rows are not the same samples")
        if named and "features" not in hints:
            columns = [set(table.columns or ()) for table in tables]
            if 2 * len(set.intersection(*columns)) < min(map(len, columns)):
                _refuse(tables, "they share no id, and few column names")
            if all(_code_of(_spread(t.ids)) > max(1, _code_of(_spread(t.columns))) for t in tables):
                _refuse(tables, "their rows are not the same samples")
            request.warn(
                "Took the columns as the samples, since the tables share column names and no row name. If "
                "the rows are the samples, these are different samples, not views of the same ones."
            )
    if by_rows is None and by_columns is None:
        return _unmatched(tables)
    return by_rows or by_columns or []


def _same_ids(tables: list[Table]) -> bool:
    return len({frozenset(_names(table, False) or ()) for table in tables}) == 1


def _names(table: Table, turned: bool) -> Sequence[str] | None:
    if turned:
        return table.columns
    return None if table.ids is None else table.ids.tolist()


def _can_turn(table: Table) -> bool:
    """A table that follows the custom by having names on one side only, or numbered columns, stays as it is."""
    if table.rows_are in ("features", "either", "settled"):
        return table.rows_are != "settled"
    return (table.ids is None) == (table.columns is None) and not _are_numbered(_spread(table.columns))


def _match(tables: list[Table], anchor: Table, anchor_turned: bool) -> Plan | None:
    """Find in each table the side that has the same samples as this side of the anchor."""
    if anchor_turned and not _can_turn(anchor):
        return None
    samples = _names(anchor, anchor_turned)

    def fit(table: Table, turned: bool) -> int:
        names = _names(table, turned)
        if turned and not _can_turn(table):
            return 0
        if samples is None or names is None:
            return int(table.values.shape[turned] == anchor.values.shape[anchor_turned])
        if not (table.is_view and anchor.is_view) and set(samples).isdisjoint(names):
            return len(set(plain_ids(samples)).intersection(plain_ids(names)))
        return len(set(samples).intersection(names))

    fits = [(fit(table, False), fit(table, True)) for table in tables]
    if not all(map(any, fits)):
        return None
    return [columns > rows or (columns == rows and anchor_turned) for rows, columns in fits]


def _unmatched(tables: list[Table]) -> Plan:
    """Leave tables with ids to the join, which may still link them through a third."""
    if any(table.ids is None for table in tables):
        _refuse(tables, "their numbers of rows differ, and without ids in each they cannot be joined")
    ids = [set(_names(table, False) or ()) for table in tables if table.is_view]
    if len(ids) > 1 and all(a.isdisjoint(b) for a, b in combinations(ids, 2)):
        if alike := respelled(*([name for side in table.sides for name in side] for table in tables[:2])):
            raise ValueError(
                f"{tables[0].name} and {tables[1].name} share no id: one has {alike[0][0]!r} where the other has "
                f"{alike[0][1]!r}. Spell the ids alike."
            )
        _refuse(
            tables, f"they share no id. Spell the ids alike, or name their column in {mention('id_column')}"
        )
    return [False] * len(tables)


def _refuse(tables: list[Table], reason: str) -> NoReturn:
    def reading(turned: bool) -> str:
        names, (n, width) = _names(tables[0], turned), tables[0].values.shape[:: -1 if turned else 1]
        examples = f" ({listing(names, 2)})" if names else ""
        return f"{mention('orientation', 'columns' if turned else 'rows')} for {n} samples{examples} x {width} features"

    choice = f" Or choose the views with {mention('variables')}." if len(tables) > 1 else ""
    raise ValueError(
        f"Cannot find the samples of {listing(tables)}: {reason}. For {tables[0].name}, give {reading(False)}, "
        f"or {reading(True)}.{choice}"
    )


def plain_ids(names: Iterable[str]) -> list[str]:
    """Ids with one kind of punctuation, since R writes a dot for a dash."""
    return [re.sub(r"[\W_]", "-", name) for name in names]


def starts_of(plain_id: str) -> list[str]:
    """The id and its shorter forms, longest first: a sample's id often starts with its patient's."""
    parts = plain_id.split("-")
    return ["-".join(parts[:count]) for count in range(len(parts), 0, -1)]


def cut_ids(names: Iterable[str], parts: int) -> list[str]:
    """Keep the first parts of each name. Anything but letters and digits stands between parts."""
    start = re.compile(rf"([\W_]*[^\W_]++){{1,{parts}}}")
    return [found[0] if (found := start.match(name)) else name for name in names]


def _shortened(table: Table, parts: int | None) -> Table:
    """The table with the names on both sides cut, for as long as either side may be the samples."""
    if parts is None or table.ids is None:
        return table
    return attrs.evolve(
        table, ids=cut_ids(table.ids, parts), columns=table.columns and cut_ids(table.columns, parts)
    )


def _with_short_ids(tables: list[Table], request: Request) -> list[Table]:
    """Cut the ids. Where a patient has several samples, they stay whole if the views need no cut to be joined."""
    if request.id_parts is None:
        return tables
    short = [t if t.ids is None else attrs.evolve(t, ids=cut_ids(t.ids, request.id_parts)) for t in tables]
    views = [table.ids for table in tables if table.is_view and table.ids is not None]
    for table, cut in zip(tables, short, strict=True):
        if table.ids is not None and cut.ids is not None and cut.ids.has_duplicates and table.ids.is_unique:
            if all(views[0].isin(ids).any() for ids in views):
                request.note(f"{table.name}: several ids start alike, so all were kept whole.")
                return tables
            shared = cut.ids[cut.ids.duplicated()][0]
            one, other, *_ = table.ids[cut.ids == shared]
            raise ValueError(
                f"With {mention('id_parts', request.id_parts)}, {one!r} and {other!r} of {table.name} are both "
                f"{shared!r}. Keep one of them, or more parts."
            )
    return short


def _refuse_longer_ids(tables: list[Table]) -> None:
    """Show a pair, if two tables would share their samples only with shorter ids."""
    named = [table for table in tables if table.ids is not None]
    for first, table in product(named[:1], named[1:]):
        sides = list(product(first.sides, table.sides))
        if not sides or set(sides[0][0]).intersection(sides[0][1]) or any(_overlap(*pair) for pair in sides):
            continue
        for parts, (ours, theirs) in product(range(_MOST_PARTS, 0, -1), sides):
            a, b = (dict(zip(cut_ids(side, parts), side, strict=True)) for side in (ours, theirs))
            if 2 * len(a) > len(ours) and 2 * len(b) > len(theirs) and _overlap(list(a), list(b)):
                short = min(a.keys() & b.keys())
                has_repeats = len(a) + len(b) < len(set(ours)) + len(set(theirs))
                if has_repeats and not (first.is_view and table.is_view):
                    break  # several samples of a patient, who each get the patient's facts
                then = " Some ids would then repeat: first keep one sample of each." if has_repeats else ""
                raise ValueError(
                    f"{first.name} has the id {a[short]!r} where {table.name} has {b[short]!r}. If these are one "
                    f"sample, give {mention('id_parts', parts)}, which cuts both to {short!r}.{then}"
                )


def _overlap(ours: list[str], theirs: list[str]) -> bool:
    return 4 * len(set(ours).intersection(theirs)) > min(len(ours), len(theirs))
