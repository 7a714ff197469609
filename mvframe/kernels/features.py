"""Explicit features for a kernel, by Nystroem's method."""

from __future__ import annotations

import warnings
from typing import Any

import attrs
import numpy as np
from scipy.linalg.lapack import dtrtri
from sklearn.exceptions import PositiveSpectrumWarning

from mvframe.compute.arrays import Array, Matrix, chunks, dense, squared_norms, unit_rows
from mvframe.kernels.functions import pair_sample
from mvframe.kernels.landmarks import Landmarks
from mvframe.kernels.precomputed import Located
from mvframe.numerics.axes import ENOUGH_ROWS, top_eigenpairs
from mvframe.numerics.sampling import sample_rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import Kernel
from mvframe.parts.options import Traits
from mvframe.parts.registry import label

_PILOT_ROWS_PER_LANDMARK = 4  # enough to rank the directions among the landmarks
_POINTS_PER_SAMPLE = 4  # half as many fill a narrow view, but in a wide one "lda" then lost a point
_FAINT = 0.1  # of a row's kernel with itself; the default bandwidth gives any pair about 0.37


@attrs.frozen(kw_only=True, eq=False)
class KernelFeatures:
    """Maps rows to features F whose products FF' approach the centred kernel, in order of falling variance.

    Keep it in a method's state as ``features.state``, and restore it with ``KernelFeatures(**state)``.
    ``kept_variance`` is their share of the kernel's variance. ``landmarks``, ``axes`` and
    ``columns`` are the fields of a `Landmarks`.

    Examples
    --------
    >>> from mvframe.kernels.functions import Linear
    >>> from mvframe.plugin import Rows
    >>> x = np.random.default_rng(0).standard_normal((50, 4))
    >>> view = View(name="a", x=Rows.of(x), width=4, y=None, rng=np.random.default_rng(0))
    >>> KernelFeatures.fit(Linear(), view, 512)(x).shape
    (50, 4)
    """

    kernel: Kernel
    landmarks: Matrix
    kernel_mean: Array
    projection: Array
    offset: Array
    kept_variance: float = 1.0
    axes: Array | None = None
    columns: Array | None = None

    @classmethod
    def fit(
        cls,
        kernel: Kernel,
        view: View,
        n_landmarks: int,
        max_rank: int | None = None,
        *,
        samples: bool = False,
    ) -> KernelFeatures:
        """Tune the kernel and learn its features.

        The landmarks are made-up points, unless ``samples`` is set or the kernel needs real ones: because it is
        not ``euclidean``, or too narrow to reach from such points to the rows. Up to ``n_landmarks`` samples give
        the exact kernel. With more, a random pilot sample sets the features' mean and axes, and only the leading
        ``max_rank`` are kept, unless the view has more columns than there are landmarks.
        """
        source, kernel = kernel, kernel.tuned(view)
        what = f"The kernel {label(kernel)} on view {view.name!r}"
        if view.n <= n_landmarks or (view.width > n_landmarks and not isinstance(source, Located)):
            max_rank = None  # among so many columns, the pilot is too small to rank weak directions
        count = min(_POINTS_PER_SAMPLE * view.n, 2 * max(view.n, 4 * view.width), n_landmarks)
        if max_rank and 4 * max(view.width, max_rank) <= count:
            count //= 2  # a pair for each direction and feature is enough, and the time follows the count
        chosen = np.arange(view.n) if view.n <= n_landmarks else _pilot_rows(view, n_landmarks)
        drawn = None if samples or not Traits.of(kernel).euclidean else _drawn(kernel, view, chosen, count)
        if drawn is not None:
            landmarks, pilot = drawn
        else:
            pilot = view.x.take(chosen)
            first = chosen[:n_landmarks]
            points = (
                source.landmarks(view, first) if isinstance(source, Located) else pilot[: len(first)].copy()
            )
            landmarks = Landmarks(points=points)
        points = landmarks.points.astype(np.float64, copy=False)
        values = _evaluate(kernel, pilot.astype(np.float64, copy=False), points)
        square = values[:n_landmarks] if drawn is None else _evaluate(kernel, points, points)
        if not np.isfinite(values).all():
            raise ValueError(f"The kernel {label(kernel)} gives non-finite values on view {view.name!r}.")
        if isinstance(source, Located):
            _require_similarities(square, what)
        if drawn is None and view.n <= n_landmarks:
            projection, kept = _whitening(square, what), 1.0
        else:
            projection, variances = _nystroem(values, square, max_rank, what)
            total = variances.sum() if drawn is None else _variance(kernel, view)
            kept = min(float(variances[: projection.shape[1]].sum() / total), 1.0) if total > 0 else 1.0
        return cls(
            kernel=kernel,
            landmarks=landmarks.points,
            axes=landmarks.axes,
            columns=landmarks.columns,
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
        rows = Landmarks(points=self.landmarks, axes=self.axes, columns=self.columns).coordinates(block)
        values = _evaluate(self.kernel, rows, self.landmarks)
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
    """Random positions, of which the first ``n_landmarks`` do not all hold the same row."""
    chosen = view.rng.permutation(view.n)[: _PILOT_ROWS_PER_LANDMARK * n_landmarks]
    pair = view.x.take(chosen[:2])

    def gaps(block: Matrix) -> Array:
        return squared_norms(block - pair[np.zeros(block.shape[0], int)])

    if not gaps(pair).any() and not gaps(view.x.take(chosen[:n_landmarks])).any():
        chosen[0] = view.x.map(gaps).take().argmax()  # nearly all rows are alike, as for a rare trait
    return chosen


def _drawn(kernel: Kernel, view: View, chosen: Array, count: int) -> tuple[Landmarks, Matrix] | None:
    """Made-up landmarks and the pilot's coordinates; None if the kernel sees no landmark from many rows."""
    # The leading directions of a wide view take more rows to find.
    more = sample_rows(view.n, ENOUGH_ROWS if view.width > count else 0, view.rng)
    rows = view.x.where(np.union1d(chosen, more)).cache_if_small()
    landmarks = Landmarks.draw(rows, count)
    in_pilot = np.isin(np.union1d(chosen, more), chosen)
    pilot = rows.where(in_pilot).map(landmarks.coordinates).take()
    trial = dense(pilot[sample_rows(pilot.shape[0], count)])
    if landmarks.axes is not None:
        trial[:, -1] = 0  # what lies outside the axes is left out on purpose
    own = _evaluate(kernel, trial, trial).diagonal()
    reached = np.abs(_evaluate(kernel, trial, landmarks.points)).max(axis=1)
    return None if np.mean(reached < _FAINT * own) > _FAINT else (landmarks, pilot)


def _variance(kernel: Kernel, view: View) -> float:
    """The rows' total variance under the exact kernel."""
    rows = pair_sample(view).astype(np.float64, copy=False)
    square = _evaluate(kernel, rows, rows)
    return float(square.diagonal().mean() - square.mean())


def _evaluate(kernel: Kernel, block: Matrix, landmarks: Matrix) -> Array:
    if Traits.of(kernel).accepts_sparse:
        return kernel(block, landmarks)
    cuts = chunks(*block.shape)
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


def _nystroem(values: Array, square: Array, max_rank: int | None, what: str) -> tuple[Array, Array]:
    """The projection onto the pilot's principal axes among the landmarks, and the variances along them all."""
    centred, n_landmarks = _double_centred(square), len(square)
    try:  # several times cheaper than an eigendecomposition
        factor = np.linalg.cholesky(centred + 1e-9 * np.trace(centred) * np.eye(n_landmarks))
        whitening = dtrtri(factor, lower=True)[0].T
    except np.linalg.LinAlgError:
        whitening = _whitening(square, what)
    pilot = _double_centred(values)
    if len(pilot) < n_landmarks:  # then the smaller eigenproblem is among the rows
        white = pilot @ whitening
        variances, left = top_eigenpairs(white @ white.T, len(pilot))
        axes = unit_rows(left.T @ white).T
    else:
        variances, axes = top_eigenpairs(whitening.T @ (pilot.T @ pilot) @ whitening, n_landmarks)
    rank = min(np.count_nonzero(variances > 1e-6 * variances[0]), max_rank or n_landmarks)
    return whitening @ axes[:, :rank], variances / len(values)
