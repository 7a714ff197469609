"""Samples that were not learned on: a linear map to their codes, then a vote among fitted anchors."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import dense, indicators, neighbor_matrix, scale_rows, unit_rows
from mvframe.plugin import Array, Matrix
from mvframe_slesl.affinity import link_weights, most_similar
from mvframe_slesl.latent import Latent, LatentSpace, project

_VOTERS = 10
_RIDGE = 0.1


@attrs.frozen(kw_only=True, eq=False)
class Encoder:
    """From one view's scaled rows to their unit codes."""

    axes: Array
    offset: Array
    to_codes: Array
    least_length: float

    @classmethod
    def fit(cls, space: LatentSpace, latent: Latent, codes: Array, weights: Array) -> Encoder:
        """Weighted least squares from the latent rows to the codes, by the SVD that the rows already have."""
        to_codes = latent.factor.T @ scale_rows(codes, np.sqrt(weights)) / latent.strengths[:, None]
        return cls._along(space, latent, to_codes)

    @classmethod
    def of_latent(cls, space: LatentSpace, present: Array) -> Encoder:
        """For a view that takes no part in the graphs, the codes are its latent rows."""
        latent = space.embed(present.astype(float))
        return cls._along(space, latent, np.eye(len(latent.strengths)))

    @classmethod
    def _along(cls, space: LatentSpace, latent: Latent, to_codes: Array) -> Encoder:
        axes = space.span @ latent.axes.astype(space.span.dtype)
        offset = space.centre.astype(axes.dtype) @ axes
        return cls(axes=axes, offset=offset, to_codes=to_codes, least_length=space.least_length)

    def of_fitted(self, latent: Latent) -> Array:
        """The codes of the rows that it was fitted on, without reading the view again."""
        return unit_rows(
            latent.factor @ (latent.strengths[:, None] * self.to_codes).astype(latent.factor.dtype)
        )

    def __call__(self, block: Matrix) -> Array:
        scores = project(block, self.axes, self.offset)
        scores[np.linalg.norm(scores, axis=1) <= self.least_length] = 0
        return unit_rows(scores @ self.to_codes.astype(block.dtype))


@attrs.frozen(kw_only=True, eq=False)
class Anchors:
    """A bounded set of fitted samples, which vote on the cluster of any other.

    Nearness counts a linear prediction of the cluster as much as the embedding itself. Where clusters
    overlap, the embedding alone is noisy.
    """

    axes: Array  # from the joined codes to the embedding
    to_clusters: Array
    embedding: Array
    labels: Array
    memberships: Array | None = None  # anchors by clusters; a file of format 1 has none

    @classmethod
    def fit(
        cls, axes: Array, codes: Sequence[Array], labels: Array, memberships: Array, chosen: Array
    ) -> Anchors:
        """``codes`` are those that the encoders give the fitted samples, just as they will give new ones."""
        embedding = unit_rows(np.hstack(codes, dtype=axes.dtype) @ axes)
        members = np.eye(labels.max() + 1, dtype=axes.dtype)[labels]
        gram = embedding.T @ embedding
        ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram), dtype=gram.dtype)
        to_clusters = np.linalg.solve(gram + ridge, embedding.T @ (members - members.mean(axis=0)))
        return cls(
            axes=axes,
            to_clusters=to_clusters,
            embedding=embedding[chosen],
            labels=labels[chosen],
            memberships=memberships[chosen],
        )

    def embed(self, codes: Sequence[Array]) -> Array:
        return unit_rows(np.hstack(codes, dtype=self.axes.dtype) @ self.axes)

    def links(self, embedding: Array) -> tuple[Array, Array]:
        """Each sample's nearest anchors, and weights for them that sum to one."""
        anchors, queries = (
            np.hstack([unit_rows(x @ self.to_clusters), x]) for x in (self.embedding, embedding)
        )
        # No more voters than a cluster has anchors, or its neighbours would outvote it.
        voters = int(np.clip(len(anchors) // self.to_clusters.shape[1], 1, min(_VOTERS, len(anchors) - 1)))
        index, similarities = most_similar(anchors, voters + 1, queries=queries)
        return index[:, :-1], link_weights(similarities)

    def nearest_in_cluster(self, index: Array, labels: Array) -> Array:
        """For each sample, its nearest linked anchor with its label, or else that cluster's first anchor."""
        alike = self.labels[index] == labels[:, None]
        nearest = index[np.arange(len(index)), alike.argmax(axis=1)]
        return np.where(alike.any(axis=1), nearest, np.unique(self.labels, return_index=True)[1][labels])

    def vote(self, index: Array, weights: Array) -> Array:
        """Each sample's share in each cluster, from its `links`."""
        memberships = indicators(self.labels) if self.memberships is None else self.memberships
        return dense(neighbor_matrix(index, weights, len(self.labels)) @ memberships)
