"""ADMM for the candidate graphs, in time linear in n."""

from collections.abc import Iterator
from typing import ClassVar

import attrs
import numpy as np

from mvframe.numerics import parallel_map, spans
from mvframe.plugin import Array, Proximal, Step
from mvframe_slesl.lemma import lemma_one
from mvframe_slesl.problem import BLOCK_ROWS, SelfExpressionProblem


@attrs.frozen(kw_only=True)
class ADMM:
    """Alternates each view's error term, by Lemma 1, with the fusion's proximal map.

    Every iterate has its columns in the span of the basis, so working on their coordinates is exact.
    """

    solves: ClassVar[type] = SelfExpressionProblem

    def accepts(self, fusion: object, /) -> bool:
        return isinstance(fusion, Proximal)

    def steps(self, problem: SelfExpressionProblem, /) -> Iterator[Step]:
        in_basis = [problem.basis.T @ factor for factor in problem.factors]
        zeros = np.zeros((len(in_basis), *problem.basis.shape), problem.basis.dtype)
        fused, dual = (problem.start["codes"], problem.start["dual"]) if problem.start else (zeros, zeros)
        own, blocks = np.empty_like(zeros), spans(len(problem.basis), BLOCK_ROWS)
        mu = problem.rho  # so the quadratic terms put each view's target halfway to zero

        def express(rows: slice) -> None:
            for v, factor in enumerate(problem.factors):
                target = (fused[v, rows] - dual[v, rows]) / 2
                error = factor[rows] - target @ in_basis[v]
                error -= lemma_one(error, problem.strengths[v], mu + problem.rho)
                error[~problem.present[rows, v]] = 0
                own[v, rows] = target + error @ in_basis[v].T
                shifted[v, rows] = own[v, rows] + dual[v, rows]

        def update_dual(rows: slice) -> list[float]:
            gap = own[:, rows] - fused[:, rows]
            next_dual[:, rows] = dual[:, rows] + gap
            return [_squared_norm(x) for x in (gap, fused[:, rows] - previous[:, rows], own[:, rows])]

        while True:
            shifted, next_dual = np.empty_like(zeros), np.empty_like(zeros)  # earlier steps keep their arrays
            parallel_map(express, blocks)
            previous, fused = fused, problem.fusion.prox(shifted, problem.gamma / mu)
            gap, move, size = np.sum(parallel_map(update_dual, blocks), axis=0)
            dual = next_dual
            yield Step(state={"codes": fused, "dual": dual}, residual=float(np.sqrt(max(gap, move) / size)))


def _squared_norm(x: Array) -> float:
    return float(np.vdot(x, x))
