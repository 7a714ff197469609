"""What ``mvframe differences`` and ``mvframe pairs`` write."""

from collections.abc import Callable, Sequence
from pathlib import Path

import click
import pandas as pd

from mvframe.cli.console import command_line, shown_warnings
from mvframe.cli.fitting import show
from mvframe.cli.outputs import export_folder, require_suffix, staged
from mvframe.plots.drawing import save_panels
from mvframe.report.markup import Picture, Section, as_csv, bullets, code, export_exhibits, page, paragraph
from mvframe.report.rendering import versions


def run_tests(
    work: Callable[[], tuple[str, pd.DataFrame, list[Section], Sequence[str]]],
    inputs: Sequence[Path],
    output: Path | None,
    plot: Path | None,
    report: Path | None,
    export: Path | None,
    force: bool,
) -> None:
    """``work`` gives a title, the table, the sections with that table's first, and the notes on the files."""
    require_suffix(output, ".csv")
    require_suffix(plot, ".png", ".svg", ".pdf")
    with (
        staged(output, plot, report, inputs=inputs, force=force) as (listing, picture, html),
        export_folder(export, [*inputs, output, plot, report], force) as exhibits,
    ):
        title, table, sections, notes = work()
        methods = " ".join([*(section.methods for section in show(sections)), versions()])
        read = bullets(dict.fromkeys([*shown_warnings(), *notes]))
        how = [paragraph(methods), code(command_line())]
        sections.append(Section("The data", "How the files were read.", [read]))
        sections.append(Section("Methods", "What was done, ready for a manuscript.", how))
        if picture:
            own = [piece for part in sections[0].parts for piece in part.pieces if isinstance(piece, Picture)]
            save_panels([panel.draw for panel in own], picture, own[0].inches)
        if exhibits:
            export_exhibits(sections, exhibits)
        if html:
            html.write_text(page(title, "Each feature was tested on its own.", sections), encoding="utf-8")
        if listing:
            listing.write_bytes(as_csv(table))
    if not output:
        click.echo(as_csv(table), nl=False)
