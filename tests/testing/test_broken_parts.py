"""Each check fails on a part that is broken on purpose, and says what to fix."""

import attrs
import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax, xlogy

from mvframe.kernels.functions import Linear
from mvframe.numerics import Scatter, dense
from mvframe.plugin import Graph, Weights
from mvframe.testing import check_fusion, check_graph, check_kernel, check_pace, check_weighting

SHARED = {}
UNSEEDED = np.random.default_rng(0)


def part(**members):
    """A frozen attrs class with these methods and flags, in this module so that it can be pickled."""
    name = f"Part{len(globals())}"
    own = {key: staticmethod(value) if callable(value) else value for key, value in members.items()}
    globals()[name] = attrs.frozen(type(name, (), own | {"__module__": __name__}))
    return globals()[name]


def cases(table):
    return pytest.mark.parametrize(("message", "broken"), table.items(), ids=list(table))


def kernel(call, **members):
    made = part(**{"__call__": call, "tuned": lambda view: made()} | members)
    return made


def tuned_by(statistic):
    """A linear kernel times a number that it learns from the view."""
    return kernel(lambda a, b: a @ b.T, tuned=lambda view: Scaled(statistic(view)))


@attrs.frozen
class Scaled(Linear):
    factor: float

    def __call__(self, a, b):
        return float(self.factor) * super().__call__(a, b)


class Plain:
    def weigh_samples(self, lesson):
        return np.ones(len(lesson.losses))


@attrs.frozen
class WithoutDefault(Plain):
    steepness: float


def test_faults_that_any_kind_can_have():
    @attrs.frozen
    class Local(Plain):
        pass

    for broken, message in [
        (Linear(), "must define weigh_samples"),
        (Plain(), r"Make it an @attrs.frozen"),
        (WithoutDefault(1.0), "Give every option a default"),
        (Local(), "top level of a module"),
    ]:
        with pytest.raises(AssertionError, match=message):
            check_pace(broken)


def test_a_message_names_the_part_and_the_case():
    with pytest.raises(AssertionError, match=r"^'core.sigmoid', given ordinary rows: its centred matrix"):
        check_kernel("sigmoid")


@cases(
    {
        "must be symmetric": kernel(lambda a, b: a @ np.abs(b).T),
        "negative eigenvalues": kernel(lambda a, b: -a @ b.T),
        "must have shape": kernel(lambda a, b: b @ a.T),
        "must return a kernel": kernel(lambda a, b: a @ b.T, tuned=lambda view: None),
        "changed its input": kernel(lambda a, b: np.abs(a, out=a) @ np.abs(b).T),
        "same array twice": kernel(lambda a, b: SHARED.setdefault("kernel", a @ b.T)),
        "all its values are equal": kernel(lambda a, b: 1 + 0 * a @ b.T),
        "depends on the other rows": kernel(lambda a, b: (a - a.mean(axis=0)) @ (b - b.mean(axis=0)).T),
        "several blocks": tuned_by(lambda view: view.x.map(lambda block: abs(block).mean()).sum()),
        "rows of zeros.*NaN": kernel(lambda a, b: a @ b.T / np.outer((a**2).sum(1), (b**2).sum(1))),
        "must keep the dtype": kernel(lambda a, b: dense(a @ b.T).astype(float), accepts_sparse=True),
        "sparse rows: it raised": tuned_by(lambda view: view.sample(99).std()),
        "must be a NumPy array": kernel(lambda a, b: a @ b.T, accepts_sparse=True),
        "differ from those for dense": tuned_by(lambda view: view.sample(99).size),
    }
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_kernels(message, broken):
    with pytest.raises(AssertionError, match=message):
        check_kernel(broken)


def test_a_kernel_for_histograms_gets_no_negative_values():
    hellinger = kernel(lambda a, b: np.sqrt(a) @ np.sqrt(b).T)
    check_kernel(hellinger, nonnegative=True)
    with np.errstate(invalid="ignore"), pytest.raises(AssertionError, match="NaN"):
        check_kernel(hellinger)


def graph(P, B=lambda view: Scatter(view.n), **members):
    return part(build=lambda view: Graph(P=P(view), B=B(view)), **members)


def links(view):
    chosen = view.neighbors(min(5, view.n - 1))
    return chosen + chosen.T


def diagonal(values):
    return sparse.diags_array(np.asarray(values, float))


CHAIN = graph(lambda view: sparse.csgraph.laplacian(sparse.eye_array(view.n, k=1), symmetrized=True))


@cases(
    {
        "must return a Graph": part(build=links),
        "ridge must be positive": part(build=lambda view: Graph(P=Scatter(view.n), ridge=0)),
        "will not fit for large n": graph(lambda view: np.eye(view.n)),
        "must have shape": graph(lambda view: sparse.eye_array(view.width)),
        "P is not symmetric": graph(lambda view: view.neighbors(3)),
        "P has negative eigenvalues": graph(links),
        "B has negative eigenvalues": graph(lambda view: Scatter(view.n), B=links),
        "is empty": graph(lambda view: Scatter(view.n), B=lambda view: 0 * links(view)),
        "only for graphs made of Scatter": graph(links, streams=True),
        "sets requires_y": graph(lambda view: Scatter(view.n, view.classes())),
        "only from view.rng": graph(lambda view: diagonal(UNSEEDED.random(view.n))),
        "does not follow the rows": CHAIN,
        "one block at a time": graph(
            lambda view: diagonal(view.x.map(lambda x: x[:, 0] ** 2 / len(x)).take())
        ),
        "may be CSR": graph(lambda view: diagonal(np.linalg.norm(view.x.take(), axis=1))),
        "identical rows.*NaN": graph(lambda view: diagonal(1 / abs(view.x.take()).sum(axis=1))),
        "A default must adapt": graph(lambda view: diagonal(view.neighbors(10).sum(axis=1))),
    }
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_graphs(message, broken):
    with pytest.raises(AssertionError, match=message):
        check_graph(broken)


def test_a_graph_may_use_the_row_order_if_it_says_so():
    check_graph(CHAIN, uses_row_order=True)


def weighting(shares, more=lambda shares: {}):
    def weigh(evidence):
        own = shares(evidence.costs)
        return Weights(shares=own, multipliers=own, **more(own))

    return part(weigh=weigh)


def entropy(shares):
    return {"penalty": xlogy(shares, shares).sum()}


@cases(
    {
        "must return Weights": part(weigh=lambda evidence: evidence.costs),
        "must sum to one": weighting(lambda costs: 1 / costs),
        "must not be negative": weighting(np.negative),
        "Return the minimiser": weighting(softmax),
        "report any regularizer": weighting(lambda costs: softmax(-costs)),
        "trust changes with the costs": weighting(lambda costs: softmax(-costs), lambda own: {"trust": own}),
        "trust must lie in": weighting(softmax, lambda own: {"trust": 2 * own}),
        "order of the views": weighting(lambda costs: softmax(np.arange(len(costs)))),
        "1e6: shares holds NaN": weighting(lambda costs: np.exp(-costs) / np.exp(-costs).sum(), entropy),
    }
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_weightings(message, broken):
    with pytest.raises(AssertionError, match=message):
        check_weighting(broken)


def test_a_weighting_with_its_penalty_passes():
    check_weighting(weighting(lambda costs: softmax(-costs), entropy))


def pace(weigh):
    return part(weigh_samples=lambda lesson: weigh(lesson.losses, lesson.age))


@cases(
    {
        "must lie in": pace(lambda z, age: 1 - z / age),
        "higher loss gets more weight": pace(lambda z, age: 1.0 * (z > age)),
        "falls with age": pace(lambda z, age: 1.0 * (z < 1 / age)),
        "even the easiest": pace(lambda z, age: np.full(len(z), age > 1)),
        "do not follow the samples": pace(lambda z, age: 1.0 * (np.sort(z) < age)),
        "changed its input": pace(lambda z, age: 1 - np.clip(z, 0, 1, out=z)),
    }
)
def test_paces(message, broken):
    with pytest.raises(AssertionError, match=message):
        check_pace(broken)


def squares(x):
    return np.sum(x**2) / 2


def by_position(x):
    return np.arange(x.shape[1])[:, None]


LASSO = {
    "value": lambda x: np.abs(x).sum(),
    "prox": lambda x, step: np.sign(x) * np.maximum(np.abs(x) - step, 0),
}


@cases(
    {
        "must define couple or value and prox": part(value=squares),
        "K must have shape": part(couple=lambda pair: pair.cross.T),
        "must transpose K": part(couple=lambda pair: np.linalg.solve(pair.left, pair.cross)),
        "can leave": part(couple=lambda pair: pair.cross * (1 if pair.left.shape == pair.right.shape else 9)),
        "moves two points apart": part(value=squares, prox=lambda x, step: x * (1 + step)),
        "same constant factors": part(value=squares, prox=lambda x, step: x / (1 + 1.1 * step)),
        "is not the minimiser": part(value=squares, prox=lambda x, step: x),
        "changed its input": part(value=squares, prox=lambda x, step: np.divide(x, 1 + step, out=x)),
        "Set max_dense_samples": part(**LASSO),
        "order of the samples": part(
            value=lambda x: np.sum(by_position(x) * x**2) / 2,
            prox=lambda x, step: x / (1 + step * by_position(x)),
        ),
    }
)
def test_fusions(message, broken):
    with pytest.raises(AssertionError, match=message):
        check_fusion(broken)


def test_a_fusion_on_whole_graphs_may_depend_on_the_basis():
    check_fusion(part(**LASSO, max_dense_samples=500))
