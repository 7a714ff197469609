"""``mvframe compare``."""

import re
from pathlib import Path
from typing import Any

import click

from mvframe.cli import options
from mvframe.cli.console import aligned, note, on_terminal
from mvframe.cli.inputs import Inputs, reading_options, show_notes
from mvframe.cli.outputs import force_option, require_suffix, staged

_TASKS = {  # and the flags that each takes
    "classification": {"dimensions", "train", "each_view"},
    "retrieval": {"dimensions", "queries", "retrieved", "each_view"},
    "clustering": {"dimensions"},
}
_IN_PYTHON = {"train": "train_shares", "queries": "query_share", "retrieved": "n_retrieved"}
# A comma or a colon ends a piece, unless it lies within the brackets of a value.
_PIECES = re.compile(r"(?:\[[^\]]*\]|\{[^}]*\}|[^,:])+")


@click.command()
@click.option(
    "--methods",
    metavar="A,B:KEY=VALUE",
    multiple=True,
    help="The methods, each with any options of its own.  [default: every method that suits the task]",
)
@click.option("--task", type=click.Choice(list(_TASKS)), default="classification", show_default=True)
@click.option(
    "--dimensions",
    metavar="N,N",
    type=options.parse_value,
    help="Sizes of embedding.  [default: 10,20,30; retrieval 50; clustering 30]",
)
@click.option(
    "--train", metavar="F,F", type=options.parse_value, help="Shares to fit on.  [default: 0.3,0.5]"
)
@click.option("--queries", metavar="F", type=float, help="The share of queries in retrieval.  [default: 0.1]")
@click.option("--retrieved", metavar="N", type=click.IntRange(1), help="Samples per query.  [default: 10]")
@click.option("--each-view", is_flag=True, default=None, help="Score each view's own codes too.")
@click.option("--repeats", metavar="N", type=click.IntRange(1), default=10, show_default=True, help="Splits.")
@options.set_option
@options.impute_option
@options.batch_option
@options.adjust_option
@options.groups_option
@options.seed_option
@options.file_option("-o", "--output", help="Write every run's scores to a .csv file.")
@options.file_option("--plot", help="Draw the comparison in a .png, .svg or .pdf file.")
@force_option
@options.jobs_option
@reading_options
def compare(
    inputs: Inputs,
    methods: tuple[str, ...],
    task: str,
    repeats: int,
    settings: dict[str, Any],
    seed: int,
    output: Path | None,
    plot: Path | None,
    force: bool,
    **flags: Any,
) -> None:
    """Score methods against the labels of FILES.

    All methods meet the same shuffled splits, and none is fitted on test rows. Careful scikit-learn on the
    joined views is always a row. --set applies to every method.

    \b
      mvframe compare data.mat --methods kmsa,kmsa:graph=lda,cca --plot accuracy.png
      mvframe compare data.mat --task retrieval --methods kmsa:graph=lpp:kappa=1,mvda
      mvframe compare rna.csv mirna.csv --labels subtype.csv --task clustering
    """
    from mvframe import evaluation
    from mvframe.evaluation.protocols import RETRIEVED
    from mvframe.evaluation.results import draw, tables
    from mvframe.report.markup import as_csv

    shared = {name: value for name in ("impute", "batch", "n_jobs") if (value := flags.pop(name)) is not None}
    protocol = {name: flags.pop(name) or settings.get(name) for name in ("groups", "adjust")}
    given = {flag: value for flag, value in flags.items() if value is not None}
    if unused := sorted(given.keys() - _TASKS[task]):
        raise ValueError(f"--{unused[0].replace('_', '-')} does not apply to --task {task}.")
    names = {"dimensions": "dimension"} if task == "clustering" else _IN_PYTHON
    protocol |= {names.get(flag, flag): value for flag, value in given.items()}
    retrieved = flags["retrieved"] or 10
    if task == "retrieval":
        protocol["n_retrieved"] = [retrieved, *RETRIEVED]  # one for the table, and the rest for the curve
    require_suffix(output, ".csv")
    require_suffix(plot, ".png", ".svg", ".pdf")
    models = _models(methods, task, shared | settings)
    with staged(output, plot, inputs=inputs.paths, force=force) as (table, picture):
        dataset = show_notes(inputs.read())
        if dataset.labels is None:
            raise ValueError(
                "A comparison scores against labels, and there are none. Give them with --labels."
            )
        protocol |= {"repeats": repeats, "random_state": seed, "verbose": on_terminal()}
        results = getattr(evaluation, f"compare_{task}")(dataset.views, dataset.labels, models, **protocol)
        for line in results.attrs["notes"]:
            note(line)
        failed = results.dropna(subset="error")
        for method, error in failed[["method", "error"]].drop_duplicates("method").itertuples(index=False):
            note(f"{method} failed: {error}")
        if len(failed) == len(results):
            raise ValueError("Every method failed.")
        if table:
            table.write_bytes(as_csv(results))
        if picture:
            draw(results, picture)
    kind = f"Mean (standard deviation) of {repeats} repeats" if repeats > 1 else "One repeat"
    click.echo(f"{kind}{' [95% interval]' if 'lower' in results else ''}, in %.")
    for title, cells in tables(results, retrieved):
        click.echo(f"\n{title}\n{aligned(cells)}")


def _models(lists: tuple[str, ...], task: str, shared: dict[str, Any]) -> dict[str, Any]:
    """Build each method of ``NAME:KEY=VALUE,NAME``, under that text as its name."""
    from mvframe.estimator.building import build
    from mvframe.parts.options import check_options

    described: list[list[str]] = []
    for piece in filter(None, map(str.strip, _PIECES.findall(",".join(lists)))):
        if "=" not in piece:
            described.append([piece])
        elif described and not piece.endswith("="):
            described[-1].append(piece)
        else:
            raise ValueError(f"In --methods, {piece!r} must be KEY=VALUE after a method: kmsa:graph=lda.")
    models = {}
    for name, *pieces in described or [[name] for name in _suitable(task)]:
        pairs = (piece.split("=", 1) for piece in pieces)
        own = {key.strip().replace("-", "_"): options.parse_value(value) for key, value in pairs}
        model = models[":".join([name, *pieces])] = build(name, **shared | own)
        check_options(model)  # before the files are read, which may take long
    return models


def _suitable(task: str) -> list[str]:
    from mvframe.estimator import Reducer
    from mvframe.parts.options import Traits
    from mvframe.parts.registry import registry

    known = registry()
    return sorted(
        entry.name if len(known.matches("method", entry.name)) == 1 else entry.id
        for entry, part in known.loadable("method")
        if (not Traits.of(part).requires_y if task == "clustering" else issubclass(part, Reducer))
    )
