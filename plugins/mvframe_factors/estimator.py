"""The factor model as a method."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.numerics import column_signs
from mvframe.plugin import (
    Array,
    Data,
    Matrix,
    Reducer,
    State,
    design_matrix,
    option,
    real,
    require_solver,
    slot,
    solve,
    whole,
)
from mvframe_factors.problem import FactorProblem, Loadings, Sums, centred

_ONE_SAMPLE = 0.4  # of a factor's squared variance in fourth powers: one sample then holds about 60% of it
_FEWEST_FOR_OUTLIERS = 20  # samples; among fewer, one holds as much by chance


class Factors(Reducer):
    """Sparse Bayesian group factor analysis: a few factors, each belonging to some views and resting on few features.

    This is the model of MOFA (Argelaguet et al. 2018). Missing views and empty cells are left out of it, not filled.
    The factors are ordered by the variance that they explain, summed over the views.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" keeps the factors that the data support, which may be none. With a number, any others are zero.
    max_components : int
        The most factors that "auto" looks for; among few samples, half their number.
    solver : str or Solver
        "variational".
    max_samples : int, optional
        With more samples, learns from this many at random; None learns from all.
    max_iter : int
        The most rounds.
    tol : float
        Stops when a few rounds raise the bound on the evidence by less than this share.

    Attributes
    ----------
    n_components_ : int
        The number of factors.
    objective_history_ : array
        After each round, the bound on the log-evidence, less that of pure noise, and negated.
    n_iter_ : int
        The number of rounds.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> hidden = rng.standard_normal((100, 2))
    >>> views = {name: hidden @ rng.standard_normal((2, 30)) + rng.standard_normal((100, 30)) for name in "ab"}
    >>> model = Factors().fit(views)
    >>> model.transform(views).shape, model.loadings_["a"].shape
    ((100, 2), (30, 2))
    """

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True
    accepts_gaps: ClassVar[bool] = True
    needs_columns: ClassVar[bool] = True
    task_name: ClassVar[str] = "factors.factors"
    described_as: ClassVar[str] = (
        "sparse Bayesian group factor analysis (the model of MOFA; Argelaguet et al. 2018, Mol Syst Biol 14:e8124)"
    )

    n_components: int | str = option("auto", whole(1, also=("auto",)))
    max_components: int = option(20, whole(1))
    solver: Any = slot(
        "solver", "factors.variational", fits=lambda part: getattr(part, "solves", None) is FactorProblem
    )
    max_samples: int | None = option(50_000, whole(10, also=(None,)))
    max_iter: int = option(1000, whole(1))
    tol: float = option(1e-4, real(above=0, also=(0,)))

    @property
    def loadings_(self) -> dict[str, pd.DataFrame]:
        """For each view, its features by the factors: the change in the scaled feature for one unit of the factor."""
        factors = self.get_feature_names_out()
        return {
            name: pd.DataFrame(self.weights_.get(name, 0.0), features, factors)
            for name, features in self.view_features_.items()
        }

    @property
    def variance_explained_(self) -> pd.DataFrame:
        """The share of each view's variance (rows) that each factor explains, and that they do "together"."""
        table = pd.DataFrame.from_dict(
            self.shares_, "index", columns=[*self.get_feature_names_out(), "together"]
        )
        return table.reindex(self.view_names_, fill_value=0.0)

    def transform_views(self, X: Any) -> list[Array]:
        """Return the factors of the samples in ``X`` as each view alone gives them, with NaN where it is missing."""
        return [codes[:, : self.n_components_].copy() for codes in super().transform_views(X)]

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        require_solver(parts["solver"], FactorProblem, None)
        if isinstance(self.n_components, int) and self.n_components > (limit := min(n - 1, sum(widths))):
            raise ValueError(
                f"n_components={self.n_components} is too many: these data allow at most {limit}."
            )

    def learn(self, data: Data, /) -> State:
        _, data = data.sampled(self.max_samples or data.n)
        asked = 0 if self.n_components == "auto" else int(self.n_components)
        n_effects = [self._n_effects(data.obs[has]) for has in data.present.T]
        # With nearly as many factors as samples, nothing is left to tell the noise by.
        most = min(self.max_components, max((data.n - max(n_effects)) // 2, 1))
        problem = FactorProblem.of(data, asked or most, n_effects)
        solution = solve(
            data.parts["solver"], problem, max_iter=self.max_iter, tol=self.tol, verbose=self.verbose
        )
        loadings = _arranged(problem, solution.state["loadings"], asked)
        shares = _variance_explained(problem, loadings, problem.sums(loadings, uncertain=False))
        if (found := np.count_nonzero(shares[:, :-1].any(axis=0))) < max(asked, 1):
            data.warn(
                f"The data support only {found} of the {asked} factors. The others are zero."
                if found
                else "No factor was found: the features vary together no more than noise does."
            )
        return {
            "views": [attrs.asdict(own) for own in loadings],
            "weights_": {name: own.mean for name, own in zip(data.names, loadings, strict=True)},
            "shares_": dict(zip(data.names, shares, strict=True)),
            "n_components_": asked or int(found),
            "objective_history_": solution.objectives,
            "n_iter_": len(solution.residuals),
        }

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        """The factors by this view alone, followed by their precision, which the other views add to."""
        own, n, k = Loadings(**state["views"][view]), block.shape[0], state["n_components_"]
        has_gaps = bool(np.isnan(block.data if sparse.issparse(block) else block).any())
        pull, precision = own.evidence(*centred(own.centre, block.dtype, has_gaps, block, np.ones(n, bool)))
        alone = (np.linalg.inv(np.eye(k) + precision) @ pull[:, :, None])[:, :, 0]
        return np.hstack([alone, np.broadcast_to(precision, (n, k, k)).reshape(n, k * k)])

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        n, k = len(present), state["n_components_"]
        pull, precision = np.zeros((n, k, 1)), np.eye(k)
        for code in codes:
            alone, own = code[:, :k, None], code[:, k:].reshape(n, k, k)
            pull, precision = pull + alone + own @ alone, precision + own
        return np.linalg.solve(precision, pull)[:, :, 0]

    def _n_effects(self, obs: pd.DataFrame) -> int:
        """How many effects ``adjust`` and ``batch`` have taken out of each feature of these samples."""
        batches = obs[np.atleast_1d(self.batch or [])].nunique() - 1
        return int(design_matrix(obs, self.adjust or []).shape[1] + batches.sum())


def _arranged(problem: FactorProblem, loadings: Sequence[Loadings], asked: int) -> list[Loadings]:
    """Without the factors that are one odd sample, ordered, signed, and filled up with empty ones."""
    sums = problem.sums(loadings, uncertain=False)
    order = np.argsort(-_variance_explained(problem, loadings, sums)[:, :-1].sum(axis=0))
    if len(problem.present) >= _FEWEST_FOR_OUTLIERS:
        order = order[(sums.fourth_powers < _ONE_SAMPLE * sums.lengths**2)[order]]
    signs = column_signs(np.vstack([own.mean for own in loadings]))
    moves = np.diag(signs)[:, order] @ np.eye(len(order), asked or len(order))
    return [attrs.evolve(own, mean=own.mean @ moves, variance=own.variance @ moves**2) for own in loadings]


def _variance_explained(problem: FactorProblem, loadings: Sequence[Loadings], sums: Sums) -> Array:
    """The share of each view's variance that each factor explains alone, and last that all explain together."""
    shares = []
    for own, cross, squares, totals in zip(loadings, sums.cross, sums.squares, problem.totals, strict=True):
        twice = 2 * own.mean * cross
        alone = np.sum(twice - own.mean**2 * np.einsum("ijj->ij", squares), axis=0)
        together = np.sum(twice - own.mean * (squares @ own.mean[:, :, None])[:, :, 0])
        shares.append(np.append(alone, together) / totals.sum())
    return np.array(shares)
