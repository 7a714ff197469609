"""What the comparison methods share: their size, signs and consensus, their sweeps, eigenproblems and graphs."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, lobpcg
from sklearn.exceptions import ConvergenceWarning

from mvframe.numerics import column_signs, reciprocal, top_eigenpairs, unit_rows
from mvframe.plugin import (
    Array,
    Kernel,
    KernelFeatures,
    Matrix,
    Reducer,
    State,
    Step,
    View,
    one_of,
    option,
    real,
    require_memory,
    solve,
    whole,
)

_DEFAULT_COMPONENTS = 30  # as for KMSA, so that they compare
#: The unknowns and the objective: at the start, and then after each sweep, without end.
Sweeps: TypeAlias = Iterator[tuple[State, float]]
#: A symmetric matrix: an array or a ``LinearOperator``.
Operator: TypeAlias = Any

_DENSE_UP_TO = 1024  # a larger eigenproblem costs more than iterating
_SPARE_VECTORS = 10  # they widen the gap that sets the speed
_TOLERANCE = 1e-6  # of the residual; the error of an eigenvalue is its square
_MOST_STEPS = 500  # only nearly equal eigenvalues take as many, and then any mix of their vectors serves


class Baseline(Reducer):
    """A classical multi-view embedding.

    Parameters
    ----------
    n_components : int, optional
        Columns of the embedding. None takes 30, or as many as the data allow.
    normalize : bool
        Gives each row of the consensus length one, unless it has a single column.
    """

    accepts_sparse: ClassVar[bool] = True

    n_components: int | None = option(None, whole(1, also=(None,)))
    normalize: bool = option(True, one_of(True, False))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        d = self._dimension(n)
        cells, advice = self._working_cells(n, widths, d)
        codes = 2 * n * d * len(widths)
        require_memory(8 * (cells + codes), f"{type(self).__name__} on {n:,} samples", advice)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return self._scaled(state, np.hstack(codes) @ state["axes"])

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        """About how many numbers a fit holds at once, and how to need fewer."""
        raise NotImplementedError

    def _dimension(self, n: int, limits: Mapping[str, int] | None = None) -> int:
        """The number of components, given the most that the samples and each named cause allow."""
        limits = {f"{n} samples": n - 1, **(limits or {})}
        cause, limit = min(limits.items(), key=lambda item: item[1])
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(f"n_components={self.n_components} is too many: {cause} allow at most {limit}.")
        return self.n_components or min(_DEFAULT_COMPONENTS, limit)

    def _consensus(self, axes: Array) -> dict[str, Any]:
        """The state of a consensus that is the views' codes, side by side, times ``axes``."""
        d = axes.shape[1]
        # Unit rows would leave one column only its sign.
        return {"axes": axes, "normalize": self.normalize and d > 1, "n_components_": d}

    def _scaled(self, state: State, embedding: Array) -> Array:
        return unit_rows(embedding) if state["normalize"] else embedding


def shared_space(codes: Sequence[Array], weights: Array) -> tuple[list[Array], Array]:
    """Each view's column signs, and the axes of their weighted sum, for codes that lie in one space."""
    axes = np.kron(weights[:, None], np.eye(codes[0].shape[1]))
    return [column_signs(np.hstack(codes) @ axes)] * len(codes), axes


def separate_spaces(codes: Sequence[Array]) -> tuple[list[Array], Array]:
    """Each view's column signs, and the principal axes of them all, for centred codes in spaces of their own."""
    signs = [column_signs(code) for code in codes]
    joined = np.hstack(codes) * np.concatenate(signs)
    _, axes = top_eigenpairs(joined.T @ joined, codes[0].shape[1])
    return signs, axes * column_signs(joined @ axes)


class Kernelized(Baseline):
    """A method that works on a kernel's features.

    Parameters
    ----------
    landmarks : str
        "drawn" makes them up from the mean and covariance, so that the model holds no sample. "samples" takes
        real ones, which gives the exact kernel up to ``n_landmarks`` samples.
    n_landmarks : int
        The most points with which the kernel compares a sample.
    """

    landmarks: str = option("drawn", one_of("drawn", "samples"))
    n_landmarks: int = option(512, whole(2))

    def _kernel_features(self, kernel: Kernel, view: View) -> KernelFeatures:
        return KernelFeatures.fit(kernel, view, self.n_landmarks, samples=self.landmarks == "samples")


class Iterative(Baseline):
    """A method that sweeps over its unknowns.

    Parameters
    ----------
    n_neighbors : int, optional
        Links per sample in each view's graph. None takes 10, or all the others if there are fewer.
    max_iter : int
        The most sweeps.
    tol : float
        Stops when a sweep changes the objective by less than this share.
    """

    n_neighbors: int | None = option(None, whole(1, also=(None,)))
    max_iter: int = option(100, whole(1))
    tol: float = option(1e-4, real(above=0, also=(0,)))

    def _converged(self, sweeps: Sweeps) -> tuple[State, dict[str, Any]]:
        """The final unknowns, and the attributes that tell how they were reached."""
        solution = solve(Alternation(), sweeps, max_iter=self.max_iter, tol=self.tol, verbose=self.verbose)
        return solution.state, {"objective_history_": solution.objectives, "n_iter_": len(solution.residuals)}


class Alternation:
    """Presents sweeps to the core's loop, which stops, warns and shows progress."""

    solves: ClassVar[type] = Iterator

    def accepts(self, fusion: object, /) -> bool:
        return fusion is None

    def steps(self, sweeps: Sweeps, /) -> Iterator[Step]:
        for (_, before), (state, after) in pairwise(sweeps):
            yield Step(state=state, objective=after, residual=abs(after - before) / (abs(before) or 1))


def coupled_sweeps(
    own: Sequence[Operator], cross: Callable[[int, int, Array], Array], strength: float, d: int
) -> Sweeps:
    """Maximise sum_v tr(Wv' own[v] Wv) + strength sum_{v<u} |Wv' Cvu Wu|^2 over orthonormal ``bases`` Wv.

    ``cross(v, u, Wu)`` is Cvu Wu. A basis has ``d`` columns, or fewer if its view has.
    """
    bases = [leading_vectors(matrix, d) for matrix in own]

    def fits() -> list[float]:
        return [np.vdot(basis, matrix @ basis) for basis, matrix in zip(bases, own, strict=True)]

    order = np.argsort(fits())[::-1]  # so that the order in which the views came does not matter
    while True:
        shared = sum(np.sum((bases[v].T @ cross(v, u, bases[u])) ** 2) for v, u in combinations(order, 2))
        yield {"bases": list(bases)}, float(sum(fits()) + strength * shared)
        for v in order if len(own) > 1 else ():
            pull = aslinearoperator(np.hstack([cross(v, u, bases[u]) for u in order if u != v]))
            bases[v] = leading_vectors(aslinearoperator(own[v]) + strength * pull @ pull.T, d, bases[v])


def leading_vectors(matrix: Operator, k: int, start: Array | None = None) -> Array:
    """Return the eigenvectors of the ``k`` largest eigenvalues. A large problem is iterated from ``start``."""
    size = matrix.shape[0]
    if size <= max(_DENSE_UP_TO, 5 * (k + _SPARE_VECTORS)):
        return top_eigenpairs(matrix if isinstance(matrix, np.ndarray) else matrix @ np.eye(size), k)[1]
    # A block method, because Lanczos misses the repeated eigenvalues of a graph in pieces.
    block = np.random.default_rng(0).standard_normal((size, k + _SPARE_VECTORS))
    tolerance = _TOLERANCE * np.linalg.norm(matrix @ block) / np.linalg.norm(block)
    if start is not None:
        block[:, :k] = start
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it also complains of the spare vectors
        values, vectors = lobpcg(matrix, block, tol=tolerance, maxiter=_MOST_STEPS)
    values, vectors = values[:k], vectors[:, :k]
    if np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max() > 100 * tolerance:
        warnings.warn(
            f"An eigenproblem of size {size:,} did not converge, so the last components may be rough.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return vectors


def whitening(scatter: Array, ridge: float, rank: int) -> Array:
    """Return R with R'(scatter + e I)R = I, where e is ``ridge`` times the mean of ``rank`` eigenvalues."""
    factor = np.linalg.cholesky(scatter + ridge * np.trace(scatter) / rank * np.eye(len(scatter)))
    return linalg.lapack.dtrtri(factor, lower=True)[0].T


def by_view(stacked: Array, sizes: Sequence[int]) -> list[Array]:
    """Cut a matrix into each view's rows."""
    return np.split(stacked, np.cumsum(sizes)[:-1])


def neighbor_count(asked: int | None, n: int) -> int:
    return asked or min(10, n - 1)


def normalized_affinity(view: View, k: int) -> tuple[Matrix, float]:
    """Return D^-1/2 S D^-1/2 and the width t, with S = exp(-distance^2 / t) between near neighbours.

    t is the mean squared distance to the ``k`` nearest.
    """
    heat = view.neighbors(k).astype(np.float64)
    width = float(heat.data.mean()) or 1.0  # the mean is zero in categorical views
    heat.data = np.exp(-heat.data / width)
    heat = heat.maximum(heat.T)
    scale = sparse.diags_array(reciprocal(np.sqrt(heat.sum(axis=1))))
    return sparse.csr_array(scale @ heat @ scale), width
