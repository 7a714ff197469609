"""scikit-learn parameters from annotated attributes, with ``part__option`` for the parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, dataclass_transform

import attrs
from sklearn.base import BaseEstimator

from mvframe.parts.registry import registry
from mvframe.parts.slots import Slot, for_each_view


@dataclass_transform(kw_only_default=True, eq_default=False)
class Configurable(BaseEstimator):
    """Each annotated attribute of a subclass becomes a keyword option."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Without slots=False, pickle would silently drop the fitted state.
        attrs.define(cls, slots=False, eq=False, repr=False, kw_only=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options and, with ``deep``, those of the parts as ``part__option``."""
        params = {field.name: getattr(self, field.name) for field in self._fields()}
        for name, slot in self._slots().items() if deep else ():
            with suppress(ValueError, TypeError):  # a wrong name is for `fit` to report
                params |= {
                    f"{name}__{key}": value for key, value in slot.nested_options(params[name]).items()
                }
        return params

    def set_params(self, **params: Any) -> Self:
        """Set options, and those of the parts as ``part__option``."""
        slots, values = self._slots(), self.get_params(deep=False)
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in (slots if inner else values):
                valid = ", ".join(sorted(self.get_params()))
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. Valid options: {valid}."
                )
            if inner:
                nested[name][inner] = value
            else:
                values[name] = value
        for name, changes in nested.items():
            values[name] = slots[name].with_options(values[name], changes)
        self.__dict__.update(values)
        return self

    @classmethod
    def _fields(cls) -> Sequence[Any]:
        return attrs.fields(cls)

    @classmethod
    def _slots(cls) -> dict[str, Slot]:
        return {field.name: field.metadata["slot"] for field in cls._fields() if "slot" in field.metadata}

    def _check_options(self) -> None:
        for field in self._fields():
            if "check" in field.metadata:
                field.metadata["check"](self, field, getattr(self, field.name))

    def _refuse_clashes(self, asked: Mapping[str, Any]) -> None:
        """A slot's default is never ambiguous, but the same name is when a user asks for it."""
        for name, slot in self._slots().items():
            if name in asked and slot.default_name in slot.choices(asked[name]):
                registry().find(slot.kind, slot.default_name, slot.fits)

    def _parts(self, view_names: Sequence[str]) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        for name, slot in self._slots().items():
            value = getattr(self, name)
            if slot.per_view:
                parts[name] = list(
                    map(slot.resolve, for_each_view(name, value, slot.default_name, view_names))
                )
            else:
                parts[name] = slot.resolve(value)
        return parts

    def _some_part_sets(self, flag: str) -> bool:
        with suppress(ValueError, TypeError):  # a wrong name is for `fit` to report
            return any(
                getattr(slot.resolve(choice), flag, False)
                for name, slot in self._slots().items()
                for choice in slot.choices(getattr(self, name))
            )
        return False
