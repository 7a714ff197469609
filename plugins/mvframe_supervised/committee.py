"""Ridge regressions, straight and curved, on each view and on all together: the experts.

A source is a view or, last, the clinical columns. Its codes are a row's relative length and then its coordinates.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from tqdm import tqdm

from mvframe.numerics import parallel_map, sample_rows
from mvframe.plugin import Array, Data, Matrix, State
from mvframe_supervised.blending import Trial, fold_masks
from mvframe_supervised.covariates import removed_columns
from mvframe_supervised.ridge import Cases, Ridge, nested_predictions
from mvframe_supervised.scores import independent_count
from mvframe_supervised.spaces import Space, Sphere, curvature, drawn_landmarks, whitening

_TRIAL_ROWS = 5000  # give an accuracy to about a point; further rows only improve the weights
_GROUP_ROWS = 300  # in the trial: leaving a group out costs the cube of its size
_SMALL = 600  # samples, up to which the fit is quick whatever is done
_FEW = 80  # independent samples, up to which tuning on some left-out ones flatters the others
_UNSHRUNK = 100  # the scale of the clinical columns beside the views, so that the ridge spares them


@attrs.frozen(kw_only=True, eq=False)
class Expert:
    """The features of one regression: the first ``widths`` coordinates of some sources, and a kernel's features."""

    sources: list[int]
    widths: list[int]
    scales: list[float]
    keeps_lengths: bool = False  # regress on the rows themselves, and not on their directions
    kernel: dict[str, Any] | None = None
    whitening: Array | None = None

    def cases(
        self, codes: Sequence[Array], present: Array, fixed: Array, targets: Array, n_views: int
    ) -> Cases:
        """Those of the rows that have one of its sources. Nothing was taken out of the clinical columns."""
        columns = [
            codes[v][:, 1 : 1 + width] * (scale * codes[v][:, :1] if self.keeps_lengths else scale)
            for v, width, scale in zip(self.sources, self.widths, self.scales, strict=True)
        ]
        if self.kernel:
            columns.append(_kernel(codes, self.sources, **self.kernel) @ self.whitening)
        fixed = fixed[:, :1] if n_views in self.sources else fixed
        cases = Cases(np.hstack(columns), fixed, targets.astype(codes[0].dtype))
        return cases[np.asarray(present[:, self.sources].any(axis=1))]


@attrs.frozen(kw_only=True, eq=False)
class Committee:
    """Fitted experts. The ``codes`` are those of the trial's samples."""

    spaces: list[Space]
    experts: list[Expert]
    fits: list[tuple[Array, Array]]  # each expert's weights, and its result for the mean sample
    trial: Trial
    codes: list[Array]

    @classmethod
    def fit(
        cls,
        model: Any,
        data: Data,
        known: Array,
        targets: Array,
        strata: Array | None,
        clinical: Array | None,
    ) -> Committee:
        """Learn the centred ``targets`` of the ``known`` samples. With ``strata``, the trial can be scored.

        The targets of a classifier share one strength and one blend. ``clinical`` is NaN where a sample lacks it.
        """
        resampling, present, n_views = data.resampling[known], data.present[known], len(data.views)
        fixed = removed_columns(data, model.batch, model.adjust)[known]
        is_pooled = data.class_names is not None
        views, rows = [x.where(known) for x in data.views], _trial_rows(resampling.groups, data.rng)
        spheres = [Sphere.around(data.view(v)) for v in range(n_views)]
        facts = [] if clinical is None else [np.nan_to_num(clinical[known])]
        if clinical is not None:
            present = np.column_stack([present, ~np.isnan(clinical[known, 0])])
            spheres.append(Sphere.of(np.zeros(clinical.shape[1]), clinical.shape[1]))
        blocks = [x.take(rows) for x in views] + [x[rows] for x in facts]
        # A fit costs the samples times the square of its features.
        most = int(np.clip((1e11 / len(present)) ** 0.5, 512, 2000))
        dtype = np.float64 if len(present) <= _SMALL else np.float32
        order = np.arange(len(rows)) if len(rows) <= most else data.rng.permutation(len(rows))

        def space_of(v: int) -> Space:
            own = order[present[rows[order], v]]
            return Space.of(spheres[v], blocks[v][own if len(own) else [0]].astype(dtype, copy=False), most)

        def moments_of(
            has: Array, own_fixed: Array, wanted: Array, *blocks: Matrix
        ) -> list[tuple[Array, Array]]:
            codes = _codes(spaces, has, blocks)
            return [own.cases(codes, has, own_fixed, wanted, n_views).moments() for own in experts]

        def fit_expert(e: int) -> tuple[tuple[Array, Array], Array]:
            cases = experts[e].cases(codes, present[rows], fixed[rows], targets[rows], n_views)
            groups = resampling.groups[rows][used := present[rows][:, experts[e].sources].any(axis=1)]
            final = Ridge.of_moments(moments[e], cases) if moments else Ridge.of(cases)
            # A group can be left out only of a fit in which all its rows are at hand.
            tried = Ridge.of(cases) if moments and resampling.is_grouped else final
            strengths, left_out = tried.tuned(cases, groups, is_pooled)
            nested = [nested_predictions(cases, test[used], groups, is_pooled) for test in folds if is_few]
            predictions = np.zeros((1 + len(nested), len(rows), targets.shape[1]))
            predictions[:, used] = [left_out, *nested]
            progress.update()
            return (weights := final.weights(strengths), final.centre @ weights), predictions

        with tqdm(
            unit=" experts", leave=False, delay=2 * (len(rows) < most), disable=not model.verbose
        ) as progress:
            spaces = parallel_map(space_of, range(len(blocks)))
            codes = _codes(spaces, present[rows], blocks)
            experts = _experts(
                spaces, codes, present[rows], n_views, most, is_pooled, data.rng.integers(2**32)
            )
            progress.total, moments = len(experts), None
            if len(rows) < len(present):
                masks = views[0].map(lambda _, has: has, present)
                moments = masks.map(moments_of, fixed, targets, *views, *facts).sum()
            folds = [] if strata is None else fold_masks(resampling[rows], strata[rows])
            is_few = independent_count(targets[rows], resampling.groups[rows]) <= _FEW
            fits, predictions = zip(*parallel_map(fit_expert, range(len(experts))), strict=True)
        left_out, *nested = np.stack(predictions, axis=-1)
        trial = Trial(
            rows=rows,
            predictions=left_out,
            nested=nested,
            folds=folds,
            targets=targets[rows],
            present=present[rows],
            needs=np.array([np.isin(range(len(spaces)), expert.sources) for expert in experts]),
            resampling=resampling[rows],
            is_pooled=is_pooled,
        )
        return cls(spaces=spaces, experts=experts, fits=list(fits), trial=trial, codes=codes)

    def state(self, last_columns: Sequence[Array] = ()) -> dict[str, Any]:
        """What `encode` and `predictions` need.

        After the leading coordinates, a new sample's codes hold only its share of each expert's predictions, and
        its coordinates times ``last_columns``.
        """
        columns, records = [[np.eye(space.n_leading)] for space in self.spaces], []
        for expert, (weights, offset) in zip(self.experts, self.fits, strict=True):
            *straight, curved = np.split(weights, np.cumsum(expert.widths))
            starts = [1 + sum(own.shape[1] for own in columns[v]) for v in expert.sources]
            for v, scale, own in zip(expert.sources, expert.scales, straight, strict=True):
                columns[v].append(scale * own)
            record = {name: getattr(expert, name) for name in ("sources", "keeps_lengths", "kernel")}
            coefficients = expert.kernel and expert.whitening @ curved
            records.append(record | {"starts": starts, "offset": offset, "coefficients": coefficients})
        for source, last in enumerate(last_columns):
            columns[source].append(last)
        axes = [space.axes(own) for space, own in zip(self.spaces, columns, strict=True)]
        spheres = [attrs.asdict(space.sphere) for space in self.spaces]
        return {"spheres": spheres, "axes": axes, "experts": records} | self.trial.blends()


def encode(state: State, source: int, block: Matrix) -> Array:
    sphere = Sphere(**state["spheres"][source])
    return sphere.with_lengths(block, sphere.project(block, state["axes"][source]))


def predictions(state: State, codes: Sequence[Array]) -> Array:
    """What each expert predicts: samples x targets x experts."""
    found = []
    for expert in state["experts"]:
        total, width = -expert["offset"], len(expert["offset"])
        for v, start in zip(expert["sources"], expert["starts"], strict=True):
            total = total + codes[v][:, start : start + width] * (
                codes[v][:, :1] if expert["keeps_lengths"] else 1
            )
        if expert["kernel"]:
            total += _kernel(codes, expert["sources"], **expert["kernel"]) @ expert["coefficients"]
        found.append(total)
    return np.stack(found, axis=-1)


def _kernel(
    codes: Sequence[Array], sources: list[int], leading: list[int], landmarks: Array, bandwidth: float
) -> Array:
    return curvature(_points(codes, sources, leading) @ landmarks.T, bandwidth)


def _points(codes: Sequence[Array], sources: list[int], leading: list[int]) -> Array:
    columns = [codes[v][:, 1 : 1 + width] for v, width in zip(sources, leading, strict=True)]
    return np.hstack(columns) / len(sources) ** 0.5


def _codes(spaces: Sequence[Space], present: Array, blocks: Sequence[Matrix]) -> list[Array]:
    return parallel_map(lambda v: spaces[v].codes(blocks[v]) * present[:, [v]], range(len(spaces)))


def _trial_rows(groups: Array, rng: np.random.Generator) -> Array:
    order = np.lexsort((rng.random(len(groups)), groups))
    place = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return sample_rows(place[np.argsort(order)] < _GROUP_ROWS, _TRIAL_ROWS, rng)


def _experts(
    spaces: list[Space],
    codes: list[Array],
    present: Array,
    n_views: int,
    most: int,
    of_classes: bool,
    seed: Any,
) -> list[Expert]:
    """The dearest first, so that threads end together."""
    n, ranks = len(present), [len(space.variances) for space in spaces]
    # Narrow views cost little, which leaves time for more landmarks.
    n_landmarks = min(max(2 * n, 200), most, int(np.clip(2000 - sum(ranks), 800, 1600)))

    def straight(sources: list[int]) -> Expert:
        variances = np.sort(np.concatenate([spaces[v].variances for v in sources]))
        least, scale = variances[-most] if min(n, len(variances)) > most else 0, len(sources) ** -0.5
        return Expert(
            sources=sources,
            widths=[max(int(np.sum(spaces[v].variances >= least)), spaces[v].n_leading) for v in sources],
            scales=[_UNSHRUNK if v == n_views else scale for v in sources],
            keeps_lengths=not of_classes or n_views in sources,
        )

    def curved(sources: list[int]) -> Expert:
        leading = [spaces[v].n_leading for v in sources]
        points = _points(codes, sources, leading)[present[:, sources].any(axis=1)]
        bandwidth = max(1 - float(np.sum(points.mean(axis=0) ** 2)), 0.05)
        count = n_landmarks if len(sources) >= n_views else min(n_landmarks, max(n_landmarks // 2, 400))
        # A few dimensions are soon filled.
        landmarks = drawn_landmarks(points, min(count, 50 * sum(leading)), np.random.default_rng(seed))
        return Expert(
            sources=sources,
            # The leading axes flatter the few samples that they came from, unless the other axes are there too.
            widths=[ranks[v] for v in sources] if n <= _SMALL else leading,
            scales=[len(sources) ** -0.5] * len(sources),
            kernel={"leading": leading, "landmarks": landmarks.astype(points.dtype), "bandwidth": bandwidth},
            whitening=whitening(curvature(landmarks @ landmarks.T, bandwidth)).astype(points.dtype),
        )

    usable = [v for v in range(len(spaces)) if present[:, v].sum() > 1]
    # By a property of their own, so that the landmarks do not depend on the order of the views.
    views = sorted((v for v in usable if v < n_views), key=lambda v: spaces[v].variances[0])
    if not views:
        raise ValueError("Learning needs a view that two samples with an outcome have.")
    groups = [views] * (len(views) > 1) + [[v] for v in usable]
    with_clinical = [straight([*views, n_views])] if n_views in usable else []
    return [*with_clinical, *(kind(sources) for sources in groups for kind in (straight, curved))]
