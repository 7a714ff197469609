"""HTML from plain text. Every function here escapes what it is given, but for `Html` made by another."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import NewType

import attrs
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Html = NewType("Html", str)

# Text stays text, so the browser's fonts supply any script; the salt makes pages repeatable.
_FIGURE_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "mvframe", "font.size": 9.5}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@attrs.frozen
class Section:
    title: str
    guide: str  # how to read it
    parts: Sequence[Html]

    @property
    def anchor(self) -> str:
        return re.sub(r"\W+", "-", self.title.lower())


def page(title: str, lead: str, sections: Sequence[Section]) -> str:
    links = "".join(f'<a href="#{section.anchor}">{escape(section.title)}</a>' for section in sections)
    body = "\n".join(
        f'<section id="{section.anchor}"><h2>{escape(section.title)}</h2>\n'
        f'<p class="guide">{escape(section.guide)}</p>\n{"".join(section.parts)}</section>'
        for section in sections
    )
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
{paragraph(lead)}<nav>{links}</nav>
{body}
</body>
</html>
"""


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>\n")


def bullets(items: Iterable[object]) -> Html:
    return Html(f"<ul>{''.join(f'<li>{escape(str(item))}</li>' for item in items)}</ul>\n")


def code(text: str) -> Html:
    return Html(f"<pre><code>{escape(text)}</code></pre>\n")


def folded(summary: str, *parts: Html) -> Html:
    return Html(f"<details><summary>{escape(summary)}</summary>{''.join(parts)}</details>\n")


def side_by_side(*figures: Html) -> Html:
    return Html(f'<div class="figures">{"".join(figures)}</div>\n')


def table(frame: pd.DataFrame, decimals: int = 2) -> Html:
    """A table without the frame's index. Columns of numbers are rounded and set flush right."""
    kinds = [dtype.kind for dtype in frame.dtypes]
    forms = [{"f": f"{{:z.{decimals}f}}", "i": "{:,}"}.get(kind, "{}") for kind in kinds]
    classes = [' class="number"' if kind in "fi" else "" for kind in kinds]

    def row(tag: str, cells: Iterable[str]) -> str:
        texts = (f"<{tag}{align}>{escape(cell)}</{tag}>" for align, cell in zip(classes, cells, strict=True))
        return f"<tr>{''.join(texts)}</tr>\n"

    body = "".join(row("td", map(str.format, forms, cells)) for cells in frame.itertuples(index=False))
    return Html(f'<div class="table"><table>{row("th", map(str, frame.columns))}{body}</table></div>\n')


def figure(draw: Callable[..., Axes], caption: str, width: float = 4.9, height: float = 3.4) -> Html:
    """A picture of ``width`` by ``height`` inches, held in the page itself. ``draw`` takes ``ax``."""
    svg = io.BytesIO()
    with style.context(["default", _FIGURE_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        canvas = Figure((width, height), layout="constrained")  # not pyplot's, which would want a display
        draw(ax=canvas.add_subplot())
        canvas.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Html(
        f'<figure style="width: {width}in"><img src="{source}" alt="{escape(caption)}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>\n"
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
