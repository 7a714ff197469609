"""scikit-learn parameters from annotated attributes, with ``part__option`` for the parts."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, Self, dataclass_transform

import attrs
from sklearn.base import BaseEstimator

from mvframe.parts.slots import slots_of


@dataclass_transform(kw_only_default=True, eq_default=False)
class Configurable(BaseEstimator):
    """Each annotated attribute of a subclass becomes a keyword option."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Without slots=False, pickle would silently drop the fitted state.
        attrs.define(cls, slots=False, eq=False, repr=False, kw_only=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options and, with ``deep``, those of the parts as ``part__option``."""
        params = {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}
        for name, slot in slots_of(type(self)).items() if deep else ():
            with suppress(ValueError, TypeError):  # a wrong name is for `fit` to report
                params |= {
                    f"{name}__{key}": value for key, value in slot.nested_options(params[name]).items()
                }
        return params

    def set_params(self, **params: Any) -> Self:
        """Set options, and those of the parts as ``part__option``."""
        slots, values = slots_of(type(self)), self.get_params(deep=False)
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
