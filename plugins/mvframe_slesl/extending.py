"""A fit on a bounded sample, extended to all the samples in one pass over the blocks."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import scale_rows
from mvframe.plugin import Array, Data, Matrix, Pace
from mvframe_slesl.affinity import most_similar, symmetric
from mvframe_slesl.assigning import Anchors, Encoder
from mvframe_slesl.pacing import Losses, can_be_judged, neighbourhoods, paced_weights, witnesses

_JUDGES = 1024  # anchors among which a row's loss is measured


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
    age: float | None  # None if there is no pacing

    def extend(self, data: Data, learned: SampleResults, sample: Array, chosen: Array) -> SampleResults:
        """``learned`` is about the rows ``sample``, and keeps its say on them. The anchors are ``sample[chosen]``."""
        blocks = data.views[0].map(self._assign, *data.views[1:], data.present).collect()
        labels, confidence, embedding, index, links, losses, code_sums, around_sums = map(
            np.concatenate, zip(*blocks, strict=True)
        )
        del blocks
        weights = data.present.astype(float)
        if self.age is not None:
            code_sums, around_sums = code_sums.sum(axis=0), around_sums.sum(axis=0)
            by_view = [
                Losses(
                    view=v,
                    rows=judged,
                    values=losses[judged, v],
                    chance=1 - code_sums[v] @ around_sums[v] / judged.sum() ** 2,
                )
                for v, judged in enumerate(~np.isnan(losses.T))
                if judged.any()
            ]
            weights = paced_weights(by_view, data.present, self.pace, self.age)
        nested = learned.nested_labels[chosen][self.anchors.nearest_in_cluster(index, labels)]
        labels[sample], confidence[sample] = learned.labels, learned.confidence
        embedding[sample], weights[sample] = learned.embedding, learned.sample_weights
        nested[sample] = learned.nested_labels
        links[sample] = 0
        among = learned.affinity.tocoo()
        rows = np.concatenate([np.arange(data.n).repeat(index.shape[1]), sample[among.row]], dtype=np.int32)
        columns = np.concatenate([sample[chosen][index].ravel(), sample[among.col]], dtype=np.int32)
        values = np.concatenate([links.ravel(), among.data], dtype=np.float32)
        affinity = symmetric(sparse.csr_array((values, (rows, columns)), (data.n, data.n)))
        return SampleResults(
            labels=labels,
            confidence=confidence,
            embedding=embedding,
            affinity=affinity,
            sample_weights=weights,
            nested_labels=nested,
        )

    def _assign(self, *inputs: Matrix) -> tuple[Array, ...]:
        *blocks, present = inputs
        dtype = self.anchors.embedding.dtype
        codes = [
            scale_rows(encode(block), has).astype(dtype, copy=False)
            for encode, block, has in zip(self.encoders, blocks, present.T, strict=True)
        ]
        embedding = self.anchors.embed(codes)
        index, links = self.anchors.links(embedding)
        shares = self.anchors.vote(index, links)
        return (
            shares.argmax(axis=1),
            shares.max(axis=1),
            embedding,
            index,
            links.astype(np.float32),
            *self._losses(codes, present),
        )

    def _losses(self, codes: Sequence[Array], present: Array) -> tuple[Array, Array, Array]:
        """Each row's loss (NaN if it cannot be judged), and the sums that give the loss of a random pairing."""
        losses = np.full(present.shape, np.nan, np.float32)
        sums = np.zeros((2, 1, len(codes), max(own.shape[1] for own in codes)))
        for v in range(len(codes)) if self.age is not None else ():
            judged, judges = (
                can_be_judged(present, v),
                np.flatnonzero(can_be_judged(self.anchor_weights > 0, v))[
                    : max(_JUDGES, 10 * self.anchors.to_clusters.shape[1])
                ],
            )
            if len(judges):
                others = witnesses(
                    [own[judges] for own in self.anchor_codes], self.anchor_weights[judges] * self.voices, v
                )
                queries = witnesses(codes, present * self.voices, v)[judged]
                found = most_similar(others, min(self.n_neighbors, len(judges)), queries=queries)
                own, around = codes[v][judged], neighbourhoods(self.anchor_codes[v][judges], *found)
                losses[judged, v] = 1 - np.einsum("ij,ij->i", own, around)
                sums[:, 0, v, : own.shape[1]] = own.sum(axis=0), around.sum(axis=0)
        return losses, sums[0], sums[1]
