"""What a command makes of a fit, for each kind of method: the results to write, and what to say about them."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from mvframe import explain
from mvframe.cli import classes
from mvframe.cli.console import note, show_table
from mvframe.cli.results import cluster_table, gathered, results_of
from mvframe.cli.scores import examples_among, show_scores
from mvframe.cli.translations import show_feature_scores
from mvframe.compute.arrays import Array
from mvframe.estimator import Classifier, Fit, Method, Translator
from mvframe.estimator.fit import keep_examples
from mvframe.explain.relations import followed_by_result
from mvframe.io.output import Output
from mvframe.io.reading import Dataset
from mvframe.parts.classes import refuse_measurements
from mvframe.parts.extras import require_extra
from mvframe.preprocessing.screening import scalings_in_words
from mvframe.views import Views
from mvframe.views.follow_up import follow_up

_RUNNERS_UP = 3


@attrs.frozen(kw_only=True)
class Questions:
    """The flags that ask something of a fit, and do not change it."""

    seed: int
    stability: bool = False
    details: bool = False
    survival: tuple[str, str] | None = None  # the columns of the time and the event
    folds: int = 5
    groups: str | None = None

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> Questions:
        """Remove them from a command's flags. The seed stays, since the method needs it too."""
        own = attrs.fields_dict(cls).keys() & flags.keys() - {"seed"}
        return cls(seed=flags["seed"], **{name: flags.pop(name) for name in own})

    def check(self, model: Method, dataset: Dataset) -> None:
        """Refuse, before the fit, what could not be answered after it."""
        if dataset.labels is not None and not isinstance(model, Translator):
            refuse_measurements(dataset.labels)
        if isinstance(model, Classifier):
            self.held_out_rows(dataset)
        if self.survival:
            require_extra("statsmodels", "survival")
            follow_up(dataset.views.obs, *self.survival)

    def held_out_rows(self, dataset: Dataset) -> list[Array]:
        return classes.splits(dataset.views, np.asarray(dataset.labels), self.folds, self.groups, self.seed)


@attrs.frozen(kw_only=True, eq=False)
class Outcome:
    """The results, and what the report need not compute again."""

    results: Output
    embedding: Array | None = None
    stability: pd.DataFrame | None = None
    survival: explain.Survival | None = None
    held_out: Array | None = None


def outcome_of(
    fit: Fit, views: Views, dataset: Dataset, questions: Questions, key: str | None, *, for_report: bool
) -> Outcome:
    """``views`` are the dataset's, perhaps on a Dask cluster."""
    _show_fit(fit)
    results = results_of(fit, views, dataset, key)
    if fit.classifies:
        return _classes(fit, views, dataset, results, questions)
    if fit.translates:
        show_feature_scores(fit.model.feature_scores_, fit.model.target_)
        return Outcome(results=results)
    if fit.clusters:
        outcome = _clusters(fit, dataset, results, questions)
    else:
        outcome = _embedding(fit, dataset.labels, results, for_report)
    for sentence in followed_by_result(fit, fit.match(dataset.views), dataset.labels):
        note(sentence)
    return outcome


def _classes(fit: Fit, views: Views, dataset: Dataset, results: Output, questions: Questions) -> Outcome:
    labels, tests = np.asarray(dataset.labels), questions.held_out_rows(dataset)
    table = classes.cross_validated(fit, views, labels, tests)
    held_out = table["class"].to_numpy()
    classes.show_accuracy(held_out, labels, f"Cross-validated accuracy, in {len(tests)} folds:")
    classes.show_model(fit)
    return Outcome(results=attrs.evolve(results, columns=list(table), chunks=[table]), held_out=held_out)


def _embedding(fit: Fit, labels: Array | None, results: Output, for_report: bool) -> Outcome:
    if not fit.model.takes_new_samples and fit.findings.embedding is not None:
        results = attrs.evolve(results, chunks=[fit.findings.embedding])
    if labels is None and not for_report:
        return Outcome(results=results)
    results, embedding = gathered(results)
    if labels is not None:
        show_scores(embedding, labels, _caveat(fit))
        if _is_supervised(fit):
            keep_examples(fit.model, examples_among(embedding, labels))
    return Outcome(results=results, embedding=embedding)


def _clusters(fit: Fit, dataset: Dataset, results: Output, questions: Questions) -> Outcome:
    model, views, embedding = fit.model, dataset.views, None
    if fit.findings.labels is not None:
        _show_evidence(model, views)
        embedding, found = fit.findings.embedding, cluster_table(fit, questions.details)
        results = attrs.evolve(results, columns=list(found), chunks=[found], embedding=embedding)
    if dataset.labels is not None:
        results, clusters = gathered(results)
        show_scores(clusters, dataset.labels, _caveat(fit))
    return Outcome(
        results=results,
        embedding=embedding,
        stability=_stability(model, views) if questions.stability else None,
        survival=_survival(model, views, *questions.survival) if questions.survival else None,
    )


def _is_supervised(fit: Fit) -> bool:
    return get_tags(fit.model).target_tags.required


def _caveat(fit: Fit) -> str:
    return "The fit has seen these labels, so new samples will score lower." if _is_supervised(fit) else ""


def _show_fit(fit: Fit) -> None:
    found, across = fit.findings, fit.fitted.preprocessor.across
    note(scalings_in_words(fit.fitted.preprocessor))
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
    try:
        note(explain.cluster_evidence(model, views).sentence)
    except ValueError as refusal:  # the clusters are worth writing all the same
        note(str(refusal))


def _stability(model: Method, views: Views) -> pd.DataFrame:
    table = explain.cluster_stability(model, views, random_state=model.random_state)
    note("Stability under resampling:")
    show_table(table.round(2).reset_index(drop=table.index.name is None))
    return table


def _survival(model: Method, views: Views, time: str, event: str) -> explain.Survival:
    result = explain.survival(model, views, time=time, event=event)
    note(
        f"Survival by cluster: log-rank p = {result.p:.2g}. Hazard ratios are against cluster {result.reference}:"
    )
    ratios = result.hazard_ratios
    shown = ratios.round(2).assign(p=ratios["p"].map("{:.2g}".format, na_action="ignore"))
    show_table(shown.astype(object).where(shown.notna(), "").reset_index())
    return result
