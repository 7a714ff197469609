"""Step 2: ADMM for the candidate graphs, in time linear in n, and the fusions that tie the graphs together."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import ClassVar

import attrs
import numpy as np

from mvframe.exceptions import ResultWarning
from mvframe.numerics import jit, parallel_map, reciprocal, spans
from mvframe.plugin import Array, Proximal, Step
from mvframe_slesl.problem import BLOCK_ROWS, SelfExpressionProblem

_MAX_NEWTON_STEPS = 100  # a guard; under ten are usual
_RELAXATION = 1.4  # a step then leaves 0.3 of the error, not half (Boyd et al. 2011); more overshoots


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
                shifted[v, rows] = _RELAXATION * (own[v, rows] - fused[v, rows])
                shifted[v, rows] += fused[v, rows] + dual[v, rows]

        def sizes(piece: tuple[int, slice]) -> list[float]:
            ours, theirs = own[piece], fused[piece]
            return [float(np.vdot(x, x)) for x in (ours - theirs, theirs - previous[piece], ours)]

        while True:
            shifted = np.empty_like(zeros)  # earlier steps keep their arrays
            parallel_map(express, blocks)
            previous, fused = fused, problem.fusion.prox(shifted, problem.gamma / mu)
            gap, move, size = np.sum(parallel_map(sizes, list(product(range(len(own)), blocks))), axis=0)
            dual = shifted - fused
            remaining = np.sqrt(max(gap, move) / size) * (2 / _RELAXATION - 1)  # the sum of the steps to come
            yield Step(state={"codes": fused, "dual": dual}, residual=float(remaining))


@jit
def lemma_one(targets: Array, s: Array, tau: float) -> Array:
    """For each row h of ``targets``, the p that minimises |s * p| + tau / 2 |p - h|^2, where s > 0.

    p is 0 if |h / s| <= 1 / tau, and otherwise h t / (t + s^2), where t > 0 solves |s h / (t + s^2)| = 1 / tau.
    """
    result = np.zeros_like(targets)
    squares = s.astype(np.float64) ** 2
    largest = squares.max()
    for i in range(len(targets)):
        h = targets[i]
        length, ratio = 0.0, 0.0
        for j in range(len(s)):
            length += squares[j] * h[j] * h[j]
            ratio += h[j] / squares[j] * h[j]
        if tau * np.sqrt(ratio) <= 1:
            continue
        # 1 / |s h / (t + s^2)| is concave in t, so from this lower bound Newton's steps rise to the root.
        t = max(0.0, tau * np.sqrt(length) - largest)
        for _ in range(_MAX_NEWTON_STEPS):
            value, slope = 0.0, 0.0
            for j in range(len(s)):
                inverse = 1 / (t + squares[j])
                term = squares[j] * (h[j] * inverse) ** 2
                value += term
                slope += term * inverse
            step = (tau * np.sqrt(value) - 1) * value / slope
            t += max(step, 0.0)
            if step <= 1e-10 * t:
                break
        for j in range(len(s)):
            result[i, j] = h[j] * t / (t + squares[j])
    return result


@attrs.frozen(kw_only=True)
class Tensor:
    """A tensor nuclear norm along the view axis, split into what the views share and how they differ.

    With Zbar the mean of the m graphs, it is sqrt(m) ||Zbar||_* + sqrt(m - 1) ||[Z_1 - Zbar, ..., Z_m - Zbar]||_*.
    It depends on neither the order of the rows nor that of the views.
    """

    def value(self, codes: Array, /) -> float:
        m, mean = len(codes), codes.mean(axis=0)
        differences = np.vstack(codes - mean)
        return float(
            np.sqrt(m) * np.linalg.norm(mean, "nuc") + np.sqrt(m - 1) * np.linalg.norm(differences, "nuc")
        )

    def prox(self, codes: Array, step: float, /) -> Array:
        m, blocks, result = len(codes), spans(codes.shape[1], BLOCK_ROWS), np.empty_like(codes)

        def grams(rows: slice) -> list[Array]:
            mean = codes[:, rows].mean(axis=0)
            return [x.T @ x for x in (mean, (codes[:, rows] - mean).reshape(-1, mean.shape[1]))]

        def shrink(rows: slice) -> None:
            np.matmul(codes[:, rows], of_differences, out=result[:, rows])
            result[:, rows] += codes[:, rows].mean(axis=0) @ mean_correction

        totals = np.array(parallel_map(grams, blocks), np.float64).sum(axis=0)
        thresholds = step / np.sqrt(m), step * np.sqrt(m - 1)
        of_mean, of_differences = parallel_map(
            lambda i: _shrinkage(totals[i].astype(codes.dtype), float(thresholds[i])), range(2)
        )
        mean_correction = of_mean - of_differences  # so that no block needs its differences formed
        parallel_map(shrink, blocks)
        return result


@attrs.frozen(kw_only=True)
class TSVD:
    """The literature's tensor norm: the nuclear norms of the n x m slices after an FFT along the samples.

    Its result depends on the order of the rows, so on a file that is sorted by class it reads the labels from
    that order. It is here only so that papers can be compared, and takes up to 2,000 samples.
    """

    max_dense_samples: ClassVar[int] = 2000

    def value(self, codes: Array, /) -> float:
        slices = np.fft.fft(codes, axis=1, norm="ortho").swapaxes(0, 1)
        return float(np.linalg.svd(slices, compute_uv=False).sum() * self._scale(codes))

    def prox(self, codes: Array, step: float, /) -> Array:
        warnings.warn(
            "fusion='tsvd' depends on the order of the rows: on data sorted by class its scores are inflated. "
            "Shuffle the rows, or use the default fusion.",
            ResultWarning,
            stacklevel=1,
        )
        slices = np.fft.rfft(codes, axis=1, norm="ortho").swapaxes(0, 1)
        shrunk = _shrinkage(slices @ slices.conj().mT, step * self._scale(codes)) @ slices
        return np.fft.irfft(shrunk.swapaxes(0, 1), codes.shape[1], axis=1, norm="ortho").astype(codes.dtype)

    def _scale(self, codes: Array) -> float:
        # The slices' singular values fall as 1 / sqrt(n); this keeps one gamma in range for every n.
        return 30 / codes.shape[1] ** 0.5


@attrs.frozen(kw_only=True)
class NoFusion:
    """Learns each view's graph on its own; the views meet only in the consensus affinity."""

    def value(self, codes: Array, /) -> float:
        return 0.0

    def prox(self, codes: Array, step: float, /) -> Array:
        return codes


def _shrinkage(gram: Array, threshold: float) -> Array:
    """Given X'X, the S for which XS has the singular values of X lowered by ``threshold``. Takes stacks too."""
    values, vectors = np.linalg.eigh(gram)
    singular = np.sqrt(np.maximum(values, 0))
    factors = np.maximum(singular - threshold, 0) * reciprocal(singular)
    return (vectors * factors[..., None, :]) @ vectors.conj().mT
