"""The options that several commands take, and the values of ``--set``."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mvframe.cli.outputs import force_option

Command = Callable[..., Any]

_WORDS = {"true": True, "false": False, "null": None}  # "none" is the name of several parts


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Make one decorator of several. The help lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def file_option(*names: str, **details: Any) -> Callable[[Command], Command]:
    """An option that names a file to write."""
    return click.option(*names, metavar="FILE", callback=_output_path, **details)


def parse_value(text: str) -> Any:
    """Read a Python literal, or the looser forms ``rbf,linear`` and ``rna:rbf,protein:linear``."""
    text = text.strip()
    with suppress(ValueError, SyntaxError, TypeError):
        return _from_literal(ast.literal_eval(text))
    bracketed = text[:1] + text[-1:] in ("[]", "{}", "()")
    if not bracketed and "," not in text and ":" not in text:
        return int(text) if text.isdecimal() else _WORDS.get(text.lower(), text)
    items = [item for item in (text[1:-1] if bracketed else text).split(",") if item.strip()]
    if ":" not in text:
        return [parse_value(item) for item in items]
    if not all(":" in item for item in items):
        raise ValueError(f"In {text!r}, either every item is VIEW:VALUE or none is.")
    pairs = (item.rpartition(":") for item in items)
    return {view.strip(" '\""): parse_value(value) for view, _, value in pairs}


def comma_separated(ctx: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for names in lists for name in names.split(",")] or None


def _from_literal(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(view): item for view, item in value.items()}  # 1.csv gives a view named "1"
    return list(value) if isinstance(value, tuple) else value


def _parse_settings(ctx: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for item in items:
        key, _, text = item.partition("=")
        if not key.strip() or not text.strip():
            raise click.BadParameter(f"{item!r} is not KEY=VALUE, such as graph=lpp.")
        settings[key.strip().replace("-", "_")] = parse_value(text)
    return settings


def _output_path(ctx: click.Context, option: click.Parameter, text: str | None) -> Path | None:
    if text == "-" and option.name != "output":
        raise click.BadParameter("Only the results can go to standard output. Give a file's name.")
    return None if text is None or text == "-" else Path(text).expanduser()


def _result_key(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"\w+", text):
        raise click.BadParameter("Use only letters, digits and underscores.")
    return text


set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Any option of the method or its parts; repeatable. `mvframe describe NAME` lists them.",
)
seed_option = click.option("--seed", type=int, metavar="N", default=0, show_default=True, help="The seed.")
jobs_option = click.option("--n-jobs", type=int, metavar="N", help="Cores to use; -1 is all.")
impute_option = click.option(
    "--impute",
    type=click.Choice(["mean", "median", "model"]),
    help="Fill single empty cells from their column, or from a model of all the views.",
)
batch_option = click.option(
    "--batch",
    metavar="COLUMN",
    multiple=True,
    callback=comma_separated,
    help="A column of obs, such as the site, whose effect is removed; repeatable.",
)
adjust_option = click.option(
    "--adjust",
    metavar="A,B",
    multiple=True,
    callback=comma_separated,
    help="Columns of obs, such as age and sex, to adjust for.",
)
groups_option = click.option(
    "--groups",
    metavar="COLUMN",
    help="The column of obs, such as the patient, whose samples are not independent; or 'none'.  [default: guessed]",
)
gene_sets_option = click.option(
    "--gene-sets",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Test the sets of features in this GMT file, such as pathways.",
)
zeros_option = click.option(
    "--zeros",
    type=click.Choice(["real", "missing"]),
    help="What rows of zeros mean in a view that is well filled.",
)
output_options = stacked(
    file_option(
        "-o",
        "--output",
        help="A .csv, .tsv (either also .gz), .npy, .parquet, .h5ad or .h5mu file.  [default: CSV on standard output]",
    ),
    click.option(
        "--key",
        metavar="NAME",
        callback=_result_key,
        help="The result's name in an .h5ad or .h5mu file.  [default: mvframe]",
    ),
    file_option("--report", help="Write an HTML report."),
    click.option(
        "--export",
        metavar="DIR",
        callback=_output_path,
        help="Write the report's tables as CSV, and its figures as SVG and PNG.",
    ),
    force_option,
    jobs_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)
method_options = stacked(
    set_option,
    impute_option,
    batch_option,
    adjust_option,
    groups_option,
    zeros_option,
    seed_option,
    file_option("--save-model", help="Keep the model, for `mvframe apply`."),
    click.option(
        "--include-samples",
        is_flag=True,
        help="Let that file hold what training samples could be rebuilt from.",
    ),
    output_options,
)
