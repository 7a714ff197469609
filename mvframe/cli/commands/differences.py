"""``mvframe differences`` and ``mvframe pairs``: tests of single features, which need no model."""

from pathlib import Path
from typing import Any

import click

from mvframe.cli import options
from mvframe.cli.inputs import Inputs, reading_options, show_notes
from mvframe.cli.outputs import force_option

_shared_options = options.stacked(
    options.adjust_option,
    options.groups_option,
    click.option(
        "--scaling",
        metavar="NAME",
        type=options.parse_value,
        default="auto",
        help="auto, counts, log or none; or one for each view, as in rna:counts,protein:log.",
    ),
    options.file_option("-o", "--output", help="Write the tests to a .csv file.  [default: standard output]"),
    options.file_option("--plot", help="Draw them in a .png, .svg or .pdf file."),
    options.file_option("--report", help="Write an HTML report, with a paragraph on the methods."),
    options.file_option("--export", help="A folder for all tables as CSV, and the figures as SVG and PNG."),
    force_option,
    reading_options,
)


@click.command()
@click.option("--by", metavar="COLUMN", help="The column of obs to test.  [default: the labels]")
@click.option("--reference", metavar="VALUE", help="What to compare the others with.  [default: the first]")
@options.gene_sets_option
@_shared_options
def differences(
    inputs: Inputs, by: str | None, reference: str | None, gene_sets: Path | None, **flags: Any
) -> None:
    """Test which features differ between kinds of sample, or follow a number.

    \b
      mvframe differences rna.csv lipids.csv --obs mice.csv --by diet --adjust sex --report diet.html
      mvframe differences counts.tsv --obs visits.csv --by arm --groups patient --gene-sets hallmark.gmt
    """
    from mvframe import explain
    from mvframe.cli.feature_tests import run_tests
    from mvframe.report import feature_tests

    design = {name: flags.pop(name) for name in ("adjust", "groups", "scaling")}

    def work() -> Any:
        dataset, column = show_notes(inputs.read()), by or "label"
        if by is None and dataset.labels is None:
            raise ValueError("Say what to test: give --by, with a column of --obs, or give --labels.")
        if by is None:
            dataset.views.obs = dataset.views.obs.assign(label=dataset.labels).astype({column: "category"})
        found = explain.differences(dataset.views, column, reference=reference, **design)
        sections = [feature_tests.differences(found)]
        if gene_sets:
            sections.append(feature_tests.gene_sets(explain.enrichment(found, dataset.views, gene_sets)))
        return f"Differences by {column}", found, sections, dataset.notes

    run_tests(work, [*inputs.paths, *filter(None, [gene_sets])], **flags)


@click.command()
@click.option("--first", metavar="VIEW", help="One of the two views.  [default: the first of two]")
@click.option("--second", metavar="VIEW", help="The other.")
@click.option(
    "--top", metavar="N", type=click.IntRange(1), default=100_000, show_default=True, help="Pairs to list."
)
@_shared_options
def pairs(inputs: Inputs, first: str | None, second: str | None, **flags: Any) -> None:
    """Test which features of two views go together.

    \b
      mvframe pairs genera.csv metabolites.csv --obs visits.csv --adjust age --groups patient --plot pairs.png
    """
    from mvframe import explain
    from mvframe.cli.feature_tests import run_tests
    from mvframe.report import feature_tests

    design = {name: flags.pop(name) for name in ("adjust", "groups", "scaling", "top")}

    def work() -> Any:
        dataset = show_notes(inputs.read())
        others = [name for name in dataset.views.names if name not in (first, second)]
        if not (first and second) and len(dataset.views.names) != 2:
            raise ValueError(f"Name two of the views {dataset.views.names} with --first and --second.")
        one, other = first or others[0], second or others[-1]
        found = explain.feature_pairs(dataset.views, one, other, **design)
        return f"Pairs of {one} and {other}", found, [feature_tests.pairs(found)], dataset.notes

    run_tests(work, inputs.paths, **flags)
