"""Fitting a method to a part of the views that it was given."""

from collections.abc import Mapping
from typing import Any

import attrs
from sklearn.base import clone

from mvframe.estimator.base import Method
from mvframe.estimator.fitted import Fitted
from mvframe.parts.slots import parts_of, slots_of
from mvframe.views.container import Views
from mvframe.views.selection import Selection


def fit_on_part(
    model: Method, part: Views, y: Any, selection: Selection, changes: Mapping[str, Any] | None = None
) -> Fitted:
    """Fit a copy of the model to views that the ``selection`` has taken, with options for those alone."""
    parts = parts_of(type(model), model.get_params(deep=False), selection.whole.names)
    per_view = [name for name, slot in slots_of(type(model)).items() if slot.per_view]
    options = {name: [parts[name][view] for view in selection.views] for name in per_view}
    copy = clone(model).set_params(views=None, **options | dict(changes or {}))
    return attrs.evolve(Method.fit(copy, part, y)._fitted, selection=selection)
