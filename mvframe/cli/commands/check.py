"""``mvframe check``."""

from pathlib import Path

import click

from mvframe.cli.inputs import Inputs, reading_options, show_notes
from mvframe.cli.options import file_option
from mvframe.cli.outputs import staged


@click.command()
@file_option("-o", "--output", help="Also list every doubtful row in this .csv file.")
@reading_options
def check(inputs: Inputs, output: Path | None) -> None:
    """Look for faults in FILES. Run this first.

    It finds rows filed under the wrong sample and says whose they are. It also lists outliers, failed assays,
    duplicates, and the columns of obs that may be batches. It changes no data.

    \b
      mvframe check rna.csv mirna.csv protein.csv --obs clinical.csv -o doubtful.csv
    """
    from mvframe.cli.checking import Checkup
    from mvframe.report.exporting import as_csv

    if output and output.suffix.lower() != ".csv":
        raise ValueError(f"Cannot write {output}: its name must end in .csv.")
    with staged(output, inputs=inputs.paths) as (table,):
        checkup = Checkup.of(show_notes(inputs.read()))
        if table:
            table.write_bytes(as_csv(checkup.doubtful_rows()))
    click.echo(checkup.as_text())
