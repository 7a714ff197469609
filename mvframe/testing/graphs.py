"""The contract of a graph builder."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from mvframe.compute.arrays import Array, Matrix
from mvframe.numerics.moments import Scatter
from mvframe.parts.data import Data, View
from mvframe.parts.interfaces import AnyGraphBuilder, Graph, JointGraphBuilder, Traits
from mvframe.testing import samples
from mvframe.testing.contract import (
    call_on_copies,
    case,
    close,
    is_semidefinite,
    require,
    require_array,
    sound_part,
)

_TOLERANCE = 1e-4  # the distances to neighbours come in single precision


def check_graph(graph: Any, /, *, uses_row_order: bool = False) -> None:
    """Check that a graph's matrices are sparse or operators, symmetric, and depend on the values alone.

    Parameters
    ----------
    graph : str, class or object
        The graph builder to check.
    uses_row_order : bool
        Allows another graph for shuffled rows, as for a time series or anchors drawn at random.
    """
    part = sound_part("graph", graph)
    x, y, order = samples.clustered(6), samples.LABELS, samples.ORDER
    with case(part, "ordinary rows", "A graph that needs labels sets requires_y = True on its class."):
        expected = _matrices(part, x, y)
        require(
            close(_matrices(part, x, y), expected),
            "two builds with one seed differ. Draw random numbers only from view.rng.",
        )
    with case(part, "shuffled rows"):
        require(
            uses_row_order
            or close(_matrices(part, x[order], y[order]), expected[:, order][:, :, order], _TOLERANCE),
            "the graph does not follow the rows. If that is by design, pass uses_row_order=True.",
        )
    with case(part, "the same view in several blocks"):
        require(
            close(_matrices(part, x, y, samples.EDGES), expected, _TOLERANCE),
            "the graph changed. view.x.map sees one block at a time; view.x.take() gathers all rows.",
        )
    hint = "The blocks of view.x may be CSR arrays. See mvframe.numerics.dense."
    with case(part, "sparse rows", hint):
        counts = samples.mostly_zero()
        require(
            close(_matrices(part, sparse.csr_array(counts), y), _matrices(part, counts, y), _TOLERANCE),
            f"the graph differs from that for dense rows. {hint}",
        )
    with case(part, "float32 rows"):
        _matrices(part, x.astype(np.float32), y)
    with case(part, "identical rows, rows of zeros and a class of one sample"):
        _matrices(part, samples.awkward(x), np.append(y[:-1], "yew"))
    with case(part, "four samples and its default options", "A default must adapt: min(10, view.n - 1)."):
        _matrices(type(part)(), x[:4], np.array([0, 1, 0, 1]))


def _matrices(part: AnyGraphBuilder, x: Matrix, y: Array, edges: Array | None = None) -> Array:
    """P, and B if there is one, checked and dense."""
    labels = y if Traits.of(part).requires_y else None
    graph = call_on_copies(lambda rows: _built(part, samples.view_of(rows, labels, edges)), x)
    require(isinstance(graph, Graph), f"build must return a Graph, not {type(graph).__name__}.")
    require(graph.ridge > 0, "ridge must be positive, or the constraint may be singular.")
    operators = {"P": graph.P} if graph.B is None else {"P": graph.P, "B": graph.B}
    require(
        not Traits.of(part).streams or all(isinstance(o, Scatter) for o in operators.values()),
        "it sets streams = True, which is only for graphs made of Scatter operators. Remove it.",
    )
    matrices = {name: _symmetric(name, operator, len(y)) for name, operator in operators.items()}
    for name, matrix in matrices.items():
        require(
            graph.B is None or is_semidefinite(matrix),
            f"{name} has negative eigenvalues. With B, both P and B must be positive semi-definite, "
            "as the Laplacian D - S of non-negative weights is.",
        )
    require(matrices.get("B", matrices["P"]).any(), "the graph is empty. Link every sample to some other.")
    return np.array(list(matrices.values()))


def _built(part: AnyGraphBuilder, view: View) -> Graph:
    if not isinstance(part, JointGraphBuilder):
        return part.build(view)
    halves = [view.x.map(lambda block, start=start: block[:, start::2]) for start in (0, 1)]
    data = Data(
        views=halves,
        names=["even", "odd"],
        widths=[(view.width + 1) // 2, view.width // 2],
        present=np.ones((view.n, 2), bool),
        dtype=view.dtype,
        y=view.y,
        rng=view.rng,
    )
    graphs = part.build_all(data)
    require(len(graphs) == 2, "build_all must return a graph for each view.")
    return graphs[0]


def _symmetric(name: str, operator: Any, n: int) -> Array:
    require(
        sparse.issparse(operator) or isinstance(operator, LinearOperator),
        f"{name} must be a sparse array or a LinearOperator: a dense n x n array will not fit for large n.",
    )
    require(operator.shape == (n, n), f"{name} must have shape {(n, n)}, not {operator.shape}.")
    matrix = operator @ np.eye(n)
    require_array(matrix, (n, n), name)
    require(close(matrix, matrix.T, 1e-6), f"{name} is not symmetric. Symmetrise links with S.maximum(S.T).")
    return matrix
