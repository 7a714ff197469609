"""The contract of a scaler."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.parts.interfaces import Scaler, Scaling, ScalingRule, State, Traits
from mvframe.testing import samples
from mvframe.testing.contract import call_on_copies, case, close, require, require_array, sound_part


def check_scaler(scaler: Any, /) -> None:
    """Check on counts that a scaler keeps the shape, and scales a row alike however the rows are handed over."""
    part, x = sound_part("scaler", scaler), np.ceil(4 * samples.mostly_zero())
    with case(part, "counts"):
        chosen, state = _learned(part, x)
        expected = _scaled(chosen, state, x)
        require(np.ptp(expected, axis=0).any(), "every row gets the same values.")
    with case(part, "one row at a time"):
        require(
            all(close(_scaled(chosen, state, x[[row]]), expected[[row]]) for row in range(5)),
            "a row's values depend on the other rows. Take column statistics in learn, and keep them in the state.",
        )
    with case(part, "the same view in several blocks"):
        require(
            close(_scaled(*_learned(part, x, samples.EDGES), x), expected),
            "the result changed. view.x.map sees one block at a time: return sums from it, not means.",
        )
    with case(part, "identical rows, rows of zeros and a constant column"):
        _scaled(*_learned(part, samples.awkward(x)), samples.awkward(x))
    if Traits.of(part).accepts_sparse:
        hint = "With accepts_sparse, blocks may be CSR arrays."
        with case(part, "sparse rows", hint):
            found = _scaled(*_learned(part, csr_array(x)), csr_array(x))
            require(close(found, expected), f"the result differs from that for dense rows. {hint}")


def _learned(part: Scaling, x: Matrix, edges: Array | None = None) -> tuple[Scaler, State]:
    scaler = part.choose(samples.view_of(x, edges=edges)) if isinstance(part, ScalingRule) else part
    state = call_on_copies(lambda rows: scaler.learn(samples.view_of(rows, edges=edges)), x)
    require(isinstance(state, dict), "learn must return a dict, which may be empty.")
    return scaler, state


def _scaled(scaler: Scaler, state: State, x: Matrix) -> Array:
    scaled = dense(call_on_copies(lambda rows: scaler.scale(state, rows), x))
    require_array(scaled, x.shape, "the result")
    return scaled
