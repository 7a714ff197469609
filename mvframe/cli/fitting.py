"""What the commands that fit and apply share: from files to a model, and from there to all that was asked for."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
from sklearn.utils import get_tags

from mvframe.checks import Finding, ignore, warn_or_refuse
from mvframe.cli.console import command_line, note, on_terminal, progress, show_table, shown_warnings
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.cli.new_samples import read_for_model
from mvframe.cli.outputs import export_folder, staged
from mvframe.cli.scheduler import as_dask, on_cluster
from mvframe.compute.threads import cores
from mvframe.estimator import Fit, Method
from mvframe.estimator.building import build
from mvframe.estimator.saving import keep
from mvframe.io.model_file import load, save
from mvframe.io.reading import Dataset
from mvframe.io.writers import takes_a_key, write_text, writer_for
from mvframe.parts.options import allows, check_options
from mvframe.parts.registry import registry
from mvframe.parts.spelling import mention
from mvframe.report.rendering import report_of, steps_across, task_of
from mvframe.tasks import Run, Section, Task


@attrs.frozen(kw_only=True)
class Wanted:
    """The flags that say what to write, and where to compute it."""

    output: Path | None
    key: str | None
    report: Path | None
    export: Path | None
    force: bool
    scheduler: str | None
    save_model: Path | None = None
    include_samples: bool = False


def fit_and_write(task_name: str, inputs: Inputs, **flags: Any) -> None:
    wanted, task = _taken(Wanted, flags), _taken(registry().find("task", task_name), flags)
    model = _build_model(task.base, **flags)

    def fitted(connection: ExitStack) -> tuple[Run, Dataset, list[Finding]]:
        dataset = show_notes(inputs.read())
        labels = task.labels(model, dataset.views, dataset.labels)
        if get_tags(model).target_tags.required and labels is None:
            raise ValueError("This fit is supervised, and no labels were found. Give them with --labels.")
        model.fit(connection.enter_context(on_cluster(dataset.views, wanted.scheduler)), labels)
        keep(model, reading=dict(dataset.options))
        _show_fit(fit := Fit.of(model))
        views = fit.match(dataset.views, ignore)
        remote = as_dask(views) if wanted.scheduler else None
        run = Run(
            fit=fit,
            task=task,
            given=dataset.views,
            views=views,
            is_training=True,
            labels=labels,
            on_cluster=remote,
        )
        run.held_out = task.held_out(run)
        return run, dataset, []

    _write(fitted, task, wanted, inputs.paths)


def apply_and_write(
    model_file: Path, inputs: Inputs, target: str | None, survival: Any, **flags: Any
) -> None:
    wanted = _taken(Wanted, flags)
    model = load(model_file).set_params(verbose=on_terminal(), n_jobs=flags.pop("n_jobs"))
    fit = Fit.of(model.set_params(**{name: value for name, value in flags.items() if value is not None}))
    fit.require_new_samples()
    task = task_of(model, target=target, survival=survival)
    for name, value in {"target": target, "survival": survival}.items():
        if value is not None and not hasattr(task, name):
            raise ValueError(f"{mention(name)} does not apply to a model of {fit.name}.")

    def applied(connection: ExitStack) -> tuple[Run, Dataset, list[Finding]]:
        dataset, arranged = read_for_model(inputs, fit, model.align_features)
        labels, findings = task.labels(model, dataset.views, dataset.labels), list[Finding]()
        views = fit.match(arranged, findings.append)
        for finding in findings:
            warn_or_refuse(finding)
        remote = connection.enter_context(on_cluster(views, wanted.scheduler))
        run = Run(
            fit=fit,
            task=task,
            given=dataset.views,
            views=views,
            is_training=fit.is_training(views),
            labels=labels,
            on_cluster=remote,
        )
        return run, dataset, findings

    _write(applied, task, wanted, [model_file, *inputs.paths])


def show(sections: Iterable[Section | None]) -> list[Section]:
    """Print what each section found, as soon as it is there."""
    shown = []
    for section in filter(None, sections):
        for item in (section.finding, *section.printed):
            note(item) if isinstance(item, str) else show_table(item)
        shown.append(section)
    return shown


def _write(
    work: Callable[[ExitStack], tuple[Run, Dataset, list[Finding]]],
    task: Task,
    wanted: Wanted,
    inputs: list[Path],
) -> None:
    """Refuse, before the ``work`` starts, what could not be written after it."""
    writer = wanted.output and writer_for(wanted.output)
    if wanted.key and not (wanted.output and takes_a_key(wanted.output)):
        raise ValueError("--key names a result inside a file that keeps several. Give such a file with -o.")
    targets = [
        wanted.output,
        wanted.save_model,
        wanted.report,
        *(getattr(task, field) for field in task.files),
    ]
    with ExitStack() as connection:
        with (
            staged(*targets, inputs=inputs, force=wanted.force) as (table, model_file, page, *others),
            export_folder(wanted.export, [*inputs, *targets], wanted.force) as exhibits,
        ):
            with progress("Reading and computing"):
                run, dataset, findings = work(connection)
            connection.enter_context(cores(run.model.n_jobs))
            with progress("Testing the result"):
                summary = show(task.summary(run))
            if model_file:
                keep(run.model, examples=task.examples(run) if wanted.include_samples else None)
                save(run.model, model_file, include_samples=wanted.include_samples)
            results = attrs.evolve(task.output(run), files=dataset.files, key=wanted.key or "mvframe")
            if table and writer:
                writer(results, table)
            for field, path in zip(task.files, others, strict=True):
                if path:
                    task.write(run, field, path)
            if page or exhibits:
                with progress("Making the report"):
                    text = report_of(
                        run, summary, findings, dataset.notes, command_line(), shown_warnings(), exhibits
                    )
                if page:
                    page.write_text(text, encoding="utf-8")
        # Last, so that a reader who closes the pipe early does not cost the model or the report.
        if not wanted.output:
            write_text(results, sys.stdout.buffer)
            sys.stdout.buffer.flush()  # now, while a closed pipe or a full disk can still be handled


def _taken(record: Any, flags: dict[str, Any]) -> Any:
    """Remove a record's fields from the flags. A flag that was not given leaves a field its default."""
    own = {name: flags.pop(name) for name in attrs.fields_dict(record).keys() & flags.keys()}
    required = {field.name for field in attrs.fields(record) if field.default is attrs.NOTHING}
    return record(**{name: value for name, value in own.items() if value is not None or name in required})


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
    if "n_clusters" not in given | settings and allows(type(model), "n_clusters", "auto"):
        model.set_params(n_clusters="auto")
    check_options(model)  # before the files are read, which may take long
    return model


def _show_fit(fit: Fit) -> None:
    for sentence in (fit.fitted.preprocessor.description, *steps_across(fit)):
        note(sentence)
    for finding in fit.fitted.findings:
        if finding.is_note and not len(finding.ids):
            note(finding.text)
    if (weights := fit.results.view_weights) is not None:
        each = (f"{name} {weight:.2f}" for name, weight in zip(fit.view_names, weights, strict=True))
        note(f"View weights: {', '.join(each)}.")
