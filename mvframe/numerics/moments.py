"""Sums of products over the samples: after these, a method's cost no longer depends on n."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from mvframe.compute.arrays import Array, spans, squared_norms
from mvframe.compute.rows import Rows
from mvframe.compute.threads import parallel_map

_PANEL_COLUMNS = 32  # features that an operator takes at once, which bounds its temporaries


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


def agreement(features: Sequence[Array], present: Array) -> tuple[Array, Array]:
    """Return the (m, m) alignments of the views' dense features, and the same in standard deviations of chance.

    Each pair is compared on the rows that it shares. The alignment is near 0 for independent views and 1 for
    copies; pairs with under four shared rows get 0.
    """
    alignment = np.eye(len(features))
    self_terms: dict[tuple[int, bytes], tuple[Array, float]] = {}

    def centred(view: int, shared: Array) -> tuple[Array, float]:
        key = view, shared.tobytes()  # with nothing missing, every pair shares the same rows
        if key not in self_terms:
            x = features[view][shared].astype(np.float64)
            x -= x.mean(axis=0)
            self_terms[key] = x, _dependence(x, x)
        return self_terms[key]

    counts = present.T.astype(float) @ present
    for v, w in combinations(range(len(features)), 2):
        if counts[v, w] >= 4:
            shared = present[:, v] & present[:, w]
            (a, own_a), (b, own_b) = centred(v, shared), centred(w, shared)
            if own_a > 0 and own_b > 0:
                alignment[v, w] = alignment[w, v] = _dependence(a, b) / np.sqrt(own_a * own_b)
    return alignment, alignment * np.sqrt(np.maximum(counts * (counts - 3), 0) / 2)


def _dependence(a: Array, b: Array) -> float:
    """The unbiased Hilbert-Schmidt independence criterion of centred features, times n (n - 3)."""
    n, norms_a, norms_b = len(a), squared_norms(a), squared_norms(b)
    bias = n / (n - 2) * norms_a @ norms_b - norms_a.sum() * norms_b.sum() / ((n - 1) * (n - 2))
    return float(np.sum((a.T @ b) ** 2) - bias)
