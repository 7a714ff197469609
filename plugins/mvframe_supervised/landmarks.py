"""Describing a sample by how much it resembles some of the training samples, the landmarks."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import inner_products, squared_norms
from mvframe.plugin import Array, Matrix, View

_MOST_LANDMARKS = 2500
_FEWEST_LANDMARKS = 512
_PRODUCTS = 1e11  # a fit's cost is samples times landmarks squared
_LIFT_COLUMNS = 4


@attrs.frozen(kw_only=True, eq=False)
class Landmarks:
    """One view of the landmarks. It gives a row its cosine with each of them and, last, its relative length.

    Rows are centred and get one more coordinate, the same for all, whose square is ``lift``. That is negligible
    in a wide view. In a narrow one it keeps apart the rows that differ only in length.
    """

    rows: Matrix
    present: Array
    centre: Array
    lift: float
    usual_length: float

    @classmethod
    def of(cls, view: View, rows: Matrix, present: Array) -> Landmarks:
        variance = float(np.sum(view.summary.spread**2)) or 1.0
        lift = variance * min(1, _LIFT_COLUMNS / view.width)
        centre: Array = view.summary.mean.astype(view.dtype)
        return cls(
            rows=rows, present=present, centre=centre, lift=lift, usual_length=(variance + lift) ** 0.5
        )

    def __call__(self, block: Matrix) -> Array:
        if sparse.issparse(block) or sparse.issparse(self.rows):  # centring would fill them
            products = inner_products(block, self.rows)
            products -= (block @ self.centre)[:, None]
            products -= self.rows @ self.centre - self.centre @ self.centre
        else:
            products = (block - self.centre) @ (self.rows - self.centre).T
        lengths = self._lengths(block)
        products += self.lift
        products /= lengths[:, None]
        products *= self.present / self._lengths(self.rows)
        return np.column_stack([products, lengths / self.usual_length])

    def _lengths(self, block: Matrix) -> Array:
        if sparse.issparse(block):
            squares = squared_norms(block) - 2 * (block @ self.centre) + self.centre @ self.centre
        else:
            squares = squared_norms(block - self.centre)
        return np.sqrt(np.maximum(squares, 0) + self.lift)


def landmark_count(n: int) -> int:
    """All of a few samples. Of many, each costs more, so the count falls."""
    return int(min(n, np.clip(np.sqrt(_PRODUCTS / n), _FEWEST_LANDMARKS, _MOST_LANDMARKS)))


def draw(kinds: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to ``count`` positions, in order. Rows of a rare kind, such as a small class, are likelier to be drawn."""
    if count >= len(kinds):
        return np.arange(len(kinds))
    _, kind, sizes = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    odds = sizes[kind] ** -0.5
    return np.sort(rng.choice(len(kinds), count, replace=False, p=odds / odds.sum()))
