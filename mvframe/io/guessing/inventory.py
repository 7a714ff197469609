"""What a variable's name and shape say about it, and how messages describe it."""

import re
from typing import Any

from mvframe.io.records import listing

BOOKKEEPING = re.compile(
    r"(.*[_.])?(ind|idx|index|indices|mask|present|presence|miss[a-z]*|folds?|splits?|perms?|rand|seed)"
    r"(\d*|[_.].*)|.*(idx|index|indices|mask)",
    re.IGNORECASE,
)
_PART = re.compile(
    r"(?<![a-wz])(?i:(?P<training>train(ing)?|tr)|(?P<test>test(ing)?|te)|(?P<validation>val(id(ation)?)?|tune))"
    r"(?![a-z])"
)


def part_of(name: str) -> str | None:
    """Whether a name such as Xtrain, x1_te or tuneLabel stands for training, test or validation samples."""
    match = _PART.search(re.sub(r"(?<=[a-z])(?=[A-Z]|data|label|fea)", "_", name))
    return match.lastgroup if match else None


def contents(variables: dict[str, Any]) -> str:
    return f"It holds: {shapes(variables)}."


def shapes(variables: dict[str, Any]) -> str:
    return listing((f"{name} {shape_of(value)}" for name, value in variables.items()), 30)


def shape_of(value: Any) -> str:
    if isinstance(value, list):
        return "{" + listing(map(shape_of, value), 6) + "}"
    return f"({' x '.join(map(str, getattr(value, 'shape', ()))) or 'no array'})"


def is_numeric(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def is_matrix(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(is_numeric, value)) and any(map(is_matrix, value))
    return is_numeric(value) and value.ndim == 2 and min(value.shape) > 1
