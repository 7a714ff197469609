"""One small interface per kind of part, and the records that parts exchange.

A part needs no base class: it is a frozen attrs class that holds its options and has the methods below.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeAlias, runtime_checkable

import attrs
import numpy as np

from mvframe.compute.arrays import Array, Matrix
from mvframe.parts.data import Data, View

#: All that a fit learned: arrays, sparse arrays, JSON values and parts, in lists and dicts.
State: TypeAlias = Mapping[str, Any]
#: An n x n matrix: a sparse array, a `Scatter` or another ``LinearOperator``.
Operator: TypeAlias = Any


@runtime_checkable
class Scaler(Protocol):
    """Puts a view's values on a scale where distances mean something.

    It is given dense rows unless its class sets ``accepts_sparse = True``.
    """

    def learn(self, view: View, /) -> State:
        """Return what scaling needs from the training rows, which are finite and not yet scaled."""

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        """Return the rows scaled, in the same shape. A row's result must not depend on the others."""


@runtime_checkable
class ScalingRule(Protocol):
    """Stands in for a scaler until it has seen the view."""

    def choose(self, view: View, /) -> Scaler:
        """Return the scaler that suits these values."""


@runtime_checkable
class Kernel(Protocol):
    """A similarity between rows. It is given dense rows unless its class sets ``accepts_sparse = True``.

    With ``euclidean = True`` it depends only on inner products, and may be given any points, not just samples.
    """

    def tuned(self, view: View, /) -> Kernel:
        """Return a copy with the options that depend on the data, such as a bandwidth, filled in."""

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        """Return the similarity of each row of ``a`` to each row of ``b``, as a new array."""


@attrs.frozen(kw_only=True, eq=False)
class Graph:
    """An embedding problem: minimise tr(Y'PY) subject to Y'BY = I.

    Without ``B`` the projection itself is orthonormal. With it, both matrices are positive semi-definite and
    ``ridge`` sets how much rough projections cost. ``max_components`` caps the useful directions.
    """

    P: Operator
    B: Operator | None = None
    ridge: float = 3.0
    max_components: int | None = None


@runtime_checkable
class GraphBuilder(Protocol):
    """Says which samples should lie close together.

    Its class may set ``requires_y = True``, and ``streams = True`` if both matrices are a `Scatter`.
    """

    def build(self, view: View, /) -> Graph:
        """Return the graph on the view's rows."""


@runtime_checkable
class JointGraphBuilder(Protocol):
    """A graph builder that sees all the views. Its class may set the same attributes as a `GraphBuilder`."""

    def build_all(self, data: Data, /) -> Sequence[Graph]:
        """Return a graph for each view, on the rows of the samples that have that view."""


@attrs.frozen(kw_only=True, eq=False)
class Evidence:
    """What a weighting knows of each view.

    ``costs`` (m,) are positive, and low for a view that fits well. ``support`` (m,) says by how many standard
    deviations a view's best agreement with another exceeds chance. ``voices`` (m,) run from 0 for noise to 1
    for clear signal, shared or not: see `~mvframe.numerics.earned_voices`.
    """

    costs: Array
    support: Array
    voices: Array = attrs.Factory(lambda self: np.ones(len(self.costs)), takes_self=True)


@attrs.frozen(kw_only=True, eq=False)
class Weights:
    """View weights that minimise ``multipliers @ costs + penalty``.

    ``shares`` lie on the simplex. ``trust``, in [0, 1], scales a view's pull on the others and must not
    depend on the costs.
    """

    shares: Array
    multipliers: Array
    penalty: float = 0.0
    trust: Array = attrs.Factory(lambda self: np.ones(len(self.shares)), takes_self=True)


@runtime_checkable
class Weighting(Protocol):
    """Decides how much each view counts."""

    def weigh(self, evidence: Evidence, /) -> Weights:
        """Return the best weights for these costs."""


@attrs.frozen(kw_only=True, eq=False)
class Pair:
    """Products of two views' features: ``cross`` is Fv'Fw, ``left`` is Fv'Fv and ``right`` is Fw'Fw."""

    cross: Array
    left: Array
    right: Array


@runtime_checkable
class Coupling(Protocol):
    """A fusion regularizer of the form 1 - ||Wv' K Ww||^2."""

    def couple(self, pair: Pair, /) -> Array | None:
        """Return K, or None to leave the views uncoupled."""


@runtime_checkable
class Proximal(Protocol):
    """A convex fusion regularizer on the views' n x n graphs Z_v, given by its proximal map.

    ``codes[v]`` (n, r) is Z_v' Q for an orthonormal basis Q. A regularizer that depends on the basis sets
    ``max_dense_samples`` on its class; it is then given Z_v' itself, for up to that many samples.
    """

    def value(self, codes: Array, /) -> float:
        """Return the regularizer's value."""

    def prox(self, codes: Array, step: float, /) -> Array:
        """Return the minimiser of ``step * value(x) + ||x - codes||^2 / 2``."""


@attrs.frozen(kw_only=True, eq=False)
class Step:
    """A solver's position after one iteration. The loop ends when ``residual`` falls to the tolerance."""

    state: State
    residual: float
    objective: float | None = None


@runtime_checkable
class Solver(Protocol):
    """Iterates on the problem record named by ``solves``, which a bundle owns and exports."""

    solves: ClassVar[type]

    def accepts(self, fusion: object, /) -> bool:
        """Say whether this solver can take a fusion regularizer."""

    def steps(self, problem: Any, /) -> Iterator[Step]:
        """Yield a step after each iteration, without end; the caller decides when to stop."""


@attrs.frozen(kw_only=True, eq=False)
class PartitionProblem:
    """Samples to put into ``n_clusters`` groups, described in two ways.

    ``embedding`` has a dense row for each sample. ``affinity`` is a symmetric n x n CSR array of non-negative
    links between near samples. In ``points``, by default the embedding, distances count as well as directions.
    """

    embedding: Array
    affinity: Matrix
    n_clusters: int
    rng: np.random.Generator
    points: Array = attrs.field(default=attrs.Factory(lambda self: self.embedding, takes_self=True))


@runtime_checkable
class Partitioner(Protocol):
    """The last step of a clustering."""

    def partition(self, problem: PartitionProblem, /) -> Array:
        """Return a whole number for each sample. One that finds its own count may ignore ``n_clusters``."""


@attrs.frozen(kw_only=True, eq=False)
class Lesson:
    """Robustly standardised ``losses``, and the ``age`` (positive) that learning has reached."""

    losses: Array
    age: float


@runtime_checkable
class Pace(Protocol):
    """Lets easy samples in first. The SLESL bundle declares this kind of part."""

    def weigh_samples(self, lesson: Lesson, /) -> Array:
        """Return weights in [0, 1] that fall with the loss and rise with the age."""


# The kinds whose parts follow either of two interfaces.
Scaling: TypeAlias = Scaler | ScalingRule
AnyGraphBuilder: TypeAlias = GraphBuilder | JointGraphBuilder
Fusion: TypeAlias = Coupling | Proximal
