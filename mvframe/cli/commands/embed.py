"""``mvframe embed``."""

from typing import Any

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import fitting_options


@click.command()
@click.option("--method", metavar="NAME", default="kmsa", show_default=True, help="See `mvframe plugins`.")
@fitting_options
@reading_options
def embed(inputs: Inputs, **options: Any) -> None:
    """Join the views in FILES into one embedding.

    A view is named after its file; NAME=PATH gives it another name.

    \b
      mvframe embed rna.csv mirna.csv -o z.csv --save-model m.mvf --report r.html
      mvframe embed data.mat --set graph=lpp --set graph__n_neighbors=15
    """
    from mvframe.cli.fitting import fit_and_write
    from mvframe.estimator import Reducer

    fit_and_write(Reducer, inputs, **options)
