"""Weka's ARFF files. SciPy's reader lacks strings, sparse rows and anything but ASCII."""

import re
from collections.abc import Iterable
from itertools import takewhile

import pandas as pd

_WORD = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%]+"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_WORD})\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_WORD}|%.*")


def load_arff(lines: Iterable[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and the names of its nominal columns."""
    lines = (line.strip() for line in lines if line.strip() and not line.lstrip().startswith("%"))
    header = takewhile(lambda line: not line.lower().startswith("@data"), lines)
    kinds = [(_words(found[1])[0], found[2]) for found in map(_ATTRIBUTE.match, header) if found]
    # A sparse row leaves out zeros, and the first value of a nominal attribute.
    zeros = [_words(kind)[0] if kind.startswith("{") else "0" for _, kind in kinds]
    rows: list[list[str | None]] = []
    for line in lines:
        cells = _words(re.sub(r",\s*\{[\d.]+\}$", "", line))  # a row may end in its weight
        if line.startswith("{"):
            listed = dict(zip(map(int, cells[::2]), cells[1::2], strict=True))
            cells = [listed.pop(j, zero) for j, zero in enumerate(zeros)] + list(listed.values())
        if len(cells) != len(kinds):
            raise ValueError(f"it has {len(kinds)} attributes, but data row {len(rows) + 1} has {len(cells)}")
        rows.append([None if cell == "?" else cell for cell in cells])
    numeric = {name: float for name, kind in kinds if kind.lower() in ("numeric", "real", "integer")}
    frame = pd.DataFrame(rows, columns=[name for name, _ in kinds], dtype=object).astype(numeric)
    return frame, [name for name, kind in kinds if kind.startswith("{")]


def _words(text: str) -> list[str]:
    words = (word for word in _TOKEN.findall(text) if word[0] != "%")
    return [re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word for word in words]
