"""``mvframe translate``."""

from typing import Any

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import file_option, method_options


@click.command()
@click.option("--target", metavar="VIEW", required=True, help="The view to predict.")
@click.option(
    "--method", metavar="NAME", default="translate", show_default=True, help="See `mvframe plugins`."
)
@file_option("--scores", help="Write each feature's cross-validated R2 as CSV.")
@method_options
@reading_options
def translate(inputs: Inputs, **options: Any) -> None:
    """Predict one view in FILES from the others, in its own units.

    It learns from the samples that have the target, and predicts it for all.

    \b
      mvframe translate cells.h5mu --target protein --save-model m.mvf -o protein.csv
      mvframe apply m.mvf rna=query.h5ad -o query_protein.csv
    """
    from mvframe.cli.fitting import fit_and_write
    from mvframe.estimator import Translator

    fit_and_write(Translator, inputs, **options)
