"""The report as HTML and as files. Each function escapes what it is given, but for `Html` made by another."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

import attrs
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from mvframe.io.atomic import written_whole
from mvframe.io.writers import as_cell

# Text stays text, so the browser's fonts supply any script; the salt makes pages repeatable.
_FIGURE_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "mvframe", "font.size": 9.5}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@attrs.frozen
class Picture:
    draw: Callable[..., Axes]  # takes `ax`
    inches: tuple[float, float]

    def drawn(self, suffix: str, dpi: int) -> bytes:
        content = io.BytesIO()
        with style.context(["default", _FIGURE_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            canvas = Figure(self.inches, layout="constrained")  # not pyplot's, which would want a display
            self.draw(ax=canvas.add_subplot())
            ConstrainedLayoutEngine().execute(canvas)  # here, or saving would draw everything twice
            canvas.set_layout_engine(None)
            canvas.savefig(content, format=suffix, dpi=dpi, metadata={"Date": None})
        return content.getvalue()


Exhibit = tuple[str, pd.DataFrame | Picture]  # with the name of its file


@attrs.frozen(eq=False)
class Html:
    """A piece of the page, and the tables and pictures behind it. A picture is drawn only when the page is made."""

    pieces: Sequence[str | Picture]
    exhibits: Sequence[Exhibit] = ()

    def exporting(self, name: str, exhibit: pd.DataFrame | Picture) -> Html:
        """Return the same piece, for which ``--export`` also writes this table or picture."""
        return Html(self.pieces, [*self.exhibits, (name, exhibit)])

    @property
    def text(self) -> str:
        return "".join(
            own if isinstance(own, str) else base64.b64encode(own.drawn("svg", dpi=150)).decode()
            for own in self.pieces
        )


@attrs.frozen
class Section:
    """A part of the report: its ``title``, a ``guide`` to reading it, and its tables and figures as ``parts``.

    The ``finding`` says what it shows, at the top of the page, and ``methods`` how that was found, in the methods
    paragraph. Of a task's summary, a command prints the ``finding`` and then the lines and tables in ``printed``.
    """

    title: str
    guide: str
    parts: Sequence[Html]
    finding: str = ""
    printed: Sequence[str | pd.DataFrame] = ()
    methods: str = ""

    @property
    def anchor(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower())


def page(title: str, lead: str, sections: Sequence[Section]) -> str:
    links = "".join(f'<a href="#{section.anchor}">{escape(section.title)}</a>' for section in sections)
    body = "\n".join(
        f'<section id="{section.anchor}"><h2>{escape(section.title)}</h2>\n'
        f'<p class="guide">{escape(section.guide)}</p>\n{_joined(section.parts).text}</section>'
        for section in sections
    )
    found = bullets(section.finding for section in sections if section.finding)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{files("mvframe.report").joinpath("style.css").read_text("utf-8")}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<div id="found">{paragraph(lead).text}{found.text}</div>
<nav>{links}</nav>
{body}
</body>
</html>
"""


def export_exhibits(sections: Iterable[Section], folder: Path) -> None:
    """Write each table as CSV, unrounded, and each figure as SVG and PNG."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, exhibit in (own for section in sections for own in _joined(section.parts).exhibits):
        for suffix in ("svg", "png") if isinstance(exhibit, Picture) else ("csv",):
            with written_whole(folder / f"{name}.{suffix}") as scratch:
                scratch.write_bytes(
                    exhibit.drawn(suffix, 300) if isinstance(exhibit, Picture) else as_csv(exhibit)
                )


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table without its index, with empty cells for gaps and no text that a spreadsheet would run."""
    cells = table.astype(object).where(table.notna(), "")
    rows = [table.columns, *cells.itertuples(index=False)]
    return "".join(",".join(map(as_cell, row)) + "\n" for row in rows).encode()


def paragraph(text: str) -> Html:
    """Return some text."""
    return Html([f"<p>{escape(text)}</p>\n"])


def bullets(items: Iterable[object]) -> Html:
    return Html([f"<ul>{''.join(f'<li>{escape(str(item))}</li>' for item in items)}</ul>\n"])


def code(text: str) -> Html:
    return Html([f"<pre><code>{escape(text)}</code></pre>\n"])


def folded(summary: str, *parts: Html) -> Html:
    """Return parts that open with a click on the ``summary``."""
    return _joined(parts, f"<details><summary>{escape(summary)}</summary>", "</details>\n")


def side_by_side(*figures: Html) -> Html:
    """Return parts in a row."""
    return _joined(figures, '<div class="figures">', "</div>\n")


def table(frame: pd.DataFrame, name: str = "", source: pd.DataFrame | None = None, decimals: int = 2) -> Html:
    """A table without the frame's index. Columns of numbers are rounded and set flush right.

    With a ``name`` it is exported, or the fuller ``source`` that it was made from.
    """
    kinds = [dtype.kind for dtype in frame.dtypes]
    forms = [{"f": f"{{:z.{decimals}f}}", "i": "{:,}"}.get(kind, "{}") for kind in kinds]
    classes = [' class="number"' if kind in "fi" else "" for kind in kinds]

    def row(tag: str, cells: Iterable[str]) -> str:
        texts = (f"<{tag}{align}>{escape(cell)}</{tag}>" for align, cell in zip(classes, cells, strict=True))
        return f"<tr>{''.join(texts)}</tr>\n"

    def shown(form: str, cell: object) -> str:
        return "" if isinstance(cell, float) and pd.isna(cell) else form.format(cell)

    body = "".join(row("td", map(shown, forms, cells)) for cells in frame.itertuples(index=False))
    html = Html([f'<div class="table"><table>{row("th", map(str, frame.columns))}{body}</table></div>\n'])
    return html.exporting(name, frame if source is None else source) if name else html


def figure(
    draw: Callable[..., Axes], name: str, caption: str, width: float = 4.9, height: float = 3.4
) -> Html:
    """A picture of ``width`` by ``height`` inches, held in the page itself. ``draw`` takes ``ax``."""
    picture = Picture(draw, (width, height))
    opening = f'<figure style="width: {width}in"><img src="data:image/svg+xml;base64,'
    closing = f'" alt="{escape(caption)}"><figcaption>{escape(caption)}</figcaption></figure>\n'
    return Html([opening, picture, closing], [(name, picture)])


def long_table(frame: pd.DataFrame, name: str, source: pd.DataFrame | None = None, shown: int = 12) -> Html:
    """A `table` whose rows beyond the first few are folded away."""
    first, rest = table(frame.head(shown), name, frame if source is None else source), frame.iloc[shown:]
    return _joined([first, folded(f"Show {len(rest)} more", table(rest))]) if len(rest) else first


def p_value(p: float) -> str:
    """A p-value in two digits, and nothing for NaN."""
    return "" if pd.isna(p) else f"{p:.2g}"


def _joined(parts: Sequence[Html], opening: str = "", closing: str = "") -> Html:
    pieces = [opening, *(piece for part in parts for piece in part.pieces), closing]
    return Html(pieces, [exhibit for part in parts for exhibit in part.exhibits])
