"""The logarithmic scalers that omics tools know by name."""

from functools import partial
from typing import ClassVar

import attrs

from mvframe.compute.arrays import Matrix, reciprocal, scale_rows
from mvframe.parts.data import View
from mvframe.parts.interfaces import State
from mvframe.parts.validators import real
from mvframe.preprocessing.scalers.amounts import log_unit, logarithm, require_amounts
from mvframe.preprocessing.scalers.plain import Standard


@attrs.frozen(kw_only=True)
class Log:
    """log(1 + x), then z-scores. Unlike the other scalers for amounts, it keeps each row's total."""

    accepts_sparse: ClassVar[bool] = True

    def learn(self, view: View, /) -> State:
        require_amounts(view, "log")
        unit = log_unit(view)
        logged = attrs.evolve(view, x=view.x.map(partial(logarithm, unit=unit)))
        return {**Standard().learn(logged), "unit": unit}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        return Standard().scale(state, logarithm(block, state["unit"]))


@attrs.frozen(kw_only=True)
class LogNorm:
    """Each row is scaled to add up to ``total``, then passes through log(1 + x), as in Seurat and scanpy."""

    accepts_sparse: ClassVar[bool] = True

    total: float = attrs.field(default=10_000.0, validator=real(0))

    def learn(self, view: View, /) -> State:
        require_amounts(view, "lognorm")
        return {}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        return logarithm(scale_rows(block, self.total * reciprocal(abs(block).sum(axis=1))), 1.0)


@attrs.frozen(kw_only=True)
class CentredLogRatio:
    """log(1 + x), less its mean over the row: for compositions, such as antibody counts or microbes."""

    def learn(self, view: View, /) -> State:
        require_amounts(view, "clr")
        return {"unit": log_unit(view)}

    def scale(self, state: State, block: Matrix, /) -> Matrix:
        logged = logarithm(block, state["unit"])
        return logged - logged.mean(axis=1, keepdims=True)
