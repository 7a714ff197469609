import numpy as np

from mvframe.plugin import Array, Data, Reducer, State


class Trend(Reducer):
    """One component: the direction in which the views change with a column of ``obs``, such as age."""

    along: str = "age"

    @property
    def obs_columns(self) -> list[str]:
        return [self.along]

    def learn(self, data: Data, /) -> State:
        values = data.column(self.along).astype(float)
        centred = (values - values.mean()).fillna(0).to_numpy()
        slopes = [rows.map(lambda block, own: own @ block, centred).sum() for rows in data.views]
        return {"axes": [slope[:, None] / np.linalg.norm(slope) for slope in slopes]}

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return block @ state["axes"][view]
