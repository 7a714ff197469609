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


def as_csv(table: pd.DataFrame) -> bytes:
    """With empty cells for gaps, and with text that no spreadsheet takes for a formula."""
    cells = table.astype(object).where(table.notna(), "")
    rows = [table.columns, *cells.itertuples(index=False)]
    return "".join(",".join(map(as_cell, row)) + "\n" for row in rows).encode()


def _files(exhibit: pd.DataFrame | Picture) -> dict[str, bytes]:
    if isinstance(exhibit, Picture):
        return {suffix: exhibit.drawn(suffix, dpi=300) for suffix in ("svg", "png")}
    return {"csv": as_csv(exhibit)}
