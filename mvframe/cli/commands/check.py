"""``mvframe check``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mvframe.cli.console import aligned, one_line, progress
from mvframe.cli.inputs import Inputs, reading_options, show_notes
from mvframe.cli.options import file_option, groups_option
from mvframe.cli.outputs import force_option, require_suffix, staged
from mvframe.parts.spelling import mention

if TYPE_CHECKING:
    from mvframe.report.checkup import Checkup

_MOST_SHOWN = 30  # mix-ups, about a screen


@click.command()
@groups_option
@file_option("-o", "--output", help="Also list every doubtful row in this .csv file.")
@force_option
@reading_options
def check(inputs: Inputs, groups: str | None, output: Path | None, force: bool) -> None:
    """Look for faults in FILES. Run this first.

    It finds rows filed under the wrong sample and says whose they are. It also lists outliers, failed assays,
    duplicates, repeated subjects, and what may pass for the labels or be a batch. It changes no data.

    \b
      mvframe check rna.csv mirna.csv protein.csv --obs clinical.csv -o doubtful.csv
    """
    from mvframe.checks.subjects import resampling_of
    from mvframe.explain.inputs import without_a_model
    from mvframe.explain.relations import followed_by_views
    from mvframe.report.checkup import Checkup
    from mvframe.report.markup import as_csv

    require_suffix(output, ".csv")
    with staged(output, inputs=inputs.paths, force=force) as (table,), progress("Checking"):
        dataset = show_notes(inputs.read())
        fit, views = without_a_model(dataset.views, dataset.labels)
        checkup = Checkup.of(fit, views, fit.fitted.findings)
        if table:
            table.write_bytes(as_csv(checkup.doubtful_rows()))

    def found(*kinds: str) -> list[str]:
        return [finding.text for finding in checkup.findings if finding.kind in kinds]

    no_batches = "No view follows a column of obs closely."
    if views.obs.shape[1] == 0:
        no_batches = f"Not checked. Give the site or run of each sample with {mention('obs')}."
    scalings = [
        f"{own.cleaner.name}: scaling {own.description}." for own in fit.fitted.preprocessor.used.values()
    ]
    gaps = [f"{text} A fit needs {mention('impute')} for that." for text in found("gaps")]
    sections = {
        "Views": [*scalings, *gaps, *found("view")],
        "Outliers, failed assays and duplicates": found("outlier", "failed assay", "duplicate")
        or ["None found."],
        "Repeated subjects": [resampling_of(views, groups, dataset.labels).note or "None found."],
        "Mixed-up rows": _mixups(checkup),
        "Batches": [*found("confounder"), *followed_by_views(fit, views, dataset.labels)] or [no_batches],
        "Labels": found("label"),
    }
    click.echo(
        "\n\n".join("\n  ".join([title, *map(one_line, lines)]) for title, lines in sections.items() if lines)
    )


def _mixups(checkup: Checkup) -> list[str]:
    found = checkup.listed_mixups()
    lines = (
        aligned([list(found), *found.head(_MOST_SHOWN).itertuples(index=False)]).splitlines()
        if len(found)
        else []
    )
    if len(found) > _MOST_SHOWN:
        lines.append(f"And {len(found) - _MOST_SHOWN:,} more; {mention('output')} lists them all.")
    return [*lines, *checkup.on_mixups()]
