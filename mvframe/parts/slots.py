"""Options that hold a part: from a name, an object, or one of those per view, to objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import attrs

from mvframe.parts.registry import registry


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
