"""One embedding from the views' own: the principal directions of their weighted concatenation."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from mvframe.numerics import top_eigenpairs
from mvframe.plugin import Array, Rows

_FILL_RIDGE = 0.1


@attrs.frozen(kw_only=True, eq=False)
class Consensus:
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
