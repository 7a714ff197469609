"""What the commands that fit share: build the method, fit it, and write what was asked for."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sklearn.utils import get_tags

from mvframe.cli.console import command_line, on_terminal, shown_warnings
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.cli.outcomes import Outcome, Questions, outcome_of
from mvframe.cli.outputs import export_folder, staged
from mvframe.cli.results import check_output, print_csv, write_file
from mvframe.cli.scheduler import on_cluster
from mvframe.cli.translations import write_feature_scores
from mvframe.estimator import Fit, Method
from mvframe.estimator.building import build
from mvframe.io.model_file import save
from mvframe.io.reading import Dataset
from mvframe.parts.registry import registry
from mvframe.parts.validators import allows, check_options


def fit_and_write(
    base: type,
    inputs: Inputs,
    *,
    output: Path | None,
    key: str | None,
    save_model: Path | None,
    report: Path | None,
    export: Path | None,
    scheduler: str | None,
    scores: Path | None = None,
    **choices: Any,
) -> None:
    questions = Questions.taken_from(choices)
    model = _build_model(base, **choices)
    check_output(output, key)
    targets = output, save_model, report, scores
    with ExitStack() as connection:
        with (
            export_folder(export, [*inputs.paths, *targets]) as exhibits,
            staged(*targets, inputs=inputs.paths) as (table, model_file, page, score_file),
        ):
            dataset = show_notes(inputs.read())
            if get_tags(model).target_tags.required and dataset.labels is None:
                raise ValueError("This fit is supervised, and no labels were found. Give them with --labels.")
            questions.check(model, dataset)
            views = connection.enter_context(on_cluster(dataset.views, scheduler))
            fit = Fit.of(model.fit(views, dataset.labels))
            outcome = outcome_of(fit, views, dataset, questions, key, for_report=bool(page or exhibits))

            if table:
                write_file(outcome.results, table)
            if model_file:
                save(model, model_file)
            if score_file:
                write_feature_scores(fit.model.feature_scores_, score_file)
            if page or exhibits:
                text = _report(model, dataset, outcome, exhibits)
                if page:
                    page.write_text(text, encoding="utf-8")
        # Last, so that a reader who closes the pipe early does not cost the model or the report.
        if not output:
            print_csv(outcome.results)


def _build_model(base: type, method: str, settings: dict[str, Any], seed: int, **flags: Any) -> Method:
    """Build a method of the kind that a command needs, from ``--set`` and the flags that were given."""
    if not issubclass(registry().find("method", method), base):
        fitting = sorted(
            entry.name for entry, part in registry().loadable("method") if issubclass(part, base)
        )
        raise ValueError(f"This command cannot use {method!r}. Its methods are: {', '.join(fitting)}.")
    given = {name: value for name, value in flags.items() if value is not None}
    if twice := sorted(given.keys() & settings.keys()):
        raise ValueError(f"{twice[0]} is given twice: as --{twice[0].replace('_', '-')} and with --set.")
    model = build(method, **{"random_state": seed, "verbose": on_terminal()} | given | settings)
    if "batch" in given and not model.removes_batches:
        raise ValueError(f"{method!r} has an option of its own called batch, so it cannot take --batch.")
    if "n_clusters" not in given | settings and allows(type(model), "n_clusters", "auto"):
        model.set_params(n_clusters="auto")
    check_options(model)  # before the files are read, which may take long
    return model


def _report(model: Method, dataset: Dataset, outcome: Outcome, export: Path | None) -> str:
    from mvframe.report import render_report

    return render_report(
        model,
        dataset,
        embedding=outcome.embedding,
        command=command_line(),
        warnings=tuple(shown_warnings()),
        stability=outcome.stability,
        survival=outcome.survival,
        held_out=outcome.held_out,
        export=export,
    )
