"""Weka's ARFF files. SciPy's reader lacks strings, sparse rows and anything but ASCII."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import ClassVar

import attrs
import pandas as pd

from mvframe.plugin import Contents, Source

_WORD = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%]+"""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_WORD})\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_WORD}|%.*")


@attrs.frozen
class ARFF:
    """Weka's table of numbers and categories. As in Weka, a last column of categories holds the classes."""

    suffixes: ClassVar = (".arff",)

    def read(self, source: Source) -> Contents:
        with source.open() as stream:
            frame = _load(stream)
        request, nominal = source.request, list(frame.select_dtypes("category"))
        has_ids = any(name.lower().endswith("id") for name in frame) or (frame.dtypes == "object").any()
        if request.id_column is None and not has_ids:
            request = attrs.evolve(request, id_column="none")
        has_classes = any(name.lower() in ("class", "label", "target") for name in frame)
        if request.labels is None and frame.columns[-1] in nominal and not has_classes:
            request = attrs.evolve(request, labels=frame.columns[-1])
        return Source(source.path, request).guess_contents(frame, declares_features=True)


def _load(lines: Iterable[str]) -> pd.DataFrame:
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
    frame = pd.DataFrame(rows, columns=[name for name, _ in kinds], dtype=object)
    types: dict[str, object] = {name: "category" for name, kind in kinds if kind.startswith("{")}
    types |= {name: float for name, kind in kinds if kind.lower() in ("numeric", "real", "integer")}
    types |= {name: float for name, kind in kinds[:-1] if _words(kind) == ["0", "1"]}  # indicators already
    return frame.astype(types)


def _words(text: str) -> list[str]:
    words = (word for word in _TOKEN.findall(text) if word[0] != "%")
    return [re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "'\"" else word for word in words]
