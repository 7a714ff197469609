"""Ridge regressions, straight and curved, on each view and on all together: the experts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from scipy.stats import ortho_group
from tqdm import tqdm

from mvframe.numerics import parallel_map, sample_rows
from mvframe.plugin import Array, Data, Matrix, State
from mvframe_supervised.blending import Trial, fold_masks
from mvframe_supervised.ridge import Cases, Ridge, moments_of, nested_predictions
from mvframe_supervised.scores import independent_count
from mvframe_supervised.spaces import Space, Sphere, curvature, drawn_landmarks, whitening

_TRIAL_ROWS = 5000  # give an accuracy to about a point; further rows only improve the weights
_GROUP_ROWS = 300  # in the trial: leaving a group out costs the cube of its size
_SMALL = 600  # samples, up to which the fit is quick whatever is done
_FEW = 80  # independent samples, up to which tuning on some left-out ones flatters the rest by over 3 points
_UNSHRUNK = 100  # the scale of the clinical columns beside the views, so that the ridge spares them


@attrs.frozen(kw_only=True, eq=False)
class Expert:
    """The features of one regression: leading coordinates of some sources and, if curved, a kernel's features."""

    sources: list[int]
    widths: list[int]  # how many coordinates of each
    scales: list[float]
    keeps_lengths: bool = False  # regress on the rows themselves, and not on their directions
    landmarks: Array | None = None
    leading: list[int] = attrs.Factory(list)  # how many coordinates of each source the landmarks have
    bandwidth: float = 1.0
    whitening: Array | None = None

    def features(self, coordinates: Sequence[Array], lengths: Sequence[Array]) -> Array:
        columns = [
            coordinates[v][:, :width] * (scale * lengths[v] if self.keeps_lengths else scale)
            for v, width, scale in zip(self.sources, self.widths, self.scales, strict=True)
        ]
        if self.landmarks is not None:
            cosines = _points(coordinates, self.sources, self.leading) @ self.landmarks.T
            columns.append(curvature(cosines, self.bandwidth) @ self.whitening)
        return np.hstack(columns)


@attrs.frozen(kw_only=True, eq=False)
class Committee:
    """Fitted experts. The sources are the views and then, if there are any, the clinical columns.

    ``rows`` are the trial's samples, as positions among those with an outcome, and ``coordinates`` are theirs.
    """

    spaces: list[Space]
    experts: list[Expert]
    fits: list[tuple[Array, Array]]  # each expert's weights, and its result for the mean sample
    trial: Trial
    rows: Array
    coordinates: list[Array]

    @classmethod
    def fit(
        cls,
        data: Data,
        known: Array,
        targets: Array,
        *,
        fixed: Array,
        clinical: Array | None = None,
        of_classes: bool = False,
        strata: Array | None = None,
        verbose: bool = False,
    ) -> Committee:
        """Learn the centred ``targets`` of the ``known`` samples.

        ``fixed`` holds the columns whose effect the preparation has taken out of the views, and ``clinical`` is NaN
        for a sample that lacks it. Targets ``of_classes`` share one strength and one blend. With ``strata``,
        the trial gets folds in which it can be scored.
        """
        resampling, present, fixed = data.resampling[known], data.present[known], fixed[known]
        rows = _trial_rows(resampling.groups, data.rng)
        views, spheres = (
            [x.where(known) for x in data.views],
            [Sphere.around(data.view(v)) for v in range(len(data.views))],
        )
        extra = [] if clinical is None else [np.nan_to_num(clinical[known])]
        if clinical is not None:
            present = np.column_stack([present, ~np.isnan(clinical[known]).any(axis=1)])
            spheres.append(Sphere.of(np.zeros(clinical.shape[1]), clinical.shape[1]))
        dtype = np.float64 if len(present) <= _SMALL else np.float32
        most = int(
            np.clip((1e11 / len(present)) ** 0.5, 512, 2000)
        )  # a fit costs samples times features squared
        blocks = [x.take(rows) for x in views] + [x[rows] for x in extra]
        order = np.arange(len(rows)) if len(rows) <= most else data.rng.permutation(len(rows))

        def space_of(v: int) -> Space:
            own = order[present[rows[order], v]]
            return Space.of(spheres[v], blocks[v][own if len(own) else [0]].astype(dtype, copy=False), most)

        spaces = parallel_map(space_of, range(len(blocks)))
        coordinates, lengths = _coordinates(spaces, present[rows], blocks)
        experts = _experts(spaces, coordinates, present[rows], len(views), most, of_classes, data.rng)

        def learns_from(expert: Expert, has: Array, own_fixed: Array) -> tuple[Array, Array]:
            """Its rows, and its fixed columns. Nothing was taken out of the clinical columns."""
            used = has[:, expert.sources].any(axis=1)
            return used, own_fixed[used, :1] if len(views) in expert.sources else own_fixed[used]

        def moments_of_block(
            first: Matrix, has: Array, own_fixed: Array, wanted: Array, *others: Matrix
        ) -> Any:
            located = _coordinates(spaces, has, [first, *others])
            chosen = [learns_from(expert, has, own_fixed) for expert in experts]
            return [
                moments_of(expert.features(*located)[used], columns, wanted[used])
                for expert, (used, columns) in zip(experts, chosen, strict=True)
            ]

        is_whole = len(rows) == len(present)
        moments = (
            None
            if is_whole
            else views[0].map(moments_of_block, present, fixed, targets, *views[1:], *extra).sum()
        )

        folds = [] if strata is None else fold_masks(resampling[rows], strata[rows])
        is_nested = independent_count(targets[rows], resampling.groups[rows]) <= _FEW

        def fit_expert(e: int) -> tuple[tuple[Array, Array], Array]:
            used, columns = learns_from(experts[e], present[rows], fixed[rows])
            own = Cases(
                features=experts[e].features(coordinates, lengths)[used],
                fixed=columns,
                targets=targets[rows[used]].astype(dtype),
                groups=resampling.groups[rows[used]],
                is_pooled=of_classes,
            )
            final = moments and Ridge.of_moments(*moments[e], columns.shape[1], own.features.dtype)
            # A group can be left out only of a fit in which all its rows are at hand.
            tried = final if final and not resampling.is_grouped else Ridge.of(own)
            strengths, left_out = tried.tuned(own)
            nested = [nested_predictions(own, test[used]) for test in folds if is_nested]
            predictions = np.zeros((1 + len(nested), len(rows), targets.shape[1]))
            predictions[:, used] = [left_out, *nested]
            weights = (final or tried).weights(strengths)
            progress.update()
            return (weights, (final or tried).centre @ weights), predictions

        with tqdm(total=len(experts), unit=" experts", leave=False, delay=2, disable=not verbose) as progress:
            fits, predictions = zip(*parallel_map(fit_expert, range(len(experts))), strict=True)
        stacked = np.stack(predictions, axis=-1)
        trial = Trial(
            predictions=stacked[0],
            nested=stacked[1:] if is_nested else None,
            folds=folds,
            targets=targets[rows],
            present=present[rows],
            needs=np.array([np.isin(range(len(spaces)), expert.sources) for expert in experts]),
            resampling=resampling[rows],
            is_pooled=of_classes,
        )
        return cls(
            spaces=spaces, experts=experts, fits=list(fits), trial=trial, rows=rows, coordinates=coordinates
        )

    def state(self, last_columns: Sequence[Array] = ()) -> State:
        """What `encode` and `predictions` need.

        A source's codes are its relative length, its leading coordinates, its share of each expert's predictions,
        and its coordinates times ``last_columns``.
        """
        # The leading axes are stored turned, since one of them may be an outlying sample and little else.
        turns = [_rotation(space.n_leading) for space in self.spaces]
        columns, records = [[turn] for turn in turns], []
        for expert, (weights, offset) in zip(self.experts, self.fits, strict=True):
            *straight, curved = np.split(weights, np.cumsum(expert.widths))
            starts = [1 + sum(own.shape[1] for own in columns[v]) for v in expert.sources]
            for v, scale, own in zip(expert.sources, expert.scales, straight, strict=True):
                columns[v].append(scale * own)
            record = {"sources": expert.sources, "starts": starts, "keeps_lengths": expert.keeps_lengths}
            if expert.landmarks is not None:
                cuts = np.cumsum(expert.leading)[:-1]
                parts = zip(expert.sources, np.split(expert.landmarks, cuts, axis=1), strict=True)
                record["landmarks"] = [(own @ turns[v]).astype(weights.dtype) for v, own in parts]
                record |= {"bandwidth": expert.bandwidth, "coefficients": expert.whitening @ curved}
            records.append(record | {"offset": offset})
        for own, last in zip(columns, last_columns, strict=False):
            own.append(last)
        sources = [
            {"sphere": attrs.asdict(space.sphere), "axes": space.axes(own)}
            for space, own in zip(self.spaces, columns, strict=True)
        ]
        return {"sources": sources, "experts": records, "needs": self.trial.needs}


def encode(state: State, source: int, block: Matrix) -> Array:
    sphere = Sphere(**state["sources"][source]["sphere"])
    projected = sphere.project(block, state["sources"][source]["axes"])
    return np.column_stack([sphere.lengths(block) / sphere.usual_length, projected])


def predictions(state: State, codes: Sequence[Array]) -> Array:
    """What each expert predicts: samples x targets x experts."""
    return np.stack([_prediction(codes, **record) for record in state["experts"]], axis=-1)


def _prediction(
    codes: Sequence[Array],
    sources: list[int],
    starts: list[int],
    keeps_lengths: bool,
    offset: Array,
    **curved: Any,
) -> Array:
    total = -offset
    for v, start in zip(sources, starts, strict=True):
        total = total + codes[v][:, start : start + len(offset)] * (codes[v][:, :1] if keeps_lengths else 1)
    if not curved:
        return total
    by_source = zip(sources, curved["landmarks"], strict=True)
    cosines = sum(codes[v][:, 1 : 1 + own.shape[1]] @ own.T for v, own in by_source) / len(sources) ** 0.5
    return total + curvature(cosines, curved["bandwidth"]) @ curved["coefficients"]


def _trial_rows(groups: Array, rng: np.random.Generator) -> Array:
    order = np.lexsort((rng.random(len(groups)), groups))
    place = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return sample_rows(place[np.argsort(order)] < _GROUP_ROWS, _TRIAL_ROWS, rng)


def _coordinates(
    spaces: Sequence[Space], present: Array, blocks: Sequence[Matrix]
) -> tuple[list[Array], list[Array]]:
    """Each source's coordinates, which are zero where it is absent, and its rows' relative lengths."""
    located = parallel_map(lambda v: spaces[v].locate(blocks[v]), range(len(spaces)))
    return [own * has[:, None] for (own, _), has in zip(located, present.T, strict=True)], [
        own for _, own in located
    ]


def _points(coordinates: Sequence[Array], sources: Sequence[int], widths: Sequence[int]) -> Array:
    leading = [coordinates[v][:, :width] for v, width in zip(sources, widths, strict=True)]
    return np.hstack(leading) / len(sources) ** 0.5


def _experts(
    spaces: Sequence[Space],
    coordinates: Sequence[Array],
    present: Array,
    n_views: int,
    most: int,
    of_classes: bool,
    rng: np.random.Generator,
) -> list[Expert]:
    """The dearest first, so that threads end together."""
    n, seed, ranks = len(present), rng.integers(2**32), [len(space.variances) for space in spaces]
    # Narrow views cost little, which leaves time for more landmarks.
    n_landmarks = min(max(2 * n, 200), most, int(np.clip(2000 - sum(ranks), 800, 1600)))

    def straight(sources: list[int]) -> Expert:
        variances = np.sort(np.concatenate([spaces[v].variances for v in sources]))
        least = variances[-most] if min(n, len(variances)) > most else 0
        return Expert(
            sources=sources,
            widths=[max(int(np.sum(spaces[v].variances >= least)), 1) for v in sources],
            scales=[
                _UNSHRUNK if v == n_views and len(sources) > 1 else len(sources) ** -0.5 for v in sources
            ],
            keeps_lengths=not of_classes or n_views in sources,
        )

    def curved(sources: list[int]) -> Expert:
        leading = [spaces[v].n_leading for v in sources]
        points = _points(coordinates, sources, leading)[present[:, sources].any(axis=1)]
        bandwidth = max(1 - float(np.sum(points.mean(axis=0) ** 2)), 0.05)
        count = n_landmarks if len(sources) >= n_views else min(n_landmarks, max(n_landmarks // 2, 400))
        landmarks = drawn_landmarks(points, count, np.random.default_rng(seed))
        return Expert(
            sources=sources,
            # The leading axes flatter the few samples that they came from, unless the other axes are there too.
            widths=[ranks[v] for v in sources] if n <= _SMALL else leading,
            scales=[len(sources) ** -0.5] * len(sources),
            landmarks=landmarks.astype(points.dtype),
            leading=leading,
            bandwidth=bandwidth,
            whitening=whitening(curvature(landmarks @ landmarks.T, bandwidth)).astype(points.dtype),
        )

    usable = [v for v in range(len(spaces)) if present[:, v].sum() > 1]
    # By a property of their own, so that the landmarks do not depend on the order of the views.
    views = sorted((v for v in usable if v < n_views), key=lambda v: spaces[v].variances[0])
    groups = [views] * (len(views) > 1) + [[v] for v in usable]
    with_clinical = [straight([*views, n_views])] if n_views in usable and views else []
    return [*with_clinical, *(kind(sources) for sources in groups for kind in (straight, curved))]


def _rotation(size: int) -> Array:
    return ortho_group.rvs(size, random_state=0) if size > 1 else np.eye(size)
