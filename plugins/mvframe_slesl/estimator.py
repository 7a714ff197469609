"""The SLESL estimator."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np
from sklearn.utils.validation import check_is_fitted

from mvframe.numerics import earned_voices, without_depth
from mvframe.plugin import (
    Array,
    Clusterer,
    Data,
    Matrix,
    Proximal,
    Rows,
    State,
    Traits,
    mention,
    one_of,
    option,
    real,
    require_memory,
    require_solver,
    slot,
    solve,
    whole,
)
from mvframe_slesl.assigning import Anchors, Encoder
from mvframe_slesl.clustering import Clustering
from mvframe_slesl.counting import most_suggested, suggest_n_clusters
from mvframe_slesl.learning import LatentSpace, Learner
from mvframe_slesl.problem import SelfExpressionProblem

_LEAST_LATENT = 60  # twice what is usual for one view of cells
_NESTED = 5  # the default level and its runners-up
_FAINTEST = 0.01  # a voice below this changes no neighbour


class SLESL(Clusterer):
    """Self-paced latent embedding space learning: one clustering from several views.

    Each view's samples express each other in a latent space, a low-rank tensor ties the resulting graphs
    together, and a partitioner cuts their consensus. Views of noise, and rows that disagree with the other views,
    lose weight. This is a reconstruction from the paper's abstract and its Lemma 1.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" builds a tree in which each split has passed a test, and takes the level with the clear splits.
        That is one cluster where there are none. See `cut`.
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
        The last step, from the embedding and its affinity to clusters: "consensus", "spectral", "kmeans" or
        "leiden".
    weighting : {"earned", "uniform"}
        "earned" turns a view down as far as it is noise. "uniform" gives all views the same voice.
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
    confidence_ : array
        From 0 to 1: each sample's share in its own cluster. It does not say whether the clusters are real.
    embedding_ : array
        Unit rows whose cosines are the consensus similarity.
    affinity_ : sparse array
        The consensus graph.
    view_weights_ : array
        Each view's share of the say.
    sample_weights_ : array
        Samples by views. The trust in each row, from 0.1 to 1; 0 where it is absent.
    residual_history_ : array
        The solver's residual after each of the ``n_iter_`` iterations of the last pass.
    n_clusters_ : int
        The number of clusters that was used.
    leaves_, tree_, tree_p_ : arrays
        After "auto": each sample's finest cluster; a row for each level, with each leaf's cluster when there are
        1, 2, ... clusters; and the p-value of each split, from the first to the last.
    suggested_n_clusters_, suggestion_gaps_ : arrays
        After "auto": the default level and then the others, best first, and their weighted eigenvalue gaps.
    nested_labels_ : array
        After "auto": a column of labels for each of the first five of those levels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> kinds = np.arange(90) % 3
    >>> views = [4 * np.eye(3, 8)[kinds] + rng.standard_normal((90, 8)) for _ in range(2)]
    >>> model = SLESL(random_state=0).fit(views)
    >>> model.n_clusters_, np.bincount(model.cut(2)).tolist()
    (3, [60, 30])
    """

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True
    per_sample: ClassVar[tuple[str, ...]] = ("leaves_",)
    described_as: ClassVar[str] = (
        "a reconstruction of self-paced latent embedding space learning (SLESL; Li et al. 2022)"
    )

    n_clusters: int | str = option("auto", whole(1, also=("auto",)))
    n_latent: int | None = option(None, whole(1, also=(None,)))
    n_neighbors: int | None = option(None, whole(1, also=(None,)))
    fusion: Any = slot("fusion", "slesl.tensor", fits=lambda part: issubclass(part, Proximal))
    pace: Any = slot("pace", "slesl.logistic")
    solver: Any = slot(
        "solver", "slesl.admm", fits=lambda part: getattr(part, "solves", None) is SelfExpressionProblem
    )
    partitioner: Any = slot("partitioner", "core.consensus")
    weighting: str = option("earned", one_of("earned", "uniform"))
    n_ages: int = option(3, whole(1))
    rho: float = option(0.3, real(above=0))
    gamma: float = option(0.2, real(above=0, below=1, also=(0,)))
    max_samples: int = option(20_000, whole(10))
    max_iter: int = option(100, whole(1))
    tol: float = option(0.04, real(above=0, also=(0,)))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        require_solver(parts["solver"], SelfExpressionProblem, parts["fusion"])
        learned, m = min(n, self.max_samples), len(widths)
        c = most_suggested(learned) if isinstance(self.n_clusters, str) else self.n_clusters
        for name, value, limit in (
            ("n_clusters", c, learned),
            ("n_neighbors", self.n_neighbors or 0, learned - 2),
        ):
            if value > max(limit, 0):
                raise ValueError(
                    f"{name}={value} is too many: learning on {learned} samples allows at most {limit}."
                )
        rank = min(learned, sum(min(width, self._latent_width(c)) for width in widths))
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
            min(1000 * n, 350 * n + 2**30),
            f"SLESL's embedding and affinity for {n:,} samples",
            "Fit on a subset, then predict.",
        )

    def learn(self, data: Data, /) -> State:
        sample, learned = data.sampled(self.max_samples)
        views = [rows.cache() for rows in learned.views] if learned is not data else data.views
        present = learned.present
        count = 2 if isinstance(self.n_clusters, str) else int(self.n_clusters)
        spaces = self._spaces(data, views, present, count)
        voices = _voices(data, views, present) if self.weighting == "earned" else np.ones(len(views))
        heard, tested_scores = np.flatnonzero(voices), None
        if self.n_clusters == "auto":
            ranked, gaps = suggest_n_clusters(spaces, present * voices, data.rng)
            count = int(ranked[0])
            if self._latent_width(count) > spaces[0].n_latent:
                spaces = self._spaces(data, views, present, count)
            tested_scores = [
                without_depth(spaces[v].scores, spaces[v].span, spaces[v].centre, views[v])
                for v in heard.tolist()
            ]

        learner = self._learner(data, [spaces[v] for v in heard], present[:, heard], voices[heard], count)
        clustering = Clustering(
            learner=learner, n_clusters=count, n_ages=self.n_ages, tested_scores=tested_scores
        )
        state = clustering.state(_with_views(data, heard), sample)
        suggestion = _suggestion(state, dict(zip(ranked, gaps, strict=True))) if "tree_" in state else {}

        encoders, weights = iter(state["encoders"]), state["sample_weights_"]
        if len(heard) < len(voices):
            weights = data.present.astype(float)
            weights[:, heard] = state["sample_weights_"]
        return {
            **state,
            **suggestion,
            "heard": heard,
            "encoders": [
                attrs.asdict(next(encoders) if voice else Encoder.of(space, np.eye(space.span.shape[1])))
                for voice, space in zip(voices, spaces, strict=True)
            ],
            "sample_weights_": weights,
            "view_weights_": voices / voices.sum(),
        }

    def cut(self, n_clusters: int) -> Array:
        """Return the fitted samples' clusters at another level of the tree, without a new fit."""
        check_is_fitted(self)
        if not hasattr(self, "leaves_"):
            raise ValueError(f"This model has no tree. Fit it with {mention('n_clusters', 'auto')}.")
        if n_clusters not in range(1, len(self.tree_) + 1):
            raise ValueError(
                f"The tree has levels with 1 to {len(self.tree_)} clusters, not {n_clusters!r}: no further split "
                f"passed its test. For more all the same, fit with {mention('n_clusters')}."
            )
        return self.tree_[int(n_clusters) - 1][self.leaves_]

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return Encoder(**state["encoders"][view])(block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return self.memberships(state, codes, present).argmax(axis=1)

    def memberships(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        anchors, heard = Anchors(**state["anchors"]), state.get("heard", range(len(codes)))
        return anchors.vote(*anchors.links(anchors.embed([codes[v] for v in heard])))

    def _latent_width(self, n_clusters: int) -> int:
        return self.n_latent or max(_LEAST_LATENT, n_clusters)

    def _spaces(
        self, data: Data, views: Sequence[Rows], present: Array, n_clusters: int
    ) -> list[LatentSpace]:
        width = self._latent_width(n_clusters)
        spaces = data.map_views(lambda v: LatentSpace.of(views[v], present[:, v], width))
        for name, space in zip(data.names, spaces, strict=True):
            if space.span.size == 0:
                raise ValueError(
                    f"View {name!r} hardly varies among the {len(present):,} samples that SLESL learns on. "
                    "Leave it out, centre it, or raise max_samples."
                )
        return spaces

    def _learner(
        self, data: Data, spaces: Sequence[LatentSpace], present: Array, voices: Array, n_clusters: int
    ) -> Learner:
        n = len(present)
        return Learner(
            spaces=spaces,
            present=present,
            voices=voices,
            n_neighbors=self.n_neighbors or max(min(int(np.clip(n / (1.5 * n_clusters), 8, 25)), n - 2), 1),
            rho=self.rho * n / n_clusters,
            gamma=self.gamma,
            fusion=data.parts["fusion"],
            solve=partial(
                solve, data.parts["solver"], max_iter=self.max_iter, tol=self.tol, verbose=self.verbose
            ),
        )


def _voices(data: Data, views: Sequence[Rows], present: Array) -> Array:
    voices = earned_voices(views, present)
    for view in np.flatnonzero(voices < _FAINTEST).tolist():
        data.warn(
            f"View {data.names[view]!r} looks like noise: its columns agree neither with each other nor with another "
            f"view, so it has no say in the clusters. {mention('weighting', 'uniform')} gives it one."
        )
    voices[voices < _FAINTEST] = 0
    # A sample that has no other view must still be placed.
    voices[present[~present[:, voices > 0].any(axis=1)].any(axis=0)] = _FAINTEST
    return voices


def _with_views(data: Data, positions: Array) -> Data:
    return attrs.evolve(
        data,
        views=[data.views[v] for v in positions],
        names=[data.names[v] for v in positions],
        widths=[data.widths[v] for v in positions],
        present=data.present[:, positions],
    )


def _suggestion(state: State, gaps: Mapping[int, float]) -> State:
    """The tree's levels, with the default first and then by their gaps."""
    taken = state["n_clusters_"]
    others = set(range(2, len(state["tree_"]) + 1)) - {taken}
    counts = np.array([taken, *sorted(others, key=lambda count: (-gaps.get(count, 0), count))])
    return {
        "suggested_n_clusters_": counts,
        "suggestion_gaps_": np.array([gaps.get(count, 0.0) for count in counts]),
        "nested_labels_": state["tree_"][counts[:_NESTED] - 1].T[state["leaves_"]],
    }
