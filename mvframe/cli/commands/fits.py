"""The commands that fit a method or apply it. They differ only in their task and its flags."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import (
    Command,
    gene_sets_option,
    method_options,
    output_options,
    parse_value,
    stacked,
    zeros_option,
)


def fitting_command(task: str, method: str | None = None) -> Callable[[Command], click.Command]:
    """Make a command for a registered task from a function that has only a docstring and click's options.

    It gets the options of every fit, with ``method`` as the default. Each option of its own that is given goes to the
    task's field of that name, or else to the method.
    """

    def fit(inputs: Inputs, **options: Any) -> None:
        from mvframe.cli.fitting import fit_and_write

        fit_and_write(task, inputs, **options)

    def decorate(own: Command) -> click.Command:
        default: dict[str, Any] = {"default": method, "show_default": True} if method else {"required": True}
        choice = click.option("--method", metavar="NAME", help="See `mvframe plugins`.", **default)
        command = click.command(own.__name__, help=own.__doc__)(
            stacked(choice, method_options, reading_options)(fit)
        )
        command.params[1:1] = click.command()(own).params
        command.__doc__ = own.__doc__  # for `mvframe plugins`
        return command

    return decorate


def _follow_up_columns(
    ctx: click.Context, option: click.Parameter, text: str | None
) -> tuple[Any, str] | None:
    if text is None:
        return None
    *times, event = (name.strip() for name in text.split(","))
    if len(times) not in (1, 2):
        raise click.BadParameter("Give the columns of the time and of the event, such as days,died.")
    return times[0] if len(times) == 1 else times, event


def survival_option(**details: Any) -> Callable[[Command], Command]:
    """``--survival``, as the pair of the time's column, or a list of two, and the event's column."""
    text = (
        "The columns of obs with the time and the event; or TIME,TIME,EVENT if the censored have their own."
    )
    return click.option("--survival", metavar="TIME,EVENT", callback=_follow_up_columns, help=text, **details)


components_option = click.option("--n-components", type=int, metavar="N", help="Columns of the embedding.")


@fitting_command("core.embed", method="kmsa")
@survival_option()
@components_option
@gene_sets_option
def embed() -> None:
    """Join the views in FILES into one embedding.

    A view is named after its file; NAME=PATH gives it another name.

    \b
      mvframe embed rna.csv mirna.csv -o z.csv --save-model m.mvf --report r.html
      mvframe embed data.mat --set graph=lpp --set graph__n_neighbors=15
    """


@fitting_command("core.cluster", method="slesl")
@click.option(
    "--n-clusters",
    metavar="N|auto",
    type=parse_value,
    help="How many clusters.  [default: auto, where the method can find a number]",
)
@click.option("--stability", is_flag=True, help="Refit on subsamples, and say how well each cluster holds.")
@click.option(
    "--details",
    "details_wanted",
    is_flag=True,
    help="Add columns: each sample's confidence, and its cluster at other counts.",
)
@survival_option()
@components_option
@gene_sets_option
def cluster() -> None:
    """Put the samples in FILES into clusters.

    A view is named after its file; NAME=PATH gives it another name.

    \b
      mvframe cluster rna.csv mirna.csv --stability --report r.html
      mvframe cluster data.mat --n-clusters 6 -o clusters.csv
    """


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--align-features",
    is_flag=True,
    default=None,
    help="Ignore features that the model does not know, and fill those that the files lack.",
)
@click.option(
    "--align-scale/--no-align-scale",
    default=None,
    help="Map a cohort from another platform onto the fit's scale, or take it as it is.  [default: refuse]",
)
@zeros_option
@click.option(
    "--target", metavar="COLUMN", help="A column of obs with the true numbers, to score the model on."
)
@survival_option()
@output_options
@reading_options
def apply(model_file: Path, inputs: Inputs, **options: Any) -> None:
    """Give new samples the results of a saved MODEL.

    FILES may come in any order, and a view may be left out. They are matched to the model's views by their
    names, column names and widths; NAME=PATH says which view a file is.

    \b
      mvframe apply m.mvf rna_new.csv mirna_new.csv -o z_new.csv
      mvframe apply m.mvf mirna=batch2.csv
    """
    from mvframe.cli.fitting import apply_and_write

    apply_and_write(model_file, inputs, **options)
