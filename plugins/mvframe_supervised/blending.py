"""Weighing the experts by how they predict left-out samples, anew for each combination of views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from scipy.optimize import nnls

from mvframe.plugin import Array, Resampling, State
from mvframe_supervised.outcomes import Outcome
from mvframe_supervised.scores import Score, added_value, independent_count

_FOLDS = 5  # as in the commands, so that the scores can be compared
_ENOUGH_ROWS = 50  # with all the views of a combination, for those that lack some not to be needed


@attrs.frozen(kw_only=True, eq=False)
class Sums:
    """The sums of products from which a blend follows: for each target, or for all together."""

    square: Array  # targets x experts x experts
    cross: Array
    total: Array
    count: float  # of independent samples

    def blend(self, usable: Array) -> Array:
        """Targets x experts: the non-negative weights with the least squared error."""
        weights, size = np.zeros(self.cross.shape), int(usable.sum())
        for target in range(len(weights)) if size else ():
            # A ridge worth one sample shares the weight among experts that do equally well.
            ridge = (self.total[target] / self.count + 1e-12) * np.eye(size)
            root = np.linalg.cholesky(self.square[target][np.ix_(usable, usable)] + ridge)
            weights[target, usable] = nnls(root.T, np.linalg.solve(root, self.cross[target, usable]))[0]
        return weights

    def explained(self, weights: Array) -> float:
        """The share of the targets' variance that a blend explains."""
        return float(np.sum(weights * self.cross) / max(self.total.sum(), 1e-300))


@attrs.frozen(kw_only=True, eq=False)
class Trial:
    """Training samples, each predicted by experts that were fitted without its group. No model keeps it.

    A pattern says which sources a sample has.
    """

    rows: Array  # their positions among the samples with an outcome
    predictions: Array  # samples x targets x experts
    targets: Array
    present: Array
    needs: Array  # experts x sources
    resampling: Resampling
    is_pooled: bool  # whether all targets share one blend
    folds: list[Array]  # masks of the rows that each holds out
    nested: Sequence[
        Array
    ] = ()  # of few samples: for each fold, the predictions of experts that never saw it

    def rows_for(self, pattern: Array) -> Array:
        """The samples that have all these sources; if those are few, also the samples that have some."""
        n_present = self.present[:, pattern].sum(axis=1)
        complete, partial = n_present == pattern.sum(), n_present > 0
        return complete if complete.sum() >= min(_ENOUGH_ROWS, partial.sum() / 2) else partial

    def count(self, rows: Array) -> float:
        return independent_count(self.targets[rows], self.resampling.groups[rows])

    def sums(self, rows: Array) -> Sums:
        predictions, targets = self.predictions[rows].swapaxes(0, 1), self.targets[rows].T[..., None]
        if self.is_pooled:
            predictions, targets = predictions.reshape(1, -1, len(self.needs)), targets.reshape(1, -1, 1)
        return Sums(
            square=predictions.swapaxes(1, 2) @ predictions,
            cross=(targets.swapaxes(1, 2) @ predictions)[:, 0],
            total=np.sum(targets**2, axis=(1, 2)),
            count=self.count(rows),
        )

    def held_out(self, pattern: Array, rows: Array) -> Array:
        """The scores of some rows, each under a blend that was tuned without its group."""
        scores = np.zeros(self.targets.shape)
        for fold, test in enumerate(self.folds):
            inner = attrs.evolve(self, predictions=self.nested[fold]) if self.nested else self
            weights = inner.sums(rows & ~test).blend(usable(self.needs, pattern))
            scores[test] = blended(inner.predictions[test], weights)
        return scores[rows]

    def worth(self, outcome: Outcome, n_views: int) -> dict[str, Any]:
        """The held-out score of each view, and of the clinical columns."""
        singles = np.eye(self.present.shape[1], dtype=bool)
        common = self.rows_for(every := np.ones(len(singles), bool))

        def score(pattern: Array, rows: Array = common) -> Score:
            """On the same samples for all patterns, where that is possible, so that the scores can be compared."""
            rows = rows & self.rows_for(pattern if pattern.any() else every)
            return outcome.score(self.rows[rows], self.held_out(pattern, rows), self.resampling[rows])

        ranges = {
            "alone": [score(own).with_interval() for own in singles[:n_views]],
            "without": [score(~own).with_interval() for own in singles[:n_views]],
            "with_all": [score(every).with_interval()] * n_views,
        }
        values = {name: [own[0] for own in by_view] for name, by_view in ranges.items()}
        state: dict[str, Any] = {"view_worth": values, "view_worth_intervals": ranges}
        if len(singles) > n_views:
            shared = common & self.rows_for(singles[-1]) & self.rows_for(~singles[-1])
            state["added_value"] = added_value(
                *(score(own, shared) for own in (singles[-1], ~singles[-1], every))
            )
        return state

    def blends(self) -> dict[str, Any]:
        """What `by_pattern` needs: a record for all sources, for each alone, and for all but each."""
        singles, records = np.eye(self.present.shape[1], dtype=bool), []
        for pattern in filter(np.any, np.unique(np.vstack([singles.any(axis=0), singles, ~singles]), axis=0)):
            sums = self.sums(self.rows_for(pattern))
            explained = sums.explained(sums.blend(usable(self.needs, pattern)))
            records.append({"pattern": pattern, "sums": attrs.asdict(sums), "explained": explained})
        return {"needs": self.needs, "blends": records[::-1]}  # that of all sources first


def fold_masks(resampling: Resampling, strata: Array) -> list[Array]:
    folds = resampling.folds(_FOLDS, np.random.default_rng(0), strata)
    return [np.isin(np.arange(len(resampling)), test) for test in folds]


def by_pattern(
    state: State, predictions: Array, present: Array, finish: Callable[[Array, State], Array]
) -> Array:
    """Each sample's ``finish(scores, record)``. A pattern without a record takes that of one that does as well."""
    results, places = [], []
    for pattern, rows in patterns(present):
        wider = [own for own in state["blends"] if own["pattern"][pattern].all()]
        record = min(wider, key=lambda own: own["pattern"].sum())
        weights = (sums := Sums(**record["sums"])).blend(usable(state["needs"], pattern))
        if (record["pattern"] != pattern).any():
            gaps = [abs(own["explained"] - sums.explained(weights)) for own in state["blends"][1:]]
            record = state["blends"][1 + np.argmin(gaps)]
        results.append(finish(blended(predictions[rows], weights), record))
        places.append(np.flatnonzero(rows))
    return np.concatenate(results)[np.argsort(np.concatenate(places))]


def blended(predictions: Array, weights: Array) -> Array:
    return np.einsum("...e,...e->...", predictions, weights)


def usable(needs: Array, pattern: Array) -> Array:
    """The experts that need no other sources than these."""
    return needs[:, ~pattern].sum(axis=1) == 0


def patterns(present: Array) -> list[tuple[Array, Array]]:
    """Each pattern that occurs, and which samples have it."""
    return [(pattern, (present == pattern).all(axis=1)) for pattern in np.unique(present, axis=0)]
