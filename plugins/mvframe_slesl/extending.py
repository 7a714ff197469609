"""A fit on a bounded sample, extended to all the samples in one pass over the blocks."""

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import neighbor_matrix, scale_rows
from mvframe.plugin import Array, Data, Matrix, Pace
from mvframe_slesl.affinity import most_similar, symmetric
from mvframe_slesl.assigning import Anchors, Encoder
from mvframe_slesl.pacing import Losses, can_be_judged, neighbourhoods, paced_weights, witnesses

_JUDGES = 1024  # anchors among which a row's loss is measured
_MOST_LINKS = 20_000_000  # in the affinity, though each sample keeps two


@attrs.frozen(kw_only=True, eq=False)
class SampleResults:
    """What a fit says about each of its samples."""

    labels: Array
    confidence: Array
    embedding: Array
    affinity: Matrix
    sample_weights: Array
    nested_labels: Array  # no columns unless the count was suggested


@attrs.frozen(kw_only=True, eq=False)
class Extension:
    encoders: Sequence[Encoder]
    anchors: Anchors
    anchor_codes: Sequence[Array]
    anchor_weights: Array
    voices: Array
    n_neighbors: int
    pace: Pace
    chances: Mapping[int, float]  # the loss of a random pairing, in each view that can be judged
    age: float | None  # None if there is no pacing

    def extend(self, data: Data, learned: SampleResults, sample: Array, chosen: Array) -> SampleResults:
        """``learned`` is about the rows ``sample``, and keeps its say on them. The anchors are ``sample[chosen]``."""
        assign = partial(self._assign, max(_MOST_LINKS // data.n, 2), learned.nested_labels[chosen])
        labels, confidence, embedding, nested, index, links, losses = (
            data.views[0].map(assign, *data.views[1:], data.present).take_each()
        )
        weights = self._weights(losses, data.present)
        del losses
        labels[sample], confidence[sample] = learned.labels, learned.confidence
        embedding[sample], weights[sample] = learned.embedding, learned.sample_weights
        nested[sample], links[sample] = learned.nested_labels, 0
        among = learned.affinity.tocoo()
        places = sample.astype(np.int32)
        affinity = neighbor_matrix(places[chosen][index], links) + sparse.csr_array(
            (among.data, (places[among.row], places[among.col])), (data.n, data.n), np.float32
        )
        del index, links
        return SampleResults(
            labels=labels,
            confidence=confidence,
            embedding=embedding,
            affinity=symmetric(affinity),
            sample_weights=weights,
            nested_labels=nested,
        )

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

    def _assign(self, n_links: int, nested_labels: Array, *inputs: Matrix) -> tuple[Array, ...]:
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
            nested_labels[self.anchors.nearest_in_cluster(index, labels)],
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
