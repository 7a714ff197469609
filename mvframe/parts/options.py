"""What methods and parts declare: options and their checks, options that hold a part, and class flags."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias, get_args

import attrs
import numpy as np

from mvframe.parts.registry import registry

Validator: TypeAlias = Callable[[Any, Any, Any], None]


@attrs.frozen(kw_only=True)
class Traits:
    """The optional class attributes by which a part says what it needs or can do, with their defaults."""

    accepts_gaps: bool = False
    accepts_sparse: bool = False
    allows_missing: bool = False
    allows_sampling: bool = False
    euclidean: bool = False
    needs_columns: bool = False
    nonnegative: bool = False
    precomputed: bool = False
    requires_y: bool = False
    streams: bool = False
    max_dense_samples: int | None = None

    @classmethod
    def of(cls, part: object) -> Traits:
        """Read them from a part or its class."""
        return cls(**{field.name: getattr(part, field.name, field.default) for field in attrs.fields(cls)})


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


def slot(
    kind: str, default: str, *, per_view: bool = False, fits: Callable[[type], bool] | None = None
) -> Any:
    """Declare a method's option that holds a part.

    Parameters
    ----------
    kind : str
        The kind of part, such as ``"graph"``.
    default : str
        The default's id, such as ``"core.pca"``, so that no later plugin of the same name can displace it.
    per_view : bool
        Whether users may also give a list or dict with one part per view.
    fits : callable, optional
        Picks among part classes that share a name.
    """
    described = Slot(kind, default, per_view, fits or (lambda part: True))
    return attrs.field(default=described.default_name, metadata={"slot": described})


@attrs.frozen
class AbsentPart:
    """Stands for a part that a loaded model was fitted with but that is not installed."""

    id: str
    options: dict[str, Any]


@attrs.frozen
class Slot:
    kind: str
    default_id: str
    per_view: bool
    fits: Callable[[type], bool]

    @property
    def default_name(self) -> str:
        return self.default_id.rpartition(".")[2]

    def resolve(self, value: Any) -> Any:
        """Turn one name or object into a part."""
        if isinstance(value, AbsentPart):
            return registry().find(self.kind, value.id)(**value.options)
        if isinstance(value, str):
            value = registry().find(
                self.kind, self.default_id if value == self.default_name else value, self.fits
            )
        part = value() if isinstance(value, type) else value
        if self.kind == "kernel" and callable(part) and not isinstance(part, interfaces_of(self.kind)):
            part = registry().find("kernel", "core.pairwise")(function=part)
        if not isinstance(part, interfaces_of(self.kind)):
            wanted = " or ".join(interface.__name__ for interface in interfaces_of(self.kind))
            raise TypeError(
                f"A {self.kind} is a name, or an object with the {wanted} interface; got {part!r}."
            )
        return part

    def choices(self, value: Any) -> list[Any]:
        """The names or objects in a value, whether it is one for all views or one per view."""
        if self.per_view and isinstance(value, Mapping):
            return list(value.values())
        return list(value) if self.per_view and isinstance(value, list | tuple) else [value]

    def nested_options(self, value: Any) -> dict[str, Any]:
        """The options on which all parts in the slot that have them agree."""
        options = [options_of(self.resolve(choice)) for choice in self.choices(value)]
        merged = {name: setting for own in options for name, setting in own.items()}
        return {k: v for k, v in merged.items() if all(own.get(k, v) is v or own[k] == v for own in options)}

    def with_options(self, value: Any, changes: Mapping[str, Any]) -> Any:
        """A copy of the value in which each part that has one of these options takes it."""
        parts = [self.resolve(choice) for choice in self.choices(value)]
        valid = {name for part in parts for name in options_of(part)}
        if unknown := sorted(changes.keys() - valid):
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for {self.kind}={value!r}. "
                f"Valid options: {', '.join(sorted(valid)) or 'it has none'}."
            )
        parts = [_changed(part, changes) for part in parts]
        if isinstance(value, Mapping):
            return dict(zip(value, parts, strict=True))
        return parts if isinstance(value, list | tuple) else parts[0]


def slots_of(method: type) -> dict[str, Slot]:
    """The options of a method's class that hold parts."""
    return {field.name: field.metadata["slot"] for field in attrs.fields(method) if "slot" in field.metadata}


def parts_of(method: type, options: Mapping[str, Any], view_names: Sequence[str]) -> dict[str, Any]:
    """The object in each slot; for a slot with ``per_view``, a list of them."""
    parts: dict[str, Any] = {}
    for name, slot in slots_of(method).items():
        if slot.per_view:
            choices = for_each_view(name, options[name], slot.default_name, view_names)
            parts[name] = [slot.resolve(choice) for choice in choices]
        else:
            parts[name] = slot.resolve(options[name])
    return parts


def interfaces_of(kind: str) -> tuple[type, ...]:
    """The protocols of which a part of this kind must follow one."""
    interface = registry().interface(kind)
    return get_args(interface) or (interface,)


def options_of(part: Any) -> dict[str, Any]:
    return attrs.asdict(part, recurse=False) if attrs.has(type(part)) else {}


def for_each_view(option: str, value: Any, default: Any, names: Sequence[str]) -> list[Any]:
    """Spread one value, a list, or a dict by view name over the views; a dict may leave views to the default."""
    if isinstance(value, Mapping):
        value = {str(name): own for name, own in value.items()}  # as the views' names are
        if unknown := [name for name in value if name not in names]:
            raise ValueError(f"{option} names the view {unknown[0]!r}, but the views are {list(names)}.")
        return [value.get(name, default) for name in names]
    if isinstance(value, list | tuple):
        if len(value) != len(names):
            raise ValueError(f"{option} has {len(value)} entries for the {len(names)} views {list(names)}.")
        return list(value)
    return [value] * len(names)


def _changed(part: Any, changes: Mapping[str, Any]) -> Any:
    own = {name: value for name, value in changes.items() if name in options_of(part)}
    return attrs.evolve(part, **own) if own else part
