"""ADMM for the candidate graphs, in time linear in n."""

from collections.abc import Iterator
from typing import ClassVar

import attrs
import numpy as np

from mvframe.numerics import parallel_map
from mvframe.plugin import Array, Proximal, Step
from mvframe_slesl.lemma import lemma_one
from mvframe_slesl.problem import SelfExpressionProblem


@attrs.frozen(kw_only=True)
class ADMM:
    """Alternates each view's error term, by Lemma 1, with the fusion's proximal map.

    Every iterate has its columns in the span of the basis, so working on their coordinates is exact.
    """

    solves: ClassVar[type] = SelfExpressionProblem

    def accepts(self, fusion: object, /) -> bool:
        return isinstance(fusion, Proximal)

    def steps(self, problem: SelfExpressionProblem, /) -> Iterator[Step]:
        views = range(len(problem.factors))
        in_basis = [problem.basis.T @ factor for factor in problem.factors]
        zeros = np.zeros((len(views), *problem.basis.shape), problem.basis.dtype)
        fused, dual = (problem.start["codes"], problem.start["dual"]) if problem.start else (zeros, zeros)
        own, shifted = np.empty_like(zeros), np.empty_like(zeros)
        mu = problem.rho  # so the quadratic terms put each view's target halfway to zero

        def express(v: int) -> None:
            target = np.subtract(fused[v], dual[v], out=own[v])
            target /= 2
            error = problem.factors[v] - target @ in_basis[v]
            error -= lemma_one(error, problem.strengths[v], mu + problem.rho)
            error[~problem.present[:, v]] = 0
            own[v] += error @ in_basis[v].T
            np.add(own[v], dual[v], out=shifted[v])

        def squared_sizes(v: int) -> list[float]:
            return [_squared_norm(x) for x in (own[v] - fused[v], fused[v] - previous[v], own[v])]

        while True:
            parallel_map(express, views)
            previous, fused = fused, problem.fusion.prox(shifted, problem.gamma / mu)
            dual, shifted = shifted - fused, np.empty_like(zeros)  # the prox may have returned its input
            gap, move, size = np.sum(parallel_map(squared_sizes, views), axis=0)
            yield Step(state={"codes": fused, "dual": dual}, residual=float(np.sqrt(max(gap, move) / size)))


def _squared_norm(x: Array) -> float:
    return float(np.vdot(x, x))
