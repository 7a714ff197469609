"""The command. ``mvframe --help`` imports this, so it imports nothing slow."""

import click

from mvframe.cli import file_option, fitting_command, gene_sets_option, parse_value, survival_option


@fitting_command("factors.factors", method="factors")
@click.option("--n-components", metavar="N|auto", type=parse_value, help="How many factors.  [default: auto]")
@survival_option()
@gene_sets_option
@file_option("--loadings", help="Write each feature's loadings as CSV.")
@file_option("--mofa", help="Write the model and the scaled views in MOFA's .hdf5 layout.")
def factors() -> None:
    """Find the few factors behind the views in FILES, and the features that each rests on.

    \b
      mvframe factors rna.csv mirna.csv --obs clinic.csv --report r.html -o factors.csv
      mvframe factors study.h5mu --gene-sets hallmark.gmt --survival days,died --mofa model.hdf5
    """
