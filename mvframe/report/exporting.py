"""A report's tables and figures as files of their own."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mvframe.io.atomic import written_whole
from mvframe.io.writers import as_cell
from mvframe.report.markup import Picture, Section


def export_exhibits(sections: Iterable[Section], folder: Path) -> None:
    """Write each table as CSV, unrounded, and each figure as SVG and PNG."""
    folder.mkdir(parents=True, exist_ok=True)
    for section in sections:
        for part in section.parts:
            for name, exhibit in part.exhibits:
                for suffix, content in _files(exhibit).items():
                    with written_whole(folder / f"{name}.{suffix}") as scratch:
                        scratch.write_bytes(content)


def _files(exhibit: pd.DataFrame | Picture) -> dict[str, bytes]:
    if isinstance(exhibit, Picture):
        return {suffix: exhibit.drawn(suffix, dpi=300) for suffix in ("svg", "png")}
    rows = [exhibit.columns, *exhibit.itertuples(index=False)]
    lines = (",".join("" if pd.isna(cell) is True else _cell(cell) for cell in row) for row in rows)
    return {"csv": "".join(f"{line}\n" for line in lines).encode()}


def _cell(value: object) -> str:
    return str(value) if isinstance(value, float) else as_cell(value)
