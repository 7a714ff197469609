"""The commands of the tasks that predict. ``mvframe --help`` imports this, so it imports nothing slow."""

import click

from mvframe.cli import file_option, fitting_command, parse_value


@fitting_command("supervised.classify", method="stack")
@click.option(
    "--n-features", type=int, metavar="N", help="The size of a panel, with --method panel.  [default: 20]"
)
@click.option(
    "--class-weight",
    metavar="balanced|A:2,B:1",
    type=parse_value,
    help="Count all classes equally, or each by a weight.",
)
@click.option("--folds", type=click.IntRange(2), metavar="N", help="Of the cross-validation.  [default: 5]")
def classify() -> None:
    """Learn the known classes of the samples in FILES, and say how well they can be predicted.

    The accuracy is cross-validated, with all preparation and selection inside the folds. The results are those
    held-out predictions, and the final model's for samples without a label.

    \b
      mvframe classify rna.csv mirna.csv --labels subtype.csv --save-model m.mvf
      mvframe classify study.h5mu --labels subtype --method panel --n-features 20
    """


@fitting_command("supervised.translate", method="translate")
@click.option("--target", metavar="VIEW", required=True, help="The view to predict.")
@file_option("--scores", help="Write each feature's cross-validated R2 as CSV.")
def translate() -> None:
    """Predict one view in FILES from the others, in its own units.

    It learns from the samples that have the target, and predicts it for all.

    \b
      mvframe translate cells.h5mu --target protein --save-model m.mvf -o protein.csv
      mvframe apply m.mvf rna=query.h5ad -o query_protein.csv
    """
