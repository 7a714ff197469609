"""The result that a report is about, worked out once for all its sections."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, unit_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Method, Model
from mvframe.explain.sampling import sampled_rows
from mvframe.numerics.axes import compact_coordinates
from mvframe.views import Views
from mvframe.views.labels import aligned_labels

_SAMPLE_ROWS = 10_000
_MAP_WIDTH = 30


@attrs.frozen(kw_only=True, eq=False)
class Run:
    """``views``, ``labels`` and ``clusters`` cover all samples, ``sample`` and ``points`` only ``rows``."""

    fit: Fit
    views: Views
    labels: Array | None
    clusters: Array | None
    rows: Array
    sample: Views
    points: Array

    @classmethod
    def of(cls, model: Model, X: Any, labels: Any, embedding: Any) -> Run:
        fit = Fit.of(model)
        views = fit.match(X)
        is_whole = len(views) <= _SAMPLE_ROWS  # then nothing is copied, however wide the views are
        rows = np.arange(len(views)) if is_whole else sampled_rows(views, _SAMPLE_ROWS)
        sample = views if is_whole else views[rows]
        if embedding is not None:
            if np.ndim(embedding) != 2 or len(embedding) != len(views):
                raise ValueError(
                    f"embedding must have one row for each of the {len(views)} samples, but has shape "
                    f"{np.shape(embedding)}."
                )
            points = np.asarray(
                embedding.iloc[rows] if isinstance(embedding, pd.DataFrame) else embedding[rows]
            )
        elif fit.has_embedding(views):
            points = fit.embedding(views, None if is_whole else rows)
        else:
            points = _joined_codes(fit, sample)
        return cls(
            fit=fit,
            views=views,
            labels=aligned_labels(labels, views),
            clusters=fit.labels(views) if fit.clusters or fit.classifies else None,
            rows=rows,
            sample=sample,
            points=points,
        )

    @property
    def model(self) -> Method:
        return self.fit.model

    @property
    def sampling(self) -> str:
        """A sentence to add wherever only `rows` were used."""
        return "" if len(self.rows) == len(self.views) else f" Based on {len(self.rows):,} random samples."

    @property
    def colorings(self) -> dict[str, Array]:
        """What there is to colour the samples by."""
        both = {"cluster": self.clusters, "label": self.labels}
        return {name: values for name, values in both.items() if values is not None}


def _joined_codes(fit: Fit, views: Views) -> Array:
    """For a method that gives no embedding: the principal directions of all views' codes, or of their rows."""
    if fit.model.has_codes:
        codes = fit.codes(views)
    else:
        codes = [unit_rows(compact_coordinates(rows, _MAP_WIDTH)) for rows in fit.prepared(views).values()]
    joined = unit_rows(np.nan_to_num(np.hstack(codes)))
    x = compact_coordinates(Rows.of(joined), _MAP_WIDTH)
    left, sizes, _ = np.linalg.svd(np.pad(x, ((0, 0), (0, 1))), full_matrices=False)  # one sample has no axes
    return left * sizes
