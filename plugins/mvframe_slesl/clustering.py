"""All the steps in their order, from the views' latent spaces to what a fit keeps."""

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import scale_rows
from mvframe.plugin import Array, Data, PartitionProblem, State, partition
from mvframe_slesl.affinity import consensus_affinity
from mvframe_slesl.assigning import Anchors, Encoder
from mvframe_slesl.confidence import memberships_of
from mvframe_slesl.embedding import embedded
from mvframe_slesl.extending import Extension, SampleResults
from mvframe_slesl.learning import Learner
from mvframe_slesl.nesting import nested_labels
from mvframe_slesl.paces import NoPace

_ANCHORS = 4096
_ABSENT_WEIGHT = 0.5  # in the embedding, of a code that only the fusion has filled in


@attrs.frozen(kw_only=True, eq=False)
class Clustering:
    learner: Learner
    n_clusters: int
    nested_counts: Sequence[int]
    n_ages: int

    def state(self, data: Data, sample: Array) -> State:
        """Learn on the rows ``sample``, which are the learner's, and assign the rest."""
        learner, pace, rng = self.learner, data.parts["pace"], data.rng
        ages = () if isinstance(pace, NoPace) else range(1, self.n_ages + 1)
        last, trust, losses = learner.learn(pace, ages, int(rng.integers(2**32)))
        # A view that few samples have can fill in little.
        absent = np.minimum(_ABSENT_WEIGHT, learner.present.mean(axis=0))
        weights = np.where(learner.present, trust, absent) * learner.voices
        axes, embedding = embedded(last.codes, weights, self.n_clusters, rng)
        affinity = consensus_affinity(embedding, learner.n_neighbors, rng)
        problem = PartitionProblem(
            embedding=embedding, affinity=affinity, n_clusters=self.n_clusters, rng=rng
        )
        labels = partition(data.parts["partitioner"], problem)
        memberships = memberships_of(embedding, affinity, labels)
        results = SampleResults(
            labels=labels,
            confidence=memberships.max(axis=1),
            embedding=embedding,
            affinity=affinity,
            sample_weights=trust,
            nested_labels=nested_labels(embedding, affinity, labels, self.nested_counts),
        )

        encoders = list(map(Encoder.fit, learner.spaces, last.latents, last.codes, last.weights.T))
        chosen = _anchor_rows(labels, rng)
        anchors = Anchors.fit(
            scale_rows(axes, np.repeat(np.sqrt(learner.voices), [codes.shape[1] for codes in last.codes])),
            list(map(Encoder.of_fitted, encoders, last.latents)),
            labels,
            memberships,
            chosen,
        )
        if len(sample) < data.n:
            results = Extension(
                encoders=encoders,
                anchors=anchors,
                anchor_codes=[codes[chosen] for codes in last.codes],
                anchor_weights=trust[chosen],
                voices=learner.voices,
                n_neighbors=learner.n_neighbors,
                pace=pace,
                chances={own.view: own.chance for own in losses},
                age=max(ages, default=None),
            ).extend(data, results, sample, chosen)
        return {
            "encoders": encoders,
            "anchors": attrs.asdict(anchors),
            "n_clusters_": int(labels.max()) + 1,
            "residual_history_": last.solution.residuals,
            "n_iter_": len(last.solution.residuals),
            **{
                f"{name}_": value
                for name, value in attrs.asdict(results, recurse=False).items()
                if value.shape[-1]
            },
        }


def _anchor_rows(labels: Array, rng: np.random.Generator) -> Array:
    """Rows in random order, with at least one of each cluster."""
    order = rng.permutation(len(labels))
    keep = np.arange(len(order)) < max(_ANCHORS, 40 * (labels.max() + 1))
    keep[np.unique(labels[order], return_index=True)[1]] = True
    return order[keep]
