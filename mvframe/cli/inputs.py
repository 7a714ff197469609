"""The files that a command reads, and the options that say how."""

from __future__ import annotations

from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mvframe.cli.console import note, one_line, shown_warnings
from mvframe.cli.options import Command, comma_separated, stacked

if TYPE_CHECKING:
    from mvframe.io.reading import Dataset


_READING = {
    "labels": click.option(
        "--labels", metavar="NAME", help="The known classes: a column, variable, sheet, file or FILE:COLUMN."
    ),
    "obs": click.option(
        "--obs", metavar="FILE", help="A table of facts about the samples, such as site or age, joined by id."
    ),
    "links": click.option(
        "--links",
        metavar="NAME",
        multiple=True,
        help="A network of the samples: a file, variable or obsp entry; repeatable.",
    ),
    "coordinates": click.option(
        "--coordinates",
        metavar="NAME",
        help="The samples' positions: a file, variable, obsm entry, or columns X,Y of obs.",
    ),
    "variables": click.option(
        "--variables",
        metavar="A,B",
        multiple=True,
        callback=comma_separated,
        help="The variables, sheets, modalities or files of a folder to take as views.",
    ),
    "categories": click.option(
        "--categories",
        metavar="A,B",
        multiple=True,
        callback=comma_separated,
        help="The columns that are categories and part of their view, or 'none'.",
    ),
    "reader": click.option(
        "--reader",
        metavar="NAME",
        help="The format, if a file's name misleads. `mvframe plugins` lists them.",
    ),
    "orientation": click.option(
        "--orientation", type=click.Choice(["rows", "columns"]), help="Where the samples are."
    ),
    "id_column": click.option(
        "--id-column", metavar="NAME", help="The column of ids: a name, a position from 0, or 'none'."
    ),
    "id_parts": click.option(
        "--id-parts",
        type=int,
        metavar="N",
        help="Cut ids after N parts: with 3, TCGA-AB-1234-01A is TCGA-AB-1234.",
    ),
    "sep": click.option("--sep", metavar="CHAR", help="The character between cells, 'tab' or 'space'."),
    "decimal": click.option("--decimal", metavar="CHAR", help="The decimal mark: '.' or ','."),
    "header": click.option(
        "--header/--no-header", default=None, help="Whether tables start with column names."
    ),
    "encoding": click.option("--encoding", metavar="NAME", help="Of text files.  [default: UTF-8]"),
}


@dataclass(frozen=True)
class Inputs:
    """Each path with the name that the user gave its view, if any, and the options of `read_views`."""

    sources: list[tuple[str | None, Path]]
    options: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that may be read, those about the samples included."""
        given = [self.options[name] or "" for name in ("labels", "obs", "coordinates")] + [
            *self.options["links"]
        ]
        others = [
            Path(file).expanduser() for text in given for file in (text, text.rpartition(":")[0]) if file
        ]
        return [path for _, path in self.sources] + others

    def read(self, **changes: Any) -> Dataset:
        from mvframe.io.reading import read_paths

        # Absolute, since Dask's workers have working folders of their own.
        paths = [{name: path.absolute()} if name else path.absolute() for name, path in self.sources]
        return read_paths(paths, **self.options | changes)


def reading_options(command: Command) -> Command:
    """Give a command the argument FILES and the options for reading them, together as ``inputs``."""

    @wraps(command)
    def with_inputs(files: tuple[str, ...], **others: Any) -> Any:
        options = {name: others.pop(name) for name in _READING}
        return command(inputs=Inputs([_source(text) for text in files], options), **others)

    return stacked(click.argument("files", nargs=-1, required=True), *_READING.values())(with_inputs)


def show_notes(dataset: Dataset) -> Dataset:
    """Say on standard error what was read and guessed."""
    for line in map(one_line, dataset.notes):
        if line not in shown_warnings():
            note(line)
    return dataset


def _source(text: str) -> tuple[str | None, Path]:
    """Split NAME=PATH, unless a file is really called that."""
    name, _, path = text.partition("=")
    if name and path and not Path(text).exists():
        return name, Path(path).expanduser()
    return None, Path(text).expanduser()
