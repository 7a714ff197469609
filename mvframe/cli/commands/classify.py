"""``mvframe classify``."""

from typing import Any

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import method_options, parse_value


@click.command()
@click.option(
    "--method", metavar="NAME", default="stack", show_default=True, help="Or panel; see `mvframe plugins`."
)
@click.option("--n-features", type=int, metavar="N", help="The size of a panel.  [default: 20]")
@click.option(
    "--class-weight",
    metavar="balanced|A:2,B:1",
    type=parse_value,
    help="Count all classes equally, or each by a weight.",
)
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    default=5,
    show_default=True,
    help="Of the cross-validation.",
)
@click.option(
    "--groups", metavar="COLUMN", help="A column of obs, such as the patient, whose samples share a fold."
)
@method_options
@reading_options
def classify(inputs: Inputs, **options: Any) -> None:
    """Learn the known classes of the samples in FILES, and say how well they can be predicted.

    The accuracy is cross-validated, with all preparation and selection inside the folds. The results are those
    held-out predictions, and the final model's for samples without a label.

    \b
      mvframe classify rna.csv mirna.csv --labels subtype.csv --save-model m.mvf
      mvframe classify study.h5mu --labels subtype --method panel --n-features 20
    """
    from mvframe.cli.fitting import fit_and_write
    from mvframe.estimator import Classifier

    fit_and_write(Classifier, inputs, **options)
