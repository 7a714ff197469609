import numpy as np
from sklearn.linear_model import BayesianRidge

from mvframe.plugin import Array, Data, Regressor, State


class Bayes(Regressor):
    """A Bayesian ridge regression on the joined views."""

    def learn(self, data: Data, /) -> State:
        fitted = BayesianRidge().fit(np.hstack([rows.take() for rows in data.views]), data.y)
        return {"slopes": np.split(fitted.coef_, np.cumsum(data.widths)[:-1]), "intercept": fitted.intercept_}

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return block @ state["slopes"][view][:, None]

    def combine(self, state: State, codes: list[Array], present: Array, /) -> Array:
        return state["intercept"] + sum(codes)[:, 0]
