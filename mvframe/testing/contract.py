"""How a check states a contract and reports a breach, and the contract that all parts share."""

import copy
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import attrs
import numpy as np

from mvframe.compute.arrays import Array, dense
from mvframe.parts.options import interfaces_of, options_of
from mvframe.parts.registry import label, registry

T = TypeVar("T")


class _Breach(Exception):
    """A fault that `case` has yet to put a name to."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise _Breach(fault)


@contextmanager
def case(part: object, given: str, hint: str = "") -> Iterator[None]:
    """Report a breach, or an error in the part, with what the part was given. ``hint`` follows an error."""
    opening = f"{label(part)}, given {given}:"
    try:
        yield
    except _Breach as breach:
        raise AssertionError(f"{opening} {breach}") from None
    except Exception as error:
        raise AssertionError(f"{opening} it raised {type(error).__name__}: {error} {hint}".strip()) from error


def close(found: Any, expected: Any, tolerance: float = 1e-7) -> bool:
    """Whether two arrays agree, up to a share of the largest entry."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    limit = tolerance * np.abs(expected).max() + 1e-12
    return found.shape == expected.shape and bool((np.abs(found - expected) <= limit).all())


def is_semidefinite(matrix: Array) -> bool:
    values = np.linalg.eigvalsh(matrix)
    return bool(values[0] >= -1e-6 * np.abs(values).max())


def require_array(value: Any, shape: tuple[int, ...], what: str) -> None:
    require(isinstance(value, np.ndarray), f"{what} must be a NumPy array, not {type(value).__name__}.")
    require(value.shape == shape, f"{what} must have shape {shape}, not {value.shape}.")
    require(np.isfinite(value).all(), f"{what} holds NaN or infinity. Guard divisions, roots and logarithms.")


def call_on_copies(fn: Callable[..., T], *matrices: Any) -> T:
    """Call ``fn`` and require that it leaves its arguments as they were."""
    copies = copy.deepcopy(matrices)
    result = fn(*copies)
    require(
        all(np.array_equal(dense(a), dense(b)) for a, b in zip(copies, matrices, strict=True)),
        "it changed its input. Work on a copy, as in x = x - mean rather than x -= mean.",
    )
    return result


def instance(kind: str, given: Any) -> Any:
    """Turn a name or a class into an object."""
    found = registry().find(kind, given) if isinstance(given, str) else given
    return found() if isinstance(found, type) else found


def sound_part(kind: str, given: Any) -> Any:
    """The part that a name, a class or an object stands for, checked for what every kind must do."""
    part = instance(kind, given)
    with case(part, f"the role of a {kind}"):
        wanted = " or ".join(_members(interface) for interface in interfaces_of(kind))
        require(isinstance(part, interfaces_of(kind)), f"it must define {wanted}.")
        require(
            attrs.has(type(part)) and _state_of(part).keys() <= options_of(part).keys(),
            "its options cannot be set by name or saved. Make it an @attrs.frozen(kw_only=True) class.",
        )
        require(
            all(field.default is not attrs.NOTHING for field in attrs.fields(type(part))),
            "it cannot be made from its name alone. Give every option a default.",
        )
    with case(part, "to pickle", "Define the class at the top level of a module, and hold no lambdas."):
        pickle.dumps(part)
    return part


def _state_of(part: object) -> dict[str, Any]:
    return getattr(part, "__dict__", {})


def _members(interface: type) -> str:
    names = [*vars(interface).get("__annotations__", ()), *vars(interface)]
    return " and ".join(name for name in names if name == "__call__" or not name.startswith("_"))
