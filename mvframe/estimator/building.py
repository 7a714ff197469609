"""From a method's name to an estimator."""

from typing import Any

from mvframe.estimator.base import Method
from mvframe.parts.options import slots_of
from mvframe.parts.registry import registry


def build(method: str, /, **options: Any) -> Method:
    """Make a scikit-learn estimator from a method's name and its options.

    A part is given by name or as an object, and its own options as ``part__option``:
    ``build("kmsa", graph="lpp", graph__n_neighbors=15)``.
    """
    model = registry().find("method", method)().set_params(**options)
    for name, slot in slots_of(type(model)).items():
        # A slot's default is never ambiguous, but the same name is when a user asks for it.
        if name in options and slot.default_name in slot.choices(options[name]):
            registry().find(slot.kind, slot.default_name, slot.fits)
    return model
