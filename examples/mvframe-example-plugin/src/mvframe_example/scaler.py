import attrs
import numpy as np

from mvframe.plugin import Array, State, View, real


@attrs.frozen(kw_only=True)
class LogRatio:
    """The centred log ratio (CLR) of each row, less the training columns' means."""

    pseudocount: float = attrs.field(default=1.0, validator=real(above=0))

    def learn(self, view: View, /) -> State:
        totals = view.x.map(lambda block: self._ratios(block).sum(axis=0)).sum()
        return {"means": totals / view.n}

    def scale(self, state: State, block: Array, /) -> Array:
        return self._ratios(block) - state["means"]

    def _ratios(self, block: Array) -> Array:
        logs = np.log(block + self.pseudocount)
        return logs - logs.mean(axis=1, keepdims=True)
