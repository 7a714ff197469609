"""Putting the sections of the report in order."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mvframe.compute.threads import cores
from mvframe.estimator import Model
from mvframe.explain import Survival
from mvframe.io.reading import Dataset
from mvframe.report import clusters, details, facts, findings, overview, predictions
from mvframe.report.exporting import export_exhibits
from mvframe.report.markup import counted, page
from mvframe.report.run import Run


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
    held_out : array of one class per sample, optional
        A classifier's cross-validated predictions. Without them, its training samples get no accuracy.
    export : path, optional
        A folder in which each table is also written as CSV, and each figure as SVG and PNG.
    """
    X, labels, notes = (
        (dataset.views, dataset.labels, dataset.notes)
        if isinstance(dataset, Dataset)
        else (dataset, None, ())
    )
    run = Run.of(model, X, labels, embedding, held_out)
    with cores(run.model.n_jobs):
        candidates = [
            overview.cautions(warnings),
            overview.data(run, notes),
            predictions.classes(run),
            predictions.view_worth(run),
            predictions.panel(run),
            predictions.translation(run),
            overview.sample_map(run),
            clusters.sizes(run, stability),
            clusters.count(run),
            clusters.scores(run),
            facts.associations(run),
            facts.survival(survival),
            findings.views(run),
            findings.features(run),
            findings.suspects(run),
            details.before_and_after(run),
            details.fit(run),
            details.repeating(run, command),
        ]
    sections = [section for section in candidates if section is not None]
    if export is not None:
        export_exhibits(sections, Path(export))
    title, outcome = _headline(run)
    views = counted(run.views.present.any(axis=0).sum(), "view")
    return page(
        title,
        f"The method {run.fit.name} took {views} (tables about the same samples) and {outcome}.",
        sections,
    )


def _headline(run: Run) -> tuple[str, str]:
    """The page's title, and what the method did."""
    samples = counted(len(run.views), "sample")
    if run.fit.translates:
        return f"A view predicted for {samples}", "learned to predict another view"
    if run.fit.classifies:
        return f"The classes of {samples}", "learned to tell the known classes apart"
    if run.groups is not None:
        title = f"{samples} in {counted(len(pd.unique(run.groups)), 'cluster')}"
        return title, "put each sample in a cluster, a group of similar samples"
    return (
        f"An embedding of {samples}",
        f"described each sample by {counted(run.points.shape[1], 'number')}, its components",
    )
