"""The ``mvframe`` command, and what a bundle needs to add one of its own.

So that ``--help`` answers at once, the modules here import NumPy, pandas, scikit-learn and the rest of mvframe
inside their functions.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import click

from mvframe import __version__
from mvframe.cli.commands.check import check
from mvframe.cli.commands.compare import compare
from mvframe.cli.commands.demo import demo
from mvframe.cli.commands.differences import differences, pairs
from mvframe.cli.commands.fits import (
    apply,
    cluster,
    components_option,
    embed,
    fitting_command,
    survival_option,
)
from mvframe.cli.commands.inspect import inspect
from mvframe.cli.commands.parts import describe, plugins
from mvframe.cli.console import Program
from mvframe.cli.options import comma_separated, file_option, gene_sets_option, parse_value
from mvframe.parts.registry import registry

__all__ = [
    "comma_separated",
    "components_option",
    "file_option",
    "fitting_command",
    "gene_sets_option",
    "main",
    "parse_value",
    "survival_option",
]


class _WithPlugins(Program):
    """Adds the registered commands, and a plain one for each task that has none."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            {*self.commands, *(own.name for own in registry().entries if own.kind in ("command", "task"))}
        )

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in self.commands or name not in self.list_commands(ctx):
            return self.commands.get(name)
        if not registry().matches("command", name):
            return fitting_command(name)(_described(name, f"Fit a method of the task {name!r} to FILES."))
        try:
            return cast(click.Command, registry().find("command", name))
        except ValueError as error:  # a broken plugin must not take the help with it
            return click.Command(name, help=str(error), callback=partial(ctx.fail, str(error)))


def _described(name: str, text: str) -> Callable[[], None]:
    def command() -> None:
        pass

    command.__name__, command.__doc__ = name, text
    return command


@click.group(
    "mvframe",
    cls=_WithPlugins,
    commands=[apply, check, cluster, compare, demo, describe, differences, embed, inspect, pairs, plugins],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="mvframe %(version)s")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Factors, clusters and predictions from several tables about the same samples."""
