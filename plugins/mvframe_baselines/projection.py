"""The methods that project each view's features, and need only the products of those features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.numerics import cross_moments, dense, principal_axes
from mvframe.plugin import Array, Data, KernelFeatures, Matrix, Rows, State, option, whole
from mvframe_baselines.base import Baseline, separate_spaces, shared_space

_CACHED_CELLS = 2**25


@attrs.frozen(kw_only=True, eq=False)
class LinearFeatures:
    """``block @ projection - offset``, used like `KernelFeatures`. No projection stands for the identity."""

    projection: Array | None
    offset: Array

    @property
    def state(self) -> dict[str, Any]:
        return attrs.asdict(self)

    def __call__(self, block: Matrix, /) -> Array:
        return (dense(block) if self.projection is None else block @ self.projection) - self.offset

    def then(self, centre: Array, matrix: Array) -> LinearFeatures:
        projection = matrix if self.projection is None else self.projection @ matrix
        return LinearFeatures(projection=projection, offset=(self.offset + centre) @ matrix)


@attrs.frozen(kw_only=True, eq=False)
class Moments:
    """Each view's features F, roughly centred, and ``products[v][u]`` = Fv'Fu once they are exactly so."""

    features: Sequence[Rows]
    means: Sequence[Array]
    products: list[list[Array]]

    @property
    def sizes(self) -> list[int]:
        return [len(mean) for mean in self.means]

    def centred(self, view: int) -> Rows:
        mean = self.means[view]
        return self.features[view].map(lambda block: block - mean)


class Projection(Baseline):
    """A method whose codes are linear in each view's features."""

    _encoder: ClassVar[type[LinearFeatures | KernelFeatures]]
    _one_space: ClassVar[bool] = True  # whether the views' codes can be compared with each other

    def learn(self, data: Data, /) -> State:
        maps = data.map_views(lambda v: self._features(data, v))
        features = [rows.map(own) for rows, own in zip(data.views, maps, strict=True)]
        if data.n * sum(len(own.offset) for own in maps) <= _CACHED_CELLS:
            features = data.map_views(lambda v: features[v].cache())
        means, products = cross_moments(features, data.present)
        weights, results = self._weights(data, Moments(features=features, means=means, products=products))
        codes = data.map_views(
            lambda v: features[v].map(lambda x: x @ weights[v]).take() - means[v] @ weights[v]
        )
        m = len(codes)
        signs, axes = shared_space(codes, np.full(m, 1 / m)) if self._one_space else separate_spaces(codes)
        encoders = [own.then(means[v], weights[v] * signs[v]).state for v, own in enumerate(maps)]
        return {"encoders": encoders, **self._consensus(axes), **results}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return self._encoder(**state["encoders"][view])(block)

    def _features(self, data: Data, view: int) -> LinearFeatures | KernelFeatures:
        raise NotImplementedError

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        """Each view's matrix from features to codes, and any attributes for the model."""
        raise NotImplementedError

    def _dimension_within(self, data: Data, moments: Moments) -> int:
        return self._dimension(data.n, {"the views' features": sum(moments.sizes)})


class LinearProjection(Projection):
    """A method whose codes are linear in each view's columns.

    Parameters
    ----------
    max_rank : int
        A view with more columns and more samples than this is cut to this many principal directions.
    """

    _encoder: ClassVar[type[LinearFeatures]] = LinearFeatures

    max_rank: int = option(1024, whole(1))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        ranks = [min(width, n, self.max_rank) for width in widths]
        axes = sum(width * rank for width, rank in zip(widths, ranks, strict=True))
        return 5 * sum(ranks) ** 2 + 3 * axes, "Lower max_rank, or fit on a subset."

    def _features(self, data: Data, view: int) -> LinearFeatures:
        """A wide view is taken in its principal directions, which span all that the samples can teach."""
        centre, rank = column_means(data.views[view]), min(data.n - 1, self.max_rank)
        if len(centre) <= rank:
            return LinearFeatures(projection=None, offset=centre)
        axes = principal_axes(data.views[view], centre, rank)
        return LinearFeatures(projection=axes, offset=centre @ axes)


def column_means(rows: Rows) -> Array:
    return rows.map(lambda block: block.sum(axis=0, dtype=np.float64)).sum() / len(rows)
