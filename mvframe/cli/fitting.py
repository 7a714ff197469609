"""What `embed` and `cluster` share: build the method, fit it, and write what was asked for."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import attrs
import click
import numpy as np
from sklearn.base import is_clusterer
from sklearn.utils import get_tags

from mvframe.cli.console import aligned, command_line, note, on_terminal, shown_warnings
from mvframe.cli.inputs import Inputs, show_notes
from mvframe.cli.outputs import staged
from mvframe.cli.results import gathered, print_csv, results_of, show_scores, write_file
from mvframe.cli.scheduler import on_cluster
from mvframe.compute.arrays import Array
from mvframe.io.model_file import save
from mvframe.io.reading import Dataset
from mvframe.io.writers import writer_for
from mvframe.parts.registry import build, registry
from mvframe.views import Views

_RUNNERS_UP = 3


def fit_and_write(
    base: type,
    inputs: Inputs,
    *,
    output: Path | None,
    save_model: Path | None,
    report: Path | None,
    scheduler: str | None,
    stability: bool = False,
    **choices: Any,
) -> None:
    model = _build_model(base, **choices)
    if output:
        writer_for(output)
    supervised = get_tags(model).target_tags.required
    with ExitStack() as connection:
        with staged(output, save_model, report, inputs=inputs.paths) as (table, model_file, page):
            dataset = show_notes(inputs.read())
            if supervised and dataset.labels is None:
                raise ValueError("This fit is supervised, and no labels were found. Give them with --labels.")
            views = connection.enter_context(on_cluster(dataset.views, scheduler))
            model.fit(views, dataset.labels)
            _show_fit(model)

            results, embedding = results_of(model, views, inputs, dataset), None
            if is_clusterer(model):
                embedding = getattr(model, "embedding_", None)
                results = attrs.evolve(results, chunks=[model.labels_], embedding=embedding)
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


def _build_model(base: type, method: str, settings: dict[str, Any], seed: int, **flags: Any) -> Any:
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
    if "n_clusters" not in given | settings and _suggests_a_count(model):
        model.set_params(n_clusters="auto")
    model._check_options()  # before the files are read, which may take long
    return model


def _suggests_a_count(model: Any) -> bool:
    """Whether the method checks ``n_clusters`` and lets "auto" pass."""
    field = attrs.fields_dict(type(model)).get("n_clusters")
    if field is not None and "check" in field.metadata:
        with suppress(ValueError, TypeError):
            field.metadata["check"](model, field, "auto")
            return True
    return False


def _show_fit(model: Any) -> None:
    if hasattr(model, "view_weights_"):
        weights = zip(model.view_names_, model.view_weights_, strict=True)
        note(f"View weights: {', '.join(f'{name} {weight:.2f}' for name, weight in weights)}.")
    if len(getattr(model, "suggested_n_clusters_", ())):
        suggestions = zip(model.suggested_n_clusters_, model.suggestion_gaps_, strict=True)
        best, *others = (f"{count} (eigenvalue gap {gap:.3g})" for count, gap in suggestions)
        runners_up = f" Runners-up: {', '.join(others[:_RUNNERS_UP])}." if others else ""
        note(f"Suggested number of clusters: {best}.{runners_up} To choose, give --n-clusters.")
    if is_clusterer(model):
        sizes = np.unique(model.labels_, return_counts=True)[1]
        note(f"{len(sizes)} clusters, of {sizes.min()} to {sizes.max()} samples.")


def _stability(model: Any, views: Views) -> Any:
    from mvframe.explain import cluster_stability

    table = cluster_stability(model, views, random_state=model.random_state)
    note("Stability under resampling:")
    shown = table.round(2).reset_index(drop=table.index.name is None)
    click.echo(aligned([list(shown), *shown.itertuples(index=False)], "  "), err=True)
    return table


def _report(model: Any, dataset: Dataset, embedding: Array | None, stability: Any) -> str:
    from mvframe.report import render_report

    return render_report(
        model,
        dataset,
        embedding=embedding,
        command=command_line(),
        warnings=tuple(shown_warnings()),
        stability=stability,
    )
