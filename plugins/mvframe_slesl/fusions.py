"""Regularizers that tie the views' candidate graphs together, each as its value and its proximal map."""

import warnings
from typing import ClassVar

import attrs
import numpy as np

from mvframe.numerics import parallel_map, reciprocal, spans
from mvframe.plugin import Array
from mvframe_slesl.problem import BLOCK_ROWS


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
            return [x.T @ x for x in (mean, np.vstack(codes[:, rows] - mean))]

        def shrink(rows: slice) -> None:
            np.matmul(codes[:, rows], of_differences, out=result[:, rows])
            result[:, rows] += codes[:, rows].mean(axis=0) @ mean_correction

        totals = np.array(parallel_map(grams, blocks), np.float64).sum(axis=0)
        thresholds = step / np.sqrt(m), step * np.sqrt(m - 1)
        of_mean, of_differences = parallel_map(
            lambda i: _shrinkage(totals[i], thresholds[i]).astype(codes.dtype), range(2)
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
