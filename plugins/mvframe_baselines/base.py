"""What all comparison methods share: their size, their signs and their consensus."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from mvframe.numerics import column_signs, top_eigenpairs, unit_rows
from mvframe.plugin import Array, Reducer, State, one_of, option, require_memory, whole

_DEFAULT_COMPONENTS = 30


class Baseline(Reducer):
    """A classical multi-view embedding.

    Parameters
    ----------
    n_components : int, optional
        Columns of the embedding. None takes 30, or as many as the data allow.
    normalize : bool
        Gives each row of the consensus length one, unless it has a single column.
    """

    accepts_sparse: ClassVar[bool] = True

    n_components: int | None = option(None, whole(1, also=(None,)))
    normalize: bool = option(True, one_of(True, False))

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        d = self._dimension(n)
        cells, advice = self._working_cells(n, widths, d)
        codes = 2 * n * d * len(widths)
        require_memory(8 * (cells + codes), f"{type(self).__name__} on {n:,} samples", advice)

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        return self._scaled(state, np.hstack(codes) @ state["axes"])

    def _working_cells(self, n: int, widths: Sequence[int], d: int) -> tuple[int, str]:
        """About how many numbers a fit holds at once, and how to need fewer."""
        raise NotImplementedError

    def _dimension(self, n: int, limits: Mapping[str, int] | None = None) -> int:
        """The number of components, given the most that the samples and each named cause allow."""
        limits = {f"{n} samples": n - 1, **(limits or {})}
        cause, limit = min(limits.items(), key=lambda item: item[1])
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(f"n_components={self.n_components} is too many: {cause} allow at most {limit}.")
        return self.n_components or min(_DEFAULT_COMPONENTS, limit)

    def _consensus(self, axes: Array) -> dict[str, Any]:
        """The state of a consensus that is the views' codes, side by side, times ``axes``."""
        d = axes.shape[1]
        # Unit rows would leave one column only its sign.
        return {"axes": axes, "normalize": self.normalize and d > 1, "n_components_": d}

    def _scaled(self, state: State, embedding: Array) -> Array:
        return unit_rows(embedding) if state["normalize"] else embedding


def shared_space(codes: Sequence[Array], weights: Array) -> tuple[list[Array], Array]:
    """Each view's column signs, and the axes of their weighted sum, for codes that lie in one space."""
    axes = np.kron(weights[:, None], np.eye(codes[0].shape[1]))
    return [column_signs(np.hstack(codes) @ axes)] * len(codes), axes


def separate_spaces(codes: Sequence[Array]) -> tuple[list[Array], Array]:
    """Each view's column signs, and the principal axes of them all, for centred codes in spaces of their own."""
    signs = [column_signs(code) for code in codes]
    joined = np.hstack(codes) * np.concatenate(signs)
    _, axes = top_eigenpairs(joined.T @ joined, codes[0].shape[1])
    return signs, axes * column_signs(joined @ axes)
