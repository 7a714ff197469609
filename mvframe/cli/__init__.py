"""The ``mvframe`` command.

So that ``--help`` answers at once, the modules here import NumPy, pandas, scikit-learn and the rest of mvframe
inside their functions.
"""

import click

from mvframe import __version__
from mvframe.cli.commands.apply import apply
from mvframe.cli.commands.check import check
from mvframe.cli.commands.classify import classify
from mvframe.cli.commands.cluster import cluster
from mvframe.cli.commands.compare import compare
from mvframe.cli.commands.demo import demo
from mvframe.cli.commands.describe import describe
from mvframe.cli.commands.embed import embed
from mvframe.cli.commands.inspect import inspect
from mvframe.cli.commands.plugins import plugins
from mvframe.cli.commands.translate import translate
from mvframe.cli.console import Program

__all__ = ["main"]


@click.group(
    "mvframe",
    cls=Program,
    commands=[apply, check, classify, cluster, compare, demo, describe, embed, inspect, plugins, translate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="mvframe %(version)s")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Clusters, classes or one embedding from several tables about the same samples."""
