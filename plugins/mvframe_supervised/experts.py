"""Kernel ridge regressions on each view and on all together, each with its leave-one-out predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np
from scipy.optimize import nnls

from mvframe.numerics import parallel_map
from mvframe.plugin import Array, Data, Matrix, Rows, State
from mvframe_supervised.landmarks import Landmarks, draw, landmark_count
from mvframe_supervised.ridge import Ridge

Shape = Literal["cosine", "gaussian", "linear"]

_TRIAL_ROWS = 5000


@attrs.frozen(kw_only=True, eq=False)
class Expert:
    """A kernel on some views. Its predictions are the kernel with the landmarks, times ``coefficients``."""

    views: list[int]
    shape: Shape
    landmarks: Array  # those that have one of the views
    lengths: list[Array]  # theirs, in each view
    bandwidth: float
    coefficients: Array | None = None

    @classmethod
    def on(cls, views: list[int], shape: Shape, codes: Sequence[Array], present: Array) -> Expert:
        """``codes`` and ``present`` are the landmarks' own."""
        own = np.flatnonzero(present[:, views].any(axis=1))
        cosines = [codes[v][np.ix_(own, own)].sum() / max(len(own), 1) ** 2 for v in views]
        bandwidth = max(1 - float(np.mean(cosines)), 1e-3)
        lengths = [codes[v][own, -1] for v in views]
        return cls(views=views, shape=shape, landmarks=own, lengths=lengths, bandwidth=bandwidth)

    def kernel(self, codes: Sequence[Array], present: Array) -> Array:
        """A view that a sample lacks adds nothing, and a sample that lacks all has a row of zeros."""
        values = np.zeros((len(present), len(self.landmarks)))
        for v, lengths in zip(self.views, self.lengths, strict=True):
            cosines = codes[v].take(self.landmarks, axis=1)
            values += cosines * lengths * codes[v][:, -1:] if self.shape == "linear" else cosines
        values /= len(self.views)
        if self.shape == "gaussian":
            values = np.exp((values - 1) / self.bandwidth)
            values[~present[:, self.views].any(axis=1)] = 0
        return values

    def predict(self, codes: Sequence[Array], present: Array) -> Array:
        return self.kernel(codes, present) @ self.coefficients


@attrs.frozen(kw_only=True, eq=False)
class Trial:
    """Training samples, each predicted by experts that were fitted without it."""

    predictions: Array  # samples x targets x experts
    targets: Array
    present: Array
    needs: Array  # experts x views: which each expert needs

    def rows_for(self, pattern: Array) -> Array:
        """The samples that have all these views; if those are few, also the samples that have some."""
        n_present = self.present[:, pattern].sum(axis=1)
        complete, partial = n_present == pattern.sum(), n_present > 0
        return complete if complete.sum() >= min(50, partial.sum() / 2) else partial

    def usable(self, pattern: Array) -> Array:
        """The experts that need no other views than these."""
        return self.needs[:, ~pattern].sum(axis=1) == 0

    def blend(self, pattern: Array, columns: slice = slice(None)) -> Array:
        """The non-negative weights of the experts that best predict some target columns from these views."""
        rows, usable = self.rows_for(pattern), self.usable(pattern)
        weights = np.zeros(len(usable))
        if rows.any():
            targets = self.targets[rows, columns]
            predictions = self.predictions[rows, columns][..., usable].reshape(-1, usable.sum())
            # A ridge worth one sample shares the weight among experts that do equally well.
            ridge = np.sum(targets**2) / len(targets) + 1e-12
            root = np.linalg.cholesky(predictions.T @ predictions + ridge * np.eye(usable.sum()))
            weights[usable] = nnls(root.T, np.linalg.solve(root, predictions.T @ targets.ravel()))[0]
        return weights


@attrs.frozen(kw_only=True, eq=False)
class Committee:
    """The fitted experts and their trial, with the positions of its samples and of the landmarks in the data."""

    by_view: list[Landmarks]
    experts: list[Expert]
    trial: Trial
    landmark_rows: Array
    trial_rows: Array
    trial_codes: list[Array]

    @classmethod
    def fit(
        cls,
        data: Data,
        known: Array,
        targets: Array,
        shapes: tuple[Sequence[Shape], Sequence[Shape]],
        kinds: Array | None,
    ) -> Committee:
        """Learn the centred ``targets`` of the ``known`` samples.

        ``shapes`` lists the kernels for each view, and then those for the joined views. With ``kinds``, the samples'
        classes, all target columns share one ridge.
        """
        rows, present = np.flatnonzero(known), data.present[known]
        groups = present if kinds is None else np.column_stack([present, kinds])
        chosen = draw(groups, landmark_count(len(rows)), data.rng)
        tried = np.sort(data.rng.permutation(len(rows))[:_TRIAL_ROWS])
        by_view = [
            Landmarks.of(data.view(v), x.take(rows[chosen]), present[chosen, v])
            for v, x in enumerate(data.views)
        ]
        own_codes = _codes(by_view, present[chosen], [own.rows for own in by_view])
        experts = _unfitted_experts(*shapes, own_codes, present[chosen])
        moments: Sequence[tuple[Array, Array] | None] = [None] * len(experts)
        if len(chosen) == len(rows):
            trial_codes = own_codes
        else:
            trial_codes = _codes(by_view, present[tried], [x.take(rows[tried]) for x in data.views])
            moments = _moments(experts, by_view, [x.where(known) for x in data.views], present, targets)

        def fit_expert(e: int) -> tuple[Expert, Array]:
            expert = experts[e]
            square = expert.kernel(own_codes, present[chosen])[expert.landmarks]
            ridge = Ridge.of(square, targets[chosen][expert.landmarks], moments[e])
            features = expert.kernel(trial_codes, present[tried]) @ ridge.basis
            coefficients, held_out = ridge.best(features, targets[tried], each_column=kinds is None)
            return attrs.evolve(expert, coefficients=coefficients), held_out

        fitted, held_out = zip(*parallel_map(fit_expert, range(len(experts))), strict=True)
        trial = Trial(
            predictions=np.stack(held_out, axis=-1),
            targets=targets[tried],
            present=present[tried],
            needs=np.array([np.isin(range(len(by_view)), expert.views) for expert in experts]),
        )
        return cls(
            by_view=by_view,
            experts=list(fitted),
            trial=trial,
            landmark_rows=rows[chosen],
            trial_rows=rows[tried],
            trial_codes=trial_codes,
        )

    @property
    def state(self) -> State:
        """What `encode`, `predictions` and `Trial` need."""
        return attrs.asdict(self, filter=attrs.filters.exclude("landmark_rows", "trial_rows", "trial_codes"))


def encode(state: State, view: int, block: Matrix) -> Array:
    return Landmarks(**state["by_view"][view])(block)


def predictions(state: State, codes: Sequence[Array], present: Array) -> Array:
    """What each expert predicts: samples x targets x experts."""
    return np.stack([Expert(**own).predict(codes, present) for own in state["experts"]], axis=-1)


def patterns(present: Array) -> list[tuple[Array, Array]]:
    """Each combination of views that occurs, and which samples have it."""
    return [(pattern, (present == pattern).all(axis=1)) for pattern in np.unique(present, axis=0)]


def _codes(by_view: Sequence[Landmarks], present: Array, blocks: Sequence[Matrix]) -> list[Array]:
    return [own(x) * has[:, None] for own, x, has in zip(by_view, blocks, present.T, strict=True)]


def _unfitted_experts(
    each: Sequence[Shape], joined: Sequence[Shape], codes: Sequence[Array], present: Array
) -> list[Expert]:
    views = list(range(len(codes)))
    singles = [Expert.on([v], shape, codes, present) for v in views if len(views) > 1 for shape in each]
    return singles + [Expert.on(views, shape, codes, present) for shape in joined]


def _moments(
    experts: Sequence[Expert], by_view: Sequence[Landmarks], views: list[Rows], present: Array, targets: Array
) -> list[tuple[Array, Array] | None]:
    """K'K and K'Y for each expert's kernel K, in one pass."""

    def of_block(first: Matrix, has: Array, wanted: Array, *others: Matrix) -> list[tuple[Array, Array]]:
        codes = _codes(by_view, has, [first, *others])
        return [(k.T @ k, k.T @ wanted) for k in (expert.kernel(codes, has) for expert in experts)]

    return list(views[0].map(of_block, present, targets, *views[1:]).sum())
