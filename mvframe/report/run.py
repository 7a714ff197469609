"""The result that a report is about, worked out once for all its sections."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.estimator import Fit, Method, Model
from mvframe.explain.coordinates import sample_points
from mvframe.explain.inputs import Study, component_names, sampled_rows, seen_by_model
from mvframe.explain.relations import learned_these_labels, tested
from mvframe.views import Views
from mvframe.views.container import aligned_labels

_SAMPLE_ROWS = 10_000
_TESTED_COMPONENTS = 10


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Run:
    """``sample`` and ``points`` cover only ``rows``; all else covers all samples."""

    fit: Fit
    views: Views
    labels: Array | None
    groups: Array | None  # the clusters, or the predicted classes
    held_out: Array | None  # classes from cross-validation
    rows: Array
    sample: Views
    points: pd.DataFrame  # with the components' names
    has_components: bool  # if not, the points are principal components that stand in for them

    @classmethod
    def of(cls, model: Model, X: Any, labels: Any, embedding: Any, held_out: Any) -> Run:
        fit = Fit.of(model)
        views = fit.match(X)
        is_whole = len(views) <= _SAMPLE_ROWS  # then nothing is copied, however wide the views are
        rows = np.arange(len(views)) if is_whole else sampled_rows(views, _SAMPLE_ROWS)
        if embedding is None:
            points = sample_points(fit, views, None if is_whole else rows)
        elif np.ndim(embedding) == 2 and len(embedding) == len(views):
            points = np.asarray(
                embedding.iloc[rows] if isinstance(embedding, pd.DataFrame) else embedding[rows]
            )
        else:
            raise ValueError(
                f"embedding must have one row for each of the {len(views)} samples, but has shape "
                f"{np.shape(embedding)}."
            )
        has_components, count = embedding is not None or fit.has_embedding(views), points.shape[1]
        names = component_names(fit, count) if has_components else [f"PC {rank + 1}" for rank in range(count)]
        return cls(
            fit=fit,
            views=views,
            labels=aligned_labels(labels, views),
            groups=fit.labels(views) if fit.clusters or fit.classifies else None,
            held_out=aligned_labels(held_out, views),
            rows=rows,
            sample=views if is_whole else views[rows],
            points=pd.DataFrame(points, columns=names),
            has_components=has_components,
        )

    @property
    def model(self) -> Method:
        return self.fit.model

    @property
    def predicts(self) -> bool:
        return self.fit.classifies or self.fit.translates

    @property
    def sampling(self) -> str:
        """A sentence to add wherever only `rows` were used."""
        return "" if len(self.rows) == len(self.views) else f" Based on {len(self.rows):,} random samples."

    @property
    def colorings(self) -> dict[str, pd.Series]:
        """What there is to colour the samples by."""
        both = {"predicted class" if self.fit.classifies else "cluster": self.groups, "label": self.labels}
        return {name: pd.Series(values, name=name) for name, values in both.items() if values is not None}

    @cached_property
    def associations(self) -> pd.DataFrame | None:
        """The clusters, or else the leading components, tested against obs. None where that would mean nothing."""
        if self.predicts or self.views.obs.shape[1] == 0 or learned_these_labels(self.fit, self.views):
            return None
        targets = self.points.iloc[:, :_TESTED_COMPONENTS]
        if self.groups is not None:
            targets = pd.DataFrame({"cluster": pd.Categorical(self.groups[self.rows])})
        return tested(
            Study.of(self.views, None, fit=self.fit), self.rows, targets, seen_by_model(self.fit, self.views)
        )

    @property
    def related_columns(self) -> list[str]:
        """The columns of obs that the result goes with beyond chance, the clearest first."""
        found = self.associations
        return [] if found is None else found["column"][found["q"] < 0.05].unique().tolist()
