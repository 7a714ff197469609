"""The commands of the tasks that predict. ``mvframe --help`` imports this, so it imports nothing slow."""

from collections.abc import Callable
from typing import Any

import click

from mvframe.cli import comma_separated, file_option, fitting_command, parse_value, survival_option


def _times(ctx: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FloatRange(0)(own, option, ctx) for own in text.split(",")]


def _outcome_options(panel: str) -> Callable[[Any], Any]:
    clinical = click.option(
        "--clinical",
        metavar="COLUMNS",
        multiple=True,
        callback=comma_separated,
        help="Columns of obs, such as age,stage, that predict too; and say what the views add to them.",
    )
    size = click.option(
        "--n-features",
        type=int,
        metavar="N",
        help=f"The size of a panel, with --method {panel}.  [default: 20]",
    )
    folds = click.option(
        "--folds", type=click.IntRange(2), metavar="N", help="Of the cross-validation.  [default: 5]"
    )
    return lambda command: clinical(size(folds(command)))


@fitting_command("supervised.classify", method="stack")
@_outcome_options("panel")
@click.option(
    "--class-weight",
    metavar="balanced|A:2,B:1",
    type=parse_value,
    help="Count all classes equally, or each by a weight.",
)
def classify() -> None:
    """Learn the known classes of the samples in FILES, and say how well they can be predicted.

    The accuracy is cross-validated, with all preparation and selection inside the folds. The results are those
    held-out predictions, and the final model's for samples without a label.

    \b
      mvframe classify rna.csv mirna.csv --labels subtype.csv --save-model m.mvf
      mvframe classify study.h5mu --labels subtype --method panel --n-features 20
    """


@fitting_command("supervised.regress", method="regress")
@click.option("--target", metavar="COLUMN", help="The column of obs with the number to predict.")
@_outcome_options("regress_panel")
def regress() -> None:
    """Learn a number, such as a dose or an age, from FILES, with a 90% interval for each sample.

    The results are held-out predictions, and the final model's for samples without a value.

    \b
      mvframe regress rna.csv mirna.csv --obs clinic.csv --target bmi --clinical age,sex
      mvframe apply m.mvf rna_new.csv --obs new.csv --target bmi
    """


@fitting_command("supervised.risk", method="risk")
@survival_option(required=True)
@click.option(
    "--times", metavar="T,T", callback=_times, help="Give the survival at these times.  [default: three]"
)
@_outcome_options("risk_panel")
def risk() -> None:
    """Learn from FILES how soon an event happens: a risk for each sample, and its chance of surviving.

    The results are held-out predictions, and the final model's for samples without a follow-up.

    \b
      mvframe risk rna.csv mirna.csv --obs clinic.csv --survival days,died --clinical age
      mvframe apply m.mvf rna_new.csv --obs new.csv --survival days,died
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
