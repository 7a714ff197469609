"""The page: the sections that every report has, around those of its task."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from platform import python_version
from typing import Any
from warnings import WarningMessage

import attrs
import numpy as np
import pandas as pd

from mvframe import __version__
from mvframe.checks import Finding
from mvframe.compute.threads import cores
from mvframe.estimator import Fit, Model
from mvframe.explain import Survival
from mvframe.io.reading import Dataset
from mvframe.parts.registry import name_of, registry
from mvframe.parts.spelling import counted, listed
from mvframe.preprocessing.preprocessor import FILLED_WITH
from mvframe.report.checkup import Checkup
from mvframe.report.markup import Section, bullets, code, export_exhibits, folded, page, paragraph, table
from mvframe.report.run import Run
from mvframe.views.container import aligned_labels

_SCALINGS = {
    "standard": "z-scored",
    "mixed": "z-scored, with categories as indicators",
    "tfidf": "weighted by inverse frequency and scaled to rows of length one",
    "log": "log-transformed and z-scored",
    "lognorm": "normalised to equal totals and log-transformed",
    "clr": "transformed to centred log-ratios",
    "rank": "replaced by ranks",
    "none": "used as given",
}
# Options that do not change the result, or that the paragraph says in words.
_NO_BEARING = ("n_jobs", "verbose", "views", "scaling", "impute", "batch", "adjust", "groups")


def render_report(
    model: Model,
    dataset: Any,
    *,
    embedding: Any = None,
    command: str = "",
    warnings: Iterable[object] = (),
    stability: pd.DataFrame | None = None,
    survival: Survival | None = None,
    held_out: Any = None,
    export: str | PathLike[str] | None = None,
) -> str:
    """Return one HTML page about a result, which needs no network and no scripts. Save it as UTF-8.

    It opens with what was found. Sections that do not apply to the method or the data are left out.

    Parameters
    ----------
    model : fitted method
        Any, also one that was loaded from a file.
    dataset : Dataset or views
        What `mvframe.read_views` returned, or samples in any form that the model takes. They may be the
        training samples or new ones.
    embedding : array with one row per sample, optional
        The samples' embedding, if it is already computed.
    command : str
        The command that repeats the run.
    warnings : iterable
        Messages to show at the top.
    stability : pandas.DataFrame, optional
        The result of `mvframe.explain.cluster_stability`.
    survival : Survival, optional
        The result of `mvframe.explain.survival`.
    held_out : array of one prediction per sample, optional
        Cross-validated predictions. Without them, a model's training samples get no accuracy.
    export : path, optional
        A folder in which each table is also written as CSV, and each figure as SVG and PNG.
    """
    X, labels, notes = (
        (dataset.views, dataset.labels, dataset.notes)
        if isinstance(dataset, Dataset)
        else (dataset, None, ())
    )
    fit, findings = Fit.of(model), list[Finding]()
    views = fit.match(X, findings.append)
    for finding in findings:
        if finding.refuses:
            raise ValueError(finding.text)
    if embedding is not None and (np.ndim(embedding) != 2 or len(embedding) != len(views)):
        raise ValueError(
            f"embedding must have one row for each of the {len(views)} samples, but has shape {np.shape(embedding)}."
        )
    task = task_of(fit.model, stability=stability, survival=survival)
    run = Run(
        fit=fit,
        task=task,
        given=X if isinstance(X, type(views)) else views,
        views=views,
        is_training=fit.is_training(views),
        labels=aligned_labels(labels, views),
        embedding=None if embedding is None else np.asarray(embedding),
    )
    if held_out is not None:
        run = attrs.evolve(
            run, held_out=pd.DataFrame({run.results.columns[0]: aligned_labels(held_out, views)}).dropna()
        )
    with cores(fit.model.n_jobs):
        return report_of(run, task.summary(run), findings, notes, command, warnings, export)


def task_of(model: Any, **questions: Any) -> Any:
    """The model's task, with those of the questions that it takes."""
    kind = registry().find("task", model.task_name)
    return kind(
        **{
            name: own
            for name, own in questions.items()
            if own is not None and name in attrs.fields_dict(kind)
        }
    )


def report_of(
    run: Run,
    summary: Iterable[Section | None],
    findings: Sequence[Finding],
    notes: Sequence[str],
    command: str,
    warnings: Iterable[object],
    export: str | PathLike[str] | None,
) -> str:
    """``findings`` are those on new samples; the fit has the ones on its own."""
    checkup = Checkup.of(run.fit, run.sample, run.fit.fitted.findings if run.is_training else findings)
    own = [section for section in (*summary, *run.task.details(run)) if section and section.parts]
    sections = [*_cautions(warnings), _data(run, notes), *own, checkup.as_section(run.sampling)]
    sections.append(_methods(run, sections, command))
    if export is not None:
        export_exhibits(sections, Path(export))
    title, outcome = run.task.headline(run)
    views = counted(run.views.present.any(axis=0).sum(), "view")
    return page(
        title,
        f"The method {run.fit.name} took {views} (tables about the same samples) and {outcome}.",
        sections,
    )


def versions() -> str:
    """The sentence that ends a methods paragraph."""
    libraries = listed([f"{name} {version(name)}" for name in ("NumPy", "SciPy", "scikit-learn")])
    return f"The analysis used mvframe {__version__} on Python {python_version()}, with {libraries}."


def _cautions(messages: Iterable[object]) -> list[Section]:
    distinct = dict.fromkeys(str(own.message if isinstance(own, WarningMessage) else own) for own in messages)
    guide = "Read these first: they may change how far the rest can be trusted."
    finding = (
        f"Read the {'warning' if len(distinct) == 1 else counted(len(distinct), 'warning')} below first."
    )
    return [Section("Warnings", guide, [bullets(distinct)], finding)] if distinct else []


def _data(run: Run, notes: Sequence[str]) -> Section:
    present, preprocessor = run.views.present, run.fit.fitted.preprocessor
    summary = {
        "View": run.views.names,
        "Features": [array.shape[1] for array in run.views.arrays],
        "Samples with it": present.sum(axis=0),
        "Without": (~present).sum(axis=0),
        "Scaling": [
            own.description
            if own
            else "taken as links"
            if v in preprocessor.networks
            else "left out: all samples were the same"
            for v, own in enumerate(preprocessor.by_view)
        ],
    }
    parts = [table(pd.DataFrame(summary), "data"), *map(paragraph, steps_across(run.fit))]
    if not present.all():
        parts.append(
            paragraph(f"Samples with every view: {present.all(axis=1).sum():,} of {len(present):,}.")
        )
    if notes:
        parts.append(folded("How the files were read, and what had to be guessed", bullets(notes)))
    guide = "Check that these numbers are what you expect. Features are the columns of a view, such as genes."
    return Section("The data", guide, parts)


def steps_across(fit: Fit) -> list[str]:
    """What the preparation did beyond scaling, in sentences that suit a manuscript too."""
    preprocessor, steps = fit.fitted.preprocessor, []
    across = preprocessor.across
    if preprocessor.impute:
        steps.append(f"Any empty cells were filled {FILLED_WITH[preprocessor.impute]}.")
    if across.covariates:
        steps.append(
            f"The linear effects of {listed(list(across.covariates.levels))} were removed from each feature."
        )
    if across.batches:
        steps.append(
            f"The effects of {len(across.batches.names)} batches, by {listed(across.batches.columns)}, were removed "
            "within soft clusters of similar samples, after Harmony (Korsunsky et al. 2019)."
        )
    if across.link_weights:
        each = listed([f"{name} {weight:.2f}" for name, weight in across.link_weights.items()])
        steps.append(f"Samples were smoothed over their links. Link weights: {each}.")
    return steps


def _methods(run: Run, sections: Sequence[Section], command: str) -> Section:
    model, fitted = run.model, run.fit.fitted
    each = [
        f"{own.cleaner.name} ({counted(fitted.schema.widths[v], 'feature')}) was "
        + _SCALINGS.get(name_of(own.scaler), f"scaled by {name_of(own.scaler)}")
        for v, own in fitted.preprocessor.used.items()
    ]
    options, defaults = model.get_params(), type(model)().get_params()
    chosen = [
        f"{key}={own!r}"
        for key, own in options.items()
        if key not in _NO_BEARING and repr(own) != repr(defaults.get(key))
    ]
    resampling = vars(run).get("resampling")  # only if a section has used it
    sentences = [
        f"We analysed {counted(fitted.n_samples, 'sample')} in {counted(len(each), 'view')}: {'; '.join(each)}.",
        *steps_across(run.fit),
        f"The views were modelled with {model.described_as or f'the method {name_of(model)!r}'}, with "
        f"{f'{listed(chosen, 40)} and otherwise ' if chosen else ''}default options.",
        ""
        if run.is_training
        else f"The fitted model was applied to {counted(len(run.views), 'new sample')}.",
        f"Samples of one {resampling.column or 'set of replicates'} were kept together in all resampling."
        if resampling and resampling.is_grouped
        else "",
        *(section.methods for section in sections),
        versions(),
    ]
    parts = [paragraph(" ".join(filter(None, sentences))), *([code(command)] if command else [])]
    if model.random_state is None:
        parts.append(paragraph("The fit had no seed, so another may give a slightly different result."))
    settings = pd.DataFrame(
        [(name, str(value)) for name, value in options.items()], columns=["Option", "Value"]
    )
    guide = "What was done, ready for a manuscript, and what it takes to repeat it."
    return Section("Methods", guide, [*parts, folded("All settings", table(settings, "settings"))])
