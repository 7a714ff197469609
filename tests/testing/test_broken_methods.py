"""check_method and check_solver fail on methods and solvers that are broken on purpose."""

from itertools import count, islice

import attrs
import numpy as np
import pytest
from sklearn.decomposition import PCA

import mvframe
from mvframe.plugin import Clusterer, Reducer, Step
from mvframe.testing import check_method, check_solver
from mvframe_kmsa.problem import Dense

UNSEEDED = np.random.default_rng(0)


class Radius(Reducer):
    """A sound method: each sample's mean distance from the centres of its views."""

    def learn(self, data):
        return {"centres": [self.centre(data.view(v)) for v in range(len(data.views))]}

    def centre(self, view):
        return view.x.map(lambda block: abs(block).sum(axis=0)).sum() / view.n

    def encode(self, state, view, block):
        return np.linalg.norm(block - state["centres"][view], axis=1, keepdims=True)


class Unseeded(Radius):
    def centre(self, view):
        return UNSEEDED.random(view.width)


class Constant(Radius):
    def encode(self, state, view, block):
        return np.ones((len(block), 2))


class LearnsOnItself(Radius):
    def learn(self, data):
        self.learned = super().learn(data)
        return {}

    def encode(self, state, view, block):
        return super().encode(self.learned, view, block)


class CentresEachBatch(Radius):
    def encode(self, state, view, block):
        return super().encode(state, view, block - block.mean(axis=0))


class OwnFitTransform(Radius):
    def fit_transform(self, X, y=None):
        return 2 * super().fit_transform(X, y)


class ChangesInput(Radius):
    def fit(self, X, y=None):
        X.arrays[0] += 1
        return super().fit(X, y)


class KeepsLambda(Radius):
    def learn(self, data):
        return super().learn(data) | {"map": lambda x: x}


class KeepsEstimator(Radius):
    def learn(self, data):
        return super().learn(data) | {"map": PCA()}


class AddsMeans(Radius):
    def centre(self, view):
        return view.x.map(lambda block: abs(block).mean(axis=0)).sum()


class ClaimsSparse(Radius):
    accepts_sparse = True

    def centre(self, view):
        return np.median(view.x.take(), axis=0)


class TakesFirstRow(Radius):
    def centre(self, view):
        return view.x.take()[0]


class TakesFirstView(Radius):
    def combine(self, state, codes, present):
        return codes[0]


class DividesBySpread(Radius):
    def centre(self, view):
        return 1 / view.x.take()[:, 0].std()


class NeedsTwoColumns(Radius):
    def centre(self, view):
        return abs(view.x.take()[:, 1]).mean()


class ClaimsMissing(Radius):
    allows_missing = True

    def combine(self, state, codes, present):
        return np.mean(np.log(codes), axis=0)


class FillsFromTheBatch(Radius):
    allows_missing = True

    def combine(self, state, codes, present):
        return np.hstack([np.where(code > 0, code, code.mean()) for code in codes])


class CentresOnZeros(Radius):
    allows_missing = True

    def learn(self, data):
        return {"centres": [abs(rows.take()).mean(axis=0) for rows in data.views]}


class AveragesAbsentViews(Radius):
    allows_missing = True

    def combine(self, state, codes, present):
        return np.mean(codes, axis=0)


class AlongDose(Radius):
    allows_missing = True

    def centre(self, view):
        return np.average(view.x.take(), axis=0, weights=view.obs["dose"])


def test_a_method_that_learns_from_obs_passes_on_its_authors_data():
    rng = np.random.default_rng(0)
    arrays = {"rna": rng.normal(size=(40, 7)), "protein": rng.normal(size=(40, 4))}
    check_method(AlongDose, mvframe.Views(arrays, obs={"dose": rng.random(40)}))
    with pytest.raises(AssertionError, match="KeyError: 'dose'"):
        check_method(AlongDose)


class Mislabels(Clusterer):
    def learn(self, data):
        return {"labels_": np.zeros(data.n, int)}

    def encode(self, state, view, block):
        return block[:, :1]

    def combine(self, state, codes, present):
        return np.sum(codes, axis=0)[:, 0] > 0


def test_a_sound_method_passes_unregistered_and_stays_so():
    before = mvframe.available()
    check_method(Radius)
    check_method(TakesFirstRow(), uses_row_order=True)
    check_method(TakesFirstView, n_views=1)
    assert mvframe.available() == before


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (PCA, "must subclass Reducer or Clusterer"),
        (Reducer, r"must define learn\(data\)"),
        (Unseeded, "only from data.rng"),
        (Constant, "every sample gets the same result"),
        (LearnsOnItself, "use only the state"),
        (CentresEachBatch, "one row alone differs"),
        (OwnFitTransform, "fit_transform differs"),
        (ChangesInput, "changed its input"),
        (KeepsLambda, "to pickle.*Keep only arrays"),
        (KeepsEstimator, "to save and load.*cannot hold a PCA"),
        (AddsMeans, "return sums from it, not means"),
        (ClaimsSparse, "a sparse view.*may be CSR"),
        (TakesFirstRow, "shuffled rows: the result changed"),
        (TakesFirstView, "views in reverse: the result changed"),
        (DividesBySpread, "constant column.*NaN or infinity"),
        (NeedsTwoColumns, "a view of one column: it raised IndexError"),
        (ClaimsMissing, "lack a view.*NaN or infinity"),
        (FillsFromTheBatch, "Fill absent views from the state"),
        (CentresOnZeros, "learn ignores data.present"),
        (AveragesAbsentViews, "combine must heed present"),
        (Mislabels, "far from labels_"),
    ],
)
def test_methods(broken, message):
    with pytest.raises(AssertionError, match=message):
        check_method(broken)


class Rises(Dense):
    def steps(self, problem):
        for number, step in enumerate(super().steps(problem)):
            yield attrs.evolve(step, objective=step.objective + number)


class Stalls(Dense):
    def steps(self, problem):
        return (attrs.evolve(step, residual=1.0) for step in super().steps(problem))


class Ends(Dense):
    def steps(self, problem):
        return islice(super().steps(problem), 20)


class YieldsStates(Dense):
    def steps(self, problem):
        return (step.state for step in super().steps(problem))


class LosesTheState(Dense):
    def steps(self, problem):
        return (Step(state={}, residual=0.0) for _ in count())


class ChangesTheProblem(Dense):
    def steps(self, problem):
        problem.offsets[0] *= 2
        return super().steps(problem)


class NeverMoves(Dense):
    def lowest(self, spectrum, pull, old):
        return old


class SolvesSomethingElse(Dense):
    solves = dict


class TakesOnlyNoFusion(Dense):
    def accepts(self, fusion):
        return type(fusion).__name__ == "NoFusion"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (Rises, "the objective rises"),
        (Stalls, "must fall towards zero"),
        (Ends, "Yield for ever"),
        (YieldsStates, "must yield Step records"),
        (LosesTheState, "what the problem record asks for"),
        (ChangesTheProblem, "Leave the problem unchanged"),
        (NeverMoves, "not at a minimum"),
        (SolvesSomethingElse, "no installed method poses dict"),
        (TakesOnlyNoFusion, "cannot take the fusion 'kmsa.embeddings'.*method="),
    ],
)
def test_solvers(broken, message):
    with pytest.raises(AssertionError, match=message):
        check_solver(broken)


def test_a_solver_can_be_checked_on_a_method_with_options():
    check_solver(TakesOnlyNoFusion, method=mvframe.build("kmsa", fusion="none"))
