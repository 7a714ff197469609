"""``mvframe cluster``."""

from typing import Any

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import fitting_options, parse_value


def _two_columns(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    if text is not None and text.count(",") != 1:
        raise click.BadParameter("Give the columns of the time and of the event, such as days,died.")
    return None if text is None else tuple(name.strip() for name in text.split(","))


@click.command()
@click.option("--method", metavar="NAME", default="slesl", show_default=True, help="See `mvframe plugins`.")
@click.option(
    "--n-clusters",
    metavar="N|auto",
    type=parse_value,
    help="How many clusters.  [default: auto, where the method can suggest a number]",
)
@click.option("--stability", is_flag=True, help="Refit on subsamples, and say how well each cluster holds.")
@click.option(
    "--details",
    is_flag=True,
    help="Add columns: each sample's confidence, and its cluster at the runner-up counts.",
)
@click.option(
    "--survival",
    metavar="TIME,EVENT",
    callback=_two_columns,
    help="Compare the clusters' survival, from these two columns of obs.",
)
@fitting_options
@reading_options
def cluster(inputs: Inputs, **options: Any) -> None:
    """Put the samples in FILES into clusters.

    A view is named after its file; NAME=PATH gives it another name.

    \b
      mvframe cluster rna.csv mirna.csv --stability --report r.html
      mvframe cluster data.mat --n-clusters 6 -o clusters.csv
    """
    from mvframe.cli.fitting import fit_and_write
    from mvframe.estimator import Clusterer

    fit_and_write(Clusterer, inputs, **options)
