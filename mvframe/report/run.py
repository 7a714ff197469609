"""The result that a report is about, worked out once for all its sections."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mvframe.compute.arrays import Array, unit_rows
from mvframe.compute.rows import Rows
from mvframe.explain.results import (
    clusters_of,
    embedding_of,
    has_embedding,
    matched,
    sampled_rows,
    view_codes,
)
from mvframe.numerics.axes import compact_coordinates
from mvframe.views import Views
from mvframe.views.schema import aligned_labels

_SAMPLE_ROWS = 10_000
_MAP_WIDTH = 30


@attrs.frozen(kw_only=True, eq=False)
class Run:
    """``views``, ``labels`` and ``clusters`` cover all samples, ``sample`` and ``points`` only ``rows``."""

    model: Any
    views: Views
    labels: Array | None
    clusters: Array | None
    rows: Array
    sample: Views
    points: Array

    @classmethod
    def of(cls, model: Any, X: Any, labels: Any, embedding: Any) -> Run:
        views = matched(model, X)
        is_whole = len(views) <= _SAMPLE_ROWS  # then nothing is copied, however wide the views are
        rows = np.arange(len(views)) if is_whole else sampled_rows(views, _SAMPLE_ROWS)
        sample = views if is_whole else views[rows]
        if embedding is not None:
            if np.ndim(embedding) != 2 or len(embedding) != len(views):
                raise ValueError(
                    f"embedding must have one row for each of the {len(views)} samples, but has shape "
                    f"{np.shape(embedding)}."
                )
            points = np.asarray(getattr(embedding, "iloc", embedding)[rows])
        elif has_embedding(model, views):
            points = embedding_of(model, views, None if is_whole else rows)
        else:
            points = _joined_codes(model, sample)
        return cls(
            model=model,
            views=views,
            labels=aligned_labels(labels, views),
            clusters=clusters_of(model, views) if hasattr(model, "predict") else None,
            rows=rows,
            sample=sample,
            points=points,
        )

    @property
    def sampling(self) -> str:
        """A sentence to add wherever only `rows` were used."""
        return "" if len(self.rows) == len(self.views) else f" Based on {len(self.rows):,} random samples."

    @property
    def colorings(self) -> dict[str, Array]:
        """What there is to colour the samples by."""
        both = {"cluster": self.clusters, "label": self.labels}
        return {name: values for name, values in both.items() if values is not None}


def _joined_codes(model: Any, views: Views) -> Array:
    """For a method that only clusters: the principal directions of all views' codes."""
    joined = unit_rows(np.nan_to_num(np.hstack(view_codes(model, views))))
    x = compact_coordinates(Rows.of(joined), _MAP_WIDTH)
    left, sizes, _ = np.linalg.svd(np.pad(x, ((0, 0), (0, 1))), full_matrices=False)  # one sample has no axes
    return left * sizes
