"""What `embed` and `cluster` share: build the method, fit it, and write what was asked for."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np
from sklearn.utils import get_tags

from mvframe.cli.console import aligned, command_line, note, on_terminal, shown_warnings
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.cli.outputs import staged
from mvframe.cli.results import (
    check_output,
    cluster_table,
    gathered,
    print_csv,
    results_of,
    show_scores,
    write_file,
)
from mvframe.cli.scheduler import on_cluster
from mvframe.compute.arrays import Array
from mvframe.estimator import Fit, Method
from mvframe.estimator.building import build
from mvframe.io.model_file import save
from mvframe.io.reading import Dataset
from mvframe.parts.registry import registry
from mvframe.parts.validators import allows, check_options
from mvframe.views import Views

_RUNNERS_UP = 3


def fit_and_write(
    base: type,
    inputs: Inputs,
    *,
    output: Path | None,
    key: str | None,
    save_model: Path | None,
    report: Path | None,
    scheduler: str | None,
    stability: bool = False,
    details: bool = False,
    **choices: Any,
) -> None:
    model = _build_model(base, **choices)
    check_output(output, key)
    supervised = get_tags(model).target_tags.required
    with ExitStack() as connection:
        with staged(output, save_model, report, inputs=inputs.paths) as (table, model_file, page):
            dataset = show_notes(inputs.read())
            if supervised and dataset.labels is None:
                raise ValueError("This fit is supervised, and no labels were found. Give them with --labels.")
            views = connection.enter_context(on_cluster(dataset.views, scheduler))
            fit = Fit.of(model.fit(views, dataset.labels))
            _show_fit(fit)

            results, embedding = results_of(fit, views, dataset, key), None
            if fit.clusters and fit.findings.labels is not None:
                _show_evidence(model, dataset.views)
                embedding, found = fit.findings.embedding, cluster_table(fit, details)
                results = attrs.evolve(results, columns=list(found), chunks=[found], embedding=embedding)
            elif not model.takes_new_samples and fit.findings.embedding is not None:
                results = attrs.evolve(results, chunks=[fit.findings.embedding])
            elif page:
                results, embedding = gathered(results)
            if dataset.labels is not None:
                results, values = gathered(results)
                show_scores(values, dataset.labels, seen_in_fit=supervised)
            stable = _stability(model, dataset.views) if stability else None

            if table:
                write_file(results, table)
            if model_file:
                save(model, model_file)
            if page:
                page.write_text(_report(model, dataset, embedding, stable), encoding="utf-8")
        # Last, so that a reader who closes the pipe early does not cost the model or the report.
        if not output:
            print_csv(results)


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


def _show_fit(fit: Fit) -> None:
    found, across = fit.findings, fit.fitted.preprocessor.across
    if across.batches:
        note(
            f"Removed the effects of {len(across.batches.names)} batches, by {', '.join(across.batches.columns)}."
        )
    if across.link_weights:
        note(
            f"Link weights: {', '.join(f'{name} {weight:.2f}' for name, weight in across.link_weights.items())}."
        )
    if found.view_weights is not None:
        weights = zip(fit.view_names, found.view_weights, strict=True)
        note(f"View weights: {', '.join(f'{name} {weight:.2f}' for name, weight in weights)}.")
    if found.suggested_n_clusters is not None and found.suggestion_gaps is not None:
        suggestions = zip(found.suggested_n_clusters, found.suggestion_gaps, strict=True)
        best, *others = (f"{count} (eigenvalue gap {gap:.3g})" for count, gap in suggestions)
        runners_up = f" Runners-up: {', '.join(others[:_RUNNERS_UP])}." if others else ""
        note(f"Suggested number of clusters: {best}.{runners_up} To choose, give --n-clusters.")
    if found.labels is not None:
        sizes = np.unique(found.labels, return_counts=True)[1]
        note(f"{len(sizes)} clusters, of {sizes.min()} to {sizes.max()} samples.")


def _show_evidence(model: Method, views: Views) -> None:
    from mvframe.explain import cluster_evidence

    try:
        note(cluster_evidence(model, views).sentence)
    except ValueError as refusal:  # the clusters are worth writing all the same
        note(str(refusal))


def _stability(model: Method, views: Views) -> Any:
    from mvframe.explain import cluster_stability

    table = cluster_stability(model, views, random_state=model.random_state)
    note("Stability under resampling:")
    shown = table.round(2).reset_index(drop=table.index.name is None)
    click.echo(aligned([list(shown), *shown.itertuples(index=False)], "  "), err=True)
    return table


def _report(model: Method, dataset: Dataset, embedding: Array | None, stability: Any) -> str:
    from mvframe.report import render_report

    return render_report(
        model,
        dataset,
        embedding=embedding,
        command=command_line(),
        warnings=tuple(shown_warnings()),
        stability=stability,
    )
