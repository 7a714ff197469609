"""The methods that project each view's features, and need only their products: CCA, KCCA, GMA, MvDA and MDcR."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import sparse

from mvframe.numerics import (
    cross_moments,
    dense,
    fits_in_memory,
    mean_row,
    parallel_map,
    principal_axes,
    quadratic_form,
)
from mvframe.plugin import Array, Data, KernelFeatures, Matrix, Rows, State, option, real, slot, whole
from mvframe_baselines.base import (
    Baseline,
    Iterative,
    Kernelized,
    by_view,
    coupled_sweeps,
    leading_vectors,
    neighbor_count,
    normalized_affinity,
    separate_spaces,
    shared_space,
    whitening,
)


@attrs.frozen(kw_only=True, eq=False)
class LinearFeatures:
    """``block @ projection - offset``, used like `KernelFeatures`. No projection stands for the identity."""

    projection: Array | None
    offset: Array

    @property
    def state(self) -> dict[str, Any]:
        return attrs.asdict(self)

    def __call__(self, block: Matrix, /) -> Array:
        return (dense(block) if self.projection is None else block @ self.projection) - self.offset

    def then(self, centre: Array, matrix: Array) -> LinearFeatures:
        projection = matrix if self.projection is None else self.projection @ matrix
        return LinearFeatures(projection=projection, offset=(self.offset + centre) @ matrix)


@attrs.frozen(kw_only=True, eq=False)
class Moments:
    """Each view's features F, roughly centred, and ``products[v][u]`` = Fv'Fu once they are exactly so."""

    features: Sequence[Rows]
    means: Sequence[Array]
    products: list[list[Array]]

    @property
    def sizes(self) -> list[int]:
        return [len(mean) for mean in self.means]

    def centred(self, view: int) -> Rows:
        mean = self.means[view]
        return self.features[view].map(lambda block: block - mean)


class Projection(Baseline):
    """A method whose codes are linear in each view's features."""

    _encoder: ClassVar[type[LinearFeatures | KernelFeatures]]
    _one_space: ClassVar[bool] = True  # whether the views' codes can be compared with each other

    def learn(self, data: Data, /) -> State:
        maps = data.map_views(lambda v: self._features(data, v))
        features = [rows.map(own) for rows, own in zip(data.views, maps, strict=True)]
        if fits_in_memory(data.n * sum(len(own.offset) for own in maps)):
            features = data.map_views(lambda v: features[v].cache())
        means, products = cross_moments(features, data.present)
        weights, results = self._weights(data, Moments(features=features, means=means, products=products))
        codes = data.map_views(
            lambda v: features[v].map(lambda x: x @ weights[v]).take() - means[v] @ weights[v]
        )
        m = len(codes)
        signs, axes = shared_space(codes, np.full(m, 1 / m)) if self._one_space else separate_spaces(codes)
        encoders = [own.then(means[v], weights[v] * signs[v]).state for v, own in enumerate(maps)]
        return {"encoders": encoders, **self._consensus(axes), **results}

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        return self._encoder(**state["encoders"][view])(block)

    def _features(self, data: Data, view: int) -> LinearFeatures | KernelFeatures:
        raise NotImplementedError

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        """Each view's matrix from features to codes, and any attributes for the model."""
        raise NotImplementedError

    def _dimension_within(self, data: Data, moments: Moments) -> int:
        return self._dimension(data.n, {"the views' features": sum(moments.sizes)})


class LinearProjection(Projection):
    """A method whose codes are linear in each view's columns.

    Parameters
    ----------
    max_rank : int
        A view with more columns and more samples than this is cut to this many principal directions.
    """

    _encoder: ClassVar[type[LinearFeatures]] = LinearFeatures

    max_rank: int = option(1024, whole(1))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        ranks = [min(width, n, self.max_rank) for width in widths]
        axes = sum(width * rank for width, rank in zip(widths, ranks, strict=True))
        return 5 * sum(ranks) ** 2 + 3 * axes, "Lower max_rank, or fit on a subset."

    def _features(self, data: Data, view: int) -> LinearFeatures:
        """A wide view is taken in its principal directions, which span all that the samples can teach."""
        centre, rank = mean_row(data.views[view]), min(data.n - 1, self.max_rank)
        if len(centre) <= rank:
            return LinearFeatures(projection=None, offset=centre)
        axes = principal_axes(data.views[view], centre, rank)
        return LinearFeatures(projection=axes, offset=centre @ axes)


class MCCA(LinearProjection):
    """Canonical correlation analysis of any number of views, with a ridge.

    Maximises sum_{v,u} wv' Cvu wu subject to sum_v wv' (Cvv + ev I) wv = 1, for the covariances C. The
    consensus is the mean of the views' codes.

    Parameters
    ----------
    ridge : float
        ev, as a multiple of the view's mean variance. Near zero is classical CCA, which overfits wide views.
    """

    described_as: ClassVar[str] = "regularised canonical correlation analysis (Kettenring 1971)"

    ridge: float = option(1.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d = self._dimension_within(data, moments)
        return _canonical_weights(moments, data.n, d, self.ridge, moments.sizes), {}


class KCCA(Projection, Kernelized):
    """Kernel canonical correlation analysis: "cca" on each view's kernel features.

    Parameters
    ----------
    kernel : str or Kernel, or one per view
        "rbf", "linear", "polynomial", "laplacian", "cosine", "chi2" or "sigmoid".
    ridge : float
        Added to each view's centred kernel matrix, as a multiple of its mean diagonal.
    """

    described_as: ClassVar[str] = "kernel canonical correlation analysis (Bach and Jordan 2002)"
    _encoder: ClassVar[type[KernelFeatures]] = KernelFeatures

    kernel: Any = slot("kernel", "core.rbf", per_view=True)
    ridge: float = option(3.0, real(above=0))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        return 5 * (len(widths) * min(n, self.n_landmarks)) ** 2, "Lower n_landmarks, or fit on a subset."

    def _features(self, data: Data, view: int) -> KernelFeatures:
        return self._kernel_features(data.parts["kernel"][view], data.view(view))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d = self._dimension_within(data, moments)
        return _canonical_weights(moments, data.n, d, self.ridge, [data.n] * len(data.views)), {}


class GMA(LinearProjection):
    """Generalized multiview analysis (Sharma et al.), in its PCA form.

    Maximises sum_v wv' Cvv wv + alpha sum_{v != u} wv' Cvu wu subject to sum_v wv' wv = 1, for the covariances
    C. The consensus is the mean of the views' codes.

    Parameters
    ----------
    alpha : float
        What covariance between views counts, against variance within them. 1 gives the directions of "pcafc".
    """

    described_as: ClassVar[str] = "generalized multiview analysis (Sharma et al. 2012)"

    alpha: float = option(10.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        blocks = [
            [product if u == v else self.alpha * product for u, product in enumerate(row)]
            for v, row in enumerate(moments.products)
        ]
        vectors = leading_vectors(np.block(blocks), self._dimension_within(data, moments))
        return by_view(vectors, moments.sizes), {}


def _canonical_weights(moments: Moments, n: int, d: int, ridge: float, ranks: Sequence[int]) -> list[Array]:
    """Once each view is whitened, the canonical directions are the principal directions of them all."""
    products, views = moments.products, range(len(ranks))
    white = parallel_map(lambda v: whitening(products[v][v], ridge, ranks[v]), views)
    joined = np.block(parallel_map(lambda v: [white[v].T @ products[v][u] @ white[u] for u in views], views))
    vectors = by_view(leading_vectors(joined, d), moments.sizes)
    return [np.sqrt(n) * white[v] @ vectors[v] for v in views]


class MvDA(LinearProjection):
    """Multi-view discriminant analysis (Kan et al.): LDA with all views projected into one space. Needs ``y``.

    Maximises the scatter between classes against the scatter within them, where a class holds its samples'
    codes from every view. c classes give at most c - 1 components. The consensus is the mean of the codes.

    Parameters
    ----------
    ridge : float
        Added to the scatter within classes, as a multiple of each view's mean variance.
    """

    described_as: ClassVar[str] = "multi-view discriminant analysis (Kan et al. 2016)"
    requires_y: ClassVar[bool] = True

    ridge: float = option(1.0, real(above=0))

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        classes, views = data.classes(), range(len(data.views))
        counts = np.bincount(classes)
        limits = {f"{len(counts)} classes": len(counts) - 1, "the views' features": sum(moments.sizes)}
        d = self._dimension(data.n, limits)
        members = sparse.csr_array(((len(views) * counts[classes]) ** -0.5, (np.arange(data.n), classes)))

        def class_sums(v: int) -> Array:
            return moments.centred(v).map(lambda block, own: own.T @ block, members).sum()

        # The two scatters add up to the views' own, so whitening leaves an SVD of the class means.
        white = data.map_views(lambda v: whitening(moments.products[v][v], self.ridge, moments.sizes[v]))
        means = np.hstack(data.map_views(lambda v: class_sums(v) @ white[v]))
        _, spreads, directions = np.linalg.svd(means, full_matrices=False)
        within = np.maximum(1 - spreads[:d] ** 2, np.finfo(float).eps)
        vectors = by_view(directions[:d].T * np.sqrt(data.n / within), moments.sizes)
        return [white[v] @ vectors[v] for v in views], {}


class MDcR(LinearProjection, Iterative):
    """Multi-view dimensionality co-reduction (Zhang et al.): projections that keep neighbours and agree.

    Maximises sum_v tr(Yv' Nv Yv) + coupling / (m - 1) sum_{v<u} ||Yv' Yu||^2 over Yv = Xv Pv with Pv' Pv = I,
    for the normalised affinities N. Each trace and each norm, which is the linear HSIC, is scaled to be at
    most one. The consensus is the principal directions of the views' codes.

    Parameters
    ----------
    coupling : float
        What agreement between the views counts; 1 balances the two terms.

    Attributes
    ----------
    objective_history_ : array
        The objective after each sweep.
    n_iter_ : int
        The number of sweeps.
    """

    described_as: ClassVar[str] = "multi-view dimensionality co-reduction (Zhang et al. 2017)"
    _one_space: ClassVar[bool] = False

    coupling: float = option(1.0, real(above=0, also=(0,)))

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        cells, advice = super()._working_cells(n, widths, d)
        whole_view = n * min(max(widths), n, self.max_rank)  # which a graph needs at once
        return cells + 2 * whole_view, advice

    def _weights(self, data: Data, moments: Moments) -> tuple[list[Array], State]:
        d, products = self._dimension_within(data, moments), moments.products
        variances = data.map_views(lambda v: np.linalg.eigvalsh(products[v][v])[-d:])
        scales = [np.linalg.norm(leading) ** -0.5 for leading in variances]

        def smoothness(v: int) -> Array:
            affinity, _ = normalized_affinity(data.view(v), neighbor_count(self.n_neighbors, data.n))
            (form,) = quadratic_form([affinity], moments.centred(v), products[v][v])
            return form / variances[v].sum()

        def cross(v: int, u: int, basis: Array) -> Array:
            return scales[v] * scales[u] * (products[v][u] @ basis)

        strength = self.coupling / max(len(scales) - 1, 1)
        solution, history = self._converged(coupled_sweeps(data.map_views(smoothness), cross, strength, d))
        return [
            np.pad(np.sqrt(data.n) * scale * basis, ((0, 0), (0, d - basis.shape[1])))
            for scale, basis in zip(scales, solution["bases"], strict=True)
        ], history
