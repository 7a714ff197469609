import numpy as np

from mvframe.numerics import column_signs, principal_axes
from mvframe.plugin import Array, Data, Reducer, Rows, State, option, whole


class BalancedPCA(Reducer):
    """PCA of the joined views, each divided by its largest singular value so that no view dominates.

    ``n_components=None`` takes 10, or as many as the data has.
    """

    n_components: int | None = option(None, whole(1, also=(None,)))

    def learn(self, data: Data, /) -> State:
        means = [rows.map(lambda block: block.sum(axis=0)).sum() / data.n for rows in data.views]
        weights = 1 / np.array(list(map(largest_singular_value, data.views, means)))
        factors = np.repeat(weights, data.widths)
        joined = data.views[0].map(lambda *blocks: np.hstack(blocks) * factors, *data.views[1:])
        axes = principal_axes(joined, np.concatenate(means) * factors, self.n_components or 10)
        if axes.shape[1] < (self.n_components or 0):
            raise ValueError(f"n_components={self.n_components} is too many: the data has {axes.shape[1]}.")
        # The base class takes the mean of the views' codes, and the scores are their sum.
        projection = len(means) * factors[:, None] * axes * column_signs(axes)
        return {
            "means": means,
            "projections": np.split(projection, np.cumsum(data.widths)[:-1]),
            "view_weights_": weights / weights.sum(),
        }

    def encode(self, state: State, view: int, block: Array, /) -> Array:
        return (block - state["means"][view]) @ state["projections"][view]


def largest_singular_value(rows: Rows, mean: Array) -> float:
    axis = principal_axes(rows, mean, 1)
    return np.sqrt(rows.map(lambda block: np.sum(((block - mean) @ axis) ** 2)).sum())
