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


_NAMES = {"metavar": "A,B", "multiple": True, "callback": comma_separated}
# For each option of `read_views`, its help and what else click needs.
_READING: dict[str, tuple[str, dict[str, Any]]] = {
    "labels": ("The known classes: a column, variable, sheet, file or FILE:COLUMN.", {}),
    "obs": ("A table of facts about the samples, such as site or age, joined by id.", {"metavar": "FILE"}),
    "links": ("A network of the samples: a file, variable or obsp entry; repeatable.", {"multiple": True}),
    "coordinates": ("The samples' positions: a file, variable, obsm entry, or columns X,Y of obs.", {}),
    "variables": ("The variables, sheets, modalities or files of a folder to take as views.", _NAMES),
    "categories": ("The columns that are categories and part of their view, or 'none'.", _NAMES),
    "reader": ("The format, if a file's name misleads. `mvframe plugins` lists them.", {}),
    "orientation": ("Where the samples are.", {"type": click.Choice(["rows", "columns"]), "metavar": None}),
    "id_column": ("The column of ids: a name, a position from 0, or 'none'.", {}),
    "id_parts": (
        "Cut ids after N parts: with 3, TCGA-AB-1234-01A is TCGA-AB-1234.",
        {"type": int, "metavar": "N"},
    ),
    "sep": ("The character between cells, 'tab' or 'space'.", {"metavar": "CHAR"}),
    "decimal": ("The decimal mark: '.' or ','.", {"metavar": "CHAR"}),
    "header": ("Whether tables start with column names.", {"default": None}),
    "encoding": ("Of text files.  [default: UTF-8]", {}),
}


def _option(name: str) -> Any:
    text, settings = _READING[name]
    flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
    return click.option(flag, help=text, **{"metavar": "NAME", **settings})


@dataclass(frozen=True)
class Inputs:
    """Each path with the name that the user gave its view, if any, and the options of `read_views`."""

    sources: list[tuple[str | None, Path]]
    options: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        """Every file and folder that may be read, those about the samples included."""
        given = [*map(self.options.get, ("labels", "obs", "coordinates")), *self.options["links"]]
        files = [file for text in filter(None, given) for file in (text, text.rpartition(":")[0])]
        others = [Path(file).expanduser() for file in files if file]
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

    return stacked(click.argument("files", nargs=-1, required=True), *map(_option, _READING))(with_inputs)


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
