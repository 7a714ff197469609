"""Samples that were not learned on: a linear map to their codes, then a vote among fitted anchors."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import neighbor_matrix, scale_rows, unit_rows
from mvframe.plugin import Array, Matrix
from mvframe_slesl.affinity import link_weights, most_similar
from mvframe_slesl.latent import Sphere, project

_VOTERS = 10


@attrs.frozen(kw_only=True, eq=False)
class Encoder:
    """From one view's scaled rows to their unit codes."""

    axes: Array
    offset: Array
    to_codes: Array

    @classmethod
    def fit(cls, sphere: Sphere, axes: Array, latents: Array, codes: Array, weights: Array) -> Encoder:
        """Weighted least squares. The latent columns are orthogonal under the weights, so each is fitted alone."""
        weighted = scale_rows(latents, weights)
        energies = np.einsum("ij,ij->j", weighted, latents)
        to_codes = weighted.T @ codes / (energies + 1e-6 * energies.max())[:, None]
        return cls(axes=axes, offset=sphere.centre @ axes, to_codes=to_codes)

    def __call__(self, block: Matrix) -> Array:
        return unit_rows(project(block, self.axes, self.offset) @ self.to_codes.astype(block.dtype))


@attrs.frozen(kw_only=True, eq=False)
class Anchors:
    """A bounded set of fitted samples, and the map from joined codes to their embedding."""

    axes: Array
    embedding: Array
    labels: Array

    def embed(self, codes: Sequence[Array]) -> Array:
        return unit_rows(np.hstack(codes, dtype=self.axes.dtype) @ self.axes)

    def links(self, embedding: Array) -> tuple[Array, Array]:
        """Each sample's nearest anchors, and weights for them that sum to one."""
        index, similarities = most_similar(
            self.embedding, min(_VOTERS + 1, len(self.labels)), queries=embedding
        )
        return index[:, :-1], link_weights(similarities)

    def vote(self, index: Array, weights: Array) -> Array:
        return neighbor_matrix(self.labels[index], weights, self.labels.max() + 1).toarray().argmax(axis=1)
