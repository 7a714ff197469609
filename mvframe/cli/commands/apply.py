"""``mvframe apply``."""

from pathlib import Path

import click

from mvframe.cli.inputs import Inputs, reading_options
from mvframe.cli.options import jobs_option, output_option, scheduler_option
from mvframe.cli.outputs import staged


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--align-features",
    is_flag=True,
    help="Ignore features that the model does not know, and fill those that the files lack.",
)
@output_option
@jobs_option
@scheduler_option
@reading_options
def apply(
    model_file: Path,
    inputs: Inputs,
    align_features: bool,
    output: Path | None,
    key: str | None,
    n_jobs: int | None,
    scheduler: str | None,
) -> None:
    """Embed, cluster, classify or translate new samples with a saved MODEL.

    FILES may come in any order, and a view may be left out. They are matched to the model's views by their
    names, column names and widths; NAME=PATH says which view a file is.

    \b
      mvframe apply m.mvf rna_new.csv mirna_new.csv -o z_new.csv
      mvframe apply m.mvf mirna=batch2.csv
    """
    from mvframe.cli.new_samples import read_for_model
    from mvframe.cli.results import check_output, gathered, print_csv, results_of, write_file
    from mvframe.cli.scheduler import on_cluster
    from mvframe.cli.scores import show_new_scores
    from mvframe.estimator import Fit
    from mvframe.io.model_file import load

    check_output(output, key)
    with staged(output, inputs=[model_file, *inputs.paths]) as (table,):
        fit = Fit.of(load(model_file).set_params(n_jobs=n_jobs))
        fit.require_new_samples()
        dataset, matched = read_for_model(inputs, fit, align_features)
        with on_cluster(matched, scheduler) as views:
            results = results_of(fit, views, dataset, key)
            if dataset.labels is not None and not fit.translates:
                results, values = gathered(results)
                show_new_scores(fit, values, dataset.labels)
            if table:
                write_file(results, table)
            else:
                print_csv(results)
