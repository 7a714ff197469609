"""Sums of products over the samples: after these, a method's cost no longer depends on n."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from mvframe.compute.arrays import Array, spans
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map

_PANEL_COLUMNS = 32


class Scatter(LinearOperator):
    """The n x n operator that subtracts from each row the mean of its group, or of all rows.

    Y' Scatter Y is the scatter of Y within the groups, which needs only sums over blocks. ``-Scatter(n)``
    is its negative. ``groups`` are codes 0, 1, ...
    """

    def __init__(self, n: int, groups: Array | None = None, sign: float = 1.0) -> None:
        super().__init__(np.float64, (n, n))
        self.groups = groups
        self.sign = sign

    def __neg__(self) -> Scatter:
        return Scatter(self.shape[0], self.groups, -self.sign)

    def _members(self) -> Any:
        """Orthonormal columns, one for each group."""
        n = self.shape[0]
        groups = np.zeros(n, int) if self.groups is None else self.groups
        return sparse.csr_array((np.bincount(groups)[groups] ** -0.5, (np.arange(n), groups)))

    def _matmat(self, x: Array) -> Array:
        members = self._members()
        return self.sign * (x - members @ (members.T @ x))

    def _adjoint(self) -> Scatter:
        return self


def cross_moments(views: Sequence[Rows], present: Array) -> tuple[list[Array], list[list[Array]]]:
    """Return each view's mean, and ``products[v][w]`` = Fv'Fw for the views F centred on it, in one pass.

    The blocks are dense and roughly centred, with zeros in absent rows; absent rows stay zero.
    """

    def products(*inputs: Array) -> tuple[Array, Array]:
        # With the presence mask as extra columns, one product also gives all that centring needs.
        joined = np.hstack(inputs, dtype=inputs[0].dtype)
        widths = np.array([block.shape[1] for block in inputs[:-1]])  # lazy rows do not know theirs
        return (joined.T @ joined).astype(np.float64), widths

    total, summed_widths = views[0].map(products, *views[1:], present).sum()
    widths = summed_widths // views[0].n_blocks
    cuts = [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *widths]))]
    mask = slice(sum(widths), None)
    counts = total[mask, mask]  # [v, w]: the samples that have both views
    sums = [total[cut, mask] for cut in cuts]  # [v][:, w]: view v summed over those samples
    means = [sums[v][:, v] / counts[v, v] for v in range(len(views))]

    def centred(v: int, w: int) -> Array:
        deviations = sums[v][:, w] - counts[v, w] * means[v]
        return total[cuts[v], cuts[w]] - np.outer(deviations, means[w]) - np.outer(means[v], sums[w][:, v])

    return means, [[centred(v, w) for w in range(len(cuts))] for v in range(len(cuts))]


def quadratic_form(operators: Sequence[Any], features: Rows, gram: Array) -> list[Array]:
    """Return F'PF for each n x n operator P, given centred features F and their ``gram`` F'F.

    A `Scatter` takes at most one pass over the blocks. Any other operator links rows in different blocks, so
    F is gathered in this process.
    """
    whole = None if all(isinstance(operator, Scatter) for operator in operators) else features.take()
    return [
        _scatter_form(operator, features, gram)
        if isinstance(operator, Scatter)
        else _general_form(operator, whole)
        for operator in operators
    ]


def _scatter_form(operator: Scatter, features: Rows, gram: Array) -> Array:
    if operator.groups is None:
        return operator.sign * gram
    between = features.map(lambda block, members: members.T @ block, operator._members()).sum()
    return operator.sign * (gram - between.T @ between)


def _general_form(operator: Any, whole: Any) -> Array:
    if sparse.issparse(operator):
        matrix = sparse.csr_array(operator, dtype=whole.dtype)
        form = Rows.of(whole).map(lambda x, links: (x.T @ (links @ whole)).astype(np.float64), matrix).sum()
    else:
        panels = spans(whole.shape[1], _PANEL_COLUMNS)
        form = np.hstack(
            parallel_map(lambda cut: whole.T @ (operator @ whole[:, cut]).astype(whole.dtype), panels)
        )
    return (form + form.T).astype(np.float64) / 2
