import numpy as np
from scipy.optimize import minimize

from mvframe.plugin import Array, Data, State, SurvivalModel, option, real


class Cox(SurvivalModel):
    """A Cox regression on the joined views, with a ridge. The base class adds the survival curves."""

    ridge: float = option(1.0, real(above=0))

    def learn(self, data: Data, /) -> State:
        x, (time, event) = np.hstack([rows.take() for rows in data.views]), data.y.T
        at_risk = time >= time[event == 1, None]  # a row for each event
        penalty = self.ridge * x.var(axis=0).sum()

        def loss(slopes: Array) -> tuple[float, Array]:
            hazards = at_risk * np.exp(x @ slopes)
            totals = hazards.sum(axis=1)
            value = np.log(totals).sum() - event @ x @ slopes + penalty * (slopes @ slopes) / 2
            return value, ((1 / totals) @ hazards - event) @ x + penalty * slopes

        slopes = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
        return {"slopes": np.split(slopes, np.cumsum(data.widths)[:-1])}

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return block @ state["slopes"][view][:, None]

    def combine(self, state: State, codes: list[Array], present: Array, /) -> Array:
        return sum(codes)[:, 0]
