"""The steps that follow scaling and look across views or samples: modelled gaps, batches and links."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.preprocessing.batch_effects import BatchEffects
from mvframe.preprocessing.batches import Batches
from mvframe.preprocessing.gap_model import GapModel
from mvframe.preprocessing.smoothing import Smoothing
from mvframe.preprocessing.subspace import Subspace
from mvframe.views.container import Views

_CONDENSED_WIDTH = 128


@attrs.frozen(kw_only=True, eq=False)
class AcrossSteps:
    """What these steps learned, in the order in which they run. A step that the fit did not need is None.

    Batches and links leave no zeros in a view. So before them, a wide view that is mostly zero is condensed to
    its leading principal components.
    """

    gap_model: GapModel | None = None
    condensed: dict[int, Subspace] = attrs.Factory(dict)  # by position among the used views
    batches: Batches | None = None
    smoothing: Smoothing | None = None

    @classmethod
    def fit(
        cls,
        views: Views,
        scaled: Sequence[Rows],
        gaps: Sequence[Rows] | None,
        present: Array,
        batch: list[str],
        to_condense: Sequence[int],
    ) -> AcrossSteps:
        """``gaps`` mark the cells for a model to fill, if one is wanted."""
        rows, gap_model, batches = list(map(Rows.cache_if_small, scaled)), None, None
        if gaps is not None:
            gap_model = GapModel.fit(rows, gaps, present)
        if not batch and not views.links:
            return cls(gap_model=gap_model)
        if gap_model is not None and gaps is not None:
            rows = gap_model.apply(rows, gaps, present)
        condensed = {v: Subspace.fit(rows[v], present[:, v], _CONDENSED_WIDTH) for v in to_condense}
        rows = _condensed(condensed, rows, present)
        if batch:
            batches = Batches.fit(rows, present, views.obs, batch)
            rows = batches.apply(rows, present, views.obs)
        smoothing = Smoothing.fit(rows, present, views.links) if views.links else None
        steps = cls(gap_model=gap_model, condensed=condensed, batches=batches, smoothing=smoothing)
        return steps if batch or steps.follows_links else attrs.evolve(steps, condensed={})

    @property
    def link_weights(self) -> dict[str, float]:
        return self.smoothing.weights if self.smoothing else {}

    @property
    def follows_links(self) -> bool:
        return any(self.link_weights.values())

    def widths(self, given: Sequence[int]) -> list[int]:
        """The widths of the used views after these steps."""
        return [
            self.condensed[v].axes.shape[1] if v in self.condensed else own for v, own in enumerate(given)
        ]

    def apply(self, views: Views, scaled: Sequence[Rows], gaps: Sequence[Rows], presence: Rows) -> list[Rows]:
        rows = list(scaled)
        if not (self.gap_model or self.batches or self.follows_links):
            return rows
        present = presence.take()
        if self.gap_model:
            rows = self.gap_model.apply(rows, gaps, present)
        rows = _condensed(self.condensed, rows, present)
        if self.batches:
            rows = self.batches.apply(rows, present, views.obs)
        if self.smoothing and self.follows_links:
            rows = self.smoothing.apply(rows, present, views.links)
        return rows

    def fingerprint(self, views: Views) -> list[int]:
        """Checksums of what these steps read beside the values: the samples' batches and links."""
        arrays = []
        if self.batches and self.batches.are_given(views.obs):
            arrays.append(self.batches.codes(views.obs))
        for name, weight in self.link_weights.items():
            if weight and name in views.links:
                links = views.links[name].sorted_indices()
                arrays += [links.indptr.astype(np.int64), links.indices.astype(np.int32), links.data]
        return [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]

    @classmethod
    def from_plain(
        cls, gap_model: Any = None, condensed: Any = (), batches: Any = None, smoothing: Any = None
    ) -> AcrossSteps:
        """The reverse of ``attrs.asdict``."""
        if batches:
            effects = [
                BatchEffects(**own | {"subspace": Subspace(**own["subspace"])}) for own in batches["effects"]
            ]
            batches = Batches(**batches | {"effects": effects})
        if smoothing:
            subspaces = [Subspace(**own) for own in smoothing["subspaces"]]
            smoothing = Smoothing(**smoothing | {"subspaces": subspaces})
        return cls(
            gap_model=gap_model and GapModel(**gap_model),
            condensed={view: Subspace(**condensed[view]) for view in condensed},
            batches=batches,
            smoothing=smoothing,
        )


def _condensed(subspaces: dict[int, Subspace], views: Sequence[Rows], present: Array) -> list[Rows]:
    return [
        rows.map(subspaces[v].scores, present[:, v]).cache_if_small() if v in subspaces else rows
        for v, rows in enumerate(views)
    ]
