"""The result that a command or a report is about, worked out once for all who ask."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
import numpy as np
import pandas as pd
from tqdm import tqdm

from mvframe.checks.subjects import resampling_of
from mvframe.compute.arrays import Array, rows_at_once, spans
from mvframe.estimator import Fit, Method
from mvframe.explain.inputs import Study, component_names, sample_points, sampled_rows, seen_by_model
from mvframe.explain.relations import learned_these_labels, tested
from mvframe.numerics.resampling import Resampling
from mvframe.views import Views

if TYPE_CHECKING:
    from mvframe.tasks import Task

_SAMPLE_ROWS = 10_000  # more would not change a picture or a test
_TESTED_COMPONENTS = 20  # more would only dilute the q-values
_CHUNK_ROWS = 2**16  # of results that are computed and written together


@attrs.define(kw_only=True, eq=False, slots=False)
class Run:
    """A fitted model, its task and some samples: those of the fit, or new ones.

    ``given`` are the views as they were read, and ``views`` the same in the model's columns. ``labels`` are their
    known answers, and ``held_out`` what `Task.held_out` gave, if either is there. ``sample`` and ``points`` cover
    only ``rows``.
    """

    fit: Fit
    task: Task
    given: Views
    views: Views
    is_training: bool
    labels: Array | None = None
    held_out: pd.DataFrame | None = None
    embedding: Array | None = None  # if it is already computed
    on_cluster: Views | None = None  # `views`, as Dask arrays

    @property
    def model(self) -> Method:
        """The fitted method."""
        return self.fit.model

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each sample, by position, as a command writes it."""
        return pd.concat(self.chunks(), ignore_index=True)

    def chunks(self) -> Iterator[pd.DataFrame]:
        """The `results` as consecutive rows, which are computed as they are asked for."""
        whole = vars(self).get("results")
        if whole is not None or (
            self.is_training and (whole := self.task.training_results(self)) is not None
        ):
            yield whole
            return
        views, model = self.on_cluster or self.views, self.model
        size = len(views) if self.fit.mixes_samples else min(8 * rows_at_once(views.shape[1]), _CHUNK_ROWS)
        for rows in tqdm(
            spans(len(views), size), unit=" chunks", leave=False, delay=1, disable=not model.verbose
        ):
            yield self.task.results(model, views if size >= len(views) else views[rows])

    @cached_property
    def resampling(self) -> Resampling:
        """Which of the samples belong together: by the model's ``groups``, if they have that column."""
        groups = self.model.groups
        is_known = self.is_training or (
            isinstance(groups, str) and (groups == "none" or groups in self.views.obs)
        )
        return resampling_of(self.given, groups if is_known else None, self.labels)

    @cached_property
    def groups(self) -> pd.Series | None:
        """Each sample's cluster or class, if the task gives one."""
        return None if self.task.group_column is None else self.results[self.task.group_column]

    @property
    def classes(self) -> Array | None:
        """The labels, unless they are measurements."""
        return None if self.labels is None or self.task.takes_numbers else self.labels

    @cached_property
    def rows(self) -> Array:
        """The samples that pictures and tests use: all, or a random 10,000."""
        return (
            np.arange(len(self.views))
            if len(self.views) <= _SAMPLE_ROWS
            else sampled_rows(self.views, _SAMPLE_ROWS)
        )

    @cached_property
    def sample(self) -> Views:
        """The views of `rows`."""
        return self.views[self.rows] if self.sampling else self.views

    @property
    def sampling(self) -> str:
        """A sentence to add wherever only `rows` were used."""
        return "" if len(self.rows) == len(self.views) else f" Based on {len(self.rows):,} random samples."

    @cached_property
    def has_components(self) -> bool:
        """Whether the `points` are the model's. If not, they are principal components that stand in for them."""
        return self.embedding is not None or self.fit.has_embedding(self.views)

    @cached_property
    def points(self) -> pd.DataFrame:
        """The embedding of `rows`, with the components' names."""
        if self.embedding is None:
            points = sample_points(self.fit, self.views, self.rows if self.sampling else None)
        else:
            points = self.embedding[self.rows]
        count = points.shape[1]
        names = (
            component_names(self.fit, count) if self.has_components else [f"PC {k + 1}" for k in range(count)]
        )
        return pd.DataFrame(points, columns=names)

    @property
    def follow_up(self) -> list[str]:
        """The columns of obs that the section on survival takes, and that other tests would misread."""
        columns = getattr(self.task, "survival", None)
        return [*np.atleast_1d(columns[0]), columns[1]] if isinstance(columns, tuple) else []

    @cached_property
    def associations(self) -> pd.DataFrame | None:
        """The clusters, or else the leading components, tested against obs. None where that would mean nothing."""
        if self.views.obs.shape[1] == 0 or learned_these_labels(self.fit, self.views):
            return None
        targets = self.points.iloc[:, :_TESTED_COMPONENTS]
        if self.groups is not None:
            targets = pd.DataFrame({"cluster": pd.Categorical(self.groups.to_numpy()[self.rows])})
        study = Study.of(copy(self.views), self.resampling)
        study.views.obs = study.views.obs.drop(columns=self.follow_up)
        return tested(study, self.rows, targets, seen_by_model(self.fit, self.views))

    @property
    def related_columns(self) -> list[str]:
        """The columns of obs that the result goes with beyond chance, the clearest first."""
        found = self.associations
        return [] if found is None else found["column"][found["q"] < 0.05].unique().tolist()
