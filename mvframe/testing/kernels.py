"""The contract of a kernel."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from mvframe.compute.arrays import Array, Matrix
from mvframe.parts.interfaces import Kernel, Traits
from mvframe.testing import samples
from mvframe.testing.contract import (
    call_on_copies,
    case,
    close,
    is_semidefinite,
    require,
    require_array,
    sound_part,
)


def check_kernel(kernel: Any, /, *, indefinite: bool = False, nonnegative: bool = False) -> None:
    """Check that a kernel is symmetric, positive semi-definite, and the same however the rows are handed over.

    Parameters
    ----------
    kernel : str, class or object
        The kernel to check.
    indefinite : bool
        Allows negative eigenvalues, which a fit drops with a warning.
    nonnegative : bool
        Gives the kernel no negative values, for one that is meant for histograms.
    """
    part = sound_part("kernel", kernel)
    x = np.abs(samples.clustered(6)) if nonnegative else samples.clustered(6)
    with case(part, "ordinary rows"):
        tuned = _tuned(part, x)
        full = _values(tuned, x, x)
        require(close(full, full.T), "k(a, b) differs from k(b, a).T. A kernel must be symmetric.")
        require(
            not np.shares_memory(tuned(x, x), tuned(x, x)),
            "it returned the same array twice. Return a new one: the caller changes it.",
        )
        centring = np.eye(len(x)) - 1 / len(x)
        require(not close(full, np.full_like(full, full[0, 0])), "all its values are equal. Check its scale.")
        require(
            indefinite or is_semidefinite(centring @ full @ centring),
            "its centred matrix has negative eigenvalues. If that is by design, pass indefinite=True.",
        )
    with case(part, "a few rows at a time"):
        require(
            close(_values(tuned, x[:1], x), full[:1]) and close(_values(tuned, x[:9], x[5:]), full[:9, 5:]),
            "a pair's value depends on the other rows. Learn from the data in tuned, not in __call__.",
        )
    with case(part, "the same view in several blocks"):
        require(
            close(_values(_tuned(part, x, samples.EDGES), x, x), full),
            "tuned gave another kernel. Add up sums over the blocks, and draw only from view.rng.",
        )
    with case(part, "identical rows and rows of zeros"):
        repeats = samples.awkward(x)
        _values(_tuned(part, repeats), repeats, repeats)
    with case(part, "float32 rows"):
        single = x.astype(np.float32)
        values = _values(_tuned(part, single), single, single)
        require(close(values, full, 1e-2), "its values are far from those for float64. Avoid cancellation.")
        require(
            values.dtype == np.float32 or not Traits.of(part).accepts_sparse,
            f"it returned {values.dtype}. With accepts_sparse, a kernel must keep the dtype of its rows.",
        )
    _check_sparse(part)


def _check_sparse(part: Kernel) -> None:
    x = samples.mostly_zero()
    compressed = csr_array(x)
    hint = (
        "tuned may always meet CSR rows, and __call__ does with accepts_sparse. See mvframe.numerics.dense."
    )
    with case(part, "sparse rows", hint):
        tuned, expected = _tuned(part, compressed), _values(_tuned(part, x), x, x)
        mixed = [(compressed, compressed), (compressed, x), (x, compressed)]
        for a, b in mixed if Traits.of(part).accepts_sparse else [(x, x)]:
            require(close(_values(tuned, a, b), expected), f"its values differ from those for dense. {hint}")


def _tuned(part: Kernel, x: Matrix, edges: Array | None = None) -> Kernel:
    tuned = call_on_copies(lambda rows: part.tuned(samples.view_of(rows, edges=edges)), x)
    require(isinstance(tuned, Kernel), "tuned must return a kernel: self, or attrs.evolve(self, ...).")
    return tuned


def _values(kernel: Kernel, a: Matrix, b: Matrix) -> Array:
    values = call_on_copies(kernel, a, b)
    require_array(values, (a.shape[0], b.shape[0]), "the result")
    return values
