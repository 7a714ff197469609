"""All the steps in their order, from the views' latent spaces to what a fit keeps."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from scipy.sparse.csgraph import connected_components

from mvframe import numerics
from mvframe.numerics import leak, scale_rows, top_eigenpairs, unit_rows
from mvframe.plugin import Array, Data, Matrix, PartitionProblem, State, partition
from mvframe_slesl.assigning import Anchors, Encoder, Extension
from mvframe_slesl.embedding import consensus_affinity, embedded, memberships_of, on_dome
from mvframe_slesl.learning import Learner, Pass
from mvframe_slesl.pacing import NoPace
from mvframe_slesl.tree import Grower

_ANCHORS = 4096  # samples that vote on those that were not learned on; more are no more accurate
_ABSENT_WEIGHT = 0.5  # in the embedding, of a code that only the fusion has filled in
_PLAIN_WIDTH = 30  # principal components, as is usual for cells
_FEW_COLUMNS = 6  # in all; their directions say too little
_FEW_AXES = 3  # so do those of samples that vary along so few axes
_STANDS_OUT = 6  # times the variance, by which the first axis exceeds one that does not count
_CLEARLY_LESS = 4  # times the leak; on real data the two layouts differ by up to three
_SEALED = 0.2  # over the root of the samples: a quarter of the leak of a cut through an even plane
_GAP = 3.0  # z: p = 0.001


@attrs.frozen(eq=False)
class Layout:
    """The samples as unit rows and as a graph, and how other samples get their place among them."""

    embedding: Array
    affinity: Matrix
    encoders: Sequence[Encoder]
    codes: Sequence[Array]
    axes: Array  # from the joined codes to the embedding
    by_distance: bool = False


@attrs.frozen(kw_only=True, eq=False)
class Clustering:
    """``tested_scores`` are the views' scores for the tests of a tree, or None if the count was given."""

    learner: Learner
    n_clusters: int
    n_ages: int
    tested_scores: Sequence[Array] | None

    def state(self, data: Data, sample: Array) -> State:
        """Learn on the rows ``sample``, which are the learner's, and assign the rest."""
        learner, pace, rng = self.learner, data.parts["pace"], data.rng
        ages = () if isinstance(pace, NoPace) else range(1, self.n_ages + 1)
        last, trust, losses = learner.learn(pace, ages, int(rng.integers(2**32)))
        is_narrow = sum(data.widths) <= _FEW_COLUMNS and bool(learner.present.all())
        jobs: list[Callable[[], Any]] = [partial(self._plain, is_narrow, *rng.spawn(1))]
        jobs += [] if is_narrow else [partial(self._by_direction, last, trust, rng)]
        (points, plain), *by_direction = numerics.parallel_map(lambda job: job(), jobs)
        layouts = by_direction + plain

        def cut(layout: Layout) -> Array:
            problem = PartitionProblem(
                embedding=layout.embedding,
                affinity=layout.affinity,
                points=layout.embedding if layout.by_distance else points,
                n_clusters=self.n_clusters,
                rng=rng,
            )
            return partition(data.parts["partitioner"], problem)

        layout, labels = _better_cut(layouts, cut)
        leaves, state = labels, {}
        if self.tested_scores is not None:
            if layout.by_distance:  # the first guess counted directions, and knows no rings
                pieces = connected_components(consensus_affinity(layout.embedding, 10, rng))[1]
                labels = pieces if pieces.any() else labels
            tested = numerics.plain_points(self.tested_scores, learner.present, learner.voices)
            tree = Grower(tested, layout.affinity, data.resampling.groups[sample]).tree(labels)
            labels, leaves, state = tree.labels, tree.leaves, {"tree_": tree.levels, "tree_p_": tree.p}
            if leak(layouts[-1].affinity, labels) < leak(layout.affinity, labels) / 2:
                layout = layouts[-1]
        if layout.by_distance:  # the losses are angles, which say nothing here
            trust, losses, ages = learner.present.astype(float), [], ()

        memberships = memberships_of(layout.embedding, layout.affinity, labels)
        anchors = Anchors.fit(layout.axes, layout.codes, labels, memberships, layout.by_distance)
        results: State = {
            "labels_": labels,
            "confidence_": memberships.max(axis=1),
            "embedding_": layout.embedding,
            "affinity_": layout.affinity,
            "sample_weights_": trust,
            "leaves_": leaves,
        }
        if len(sample) < data.n:
            chosen = _anchor_rows(labels, rng)
            results = Extension(
                encoders=layout.encoders,
                anchors=anchors.only(chosen),
                anchor_codes=[codes[chosen] for codes in last.codes],
                anchor_weights=trust[chosen],
                voices=learner.voices,
                n_neighbors=learner.n_neighbors,
                pace=pace,
                chances={own.view: own.chance for own in losses},
                age=max(ages, default=None),
            ).extend(data, results, sample, chosen)
        return {
            **state,
            **{name: value for name, value in results.items() if state or name != "leaves_"},
            "encoders": layout.encoders,
            "anchors": attrs.asdict(anchors.averaged()),
            "n_clusters_": int(labels.max()) + 1,
            "residual_history_": last.solution.residuals,
            "n_iter_": len(last.solution.residuals),
        }

    def _by_direction(self, last: Pass, trust: Array, rng: np.random.Generator) -> Layout:
        learner = self.learner
        # A view that few samples have can fill in little.
        absent = np.minimum(_ABSENT_WEIGHT, learner.present.mean(axis=0))
        weights = np.where(learner.present, trust, absent) * learner.voices
        axes, embedding = embedded(last.codes, weights, self.n_clusters, rng)
        encoders = list(map(Encoder.fit, learner.spaces, last.latents, last.codes, last.weights.T))
        codes = [
            unit_rows(space.coordinates @ own.to_codes)
            for space, own in zip(learner.spaces, encoders, strict=True)
        ]
        scales = np.repeat(np.sqrt(learner.voices), [own.shape[1] for own in codes])
        affinity = consensus_affinity(embedding, learner.n_neighbors, rng)
        return Layout(embedding, affinity, encoders, codes, scale_rows(axes, scales))

    def _plain(self, is_narrow: bool, rng: np.random.Generator) -> tuple[Array, list[Layout]]:
        """The joined views' principal scores, and their layout if they vary along so few axes that it may be needed."""
        learner = self.learner
        scores = [space.scores.astype(np.float64) for space in learner.spaces]
        variances = np.array([np.vdot(own, own) for own in scores]) / learner.present.sum(axis=0)
        scales = np.sqrt(learner.voices / learner.voices.sum() / variances)
        codes = [own * scale for own, scale in zip(scores, scales, strict=True)]
        joined = np.hstack(codes)
        values, axes = top_eigenpairs(joined.T @ joined, max(_PLAIN_WIDTH, self.n_clusters))
        points, n_strong = joined @ axes, int(np.sum(values > values[0] / _STANDS_OUT))
        if not is_narrow and (n_strong > _FEW_AXES or not learner.present.all()):
            return points, []
        axes = (axes * numerics.column_signs(points))[:, : None if is_narrow else n_strong]
        embedding = on_dome(joined @ axes)
        encoders = [
            Encoder.of(space, scale * np.eye(own.shape[1]), keeps_length=True)
            for space, own, scale in zip(learner.spaces, scores, scales, strict=True)
        ]
        affinity = consensus_affinity(embedding, learner.n_neighbors, rng)
        return points, [Layout(embedding, affinity, encoders, codes, axes, by_distance=True)]


def _better_cut(layouts: Sequence[Layout], cut: Callable[[Layout], Array]) -> tuple[Layout, Array]:
    """The first layout's clusters, unless they run through the last one's, which has clear gaps elsewhere."""
    first, last = layouts[0], layouts[-1]
    labels = cut(first)
    if last is not first and (before := leak(last.affinity, labels)) > 0:
        others = cut(last)
        after = leak(last.affinity, others)
        is_sealed = after < _SEALED / len(labels) ** 0.5
        if after < before / _CLEARLY_LESS and (is_sealed or _ends_at_gaps(last, others)):
            return last, others
    return first, labels


def _ends_at_gaps(layout: Layout, labels: Array) -> bool:
    """Along few axes, any cut leaks little."""
    points, links = np.hstack(layout.codes) @ layout.axes, numerics.group_links(layout.affinity, labels)
    np.fill_diagonal(links, -1)
    for cluster, nearest in enumerate(links.argmax(axis=1)):
        rows = np.flatnonzero((labels == cluster) | (labels == nearest))
        if numerics.judge_split(points[rows], labels[rows] == cluster, rows).gap < _GAP:
            return False
    return True


def _anchor_rows(labels: Array, rng: np.random.Generator) -> Array:
    """Rows in random order, with at least one of each cluster."""
    order = rng.permutation(len(labels))
    keep = np.arange(len(order)) < max(_ANCHORS, 40 * (labels.max() + 1))
    keep[np.unique(labels[order], return_index=True)[1]] = True
    return order[keep]
