"""Single-view methods on the views side by side: PCA and kernel PCA."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import attrs
import numpy as np

from mvframe.numerics import (
    column_signs,
    cross_moments,
    dense,
    mean_row,
    principal_axes,
    reciprocal,
    side_by_side,
    top_eigenpairs,
)
from mvframe.plugin import Array, Data, Kernel, Landmarks, Matrix, State, Traits, slot
from mvframe_baselines.base import Baseline, Kernelized, by_view
from mvframe_baselines.projection import LinearFeatures


class PCAFC(Baseline):
    """Principal component analysis of the views side by side ("feature concatenation").

    A view's codes are its part of the scores, and the consensus is their sum.
    """

    described_as: ClassVar[str] = "principal component analysis of the joined views"

    def learn(self, data: Data, /) -> State:
        rows = data.views[0].map(side_by_side, *data.views[1:])
        centre = mean_row(rows)
        axes = principal_axes(rows, centre, self._dimension(data.n))
        d = self._dimension(data.n, {"the views' independent columns": axes.shape[1]})
        axes *= column_signs(rows.map(LinearFeatures(projection=axes, offset=centre @ axes)).take())
        encoders = [
            LinearFeatures(projection=own, offset=mean @ own).state
            for own, mean in zip(by_view(axes, data.widths), by_view(centre, data.widths), strict=True)
        ]
        return {"encoders": encoders, **self._consensus(np.tile(np.eye(d), (len(encoders), 1)))}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return LinearFeatures(**state["encoders"][view])(block)

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        return 4 * sum(widths) * (d + 20), "Lower n_components, or fit on a subset."


class KPCA(Kernelized):
    """Kernel principal component analysis of the views side by side.

    A view's codes are the scores that a sample would have if its other views were average.

    Parameters
    ----------
    kernel : str or Kernel
        "rbf", "laplacian" or "chi2": one whose value on joined views is the product of its values on each.
    """

    described_as: ClassVar[str] = "kernel principal component analysis (Schölkopf et al. 1998)"

    kernel: Any = slot("kernel", "core.rbf")

    def learn(self, data: Data, /) -> State:
        rows = data.views[0].map(side_by_side, *data.views[1:])
        joined = attrs.evolve(data.view(0), name="joined", x=rows, width=sum(data.widths))
        features = self._kernel_features(data.parts["kernel"], joined)
        together = Landmarks(points=features.landmarks, axes=features.axes, columns=features.columns)
        landmarks = [together.of_columns(*edges) for edges in pairwise(np.cumsum([0, *data.widths]))]
        factors = [_similarities(features.kernel, own.points, own.points) for own in landmarks]
        whole_kernel = _similarities(features.kernel, features.landmarks, features.landmarks)
        if not np.allclose(np.prod(factors, axis=0), whole_kernel, atol=1e-3 * whole_kernel.max()):
            raise ValueError(
                "kpca needs a kernel that is a product over the views: 'rbf', 'laplacian' or 'chi2'. "
                "For a linear kernel, use the method 'pcafc'."
            )
        d = self._dimension(data.n, {"the kernel and its landmarks": len(features.offset)})
        (mean,), ((scatter,),) = cross_moments([joined.x.map(features)], data.present[:, :1])
        scores = features.then(mean, top_eigenpairs(scatter, d)[1])
        scores = scores.then(np.zeros(d), np.diag(column_signs(joined.x.map(scores).take())))
        return {
            "kernel": scores.kernel,
            "landmarks": [own.state for own in landmarks],
            "other_views": [scores.kernel_mean * reciprocal(factor.mean(axis=0)) for factor in factors],
            "offset": scores.kernel_mean @ scores.projection + scores.offset,
            **self._consensus(scores.projection),
        }

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        """The view's own codes, followed by its factor of the kernel, which the consensus needs."""
        own = state["landmarks"][view]
        landmarks = Landmarks(**own) if isinstance(own, Mapping) else Landmarks(points=own)  # formats 1 and 2
        factor = _similarities(state["kernel"], landmarks.coordinates(block), landmarks.points)
        return np.hstack([(factor * state["other_views"][view]) @ state["axes"] - state["offset"], factor])

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        kernel = np.prod([code[:, state["n_components_"] :] for code in codes], axis=0)
        return self._scaled(state, kernel @ state["axes"] - state["offset"])

    def transform_views(self, X: Any) -> list[Array]:
        """Return each view's own codes for the samples in ``X``."""
        return [codes[:, : self.n_components_].copy() for codes in super().transform_views(X)]

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        return (16 + len(widths)) * min(n, self.n_landmarks) ** 2, "Lower n_landmarks, or fit on a subset."


def _similarities(kernel: Kernel, a: Matrix, b: Matrix) -> Array:
    return kernel(a, b) if Traits.of(kernel).accepts_sparse else kernel(dense(a), dense(b))
