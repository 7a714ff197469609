"""Putting the sections of the report in order."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from mvframe.compute.threads import cores
from mvframe.estimator import Model
from mvframe.io.reading import Dataset
from mvframe.report import details, findings, overview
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
) -> str:
    """Return one HTML page about a result, which needs no network and no scripts. Save it as UTF-8.

    Sections that do not apply to the method or the data are left out.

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
    """
    X, labels, notes = (
        (dataset.views, dataset.labels, dataset.notes)
        if isinstance(dataset, Dataset)
        else (dataset, None, ())
    )
    run = Run.of(model, X, labels, embedding)
    with cores(run.model.n_jobs):
        sections = [
            overview.cautions(warnings),
            overview.data(run, notes),
            overview.sample_map(run),
            overview.clusters(run, stability),
            overview.cluster_count(run),
            overview.scores(run),
            findings.views(run),
            findings.features(run),
            findings.suspects(run),
            details.before_and_after(run),
            details.fit(run),
            details.repeating(run, command),
        ]
    samples, views = counted(len(run.views), "sample"), counted(run.views.present.any(axis=0).sum(), "view")
    if run.clusters is None:
        title = f"An embedding of {samples}"
        outcome = f"described each sample by {counted(run.points.shape[1], 'number')}, its components"
    else:
        title = f"{samples} in {counted(len(pd.unique(run.clusters)), 'cluster')}"
        outcome = "put each sample in a cluster, a group of similar samples"
    lead = f"The method {run.fit.name} took {views} (tables about the same samples) and {outcome}."
    return page(title, lead, [section for section in sections if section is not None])
