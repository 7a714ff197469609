"""From the data to the small matrices and the evidence that the solver needs. Nothing after this depends on n."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Self

import attrs
import numpy as np
import pandas as pd

from mvframe.numerics import (
    Scatter,
    agreement,
    cross_moments,
    earned_voices,
    fits_in_memory,
    parallel_map,
    quadratic_form,
)
from mvframe.plugin import Array, Coupling, Data, Graph, KernelFeatures, Matrix, Pair, Rows, Traits, mention

LEADING_FEATURES = 128  # enough to measure agreement, and for a graph that only keeps variance
_SAMPLE_ROWS = 1024  # an agreement of 0.01 is then seven times chance
_CHANCE = 3  # standard deviations, which noise seldom passes


@attrs.frozen(kw_only=True, eq=False)
class Pencil:
    """One view's own problem, diagonalised: basis' M basis = I and basis' A basis = diag(spectrum)."""

    basis: Array
    spectrum: Array
    constrained: bool  # whether the graph has a B

    def reach(self, form: Array, d: int) -> float:
        """The largest norm of W' form W over feasible W with ``d`` columns."""
        return float(np.linalg.norm(np.linalg.eigvalsh(self.basis.T @ form @ self.basis)[-d:]))

    def offset(self, d: int, width: int) -> float:
        """The constant in the view's cost f, which charges 1/d for each direction that the view lacks."""
        if self.constrained:
            return max(d - len(self.spectrum), 0) / d
        # A few columns leave no variance out, whatever they hold, so here the charge is a floor.
        lacking = max(d - min(len(self.spectrum), width), 0) / d
        return max(1.0, lacking - self.spectrum[:d].sum())


@attrs.frozen(kw_only=True, eq=False)
class Moments:
    """Centred kernel features of each view, their products Fv'Fw, and each view's own problem."""

    features: list[KernelFeatures]
    products: list[list[Array]]
    pencils: list[Pencil]


def keeps_variance(graph: Graph) -> bool:
    """Whether the graph only asks for variance, so that the leading features are all it can use."""
    return graph.B is None and isinstance(graph.P, Scatter) and graph.P.groups is None and graph.P.sign < 0


def with_kernels_as_features(data: Data, n_landmarks: int) -> Data:
    """The data for the graphs. The rows of a precomputed kernel are no points, but its features are."""
    views, widths = list(data.views), list(data.widths)
    for v, kernel in enumerate(data.parts["kernel"]):
        if Traits.of(kernel).precomputed:
            features = KernelFeatures.fit(kernel, data.view(v), n_landmarks)
            views[v] = views[v].map(partial(masked, features), data.present[:, v])
            widths[v] = len(features.offset)
    return data if views == list(data.views) else attrs.evolve(data, views=views, widths=widths)


def feature_rows(data: Data, features: Sequence[KernelFeatures]) -> list[Rows]:
    """Each view's features for all n samples, with zeros in absent rows."""
    return [data.views[v].map(partial(masked, own), data.present[:, v]) for v, own in enumerate(features)]


def masked(features: KernelFeatures, block: Matrix, present: Array) -> Array:
    values = features(block)
    values[~present] = 0
    return values


def gather(data: Data, features: Sequence[KernelFeatures], graphs: Sequence[Graph]) -> Moments:
    rows = feature_rows(data, features)
    if fits_in_memory(data.n * sum(len(own.offset) for own in features)):
        rows = data.map_views(lambda v: rows[v].cache())
    means, products = cross_moments(rows, data.present)

    def forms(v: int) -> list[Array]:
        mean: Array = means[v].astype(data.dtype)
        centred = rows[v].where(data.present[:, v]).map(lambda block: block - mean)
        operators = [operator for operator in (graphs[v].P, graphs[v].B) if operator is not None]
        found = quadratic_form(operators, centred, products[v][v])
        is_empty = not found[-1].any()  # B, or P if there is no B
        if is_empty or not np.isfinite(found).all():
            raise ValueError(f"The graph of view {data.names[v]!r} is empty or has non-finite weights.")
        return found

    gathered, counts = data.map_views(forms), data.present.sum(axis=0)

    def pencil(v: int) -> Pencil:
        if graphs[v].B is None:
            return _unconstrained(gathered[v][0], features[v].kept_variance)
        return _constrained(gathered[v][0], gathered[v][1], graphs[v].ridge / counts[v])

    return Moments(
        features=[own.then(mean) for own, mean in zip(features, means, strict=True)],
        products=products,
        pencils=parallel_map(pencil, range(len(graphs))),
    )


def couplings(
    moments: Moments, fusion: Coupling, d: int, reaches: Sequence[float]
) -> dict[tuple[int, int], Array]:
    """The fusion's matrix for each ordered pair of views, scaled so that disagreements lie in [0, 1].

    ``reaches`` are those of the embeddings, which most fusions share.
    """
    products, pencils = moments.products, moments.pencils

    def couple(v: int, w: int) -> Array | None:
        return fusion.couple(Pair(cross=products[v][w], left=products[v][v], right=products[w][w]))

    def scaled_basis(v: int) -> Array | None:
        if (own := couple(v, v)) is None:
            return None
        is_embeddings = own is products[v][v]
        reach = reaches[v] if is_embeddings else pencils[v].reach(own, d)
        return pencils[v].basis / np.sqrt(reach)

    def in_bases(pair: tuple[int, int]) -> Array | None:
        left, matrix, right = bases[pair[0]], couple(*pair), bases[pair[1]]
        return None if left is None or matrix is None or right is None else left.T @ matrix @ right

    bases = parallel_map(scaled_basis, range(len(pencils)))
    pairs = list(combinations(range(len(pencils)), 2))
    found = {pair: k for pair, k in zip(pairs, parallel_map(in_bases, pairs), strict=True) if k is not None}
    return found | {(w, v): matrix.T for (v, w), matrix in found.items()}


def _unconstrained(form: Array, kept_variance: float) -> Pencil:
    spectrum, basis = np.linalg.eigh(form)
    return Pencil(basis=basis, spectrum=spectrum * kept_variance / np.abs(spectrum).sum(), constrained=False)


def _constrained(form: Array, constraint: Array, ridge_per_sample: float) -> Pencil:
    ridge = ridge_per_sample * np.trace(constraint) * np.eye(len(form))
    # By hand, because SciPy's generalised solver holds the GIL and the views run on threads.
    whitening = np.linalg.inv(np.linalg.cholesky(constraint + ridge)).T
    spectrum, rotation = np.linalg.eigh(whitening.T @ (form + ridge) @ whitening)
    return Pencil(basis=whitening @ rotation, spectrum=spectrum, constrained=True)


@attrs.frozen(kw_only=True, eq=False)
class Sample:
    """The kernel features of a bounded sample, which favours samples that have several views."""

    rows: Array
    features: list[Array]
    present: Array

    @classmethod
    def draw(cls, data: Data, features: Sequence[KernelFeatures]) -> Self:
        rows = np.sort(np.argsort(data.rng.random(data.n) + (data.present.sum(axis=1) < 2))[:_SAMPLE_ROWS])
        present = data.present[rows]
        values = data.map_views(
            lambda v: data.views[v].where(rows).map(partial(masked, features[v]), present[:, v]).take()
        )
        return cls(rows=rows, features=values, present=present)

    def support(self) -> Array:
        """Each view's best agreement with another, in standard deviations of chance."""
        _, deviations = agreement([own[:, :LEADING_FEATURES] for own in self.features], self.present)
        np.fill_diagonal(deviations, 0)
        return deviations.max(axis=1)

    def support_by(self, view: int, y: Array) -> float:
        """The same for one view's agreement with the classes."""
        classes = pd.get_dummies(y[self.rows], dtype=float).to_numpy()
        pair = [self.features[view][:, :LEADING_FEATURES], classes]
        return float(agreement(pair, self.present[:, [view, view]])[1][0, 1])


def voices(data: Data, sample: Sample) -> Array:
    """The voices that the views earn by themselves, or by telling apart the classes that their graph is given."""
    earned = earned_voices(data.views, data.present)
    for v in np.flatnonzero(earned < 1).tolist():
        if Traits.of(data.parts["kernel"][v]).precomputed:
            earned[v] = 1  # its columns are not measurements, so their agreement says nothing
        elif Traits.of(data.parts["graph"][v]).requires_y and data.y is not None and data.y.ndim == 1:
            earned[v] = np.clip(sample.support_by(v, data.y) / _CHANCE - 1, earned[v], 1)
    return earned


def warn_of_noise(data: Data, earned: Array, shares: Array) -> None:
    for v in np.flatnonzero(earned == 0).tolist():
        outcome = (
            f"yet it has weight {shares[v]:.2f}. If it is noise, {mention('weighting', 'earned')} drops it."
            if shares[v] > 0
            else f"so it has weight 0. If it is not noise, {mention('weighting', 'power')} keeps it."
        )
        data.warn(
            f"View {data.names[v]!r} shares nothing measurable with the other views or among its own columns, "
            + outcome
        )
