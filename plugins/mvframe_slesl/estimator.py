"""The SLESL estimator."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.numerics import column_signs, unit_rows
from mvframe.plugin import (
    Array,
    Clusterer,
    Data,
    Matrix,
    PartitionProblem,
    Proximal,
    Rows,
    State,
    Traits,
    option,
    partition,
    real,
    require_memory,
    require_solver,
    slot,
    solve,
    whole,
)
from mvframe_slesl.affinity import consensus_affinity, leading_axes, weighted_join
from mvframe_slesl.assigning import Anchors, Encoder
from mvframe_slesl.extending import Extension, SampleResults
from mvframe_slesl.latent import LatentSpace
from mvframe_slesl.learning import Learner, Pass
from mvframe_slesl.paces import NoPace
from mvframe_slesl.problem import SelfExpressionProblem
from mvframe_slesl.spectral import suggest_n_clusters

_LEAST_LATENT = 60
_EMBEDDING_WIDTH = 120  # or three per cluster, if that is more
_ANCHORS = 4096
_ABSENT_WEIGHT = 0.5  # in the embedding, of a code that only the fusion has filled in


class SLESL(Clusterer):
    """Self-paced latent embedding space learning: one clustering from several views.

    Each view's samples express each other in a latent space, a low-rank tensor ties the resulting graphs
    together, and their consensus is clustered spectrally. Rows that disagree with the other views lose weight.
    This is a reconstruction from the paper's abstract and its Lemma 1.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the largest eigenvalue gap of a pilot fit, which is only a suggestion.
    n_latent : int, optional
        Latent dimensions per view. None takes 60, or ``n_clusters`` if that is more.
    n_neighbors : int, optional
        Links per sample in the affinity. None takes two thirds of the mean cluster size, from 8 to 25.
    fusion : str or Proximal
        What ties the graphs together: "tensor", "tsvd" or "none".
    pace : str or Pace
        How losses become weights: "logistic", "hard", "linear", "mixture" or "none".
    solver : str or Solver
        "admm".
    partitioner : str or Partitioner
        The last step, from the embedding and its affinity to clusters: "spectral" or "kmeans".
    n_ages : int
        How often the sample weights are updated, at the ages 1, 2, ...
    rho : float
        The penalty on the graphs' size, per sample of a mean cluster. More keeps only the stronger directions.
    gamma : float
        The strength of the fusion, as a share of the graphs' largest singular values.
    max_samples : int
        With more samples, learns on this many at random and assigns the rest.
    max_iter : int
        The most solver iterations in each pass.
    tol : float
        The solver stops when its residual, relative to the graphs' size, is below this.

    Attributes
    ----------
    labels_ : array
        Clusters 0, 1, ... in order of falling size.
    embedding_ : array
        Unit rows whose cosines are the consensus similarity.
    affinity_ : sparse array
        The consensus graph.
    sample_weights_ : array
        Samples by views. The trust in each row, from 0.1 to 1; 0 where it is absent.
    residual_history_ : array
        The solver's residual after each of the ``n_iter_`` iterations of the last pass.
    n_clusters_ : int
        The number of clusters that was used.
    suggested_n_clusters_, suggestion_gaps_ : arrays
        After "auto": the candidates, best first, and their eigenvalue gaps, each times its eigenvalue squared.
    """

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    n_clusters: int | str = option("auto", whole(1, also=("auto",)))
    n_latent: int | None = option(None, whole(1, also=(None,)))
    n_neighbors: int | None = option(None, whole(1, also=(None,)))
    fusion: Any = slot("fusion", "slesl.tensor", fits=lambda part: issubclass(part, Proximal))
    pace: Any = slot("pace", "slesl.logistic")
    solver: Any = slot(
        "solver", "slesl.admm", fits=lambda part: getattr(part, "solves", None) is SelfExpressionProblem
    )
    partitioner: Any = slot("partitioner", "core.spectral")
    n_ages: int = option(3, whole(1))
    rho: float = option(0.3, real(above=0))
    gamma: float = option(0.2, real(above=0, below=1, also=(0,)))
    max_samples: int = option(20_000, whole(10))
    max_iter: int = option(100, whole(1))
    tol: float = option(0.01, real(above=0, also=(0,)))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        require_solver(parts["solver"], SelfExpressionProblem, parts["fusion"])
        learned, m = min(n, self.max_samples), len(widths)
        c = _pilot_clusters(learned) if isinstance(self.n_clusters, str) else self.n_clusters
        for name, value, limit in (
            ("n_clusters", c, learned),
            ("n_neighbors", self.n_neighbors or 0, learned - 2),
        ):
            if value > max(limit, 0):
                raise ValueError(
                    f"{name}={value} is too many: learning on {learned} samples allows at most {limit}."
                )
        rank = min(learned, sum(min(width, self.n_latent or max(_LEAST_LATENT, c)) for width in widths))
        if (most_dense := Traits.of(parts["fusion"]).max_dense_samples) is not None:
            rank = n
            if n > most_dense:
                raise ValueError(
                    f"fusion={self.fusion!r} works on n x n graphs, about {48 * m * n * n / 1e9:,.1f} GB for {n:,} "
                    f"samples, and takes at most {most_dense:,}. Use fusion='tensor'."
                )
        require_memory(
            48 * m * learned * rank,
            f"SLESL on {learned:,} samples in {m} views",
            "Lower max_samples or n_latent.",
        )
        require_memory(
            1500 * n, f"SLESL's embedding and affinity for {n:,} samples", "Fit on a subset, then predict."
        )

    def learn(self, data: Data, /) -> State:
        sample = self._sample(data)
        views, present = data.views, data.present[sample]
        if len(sample) < data.n:
            views = [rows.where(np.isin(np.arange(data.n), sample)).cache() for rows in views]
        suggestion: dict[str, Array] = {}
        if isinstance(self.n_clusters, str):
            c = _pilot_clusters(len(sample))
            pilot = self._learner(data, views, present, c).learn(NoPace(), (), 0)
            affinity = consensus_affinity(_embed(pilot, present, c)[1], 10, data.rng)
            counts, gaps = suggest_n_clusters(affinity, data.rng)
            suggestion, c = {"suggested_n_clusters_": counts, "suggestion_gaps_": gaps}, int(counts[0])
        else:
            c = int(self.n_clusters)
        learner, pace = self._learner(data, views, present, c), data.parts["pace"]
        ages = () if isinstance(pace, NoPace) else range(1, self.n_ages + 1)
        last = learner.learn(pace, ages, int(data.rng.integers(2**32)))
        axes, embedding = _embed(last, present, c)
        affinity = consensus_affinity(embedding, learner.n_neighbors, data.rng)
        labels = partition(
            data.parts["partitioner"],
            PartitionProblem(embedding=embedding, affinity=affinity, n_clusters=c, rng=data.rng),
        )
        results = SampleResults(
            labels=labels, embedding=embedding, affinity=affinity, sample_weights=last.weights
        )

        encoders = list(map(Encoder.fit, learner.spaces, last.latents, last.codes, last.weights.T))
        chosen = data.rng.permutation(len(sample))[: max(_ANCHORS, 40 * c)]
        anchors = Anchors.fit(axes, list(map(Encoder.of_fitted, encoders, last.latents)), labels, chosen)
        if len(sample) < data.n:
            results = Extension(
                encoders=encoders,
                anchors=anchors,
                anchor_codes=[codes[chosen] for codes in last.codes],
                anchor_weights=last.weights[chosen],
                n_neighbors=learner.n_neighbors,
                pace=pace,
                age=max(ages, default=None),
            ).extend(data, results, sample, sample[chosen])
        return {
            "encoders": [attrs.asdict(encoder) for encoder in encoders],
            "anchors": attrs.asdict(anchors),
            "n_clusters_": int(labels.max()) + 1,
            "residual_history_": last.solution.residuals,
            "n_iter_": len(last.solution.residuals),
            **{f"{name}_": value for name, value in attrs.asdict(results).items()},
            **suggestion,
        }

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return Encoder(**state["encoders"][view])(block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        anchors = Anchors(**state["anchors"])
        return anchors.vote(*anchors.links(anchors.embed(codes)))

    def _sample(self, data: Data) -> Array:
        """The rows to learn on, ascending."""
        if data.n <= self.max_samples:
            return np.arange(data.n)
        turns = data.rng.random(data.n)
        for has in data.present.T:  # so that a view which few samples have is not missed
            rows = np.flatnonzero(has)
            turns[rows[np.argsort(turns[rows])[: self.max_samples // (10 * len(data.views)) + 2]]] -= 1
        return np.sort(np.argsort(turns)[: self.max_samples])

    def _learner(self, data: Data, views: Sequence[Rows], present: Array, c: int) -> Learner:
        n, n_latent = len(present), self.n_latent or max(_LEAST_LATENT, c)
        spaces = data.map_views(lambda v: LatentSpace.of(views[v], present[:, v], n_latent))
        for name, space in zip(data.names, spaces, strict=True):
            if space.span.size == 0:
                raise ValueError(
                    f"View {name!r} hardly varies among the {n:,} samples that SLESL learns on. "
                    "Leave it out, centre it, or raise max_samples."
                )
        return Learner(
            spaces=spaces,
            present=present,
            n_neighbors=self.n_neighbors or max(min(int(np.clip(n / (1.5 * c), 8, 25)), n - 2), 1),
            rho=self.rho * n / c,
            gamma=self.gamma,
            fusion=data.parts["fusion"],
            solve=partial(
                solve, data.parts["solver"], max_iter=self.max_iter, tol=self.tol, verbose=self.verbose
            ),
        )


def _pilot_clusters(n: int) -> int:
    return min(round(n**0.5), 150)


def _embed(learned: Pass, present: Array, n_clusters: int) -> tuple[Array, Array]:
    """The axes among the joined codes, and the unit rows along them."""
    absent = np.minimum(_ABSENT_WEIGHT, present.mean(axis=0))  # a view that few have can fill in little
    joined = unit_rows(weighted_join(learned.codes, np.where(present, learned.weights, absent)))
    axes = leading_axes(joined, max(_EMBEDDING_WIDTH, 3 * n_clusters))
    axes *= column_signs(joined @ axes)
    return axes, unit_rows(joined @ axes)
