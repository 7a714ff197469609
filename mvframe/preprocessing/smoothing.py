"""Mixing each sample's rows with those of the samples that it is linked to.

With P the row-normalised network and F a view, Z <- (1 - strength) F + strength P Z, several times. This is the
filter of personalised PageRank. A network's say grows with how alike its linked samples are, and is full only
if that likeness is high or reaches far: the strongest smoothing wipes out a pattern as fine as the neighbourhoods.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense, reciprocal, require_memory, scale_rows, spans
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map
from mvframe.preprocessing.subspace import Subspace

_AXES = 50  # beyond these, what a row shares with its neighbours is lost in noise
_JUDGED_AXES = 10  # a pattern that is worth following shows among these
_STEPS = 8  # at the full strength a further step adds a few percent
_MOST_STRENGTH = 0.8  # as usual for PageRank
_HARMLESS_WEIGHT = 0.6  # it leaves a sample over half of its own row, which layers of any width survive
_FINE_TO_BROAD = 0.82, 0.89  # the reach of layers up to about three samples thick, and from about six
_THIN_TO_THICK = 0.32, 0.4  # the typical correlation across links, which layers one sample thick stay below
_FULL_LIKENESS = 0.3  # the correlation across links from which a network has its full say
_CHANCE = 4  # standard errors
_PANEL_COLUMNS = 16  # so that a panel stays in the cache
_BYTES_PER_LINK = 48  # with the copies that make it undirected


@attrs.frozen(kw_only=True, eq=False)
class Smoothing:
    """It keeps no network: new samples are mixed along the links that come with them."""

    weights: dict[str, float]  # each network's say, from 0 to 1
    subspaces: list[Subspace]
    gains: list[Array]  # for each view and axis, the share of a score that smoothing leaves on average

    @classmethod
    def fit(cls, views: Sequence[Rows], present: Array, links: Mapping[str, Matrix]) -> Smoothing:
        needed = 12 * _AXES * present.size + _BYTES_PER_LINK * sum(own.nnz for own in links.values())
        require_memory(needed, f"Following the links of {len(present):,} samples", "Fit on a subset.")
        subspaces = [Subspace.fit(rows, has, _AXES) for rows, has in zip(views, present.T, strict=True)]
        scores = list(map(_scores, subspaces, views, present.T))
        blank = cls(
            weights={name: _weight(_undirected(own), scores) for name, own in links.items()},
            subspaces=subspaces,
            gains=[np.ones(own.shape[1]) for own in scores],
        )
        if not blank.strength:
            return attrs.evolve(blank, subspaces=[], gains=[])
        step, gains = blank._step(links, len(present)), []
        for own, has in zip(scores, present.T, strict=True):
            smooth, linked = _smoothed(own, has, step, blank.strength)
            kept, total = (np.einsum("ij,ij,i->j", own, other, linked) for other in (smooth, own))
            gains.append(np.divide(kept, total, out=np.ones_like(total), where=total > 0))
        return attrs.evolve(blank, gains=gains)

    @property
    def strength(self) -> float:
        return _MOST_STRENGTH * max(self.weights.values())

    def apply(self, views: Sequence[Rows], present: Array, links: Mapping[str, Matrix]) -> list[Rows]:
        if unknown := [name for name in links if name not in self.weights]:
            raise ValueError(
                f"The model was fitted with the links {list(self.weights)} and does not know {unknown[0]!r}."
            )
        step, smoothed = self._step(links, len(present)), []
        for rows, has, subspace, gain in zip(views, present.T, self.subspaces, self.gains, strict=True):
            smooth, linked = _smoothed(_scores(subspace, rows, has), has, step, self.strength)
            # Left as it is, a sample without links would lie far outside the cloud of the smoothed ones.
            smooth[~linked] *= gain
            smoothed.append(rows.map(partial(_moved, subspace, 1 - self.strength), smooth, has))
        return smoothed

    def _step(self, links: Mapping[str, Matrix], n: int) -> Matrix:
        """The matrix that replaces each row by a mean of itself and its neighbours."""
        useful = {name: self.weights[name] for name in links if self.weights[name]}
        steps = [
            _averaging(_undirected(links[name])) * (weight / sum(useful.values()))
            for name, weight in useful.items()
        ]
        return sum(steps[1:], steps[0]) if steps else sparse.eye_array(n, dtype=np.float32, format="csr")


def _scores(subspace: Subspace, rows: Rows, present: Array) -> Array:
    return rows.map(subspace.scores, present).take()


def _undirected(network: Matrix) -> Matrix:
    """Links in both directions, and none from a sample to itself, with a largest weight of one."""
    network = network.maximum(network.T)
    network = network - sparse.diags_array(network.diagonal())
    return network / network.data.max(initial=np.finfo(np.float32).tiny)


def _averaging(network: Matrix) -> Matrix:
    """A sample counts as much as one of its neighbours does on average."""
    totals, counts = network.sum(axis=1), np.diff(network.indptr)
    own = np.where(counts > 0, totals / np.maximum(counts, 1), 1).astype(network.dtype)
    return scale_rows(sparse.csr_array(network + sparse.diags_array(own)), 1 / (totals + own))


def _weight(network: Matrix, scores: Sequence[Array]) -> float:
    """From the highest correlation across links on any leading axis (Moran's I), less what chance would give.

    An axis's reach is its covariance across two links over that across one. Noise adds to neither, and nor do
    kinds that lie mingled.
    """
    leading = np.hstack([own[:, :_JUDGED_AXES] for own in scores], dtype=np.float64)
    degrees, squares = network.sum(axis=1), leading**2
    walk = scale_rows(network, reciprocal(degrees))
    around, there_and_back = walk @ leading, walk.power(2)
    across_one = degrees @ (leading * around)
    error = np.sqrt(2 * np.sum(squares * (network.power(2) @ squares), axis=0))
    likeness = (across_one - _CHANCE * error) * reciprocal(degrees @ squares)
    if not (is_alike := likeness > 0).any():
        return 0.0
    onward_share = np.average(1 - there_and_back.sum(axis=1), weights=degrees)
    across_two = degrees @ (around**2 - there_and_back @ squares) / max(onward_share, 1e-9)
    signs = np.array([across_two * reciprocal(across_one), across_one * reciprocal(degrees @ squares)])
    reach, correlation = np.quantile(signs[:, is_alike], 0.5, axis=1, method="lower")
    breadth = max(np.interp(reach, _FINE_TO_BROAD, [0, 1]), np.interp(correlation, _THIN_TO_THICK, [0, 1]))
    return float(min(likeness.max() / _FULL_LIKENESS, _HARMLESS_WEIGHT + (1 - _HARMLESS_WEIGHT) * breadth))


def _smoothed(scores: Array, present: Array, step: Matrix, strength: float) -> tuple[Array, Array]:
    """The smoothed scores, to which absent rows add nothing, and which samples had a neighbour to draw on."""

    def filtered(panel: Array) -> Array:
        own, mixed = (1 - strength) * panel, np.ascontiguousarray(panel)
        for _ in range(_STEPS):
            mixed = own + strength * (step @ mixed)
        return mixed

    has = present.astype(step.dtype)
    shares = reciprocal(filtered(has)) * has
    panels = parallel_map(lambda cut: filtered(scores[:, cut]), spans(scores.shape[1], _PANEL_COLUMNS))
    smooth = np.hstack(panels)
    smooth *= shares[:, None]
    return smooth, step @ has > step.diagonal() * has


def _moved(subspace: Subspace, own_share: float, block: Matrix, smooth: Array, present: Array) -> Array:
    """Rows with the smoothed scores. Outside the subspace the neighbours cancel out, and a row's own share stays."""
    outside = dense(block) - subspace.rows_at(subspace.scores(block, present))
    return scale_rows(subspace.rows_at(smooth) + own_share * outside, present)
