"""What the text in a cell, or the name above it, usually means."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MISSING = frozenset(["", "NA", "NaN", "nan", "NAN", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null"])

SAMPLED_ROWS = 1000

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)|true|false", re.IGNORECASE)
# Such as 1,234.5 or (12) or 40%: not read as numbers, but never mistaken for names.
_FORMATTED_NUMBER = re.compile(r"[-+(<>$€£]?\d[\d.,'\s]*[-)%€]?")
_MINUS_SIGN = "\N{MINUS SIGN}"
_SUFFIX = r"s?([ _.-]?(id|name|no|nr|number|code|barcode|symbol)s?)?"

SAMPLE_HEADING = re.compile(
    rf"ids?|(sample|patient|subject|participant|individual|case|cell|barcode|specimen|obs){_SUFFIX}",
    re.IGNORECASE,
)
FEATURE_HEADING = re.compile(
    rf"id_ref|(gene|feature|probe|protein|transcript|mirna|cpg|metabolite|peak|otu|variable|hugo){_SUFFIX}"
    r"|(ensembl|entrez).*",
    re.IGNORECASE,
)
FEATURE_NAME = re.compile(
    r"(gene|feature|probe)[ _.]?\d+|(ens[a-z]*[gt]\d|cg\d{8}|hsa[_.-]).*", re.IGNORECASE
)
SAMPLE_NAME = re.compile(r"(sample|patient|subject)[ _.-]?\d+|(tcga[_.-]|(gsm|srr)\d{4}).*", re.IGNORECASE)
PADDED = re.compile(r"0\d+")  # 007 is a code, not a number
ENDS_IN_ID = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[Dd]")
NAMES_SAMPLES = re.compile(f"(?i:{SAMPLE_HEADING.pattern})|{ENDS_IN_ID.pattern}")
_OTHER_ID_HEADING = re.compile(r".*[ _.-]ids|id[ _.-].*|names?|index|row.?names?", re.IGNORECASE)
# What pandas and R call a column of row names that had no heading when they read it.
NO_HEADING = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1")
COUNTER = re.compile(
    rf"{NO_HEADING.pattern}|X|#|(?i:index|idx|level_0|(s[lr]?\.? ?)?n[or]\.?|row([ _]?(no|nr|number))?)"
)
# Text that describes a study's design or its outcome, and would give it away as a feature.
ANNOTATION = re.compile(
    r"(group|condition|batch|plate|run|cluster|subtype|cell[ _.]?type|diagnosi|split"
    r"|remark|note|comment|description)s?",
    re.IGNORECASE,
)
# Numbers about each feature, which stand beside the samples in a table of features by samples.
FEATURE_FACT = re.compile(
    r"((gene|transcript|effective|eff|row|average|avg)[ _.]?)?(length|width|start|end|chr(om(osome)?)?|strand|gc"
    r"|m[/._]?z|rt|retention[ _.]time|mass|total|sum|mean)( ?[(\[].*)?|entrez.*|base[ _.]?mean"
    r"|log2?[ _.]?(fc|foldchange)|[pq][ _.-]?(val(ue)?|adj)|fdr",
    re.IGNORECASE,
)
ONLY_OF_FEATURES = re.compile(
    r"(row )?m/z|entrez.*|(gene|transcript)[ _.]?length|base[ _.]?mean", re.IGNORECASE
)

LABEL_HEADING = re.compile(r"(class[ _.]?)?labels?|class|target", re.IGNORECASE)
LABEL_NAME = re.compile(
    r"(y|gt|gnd|truth|(true|ground)_?(labels?|truth|y)|labels?|lbls?|class(es|id)?|targets?)(\d|[_.-].*)?"
    r"|.*[_.-](y|gt|gnd|labels?)|y([ab]|train|test)|(train|test|tune|val|valid)(y|labels?)",
    re.IGNORECASE,
)


def is_number(cell: str) -> bool:
    """Whether the cell is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell.replace(_MINUS_SIGN, "-")) is not None


def is_id_heading(name: str) -> bool:
    patterns = SAMPLE_HEADING, FEATURE_HEADING, ENDS_IN_ID, _OTHER_ID_HEADING
    return any(pattern.fullmatch(name) for pattern in patterns)


def is_text(cells: Any) -> bool:
    """Whether most of the filled cells are not numbers. One stray word does not make a column text."""
    numbers = [
        is_number(cell) or bool(_FORMATTED_NUMBER.fullmatch(cell)) for cell in cells if cell not in MISSING
    ]
    return 2 * sum(numbers) < len(numbers)


def to_number(cell: Any, decimal: str) -> float | None:
    """Return the cell's value, NaN if it is empty, or None if it is not a number."""
    if not isinstance(cell, str):
        return float(cell) if pd.api.types.is_number(cell) else np.nan if pd.isna(cell) else None
    cell = cell.strip()
    if cell in MISSING:
        return np.nan
    if not is_number(cell) or {".": ",", ",": "."}[decimal] in cell:
        return None
    cell = cell.lower().replace(decimal, ".").replace(_MINUS_SIGN, "-")
    return float({"true": "1", "false": "0"}.get(cell, cell))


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
    return pd.Index(cells.where(cells.notna(), "").astype(str).str.strip().str.normalize("NFC")).rename(None)


def to_ids(column: Any) -> pd.Index:
    ids = to_text(column)
    # Whole numbers come back from many programs as 7.0.
    return ids.str.removesuffix(".0") if ids.str.fullmatch(r"(\d+\.0)?").all() else ids


def to_labels(column: Any) -> NDArray[Any]:
    """Return integers if possible, else floats with NaN for no label, else text with None for no label."""
    codes, classes = pd.factorize(np.asarray(column, dtype=object), use_na_sentinel=False)
    text = np.array([None if name in MISSING else name for name in to_text(classes)], dtype=object)
    numbers = pd.to_numeric(text, errors="coerce")
    # 1 and 1.0 are one class, but 1.1 and 1.10 would merge as numbers.
    spellings = {name.removesuffix(".0") for name in text if name is not None}
    if len(np.unique(numbers[np.isfinite(numbers)])) < len(spellings):
        return text[codes]
    return (numbers.astype(np.int64) if np.all(numbers % 1 == 0) else numbers)[codes]
