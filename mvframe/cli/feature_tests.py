"""What ``mvframe differences`` and ``mvframe pairs`` print, write and draw."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import click
import pandas as pd

import mvframe
from mvframe import plots
from mvframe.cli.console import command_line, note, show_table, shown_warnings
from mvframe.cli.outputs import export_folder, require_suffix, staged
from mvframe.plots.drawing import save_panels
from mvframe.report import markup
from mvframe.report.exporting import as_csv, export_exhibits

_LISTED, _DRAWN = 20, 12  # rows and pictures, of which a page shows no more


@attrs.frozen(kw_only=True, eq=False)
class Tests:
    """A table from `mvframe.explain`, and how to show it."""

    title: str
    table: pd.DataFrame
    guide: str
    keys: list[str]  # the columns within which q holds; each of their values gets a picture
    draw: Callable[..., Any]
    inches: tuple[float, float]

    @property
    def findings(self) -> list[str]:
        parts = self.table.groupby(self.keys) if self.keys else [((), self.table)]
        return [
            f"{', '.join([self.title, *key])}: {(rows['q'] < 0.05).sum():,} of the {len(rows):,} listed have q < 0.05."
            for key, rows in parts
        ]

    @property
    def panels(self) -> list[Callable[..., Any]]:
        choices = self.table[self.keys].drop_duplicates().head(_DRAWN).to_dict("records") or [{}]
        return [partial(self.draw, self.table, **choice) for choice in choices]

    @property
    def clearest(self) -> pd.DataFrame:
        return self.table.head(_LISTED).map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell)

    def section(self) -> markup.Section:
        name = self.title.lower().replace(" ", "-")
        figures = [
            markup.figure(draw, f"{name}-{k}", "", *self.inches)
            for k, draw in enumerate(self.panels, start=1)
        ]
        guide = f"{self.guide} Of the rows with q under 0.05, expect at most 5% to be chance."
        parts = [markup.side_by_side(*figures), markup.table(self.clearest, name, self.table)]
        return markup.Section(
            self.title, guide, [markup.bullets(self.table.attrs["notes"]), *parts], " ".join(self.findings)
        )


def differences_section(table: pd.DataFrame) -> Tests:
    guide = (
        "Each dot is a feature: the further to the side, the larger its effect, and the higher, the surer."
    )
    return Tests(
        title="Differences",
        table=table,
        guide=guide,
        keys=["view", "contrast"],
        draw=plots.volcano,
        inches=(5.4, 3.8),
    )


def gene_sets_section(table: pd.DataFrame) -> Tests:
    guide = "A positive score means that a set's members rise more than the view's other features."
    return Tests(
        title="Gene sets",
        table=table,
        guide=guide,
        keys=["view", "target"],
        draw=plots.enrichment,
        inches=(5.4, 3.8),
    )


def pairs_section(table: pd.DataFrame) -> Tests:
    guide = (
        "Red features rise together, and blue ones against each other. A third cause may lie behind either."
    )
    return Tests(title="Pairs", table=table, guide=guide, keys=[], draw=plots.feature_pairs, inches=(8, 6.5))


@attrs.frozen
class Files:
    """What the user asked to have written."""

    output: Path | None
    plot: Path | None
    report: Path | None
    export: Path | None
    force: bool

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Files:
        return cls(*map(options.pop, attrs.fields_dict(cls)))

    @contextmanager
    def staged(self, inputs: Sequence[Path]) -> Iterator[Callable[..., None]]:
        """Yield `write`, to scratch files that take their places if all goes well."""
        targets = self.output, self.plot, self.report
        for path, suffixes in zip(
            targets, [[".csv"], [".png", ".svg", ".pdf"], [".html", ".htm"]], strict=True
        ):
            require_suffix(path, *suffixes)
        with (
            staged(*targets, inputs=inputs, force=self.force) as (output, plot, report),
            export_folder(self.export, [*inputs, *targets], self.force) as export,
        ):
            yield Files(output, plot, report, export, self.force).write

    def write(self, title: str, tests: Sequence[Tests], reading: Sequence[str]) -> None:
        """The first of the ``tests`` is the command's own result."""
        for own in tests:
            for line in [*own.table.attrs["notes"], *own.findings]:
                note(line)
            show_table(own.clearest.head(5))
        if self.plot:
            save_panels(tests[0].panels, self.plot, tests[0].inches)
        if self.report or self.export:
            methods = " ".join(own.table.attrs["methods"] for own in tests)
            methods += f" The analysis used mvframe {mvframe.__version__}."
            sections = [
                *(own.section() for own in tests),
                markup.Section(
                    "The files",
                    "How they were read.",
                    [markup.bullets(dict.fromkeys([*shown_warnings(), *reading]))],
                ),
                markup.Section(
                    "Methods", "For a manuscript.", [markup.paragraph(methods), markup.code(command_line())]
                ),
            ]
        if self.export:
            export_exhibits(sections, self.export)
        if self.report:
            self.report.write_text(markup.page(title, "What was found:", sections), encoding="utf-8")
        if self.output:
            self.output.write_bytes(as_csv(tests[0].table))
        else:
            click.echo(as_csv(tests[0].table), nl=False)
