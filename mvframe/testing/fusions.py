"""The contracts of the two forms of fusion regularizer."""

from itertools import product
from typing import Any

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Coupling, Pair, Proximal, Traits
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

_SAMPLES = 9
_BASIS = 5
_STEPS = (0.003, 0.05, 1.0, 50.0)  # whatever its scale, some step moves the codes without wiping them out


def check_fusion(fusion: Any, /, *, uses_row_order: bool = False) -> None:
    """Check that a `Coupling` is symmetric and bounded, and that a `Proximal`'s prox is that of its value.

    Parameters
    ----------
    fusion : str, class or object
        The fusion regularizer to check.
    uses_row_order : bool
        Allows a `Proximal` to give another result for shuffled samples.
    """
    part = sound_part("fusion", fusion)
    if isinstance(part, Coupling):
        with case(part, "two views of 4 and 7 features"):
            _check_coupling(part)
    if isinstance(part, Proximal):
        whole = Traits.of(part).max_dense_samples is not None
        for m in (1, 2, 3):
            codes = np.random.default_rng(m).standard_normal((m, _SAMPLES, _SAMPLES if whole else _BASIS))
            with case(part, f"codes of shape {codes.shape}"):
                for step in _STEPS:
                    _check_prox(part, codes, step)
                    if not whole:
                        _check_basis(part, codes, step)
                    if not uses_row_order:
                        _check_order(part, codes, step, whole)


def _check_coupling(part: Coupling) -> None:
    def couple(a: Array, b: Array) -> Any:
        products = a.T @ b, a.T @ a, b.T @ b
        return call_on_copies(lambda c, v, w: part.couple(Pair(cross=c, left=v, right=w)), *products)

    features = [samples.clustered(width) for width in (4, 7)]
    pairs = list(product([x - x.mean(axis=0) for x in features], repeat=2))
    blocks = [couple(a, b) for a, b in pairs]
    if all(block is None for block in blocks):
        return
    for (a, b), block in zip(pairs, blocks, strict=True):
        require_array(block, (a.shape[1], b.shape[1]), "K")
    joint = np.block([blocks[:2], blocks[2:]])
    require(close(joint, joint.T), "swapping the views must transpose K. Treat left and right alike.")
    require(
        is_semidefinite(joint) and blocks[0].any(),
        "the disagreement can leave [0, 1]. K must be a product Gv'Gw of features made from each view alone.",
    )


def _check_prox(part: Proximal, codes: Array, step: float) -> None:
    best, noise = _prox(part, codes, step), np.random.default_rng(0).standard_normal((4, *codes.shape))
    others = [codes + size * own for size, own in zip((1e-3, 0.1, 1, 10), noise, strict=True)]
    others.append(np.zeros_like(codes))
    images = [_prox(part, other, step) for other in others]
    for other, image in zip(others, images, strict=True):
        require(
            np.linalg.norm(image - best) <= (1 + 1e-6) * np.linalg.norm(other - codes),
            "prox moves two points apart, which no prox of a convex function does. Shrink, never stretch.",
        )

    def objective(x: Array) -> float:
        return step * call_on_copies(part.value, x) + np.sum((x - codes) ** 2) / 2

    least = objective(best)
    require(np.isfinite(least), "value must be a finite number at what prox returns.")
    for target, share in product([codes, 2 * best, *images, *others], (1e-3, 1.0)):
        require(
            least <= objective(best + share * (target - best)) + 1e-9 * np.sum(codes**2),
            f"prox with step {step} is not the minimiser of step * value(x) + |x - codes|^2 / 2. "
            "Check that value and prox have the same constant factors.",
        )


def _check_basis(part: Proximal, codes: Array, step: float) -> None:
    # Orthonormal rows: the same graphs, in a larger and rotated basis.
    change = np.linalg.qr(np.random.default_rng(0).standard_normal((_BASIS + 2, _BASIS)))[0].T
    require(
        close(_prox(part, codes @ change, step), _prox(part, codes, step) @ change, 1e-6),
        "prox depends on the basis of the last axis. Set max_dense_samples on the class to get whole graphs.",
    )


def _check_order(part: Proximal, codes: Array, step: float, whole: bool) -> None:
    order = np.random.default_rng(0).permutation(_SAMPLES)

    def shuffled(x: Array) -> Array:
        return x[:, order][:, :, order] if whole else x[:, order]

    require(
        close(_prox(part, shuffled(codes), step), shuffled(_prox(part, codes, step)), 1e-6),
        "prox depends on the order of the samples. If that is by design, pass uses_row_order=True.",
    )


def _prox(part: Proximal, codes: Array, step: float) -> Array:
    result = call_on_copies(lambda own: part.prox(own, step), codes)
    require_array(result, codes.shape, "the result of prox")
    return result
