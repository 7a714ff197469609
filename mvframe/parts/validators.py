"""Declaring options and the values that they may take."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeAlias

import attrs
import numpy as np

Validator: TypeAlias = Callable[[Any, Any, Any], None]


def option(default: Any, check: Validator) -> Any:
    """Declare a method's option. As in scikit-learn, ``check`` runs in ``fit``, not when the option is set."""
    return attrs.field(default=default, metadata={"check": check})


def check_options(method: attrs.AttrsInstance) -> None:
    """Run the check of each `option` that an object declares."""
    for field in attrs.fields(type(method)):
        if "check" in field.metadata:
            field.metadata["check"](method, field, getattr(method, field.name))


def allows(method: type, name: str, value: object) -> bool:
    """Whether a class has an `option` of this name, with a check that lets the value pass."""
    try:
        field = attrs.fields_dict(method)[name]
        field.metadata["check"](method(), field, value)
    except (KeyError, ValueError, TypeError):
        return False
    return True


def whole(minimum: int, *, also: tuple[object, ...] = ()) -> Validator:
    """Accept a whole number from ``minimum`` up, or one of the values in ``also``."""
    return _number(Integral, lambda value: value >= minimum, f"a whole number of at least {minimum}", also)


def real(above: float = -np.inf, below: float = np.inf, *, also: tuple[object, ...] = ()) -> Validator:
    """Accept a finite number strictly between two bounds, or one of the values in ``also``."""
    bounds = [
        f" {side} {bound:g}" for side, bound in (("above", above), ("below", below)) if np.isfinite(bound)
    ]
    return _number(Real, lambda value: above < value < below, f"a number{' and'.join(bounds)}", also)


def job_count() -> Validator:
    """Accept what scikit-learn takes as ``n_jobs``."""
    return _number(Integral, lambda value: value != 0, "a whole number other than 0", (None,))


def one_of(*choices: object) -> Validator:
    """Accept only the given values."""

    def check(instance: Any, attribute: Any, value: Any) -> None:
        if not _among(value, choices):
            raise ValueError(
                f"{attribute.name} must be one of {', '.join(map(repr, choices))}; got {value!r}."
            )

    return check


def _number(kind: type, in_range: Callable[[Any], bool], wanted: str, also: tuple[object, ...]) -> Validator:
    def check(instance: Any, attribute: Any, value: Any) -> None:
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if not ((is_number and in_range(value)) or _among(value, also)):
            error = ValueError if isinstance(value, Real | str) else TypeError
            raise error(f"{attribute.name} must be {' or '.join([wanted, *map(repr, also)])}; got {value!r}.")

    return check


def _among(value: Any, choices: tuple[object, ...]) -> bool:
    return (value is None or np.isscalar(value)) and value in choices
