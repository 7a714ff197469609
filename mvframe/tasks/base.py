"""A task is all that the commands, the report and the kit ask about a kind of method. Embedding is the plainest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import get_tags

from mvframe import __version__
from mvframe.compute.arrays import Array
from mvframe.estimator import Method, Reducer
from mvframe.evaluation import accuracy_with_interval
from mvframe.explain.relations import followed_by_result
from mvframe.io.writers import Output
from mvframe.numerics import sample_rows
from mvframe.parts.classes import refuse_measurements
from mvframe.parts.registry import name_of
from mvframe.parts.spelling import counted, mention
from mvframe.report import sections
from mvframe.report.markup import Section, bullets, table
from mvframe.report.run import Run
from mvframe.views import Views
from mvframe.views.follow_up import follow_up
from mvframe.views.obs import as_text

_MOST_EXAMPLES = 5000  # keep a model file small, and label new samples about as well as all


@attrs.frozen(kw_only=True)
class Task:
    """What is done with one kind of method: its columns, its held-out protocol, and what is said about it.

    A subclass is a frozen attrs class, registered as a "task" and named in the ``task_name`` of the methods of its
    ``base``. Its fields are the flags that ask something of a fit without changing it, such as ``folds``.
    """

    base: ClassVar[type[Method]] = Method
    group_column: ClassVar[str | None] = None  # the column of the results that puts the samples into groups
    takes_numbers: ClassVar[bool] = False  # whether the labels are measurements
    trial_score: ClassVar[tuple[float, str] | None] = None  # the least `score` on a `trial`, and advice
    files: ClassVar[tuple[str, ...]] = ()  # the fields that name a file for `write`

    def labels(self, model: Method, views: Views, given: Array | None) -> Array | None:
        """Return the known answers for a fit or for new samples, and refuse what could not be answered later."""
        if given is not None and not self.takes_numbers:
            refuse_measurements(given)
        return given

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        """Return a row for each of some samples, with the task's columns."""
        raise NotImplementedError(f"{type(self).__name__} must define results(model, views).")

    def held_out(self, run: Run) -> pd.DataFrame | None:
        """Return the `results` of training samples from fits that did not see them, by position, or None."""
        return None

    def training_results(self, run: Run) -> pd.DataFrame | None:
        """Return what is written for the training samples, unless that is their `results`."""
        if run.held_out is None:
            return None
        is_held_out = np.isin(np.arange(len(run.views)), run.held_out.index)
        table = run.held_out
        if not is_held_out.all():
            table = pd.concat([table, self.results(run.model, run.views)[~is_held_out]]).sort_index()
        return table.assign(cross_validated=is_held_out)

    def output(self, run: Run) -> Output:
        """Return what the writers are given."""
        chunks = run.chunks()
        first = next(chunks)
        options = run.model.get_params().items()
        settings = {name: value if isinstance(value, int | float) else str(value) for name, value in options}
        settings |= {
            "method": name_of(run.model),
            "version": __version__,
            "views": ", ".join(run.fit.view_names),
        }
        return Output(views=run.given, columns=list(first), chunks=chain([first], chunks), settings=settings)

    def write(self, run: Run, field: str, path: Path) -> None:
        """Write the file that one of ``files`` asks for."""

    def examples(self, run: Run) -> dict[str, Array] | None:
        """Return what a model that is saved with its samples keeps of them, beyond its state."""
        return None

    def trial(self, model: Method, views: Views, classes: Array) -> tuple[Method, Views, Array | None]:
        """Return a model, views and ``y`` for `~mvframe.testing.check_method`, from samples in clear ``classes``."""
        return model, views, classes if get_tags(model).target_tags.required else None

    def headline(self, run: Run) -> tuple[str, str]:
        """Return the report's title, and what the method did."""
        return f"Results for {counted(len(run.views), 'sample')}", "gave each sample a result"

    def summary(self, run: Run) -> Iterable[Section | None]:
        """Return the sections that a command prints and the report opens with. One without parts is only printed."""
        return ()

    def details(self, run: Run) -> Iterable[Section | None]:
        """Return the sections that only the report has."""
        return sections.sample_map(run), sections.views(run), sections.features(run)


@attrs.frozen(kw_only=True)
class Exploration(Task):
    """A task whose result is then set against what else is known: obs, survival and gene sets."""

    gene_sets: Path | None = None
    survival: Any = None  # the columns of the time and the event; for clusters, also what `survival` gave

    def labels(self, model: Method, views: Views, given: Array | None) -> Array | None:
        if isinstance(self.survival, tuple):
            follow_up(views.obs, *self.survival)
        sections.require_gene_sets(self.gene_sets, views)
        return super().labels(model, views, given)

    def details(self, run: Run) -> Iterable[Section | None]:
        return (
            sections.sample_map(run),
            sections.associations(run),
            sections.views(run),
            sections.features(run),
        )


@attrs.frozen(kw_only=True)
class Embed(Exploration):
    """Describes each sample by a few numbers."""

    base: ClassVar[type[Method]] = Reducer

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        return pd.DataFrame(np.asarray(model.transform(views)), columns=model.get_feature_names_out())

    def training_results(self, run: Run) -> pd.DataFrame | None:
        if run.model.takes_new_samples:
            return None
        return pd.DataFrame(run.fit.results.embedding, columns=run.model.get_feature_names_out())

    def output(self, run: Run) -> Output:
        loadings = getattr(run.model, "loadings_", None)
        return attrs.evolve(super().output(run), loadings=loadings if isinstance(loadings, Mapping) else {})

    def examples(self, run: Run) -> dict[str, Array] | None:
        if run.labels is None or not is_supervised(run):
            return None
        rows = sample_rows(pd.notna(run.labels), _MOST_EXAMPLES)
        return {"points": run.results.to_numpy()[rows], "labels": run.labels[rows]}

    def headline(self, run: Run) -> tuple[str, str]:
        numbers = counted(run.points.shape[1], "number")
        return (
            f"An embedding of {counted(len(run.views), 'sample')}",
            f"described each sample by {numbers}, its components",
        )

    def summary(self, run: Run) -> Iterator[Section | None]:
        if run.labels is not None:
            yield _neighbor_scores(run, run.labels)
        yield likely_batches(run)
        yield sections.component_survival(run, self.survival)
        yield sections.gene_sets(run, self.gene_sets)


def is_supervised(run: Run) -> bool:
    return get_tags(run.model).target_tags.required


def likely_batches(run: Run) -> Section | None:
    """The columns of obs that the result follows so closely that it may show how the samples were handled."""
    notices = followed_by_result(run.fit, run.views, run.labels, run.resampling, run.follow_up)
    guide = "The result follows these columns of obs closely."
    return Section("Batch or biology?", guide, [bullets(notices)], " ".join(notices)) if notices else None


def scores_section(
    run: Run, scores: list[tuple[str, float, str]], n: int, interval: tuple[float, float], caveat: str = ""
) -> Section:
    """``scores`` hold a name, a value and its meaning. The first is an accuracy, to which the ``interval`` belongs."""
    if run.is_training and is_supervised(run):
        caveat = "The fit has seen these labels, so new samples will score lower."
    texts = [f"{name} {value:.1%}" for name, value, _ in scores]
    reach = "The accuracy's 95% interval is {:.1%} to {:.1%}.".format(*interval)
    commonest = pd.Series(run.labels).value_counts(normalize=True).max()
    rows = [*scores, ("for comparison", commonest, "Accuracy of always guessing the commonest label")]
    listing = table(pd.DataFrame(rows, columns=["Score", "Value", "Meaning"]), "scores", decimals=3)
    guide = f"How well the result matches the labels; 1 is perfect. {caveat}"
    finding = f"Scores on {n:,} labelled samples: {', '.join(texts)}. {reach} {caveat}".strip()
    return Section("Match with the labels", guide, [listing], finding, [run.resampling.note])


def _neighbor_scores(run: Run, labels: Array) -> Section:
    """New samples are scored by what the model learned, and never by their own labels alone without saying so."""
    known, examples = pd.notna(labels), run.fit.fitted.examples
    points, labels, resampling = run.results.to_numpy()[known], labels[known], run.resampling[known]
    if examples is not None and known.any():
        nearest = examples["labels"][pairwise_distances_argmin(points, examples["points"])]
        hits = pd.Series(nearest).map(as_text).to_numpy() == pd.Series(labels).map(as_text).to_numpy()
        meaning = "Share of samples whose nearest training sample has the same label"
        score = ("the nearest training sample's label has accuracy", hits.mean(), meaning)
        return scores_section(run, [score], len(hits), resampling.share_interval(hits))
    if is_supervised(run) and not run.is_training:
        why = f"this model was saved without its training labels, which {mention('include_samples', True)} keeps"
    elif len(labels) < 2:
        why = "they need two samples with labels"
    elif pd.Series(labels).is_unique or resampling.n_groups < 2:
        why = "no two independent samples have the same label"
    else:
        accuracy, low, high = accuracy_with_interval(points, labels, groups=resampling.groups)
        meaning = "Share of samples whose nearest independent sample in the embedding has the same label"
        caveat = (
            ""
            if run.is_training
            else "The model knows no labels, so this compares the new samples only with each other."
        )
        return scores_section(
            run,
            [("leave-one-out 1-NN accuracy", accuracy, meaning)],
            len(labels),
            (low, high),
            caveat,
        )
    return Section("", "", [], f"No scores: {why}.")
