"""What the text in a cell, or the name above it, usually means."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.io.vocabulary import words

SAMPLED_ROWS = 1000  # enough to tell names from numbers, however long the table

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)
# Such as 1,234.5 or 1 234: the first group is the thousands separator, and the second the decimal mark.
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")
# Such as (12) or 40%: not read as numbers, but never mistaken for names.
_FORMATTED_NUMBER = re.compile(r"[-+(<>$€£]?\d[\d.,'\u2019\s]*[-)%€]?")
_WHOLE = re.compile(r"(-?\d+\.0)?")
_MINUS_SIGN = "\N{MINUS SIGN}"

PADDED = re.compile(r"0\d+")  # 007 is a code, not a number
ENDS_IN_ID = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[Dd]")
_OTHER_ID_HEADING = re.compile(r".*[ _.-]ids|id[ _.-].*|names?|index|row.?names?", re.IGNORECASE)
# What pandas and R call a column of row names that had no heading when they read it.
NO_HEADING = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1")
COUNTER = re.compile(
    rf"{NO_HEADING.pattern}|X|#|(?i:index|idx|level_0|(s[lr]?\.? ?)?n[or]\.?|row([ _]?(no|nr|number))?)"
)
LABEL_HEADING = re.compile(r"(class[ _.]?)?labels?|class|target", re.IGNORECASE)
_LABEL_NAME = re.compile(
    r"(y|gt|gnd|truth|(true|ground)_?(labels?|truth|y)|labels?|lbls?|class(es|id)?|targets?)(\d|[_.-].*)?"
    r"|.*[_.-](y|gt|gnd|labels?)|y([ab]|train|test)|(train|test|tune|val|valid)(y|labels?)",
    re.IGNORECASE,
)
# Words that stand where a class or a number is not known. Among other facts they are an answer of their own.
UNKNOWN = re.compile(r"\?|unknown|unlabell?ed|unassigned|not[ _](known|available|reported)", re.IGNORECASE)


def is_label_name(name: str) -> bool:
    """Say whether a file or a variable is named like labels.

    Examples
    --------
    >>> is_label_name("y_train"), is_label_name("rna")
    (True, False)
    """
    return _LABEL_NAME.fullmatch(name) is not None


def names_samples(heading: str) -> bool:
    return bool(words().sample_heading.fullmatch(heading) or ENDS_IN_ID.fullmatch(heading))


def heads_samples(heading: str) -> bool:
    """Whether this is a word for samples, such as "patient", or one that numbered samples bear, such as "mouse"."""
    return bool(words().sample_heading.fullmatch(heading) or words().sample_name.fullmatch(f"{heading}1"))


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell.replace(_MINUS_SIGN, "-")) is not None


def is_id_heading(name: str) -> bool:
    patterns = words().sample_heading, words().feature_heading, ENDS_IN_ID, _OTHER_ID_HEADING
    return any(pattern.fullmatch(name) for pattern in patterns)


def is_text(cells: Any) -> bool:
    """Whether most of the filled cells are not numbers. One stray word does not make a column text."""
    gaps = words().gaps
    numbers = [
        is_number(cell) or bool(_FORMATTED_NUMBER.fullmatch(cell)) for cell in cells if cell not in gaps
    ]
    return 2 * sum(numbers) < len(numbers)


def to_number(cell: Any, decimal: str) -> float | None:
    """Return the cell's value, NaN if it is empty, or None if it is not a number."""
    if not isinstance(cell, str):
        return float(cell) if pd.api.types.is_number(cell) else np.nan if pd.isna(cell) else None
    cell = cell.strip()
    if cell in words().gaps:
        return np.nan
    grouped = GROUPED.fullmatch(cell.replace(_MINUS_SIGN, "-"))
    if grouped and grouped[1] != decimal and grouped[2] in (None, decimal):
        cell = cell.replace(grouped[1], "")
    if not is_number(cell) or {".": ",", ",": "."}[decimal] in cell:
        return None
    cell = cell.lower().replace(decimal, ".").replace(_MINUS_SIGN, "-")
    return float({"true": "1", "false": "0"}.get(cell, cell))


def first_mistyped(cells: list[Any], numbers: list[Any], decimal: str) -> int | None:
    """Find a 1,234 among fractions such as 1.5, which is a decimal comma unless the column shows otherwise."""
    grouped = {i: found for i, cell in enumerate(cells) if (found := GROUPED.fullmatch(str(cell).strip()))}
    grouped = {i: found for i, found in grouped.items() if found[1] in ".," and found[1] != decimal}
    if grouped and all(is_number(found[0]) for found in grouped.values()) and any(x % 1 > 0 for x in numbers):
        return min(grouped)
    return None


def has_fractions(cells: pd.Index) -> bool:
    numbers = (to_number(cell.replace(",", "."), ".") for cell in cells[:SAMPLED_ROWS])
    return any(number is not None and number % 1 > 0 for number in numbers)


def first_number(cells: pd.Index) -> int | None:
    """0 or 1, if the cells just count from there."""
    for first in (0, 1):
        if all(cell == str(number) for number, cell in enumerate(cells, first)):
            return first
    return None


def to_text(column: Any) -> pd.Index:
    """Return the cells as trimmed text, with accents in one form and "" where there is no value."""
    cells = pd.Series(column, dtype=object)
    filled = cells.where(cells.notna(), "").tolist()
    return pd.Index([unicodedata.normalize("NFC", str(cell).strip()) for cell in filled], dtype=object)


def to_ids(column: Any) -> pd.Index:
    ids = to_text(column)
    # Whole numbers come back from many programs as 7.0.
    return ids.str.removesuffix(".0") if all(map(_WHOLE.fullmatch, ids)) else ids


def to_labels(column: Any) -> NDArray[Any]:
    """Return integers if possible, else floats with NaN for no label, else text with None for no label.

    In a categorical column every category is a class, even ``NA``.

    Examples
    --------
    >>> to_labels(["2", "1.0"]).tolist(), to_labels(["ill", "NA"]).tolist()
    ([2, 1], ['ill', None])
    """
    gaps = {"", "nan"} if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype) else words().gaps
    codes, classes = pd.factorize(np.asarray(column, dtype=object), use_na_sentinel=False)
    text = np.array([None if name in gaps else name for name in to_text(classes)], dtype=object)
    numbers = pd.to_numeric(text, errors="coerce")
    # 1 and 1.0 are one class, but 1.1 and 1.10 would merge as numbers.
    spellings = {name.removesuffix(".0") for name in text if name is not None}
    if len(np.unique(numbers[np.isfinite(numbers)])) < len(spellings):
        return text[codes]
    return (numbers.astype(np.int64) if np.all(numbers % 1 == 0) else numbers)[codes]
