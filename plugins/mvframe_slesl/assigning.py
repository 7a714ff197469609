"""Samples that were not learned on: a linear map to their codes, then a vote among anchors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import dense, indicators, neighbor_matrix, scale_rows, squared_norms, unit_rows
from mvframe.plugin import Array, Data, Matrix, Pace, State
from mvframe_slesl.embedding import link_weights, most_similar, on_dome, symmetric
from mvframe_slesl.learning import Latent, LatentSpace, project
from mvframe_slesl.pacing import Losses, can_be_judged, neighbourhoods, paced_weights, witnesses

_VOTERS, _MEAN_VOTERS = 10, 3  # among samples, and among means, which have little noise to average away
_RIDGE = 0.1  # of a mean eigenvalue, which keeps the weak directions from deciding
_IN_A_MEAN = 8  # samples at least, so that a saved model gives none of them away
_MOST_MEANS = 2000  # trace any boundary as well as the samples do
_JUDGES = 1024  # anchors among which a row's loss is measured; more rank the rows no better
_MOST_LINKS = 20_000_000  # in the affinity, about 250 MB, though each sample keeps two


@attrs.frozen(eq=False)
class Encoder:
    """From one view's scaled rows to their unit codes."""

    axes: Array
    offset: Array
    to_codes: Array
    least_length: float
    keeps_length: bool = False  # for clusters that rest on distances

    @classmethod
    def of(cls, space: LatentSpace, to_codes: Array, keeps_length: bool = False) -> Encoder:
        offset = space.centre.astype(space.span.dtype) @ space.span
        return cls(space.span, offset, to_codes, space.least_length, keeps_length)

    @classmethod
    def fit(cls, space: LatentSpace, latent: Latent, codes: Array, weights: Array) -> Encoder:
        """Weighted least squares from the latent rows to the codes, by the SVD that the rows already have."""
        to_codes = latent.factor.T @ scale_rows(codes, np.sqrt(weights)) / latent.strengths[:, None]
        return cls.of(space, latent.axes @ to_codes)

    def __call__(self, block: Matrix) -> Array:
        scores = project(block, self.axes, self.offset)
        scores[np.linalg.norm(scores, axis=1) <= self.least_length] = 0
        codes = scores @ self.to_codes.astype(block.dtype)
        return codes if self.keeps_length else unit_rows(codes)


@attrs.frozen(kw_only=True, eq=False)
class Anchors:
    """Fitted samples, or means of several, which vote on the cluster of any other.

    Nearness counts a linear prediction of the cluster as much as the embedding itself. Where clusters
    overlap, the embedding alone is noisy.
    """

    axes: Array  # from the joined codes to the embedding
    to_clusters: Array
    embedding: Array
    labels: Array
    memberships: Array | None = None  # anchors by clusters; a file of format 1 has none
    voters: int = _VOTERS
    covariance: Array | None = None  # of the joined codes, for clusters that rest on distances

    @classmethod
    def fit(
        cls, axes: Array, codes: Sequence[Array], labels: Array, memberships: Array, by_distance: bool
    ) -> Anchors:
        """``codes`` are those that the encoders give the fitted samples, just as they will give new ones."""
        covariance = np.atleast_2d(np.cov(np.hstack(codes).T)) if by_distance else None
        embedding = _placed(codes, axes, covariance)
        members = np.eye(labels.max() + 1, dtype=axes.dtype)[labels]
        gram = embedding.T @ embedding
        ridge = _RIDGE * gram.diagonal().mean() * np.eye(len(gram), dtype=gram.dtype)
        to_clusters = np.linalg.solve(gram + ridge, embedding.T @ (members - members.mean(axis=0)))
        return cls(
            axes=axes,
            to_clusters=to_clusters * (not by_distance),  # no line divides two rings
            embedding=embedding,
            labels=labels,
            memberships=memberships,
            covariance=covariance,
        )

    def only(self, rows: Array) -> Anchors:
        return attrs.evolve(
            self, embedding=self.embedding[rows], labels=self.labels[rows], memberships=self._shares[rows]
        )

    def averaged(self) -> Anchors:
        """Means of near anchors of one cluster, from which no sample can be rebuilt."""
        size = max(_IN_A_MEAN, len(self.labels) // _MOST_MEANS)
        clusters = (np.flatnonzero(self.labels == cluster) for cluster in range(self.labels.max() + 1))
        cells = [cell for rows in clusters for cell in _cells(self.embedding, rows, size)]
        means = np.array([self.embedding[cell].mean(axis=0) for cell in cells])
        for lone in (i for i, cell in enumerate(cells) if len(cell) == 1):  # it hides among its two nearest
            means[lone] = self.embedding[np.argsort(self.embedding @ means[lone])[-3:]].mean(axis=0)
        return attrs.evolve(
            self,
            embedding=unit_rows(means),
            labels=self.labels[[cell[0] for cell in cells]],
            memberships=np.array([self._shares[cell].mean(axis=0) for cell in cells]),
            voters=_MEAN_VOTERS,
        )

    @property
    def _shares(self) -> Matrix:
        return indicators(self.labels) if self.memberships is None else self.memberships

    def embed(self, codes: Sequence[Array]) -> Array:
        return _placed(codes, self.axes, self.covariance)

    def links(self, embedding: Array) -> tuple[Array, Array]:
        """Each sample's nearest anchors, and weights for them that sum to one."""
        anchors, queries = (
            np.hstack([unit_rows(x @ self.to_clusters), x]) for x in (self.embedding, embedding)
        )
        if len(anchors) == 1:
            return np.zeros((len(queries), 1), np.int32), np.ones((len(queries), 1))
        # No more voters than a cluster has anchors, or its neighbours would outvote it.
        voters = min(len(anchors) // self.to_clusters.shape[1], self.voters, len(anchors) - 1)
        index, similarities = most_similar(anchors, voters + 1, queries=queries)
        return index[:, :-1], link_weights(similarities)

    def nearest_in_cluster(self, index: Array, labels: Array) -> Array:
        """For each sample, its nearest linked anchor with its label, or else that cluster's first anchor."""
        alike = self.labels[index] == labels[:, None]
        nearest = index[np.arange(len(index)), alike.argmax(axis=1)]
        return np.where(alike.any(axis=1), nearest, np.unique(self.labels, return_index=True)[1][labels])

    def vote(self, index: Array, weights: Array) -> Array:
        """Each sample's share in each cluster, from its `links`."""
        return dense(neighbor_matrix(index, weights, len(self.labels)) @ self._shares)


def _placed(codes: Sequence[Array], axes: Array, covariance: Array | None) -> Array:
    joined = np.hstack(codes, dtype=axes.dtype)
    if covariance is None:
        return unit_rows(joined @ axes)
    # An absent view would draw its sample to the centre, so the other views predict it.
    patterns, pattern_of = np.unique([own.any(axis=1) for own in codes], axis=1, return_inverse=True)
    for number, has in enumerate(np.repeat(patterns.T, [own.shape[1] for own in codes], axis=1)):
        rows = pattern_of.ravel() == number
        slopes = np.linalg.lstsq(covariance[has][:, has], covariance[has][:, ~has], rcond=1e-4)[0]
        joined[np.ix_(rows, ~has)] = joined[np.ix_(rows, has)] @ slopes
    return on_dome(joined @ axes)


def _cells(points: Array, rows: Array, size: int) -> list[Array]:
    """Halve the rows across their longest direction, for as long as each half has ``size`` of them."""
    if len(rows) < 2 * size:
        return [rows]
    x = points[rows] - points[rows].mean(axis=0)
    along = x @ x[squared_norms(x).argmax()]
    order = rows[np.argsort(x @ (x.T @ (x @ (x.T @ along))))]
    return [cell for half in np.array_split(order, 2) for cell in _cells(points, half, size)]


@attrs.frozen(kw_only=True, eq=False)
class Extension:
    """Extends a fit on a bounded sample to all the samples, in one pass over the blocks."""

    encoders: Sequence[Encoder]
    anchors: Anchors
    anchor_codes: Sequence[Array]
    anchor_weights: Array
    voices: Array
    n_neighbors: int
    pace: Pace
    chances: Mapping[int, float]  # the loss of a random pairing, in each view that can be judged
    age: float | None  # None if there is no pacing

    def extend(self, data: Data, learned: State, sample: Array, chosen: Array) -> State:
        """``learned`` is about the rows ``sample``, and keeps its say on them. The anchors are ``sample[chosen]``."""
        assign = partial(self._assign, max(_MOST_LINKS // data.n, 2), learned["leaves_"][chosen])
        labels, confidence, embedding, leaves, index, links, losses = (
            data.views[0].map(assign, *data.views[1:], data.present).take_each()
        )
        found = {"labels_": labels, "confidence_": confidence, "embedding_": embedding, "leaves_": leaves}
        found["sample_weights_"] = self._weights(losses, data.present)
        del losses
        for name, values in found.items():
            values[sample] = learned[name]
        among, links[sample] = learned["affinity_"].tocoo(), 0
        places = sample.astype(np.int32)
        affinity = neighbor_matrix(places[chosen][index], links) + sparse.csr_array(
            (among.data, (places[among.row], places[among.col])), (data.n, data.n), np.float32
        )
        del index, links
        return {**found, "affinity_": symmetric(affinity)}

    def _weights(self, losses: Array, present: Array) -> Array:
        if self.age is None:
            return present.astype(float)
        judged = ~np.isnan(losses.T)
        by_view = [
            Losses(view=v, rows=judged[v], values=losses[judged[v], v], chance=chance)
            for v, chance in self.chances.items()
            if judged[v].any()
        ]
        return paced_weights(by_view, present, self.pace, self.age)

    def _assign(self, n_links: int, leaves: Array, *inputs: Matrix) -> tuple[Array, ...]:
        *blocks, present = inputs
        dtype = self.anchors.embedding.dtype
        codes = [
            scale_rows(encode(block), has).astype(dtype, copy=False)
            for encode, block, has in zip(self.encoders, blocks, present.T, strict=True)
        ]
        embedding = self.anchors.embed(codes)
        index, links = self.anchors.links(embedding)
        shares = self.anchors.vote(index, links)
        labels, links = shares.argmax(axis=1), links[:, :n_links].astype(np.float32)
        return (
            labels,
            shares.max(axis=1),
            embedding,
            leaves[self.anchors.nearest_in_cluster(index, labels)],
            index[:, :n_links],
            links / links.sum(axis=1, keepdims=True),
            self._losses(codes, present),
        )

    def _losses(self, codes: Sequence[Array], present: Array) -> Array:
        """Each row's loss, or NaN if it cannot be judged."""
        losses = np.full(present.shape, np.nan, np.float32)
        most_judges = max(_JUDGES, 10 * self.anchors.to_clusters.shape[1])
        for v in self.chances:
            judged = can_be_judged(present, v)
            judges = np.flatnonzero(can_be_judged(self.anchor_weights > 0, v))[:most_judges]
            if len(judges):
                others = witnesses(
                    [own[judges] for own in self.anchor_codes], self.anchor_weights[judges] * self.voices, v
                )
                queries = witnesses(codes, present * self.voices, v)[judged]
                found = most_similar(others, min(self.n_neighbors, len(judges)), queries=queries)
                around = neighbourhoods(self.anchor_codes[v][judges], *found)
                losses[judged, v] = 1 - np.einsum("ij,ij->i", codes[v][judged], around)
        return losses
