"""Explicit features for a kernel: exact for small n, and by Nystroem's method above that."""

from __future__ import annotations

import warnings
from typing import Any

import attrs
import numpy as np
from scipy.linalg.lapack import dtrtri
from sklearn.exceptions import PositiveSpectrumWarning

from mvframe.compute.arrays import Array, Matrix, dense, spans, squared_norms, stack
from mvframe.kernels.precomputed import Located
from mvframe.numerics.axes import denoised
from mvframe.numerics.bases import top_eigenpairs
from mvframe.parts.data import View
from mvframe.parts.interfaces import Kernel, Traits
from mvframe.parts.registry import label

_PILOT_ROWS_PER_LANDMARK = 4
_DENSE_CELLS = 2**22


@attrs.frozen(kw_only=True, eq=False)
class KernelFeatures:
    """Maps rows to features F whose products FF' are the centred kernel, in order of falling variance.

    Keep it in a method's state as ``features.state``, and restore it with ``KernelFeatures(**state)``.
    ``kept_variance`` is the share of the variance that is left after ``max_rank``.
    """

    kernel: Kernel
    landmarks: Matrix
    kernel_mean: Array
    projection: Array
    offset: Array
    kept_variance: float = 1.0

    @classmethod
    def fit(cls, kernel: Kernel, view: View, n_landmarks: int, max_rank: int | None = None) -> KernelFeatures:
        """Tune the kernel and learn its features.

        With more than ``n_landmarks`` samples, a random pilot sample sets the features' mean and axes, and
        only the leading ``max_rank`` are kept, unless the view has more columns than there are landmarks.
        """
        source, kernel = kernel, kernel.tuned(view)
        if view.n > n_landmarks and view.width > n_landmarks and not isinstance(source, Located):
            max_rank = None  # the pilot is too small to rank weak directions among so many
        if isinstance(source, Located):
            chosen = np.arange(view.n) if view.n <= n_landmarks else _pilot_rows(view, n_landmarks)
            pilot, landmarks = view.x.take(chosen), source.landmarks(view, chosen[:n_landmarks])
        elif view.n <= n_landmarks:
            landmarks = pilot = view.x.take()
        else:
            pilot = _pilot(view, n_landmarks)
            if view.width > n_landmarks and Traits.of(kernel).euclidean:
                pilot = _partly_denoised(pilot, view, n_landmarks)
            landmarks = pilot[:n_landmarks].copy()
        values = _evaluate(
            kernel, pilot.astype(np.float64, copy=False), landmarks.astype(np.float64, copy=False)
        )
        what = f"The kernel {label(kernel)} on view {view.name!r}"
        if not np.isfinite(values).all():
            raise ValueError(f"The kernel {label(kernel)} gives non-finite values on view {view.name!r}.")
        if isinstance(source, Located):
            _require_similarities(values[: landmarks.shape[0]], what)
        if view.n <= n_landmarks:
            projection, kept = _whitening(values, what), 1.0
        else:
            projection, kept = _nystroem(values, n_landmarks, max_rank, what)
        return cls(
            kernel=kernel,
            landmarks=landmarks,
            kernel_mean=values.mean(axis=0).astype(pilot.dtype),
            # Columns that sum to zero centre each row of the kernel for free.
            projection=(projection - projection.mean(axis=0)).astype(pilot.dtype),
            offset=np.zeros(projection.shape[1], pilot.dtype),
            kept_variance=kept,
        )

    @property
    def state(self) -> dict[str, Any]:
        """The fields, in a form that a model file can hold."""
        return attrs.asdict(self, recurse=False)

    def __call__(self, block: Matrix, /) -> Array:
        """Return the features of scaled rows."""
        values = _evaluate(self.kernel, block, self.landmarks)
        values -= self.kernel_mean
        features = values @ self.projection
        features -= self.offset
        return features

    def then(self, centre: Array, matrix: Array | None = None) -> KernelFeatures:
        """Return the map to ``(features - centre) @ matrix``, as one step."""
        projection, offset = self.projection, self.offset + centre
        if matrix is not None:
            projection, offset = projection @ matrix, offset @ matrix
        dtype = self.projection.dtype
        return attrs.evolve(self, projection=projection.astype(dtype), offset=offset.astype(dtype))


def _pilot_rows(view: View, n_landmarks: int) -> Array:
    return view.rng.permutation(view.n)[: _PILOT_ROWS_PER_LANDMARK * n_landmarks]


def _pilot(view: View, n_landmarks: int) -> Matrix:
    """Random rows, of which the first ``n_landmarks`` are not all the same."""
    chosen = _pilot_rows(view, n_landmarks)
    pilot = view.x.take(chosen)

    def gaps(block: Matrix) -> Array:
        return squared_norms(block - pilot[np.zeros(block.shape[0], int)])

    if gaps(pilot[:2]).any() or gaps(pilot[:n_landmarks]).any():
        return pilot
    chosen[0] = view.x.map(gaps).take().argmax()  # nearly all rows are alike, as for a rare trait
    return view.x.take(chosen)


def _partly_denoised(pilot: Matrix, view: View, n_landmarks: int) -> Matrix:
    """Move the last quarter of the landmarks onto the leading directions, which random rows of a wide view miss."""
    count = min(n_landmarks // 4, _DENSE_CELLS // view.width)
    if count == 0:
        return pilot
    first = n_landmarks - count
    return stack([pilot[:first], denoised(pilot[first:n_landmarks], view.x, count), pilot[n_landmarks:]])


def _evaluate(kernel: Kernel, block: Matrix, landmarks: Matrix) -> Array:
    if Traits.of(kernel).accepts_sparse:
        return kernel(block, landmarks)
    cuts = spans(block.shape[0], max(_DENSE_CELLS // block.shape[1], 1))
    landmarks = dense(landmarks)
    return np.concatenate([kernel(dense(block[cut]), landmarks) for cut in cuts], dtype=block.dtype)


def _require_similarities(square: Array, what: str) -> None:
    if np.abs(square - square.T).max() > 1e-3 * np.ptp(square):
        raise ValueError(
            f"{what} is not symmetric. Its columns must be the training samples, in the rows' order."
        )
    if square.diagonal().mean() < square.mean():
        raise ValueError(
            f"{what} looks like distances: samples are less like themselves than like the others."
        )


def _double_centred(values: Array) -> Array:
    values = values - values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    return values


def _whitening(square: Array, what: str) -> Array:
    """V / sqrt(eigenvalue) for the centred kernel's eigenpairs that stand clear of rounding."""
    values, vectors = top_eigenpairs(_double_centred(square), len(square))
    rounding = len(square) * np.finfo(np.float64).eps * np.abs(square).max()
    keep = values > max(1e-9 * values[0], rounding)
    if not keep.any():
        raise ValueError(f"{what} does not tell the samples apart. Change it, its options, or n_landmarks.")
    if values[-1] < -max(1e-6 * values[0], rounding):
        warnings.warn(
            f"{what} is indefinite: its negative eigenvalues, down to {values[-1] / values[0]:.1g} of the "
            "largest, were dropped.",
            PositiveSpectrumWarning,
            stacklevel=2,
        )
    return vectors[:, keep] / np.sqrt(values[keep])


def _nystroem(values: Array, n_landmarks: int, max_rank: int | None, what: str) -> tuple[Array, float]:
    """The projection onto the pilot's principal axes among the landmarks, and the share of variance kept."""
    square = values[:n_landmarks]
    centred = _double_centred(square)
    try:  # several times cheaper than an eigendecomposition
        factor = np.linalg.cholesky(centred + 1e-9 * np.trace(centred) * np.eye(n_landmarks))
        whitening = dtrtri(factor, lower=True)[0].T
    except np.linalg.LinAlgError:
        whitening = _whitening(square, what)
    pilot = _double_centred(values)
    variances, axes = top_eigenpairs(whitening.T @ (pilot.T @ pilot) @ whitening, n_landmarks)
    rank = min(np.count_nonzero(variances > 1e-6 * variances[0]), max_rank or n_landmarks)
    return whitening @ axes[:, :rank], float(variances[:rank].sum() / variances.sum())
