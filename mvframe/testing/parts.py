"""The contracts of the parts that are tried on made-up arrays alone."""

from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from sklearn.metrics import adjusted_rand_score

from mvframe.compute.arrays import Array, Matrix, dense, unit_rows
from mvframe.numerics.moments import Scatter
from mvframe.parts.data import Data, View
from mvframe.parts.interfaces import (
    AnyGraphBuilder,
    Coupling,
    Evidence,
    Graph,
    JointGraphBuilder,
    Kernel,
    Lesson,
    Pace,
    Pair,
    Partitioner,
    PartitionProblem,
    Proximal,
    Scaler,
    Scaling,
    ScalingRule,
    State,
    Weighting,
    Weights,
)
from mvframe.parts.options import Traits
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
_SUPPORTS = ([0.0], [1.0, 1.0], [20.0, 9.0, 20.0], [30.0, -1.0, 4.5, 30.0, 2.0])
_AGES = (0.1, 1.0, 2.0, 3.0, 50.0)  # from the first round to long after the last
_SAMPLES, _BASIS = 9, 5  # unequal, so that axes which are mixed up show
_STEPS = (0.003, 0.05, 1.0, 50.0)  # whatever its scale, some step moves the codes without wiping them out
_NEIGHBORS = 12  # enough to join each class of the made-up rows


def check_scaler(scaler: Any, /) -> None:
    """Check on counts that a scaler keeps the shape, and scales a row alike however the rows are handed over."""
    part, x = sound_part("scaler", scaler), np.ceil(4 * samples.mostly_zero())
    with case(part, "counts"):
        chosen, state = _learned(part, x)
        expected = _scaled(chosen, state, x)
        require(np.ptp(expected, axis=0).any(), "every row gets the same values.")
    with case(part, "one row at a time"):
        require(
            all(close(_scaled(chosen, state, x[[row]]), expected[[row]]) for row in range(5)),
            "a row's values depend on the other rows. Take column statistics in learn, and keep them in the state.",
        )
    with case(part, "the same view in several blocks"):
        require(
            close(_scaled(*_learned(part, x, samples.EDGES), x), expected),
            "the result changed. view.x.map sees one block at a time: return sums from it, not means.",
        )
    with case(part, "identical rows, rows of zeros and a constant column"):
        _scaled(*_learned(part, samples.awkward(x)), samples.awkward(x))
    if Traits.of(part).accepts_sparse:
        hint = "With accepts_sparse, blocks may be CSR arrays."
        with case(part, "sparse rows", hint):
            found = _scaled(*_learned(part, sparse.csr_array(x)), sparse.csr_array(x))
            require(close(found, expected), f"the result differs from that for dense rows. {hint}")


def _learned(part: Scaling, x: Matrix, edges: Array | None = None) -> tuple[Scaler, State]:
    scaler = part.choose(samples.view_of(x, edges=edges)) if isinstance(part, ScalingRule) else part
    state = call_on_copies(lambda rows: scaler.learn(samples.view_of(rows, edges=edges)), x)
    require(isinstance(state, dict), "learn must return a dict, which may be empty.")
    return scaler, state


def _scaled(scaler: Scaler, state: State, x: Matrix) -> Array:
    scaled = dense(call_on_copies(lambda rows: scaler.scale(state, rows), x))
    require_array(scaled, x.shape, "the result")
    return scaled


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


def check_kernel(kernel: Any, /, *, indefinite: bool = False, nonnegative: bool = False) -> None:
    """Check that a kernel is symmetric, positive semi-definite, and the same however the rows are handed over.

    Parameters
    ----------
    kernel : str, class or object
        The kernel to check.
    indefinite : bool
        Allows negative eigenvalues, which a fit drops with a warning.
    nonnegative : bool
        Gives the kernel no negative values, for one that is meant for histograms.
    """
    part = sound_part("kernel", kernel)
    x = np.abs(samples.clustered(6)) if nonnegative else samples.clustered(6)
    with case(part, "ordinary rows"):
        tuned = _tuned(part, x)
        full = _values(tuned, x, x)
        require(close(full, full.T), "k(a, b) differs from k(b, a).T. A kernel must be symmetric.")
        require(
            not np.shares_memory(tuned(x, x), tuned(x, x)),
            "it returned the same array twice. Return a new one: the caller changes it.",
        )
        centring = np.eye(len(x)) - 1 / len(x)
        require(not close(full, np.full_like(full, full[0, 0])), "all its values are equal. Check its scale.")
        require(
            indefinite or is_semidefinite(centring @ full @ centring),
            "its centred matrix has negative eigenvalues. If that is by design, pass indefinite=True.",
        )
    with case(part, "a few rows at a time"):
        require(
            close(_values(tuned, x[:1], x), full[:1]) and close(_values(tuned, x[:9], x[5:]), full[:9, 5:]),
            "a pair's value depends on the other rows. Learn from the data in tuned, not in __call__.",
        )
    with case(part, "the same view in several blocks"):
        require(
            close(_values(_tuned(part, x, samples.EDGES), x, x), full),
            "tuned gave another kernel. Add up sums over the blocks, and draw only from view.rng.",
        )
    with case(part, "identical rows and rows of zeros"):
        repeats = samples.awkward(x)
        _values(_tuned(part, repeats), repeats, repeats)
    with case(part, "float32 rows"):
        single = x.astype(np.float32)
        values = _values(_tuned(part, single), single, single)
        require(close(values, full, 1e-2), "its values are far from those for float64. Avoid cancellation.")
        require(
            values.dtype == np.float32 or not Traits.of(part).accepts_sparse,
            f"it returned {values.dtype}. With accepts_sparse, a kernel must keep the dtype of its rows.",
        )
    _check_sparse(part)


def _check_sparse(part: Kernel) -> None:
    x = samples.mostly_zero()
    compressed = sparse.csr_array(x)
    hint = (
        "tuned may always meet CSR rows, and __call__ does with accepts_sparse. See mvframe.numerics.dense."
    )
    with case(part, "sparse rows", hint):
        tuned, expected = _tuned(part, compressed), _values(_tuned(part, x), x, x)
        mixed = [(compressed, compressed), (compressed, x), (x, compressed)]
        for a, b in mixed if Traits.of(part).accepts_sparse else [(x, x)]:
            require(close(_values(tuned, a, b), expected), f"its values differ from those for dense. {hint}")


def _tuned(part: Kernel, x: Matrix, edges: Array | None = None) -> Kernel:
    tuned = call_on_copies(lambda rows: part.tuned(samples.view_of(rows, edges=edges)), x)
    require(isinstance(tuned, Kernel), "tuned must return a kernel: self, or attrs.evolve(self, ...).")
    return tuned


def _values(kernel: Kernel, a: Matrix, b: Matrix) -> Array:
    values = call_on_copies(kernel, a, b)
    require_array(values, (a.shape[0], b.shape[0]), "the result")
    return values


def check_weighting(weighting: Any, /) -> None:
    """Check that a weighting's shares lie on the simplex and minimise the objective that it reports."""
    part, rng = sound_part("weighting", weighting), np.random.default_rng(0)
    for support in map(np.array, _SUPPORTS):
        m = len(support)
        with case(part, f"{m} view(s) with support {support.tolist()}"):
            costs = np.exp(rng.standard_normal((100, m)) * np.repeat([0, 0.1, 0.5, 2], 25)[:, None])
            answers = [_weights(part, own, support) for own in costs]
            require(
                all(close(answer.trust, answers[0].trust) for answer in answers),
                "trust changes with the costs, so the objective could rise. Take it from support and voices alone.",
            )
            # Every answer is feasible for all costs, so none may beat the one given for them.
            objectives = np.array([costs @ answer.multipliers + answer.penalty for answer in answers])
            require(
                (objectives.diagonal() <= objectives.min(axis=0) + 1e-9 * costs.max(axis=1)).all(),
                "its weights for other costs give a lower multipliers @ costs + penalty. Return the "
                "minimiser, and report any regularizer of the weights as penalty.",
            )
            require(
                close(_weights(part, costs[-1, ::-1], support[::-1]).shares, answers[-1].shares[::-1]),
                "the shares depend on the order of the views. Treat all views alike.",
            )
    with case(part, "costs from 1e-6 to 1e6"):
        for extreme in ([1e-6, 1.0, 1e6], [1e6, 2e6, 3e6]):
            _weights(part, np.array(extreme), np.full(3, 10.0))


def check_pace(pace: Any, /) -> None:
    """Check that a pace's weights lie in [0, 1], fall with the loss and rise with the age."""
    part = sound_part("pace", pace)
    losses = np.concatenate([[-1e12], np.arange(-40, 81) / 8, [1e3, 1e12]])
    order = np.random.default_rng(0).permutation(len(losses))
    with case(part, "losses from -1e12 to 1e12, zero among them"):
        weights = np.array([_sample_weights(part, losses, age) for age in _AGES])
        require((np.diff(weights, axis=1) <= 1e-12).all(), "a higher loss gets more weight. Put easy first.")
        require((np.diff(weights, axis=0) >= -1e-12).all(), "a weight falls with age. Let more in with age.")
        require(weights[:, 0].all(), "even the easiest sample gets no weight. Let some in at every age.")
    with case(part, "shuffled losses"):
        require(
            close(_sample_weights(part, losses[order], _AGES[1]), weights[1, order]),
            "the weights do not follow the samples. Return them in the order of the losses.",
        )


def _weights(part: Weighting, costs: Array, support: Array) -> Weights:
    voices = np.clip(1 - (support.max() - support) / 20, 0, 1)
    weights = call_on_copies(
        lambda c, s, v: part.weigh(Evidence(costs=c, support=s, voices=v)), costs, support, voices
    )
    require(isinstance(weights, Weights), f"weigh must return Weights, not {type(weights).__name__}.")
    for name in ("shares", "multipliers", "trust"):
        require_array(getattr(weights, name), costs.shape, name)
        require((getattr(weights, name) >= 0).all(), f"{name} must not be negative.")
    require(close(weights.shares.sum(), 1), "shares must sum to one. Divide them by their sum.")
    require(0 < weights.trust.max() <= 1, "trust must lie in [0, 1], and be positive for some view.")
    require(np.isfinite(weights.penalty), "penalty is NaN or infinite. For 0 log 0, see scipy.special.xlogy.")
    return weights


def _sample_weights(part: Pace, losses: Array, age: float) -> Array:
    weights = call_on_copies(lambda own: part.weigh_samples(Lesson(losses=own, age=age)), losses)
    require_array(weights, losses.shape, "the result")
    require(((weights >= 0) & (weights <= 1)).all(), "weights must lie in [0, 1]. Clip them.")
    return weights


def check_fusion(fusion: Any, /, *, uses_row_order: bool = False) -> None:
    """Check that a `Coupling` is symmetric and bounded, and that a `Proximal`'s prox is that of its value.

    Parameters
    ----------
    fusion : str, class or object
        The fusion regularizer to check.
    uses_row_order : bool
        Allows a `Proximal` to give another result for shuffled samples.
    """
    part = sound_part("fusion", fusion)
    if isinstance(part, Coupling):
        with case(part, "two views of 4 and 7 features"):
            _check_coupling(part)
    if isinstance(part, Proximal):
        whole = Traits.of(part).max_dense_samples is not None
        for m in (1, 2, 3):
            codes = np.random.default_rng(m).standard_normal((m, _SAMPLES, _SAMPLES if whole else _BASIS))
            with case(part, f"codes of shape {codes.shape}"):
                for step in _STEPS:
                    _check_prox(part, codes, step)
                    if not whole:
                        _check_basis(part, codes, step)
                    if not uses_row_order:
                        _check_order(part, codes, step, whole)


def _check_coupling(part: Coupling) -> None:
    def couple(a: Array, b: Array) -> Any:
        products = a.T @ b, a.T @ a, b.T @ b
        return call_on_copies(lambda c, v, w: part.couple(Pair(cross=c, left=v, right=w)), *products)

    features = [samples.clustered(width) for width in (4, 7)]
    pairs = list(product([x - x.mean(axis=0) for x in features], repeat=2))
    blocks = [couple(a, b) for a, b in pairs]
    if all(block is None for block in blocks):
        return
    for (a, b), block in zip(pairs, blocks, strict=True):
        require_array(block, (a.shape[1], b.shape[1]), "K")
    joint = np.block([blocks[:2], blocks[2:]])
    require(close(joint, joint.T), "swapping the views must transpose K. Treat left and right alike.")
    require(
        is_semidefinite(joint) and blocks[0].any(),
        "the disagreement can leave [0, 1]. K must be a product Gv'Gw of features made from each view alone.",
    )


def _check_prox(part: Proximal, codes: Array, step: float) -> None:
    best, noise = _prox(part, codes, step), np.random.default_rng(0).standard_normal((4, *codes.shape))
    others = [codes + size * own for size, own in zip((1e-3, 0.1, 1, 10), noise, strict=True)]
    others.append(np.zeros_like(codes))
    images = [_prox(part, other, step) for other in others]
    for other, image in zip(others, images, strict=True):
        require(
            np.linalg.norm(image - best) <= (1 + 1e-6) * np.linalg.norm(other - codes),
            "prox moves two points apart, which no prox of a convex function does. Shrink, never stretch.",
        )

    def objective(x: Array) -> float:
        return step * call_on_copies(part.value, x) + np.sum((x - codes) ** 2) / 2

    least = objective(best)
    require(np.isfinite(least), "value must be a finite number at what prox returns.")
    for target, share in product([codes, 2 * best, *images, *others], (1e-3, 1.0)):
        require(
            least <= objective(best + share * (target - best)) + 1e-9 * np.sum(codes**2),
            f"prox with step {step} is not the minimiser of step * value(x) + |x - codes|^2 / 2. "
            "Check that value and prox have the same constant factors.",
        )


def _check_basis(part: Proximal, codes: Array, step: float) -> None:
    # Orthonormal rows: the same graphs, in a larger and rotated basis.
    change = np.linalg.qr(np.random.default_rng(0).standard_normal((_BASIS + 2, _BASIS)))[0].T
    require(
        close(_prox(part, codes @ change, step), _prox(part, codes, step) @ change, 1e-6),
        "prox depends on the basis of the last axis. Set max_dense_samples on the class to get whole graphs.",
    )


def _check_order(part: Proximal, codes: Array, step: float, whole: bool) -> None:
    order = np.random.default_rng(0).permutation(_SAMPLES)

    def shuffled(x: Array) -> Array:
        return x[:, order][:, :, order] if whole else x[:, order]

    require(
        close(_prox(part, shuffled(codes), step), shuffled(_prox(part, codes, step)), 1e-6),
        "prox depends on the order of the samples. If that is by design, pass uses_row_order=True.",
    )


def _prox(part: Proximal, codes: Array, step: float) -> Array:
    result = call_on_copies(lambda own: part.prox(own, step), codes)
    require_array(result, codes.shape, "the result of prox")
    return result


def check_partitioner(partitioner: Any, /) -> None:
    """Check that a partitioner is repeatable, and finds three clear groups in any order of the rows."""
    part, x = sound_part("partitioner", partitioner), unit_rows(samples.clustered(20))
    with case(part, "three clear groups"):
        labels = _labels(part, x)
        require(adjusted_rand_score(samples.LABELS, labels) >= 0.9, "it does not find them.")
        require(
            np.array_equal(_labels(part, x), labels),
            "two runs with one seed differ. Draw random numbers only from problem.rng, and seed libraries from it.",
        )
    with case(part, "shuffled rows"):
        require(
            adjusted_rand_score(labels[samples.ORDER], _labels(part, x[samples.ORDER])) >= 0.9,
            "the clusters do not follow the rows.",
        )
    with case(part, "float32 rows"):
        _labels(part, x.astype(np.float32))
    with case(part, "identical rows and rows of zeros"):
        _labels(part, samples.awkward(x))


def _labels(part: Partitioner, x: Array) -> Array:
    def run(embedding: Array, affinity: Matrix) -> Array:
        rng = np.random.default_rng(0)
        return part.partition(
            PartitionProblem(embedding=embedding, affinity=affinity, n_clusters=samples.N_CLASSES, rng=rng)
        )

    links = samples.view_of(x).neighbors(_NEIGHBORS)
    links.data[:] = 1 / _NEIGHBORS
    labels = np.asarray(call_on_copies(run, x, ((links + links.T) / 2).tocsr()))
    require(
        labels.shape == (len(x),) and labels.dtype.kind in "iu",
        "it must return a whole number for each sample.",
    )
    return labels
