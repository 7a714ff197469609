"""The KMSA estimator, and the consensus that makes one embedding of its views' own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.numerics import column_signs, parallel_map, top_eigenpairs, unit_rows
from mvframe.plugin import (
    Array,
    Coupling,
    Data,
    Graph,
    KernelFeatures,
    Matrix,
    Reducer,
    Rows,
    State,
    Traits,
    build_graphs,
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
from mvframe_kmsa.moments import (
    LEADING_FEATURES,
    Sample,
    couplings,
    feature_rows,
    gather,
    keeps_variance,
    voices,
    warn_of_noise,
    with_kernels_as_features,
)
from mvframe_kmsa.problem import SubspaceProblem

_DEFAULT_COMPONENTS = 30  # as in the paper
_FILL_RIDGE = 0.1  # of the mean variance; the known views nearly repeat each other


class KMSA(Reducer):
    """Kernelized Multiview Subspace Analysis: one embedding from several views.

    Each view gets a kernel subspace that suits its graph. The subspaces are pulled towards each other, the
    views weigh themselves, and the consensus joins them.

    Parameters
    ----------
    n_components : int, optional
        Columns of the embedding. None takes 30, or as many as the samples and the graph allow.
    graph : str or GraphBuilder, or one per view
        What to keep: "pca", "joint", "lpp", "spp" or "npe"; with labels, "lda", "mfa" or "lfda".
    kernel : str, Kernel or function, or one per view
        "rbf", "linear", "polynomial", "laplacian", "cosine", "chi2" or "sigmoid"; "precomputed" for a view
        that holds similarities; or a function k(a, b), such as scikit-learn's ``rbf_kernel``.
    weighting : str or Weighting
        "earned" turns down each view as far as it is noise, and learns the weights. "power", the paper's, only
        learns them, "uniform" fixes them, and "alignment" drops each view that shares nothing with another.
    fusion : str or Coupling
        What the views must agree on: "embeddings", "coefficients" or "none".
    solver : str or Solver
        "block", or the slower reference "dense".
    landmarks : str
        "drawn" makes them up from the mean and covariance, so that the model holds no sample. "samples" takes
        real ones, which gives the exact kernel up to ``n_landmarks`` samples.
    n_landmarks : int
        The most points with which the kernel compares a sample.
    max_samples : int, optional
        With more samples, learns from this many at random; None learns from all. Graphs that use labels,
        precomputed kernels, and a plugin's graph without ``allows_sampling`` always learn from all.
    kappa : float
        Added to each view's cost; more evens the weights out.
    eta : float
        Negative, as in the paper. The views pull on each other with strength 1 / abs(eta).
    normalize : bool
        Gives each row of the consensus length one, unless it has a single column.
    max_iter : int
        The most sweeps over the views.
    tol : float
        Stops when a sweep lowers the objective by less than this share.

    Attributes
    ----------
    view_weights_ : array
        The learned weights, which sum to one.
    objective_history_ : array
        The objective after each sweep.
    n_iter_ : int
        The number of sweeps.
    """

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True
    described_as: ClassVar[str] = "kernelized multiview subspace analysis (KMSA; Wang et al. 2021)"

    n_components: int | None = option(None, whole(1, also=(None,)))
    graph: Any = slot("graph", "core.pca", per_view=True)
    kernel: Any = slot("kernel", "core.rbf", per_view=True)
    weighting: Any = slot("weighting", "core.earned")
    fusion: Any = slot("fusion", "kmsa.embeddings", fits=lambda part: issubclass(part, Coupling))
    solver: Any = slot(
        "solver", "kmsa.block", fits=lambda part: getattr(part, "solves", None) is SubspaceProblem
    )
    landmarks: str = option("drawn", one_of("drawn", "samples"))
    n_landmarks: int = option(512, whole(2))
    max_samples: int | None = option(50_000, whole(10, also=(None,)))
    kappa: float = option(0.1, real(above=0, also=(0,)))
    eta: float = option(-1.0, real(below=0))
    normalize: bool = option(True, one_of(True, False))
    max_iter: int = option(100, whole(1))
    tol: float = option(1e-4, real(above=0, also=(0,)))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        require_solver(parts["solver"], SubspaceProblem, parts["fusion"])
        n = self._samples_to_learn_from(n, parts)
        q = min(n, self.n_landmarks)
        require_memory(
            8 * (4 * (len(widths) * q) ** 2 + 4 * q * min(n, 4 * q)),
            f"KMSA with {q:,} landmarks in {len(widths)} views",
            "Lower n_landmarks.",
        )
        if not all(Traits.of(graph).streams for graph in parts["graph"]):
            require_memory(
                n * (4 * q + 500 * len(widths)),  # one view's features, and every view's graph
                f"A neighbour graph on {n:,} samples",
                f"Use {mention('graph', 'pca')} or 'lda', which work block by block, lower n_landmarks, "
                "or fit on a subset.",
            )

    def learn(self, data: Data, /) -> State:
        _, data = data.sampled(self._samples_to_learn_from(data.n, data.parts))
        graphs = build_graphs(data.parts["graph"], with_kernels_as_features(data, self.n_landmarks))
        d = self._most_components(data.n, graphs)

        def fit_features(v: int) -> KernelFeatures:
            max_rank = max(LEADING_FEATURES, 4 * d) if keeps_variance(graphs[v]) else None
            kernel, samples = data.parts["kernel"][v], self.landmarks == "samples"
            return KernelFeatures.fit(kernel, data.view(v), self.n_landmarks, max_rank, samples=samples)

        moments = gather(data, parallel_map(fit_features, range(len(graphs))), graphs)
        d = self.n_components or min(d, sum(len(pencil.spectrum) for pencil in moments.pencils))
        reaches = parallel_map(
            lambda v: moments.pencils[v].reach(moments.products[v][v], d), range(len(graphs))
        )
        sample = Sample.draw(data, moments.features)
        problem = SubspaceProblem(
            spectra=[p.spectrum / d if p.constrained else p.spectrum for p in moments.pencils],
            offsets=self.kappa
            + np.array([p.offset(d, w) for p, w in zip(moments.pencils, data.widths, strict=True)]),
            couplings=couplings(moments, data.parts["fusion"], d, reaches),
            n_components=d,
            eta=self.eta,
            support=sample.support(),
            voices=voices(data, sample),
            fusion=data.parts["fusion"],
            weighting=data.parts["weighting"],
        )
        solution = solve(
            data.parts["solver"], problem, max_iter=self.max_iter, tol=self.tol, verbose=self.verbose
        )
        shares = solution.state["shares"]
        warn_of_noise(data, problem.voices, shares)

        maps = []  # from each view's features to its embedding
        for pencil, basis, reach, rows in zip(
            moments.pencils, solution.state["bases"], reaches, sample.features, strict=True
        ):
            matrix = np.pad(pencil.basis @ basis / np.sqrt(reach), ((0, 0), (0, d - basis.shape[1])))
            maps.append(matrix * column_signs(rows @ matrix))
        encoders = [own.then(np.zeros(len(to)), to) for own, to in zip(moments.features, maps, strict=True)]
        products = np.block(
            [[a.T @ moments.products[v][w] @ b for w, b in enumerate(maps)] for v, a in enumerate(maps)]
        )
        consensus = Consensus.fit(feature_rows(data, encoders), products, data.present, shares)
        codes = [rows @ to for rows, to in zip(sample.features, maps, strict=True)]
        signs = column_signs(consensus(codes, sample.present))
        return {
            "encoders": [encoder.state for encoder in encoders],
            "consensus": attrs.asdict(consensus) | {"axes": consensus.axes * signs},
            "normalize": self.normalize and d > 1,  # unit rows would leave one column only its sign
            "view_weights_": shares,
            "objective_history_": solution.objectives,
            "n_iter_": len(solution.residuals),
        }

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return KernelFeatures(**state["encoders"][view])(block)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        embedding = Consensus(**state["consensus"])(codes, present)
        return unit_rows(embedding) if state["normalize"] else embedding

    def _samples_to_learn_from(self, n: int, parts: Mapping[str, Any]) -> int:
        kernels, graphs = ([Traits.of(own) for own in parts[name]] for name in ("kernel", "graph"))
        if any(own.precomputed for own in kernels) or not all(own.allows_sampling for own in graphs):
            return n
        return min(n, self.max_samples or n)

    def _most_components(self, n: int, graphs: Sequence[Graph]) -> int:
        limits = {f"{n} samples allow": n - 1, f"n_landmarks={self.n_landmarks} allows": self.n_landmarks - 1}
        if all(graph.max_components for graph in graphs):
            reason = "the graph (for lda, one fewer than the classes) allows"
            limits[reason] = max(graph.max_components or 0 for graph in graphs)
        reason, limit = min(limits.items(), key=lambda item: item[1])
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(f"n_components={self.n_components} is too many: {reason} at most {limit}.")
        return self.n_components or min(_DEFAULT_COMPONENTS, limit)


@attrs.frozen(kw_only=True, eq=False)
class Consensus:
    """The principal directions of the weighted concatenation of the views' codes."""

    weights: Array  # of each view
    products: Array  # J'J on the training rows, for the weighted concatenation J
    mean: Array
    axes: Array

    @classmethod
    def fit(cls, codes: Sequence[Rows], products: Array, present: Array, shares: Array) -> Consensus:
        """``products`` are those of the concatenated ``codes``, which are read only if some are absent."""
        d = len(products) // len(shares)
        weights = shares * np.sqrt(present.mean(axis=0))
        scatter = products * np.outer(np.repeat(weights, d), np.repeat(weights, d))
        draft = cls(weights=weights, products=scatter, mean=np.zeros(len(scatter)), axes=np.eye(len(scatter)))
        mean = draft.mean
        if not present.all():

            def moments(*inputs: Array) -> tuple[Array, Array]:
                joined = draft.joined(inputs[:-1], inputs[-1])
                return joined.mean(axis=0) * len(joined) / len(present), joined.T @ joined

            mean, squares = codes[0].map(moments, *codes[1:], present).sum()
            scatter = squares - len(present) * np.outer(mean, mean)
        variances, axes = top_eigenpairs(scatter, d)
        return attrs.evolve(draft, mean=mean, axes=axes * (variances > 1e-12 * variances[0]))

    def __call__(self, codes: Sequence[Array], present: Array) -> Array:
        return (self.joined(codes, present) - self.mean) @ self.axes

    def joined(self, codes: Sequence[Array], present: Array) -> Array:
        """The weighted concatenation, with each absent view predicted from the present ones by ridge regression."""
        d = codes[0].shape[1]
        joined = np.hstack(codes) * np.repeat(self.weights, d)
        incomplete = np.flatnonzero(~present.all(axis=1))
        patterns, pattern_of = np.unique(present[incomplete], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows, known = incomplete[pattern_of.ravel() == number], np.repeat(pattern, d)
            among_known = self.products[np.ix_(known, known)]
            ridge = _FILL_RIDGE * among_known.diagonal().mean() or 1.0  # zero if only dropped views are known
            slopes = np.linalg.solve(
                among_known + ridge * np.eye(len(among_known)), self.products[known][:, ~known]
            )
            joined[np.ix_(rows, ~known)] = joined[np.ix_(rows, known)] @ slopes
        return joined
