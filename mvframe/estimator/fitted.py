"""What a fit leaves behind, and its plain form in a model file."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import State
from mvframe.preprocessing.across import AcrossSteps
from mvframe.preprocessing.copies import for_every_copy
from mvframe.preprocessing.preprocessor import Preprocessor
from mvframe.preprocessing.screening import screened_as_new
from mvframe.preprocessing.view_preprocessor import ViewPreprocessor
from mvframe.views.container import Views
from mvframe.views.schema import Schema
from mvframe.views.selection import Selection


@attrs.frozen(kw_only=True, eq=False)
class Fitted:
    schema: Schema
    preprocessor: Preprocessor
    state: State
    code_widths: list[int]  # one for each used view; none if the method has no `encode`
    output_shape: list[int]  # of one sample
    n_samples: int
    fingerprint: list[int] | None
    originals: Array | None = None  # each sample's first copy, if the state has rows for those only
    across_fingerprint: list[int] = attrs.Factory(list)  # of the batches and links
    selection: Selection | None = None  # if `schema` describes only a part of the training views
    examples: dict[str, Array] | None = None  # the `points` and `labels` of some embedded training samples
    sampled_fingerprint: Array | None = None  # all that a format-1 file has

    @property
    def given_schema(self) -> Schema:
        """All the views and columns that the fit was given."""
        return self.schema if self.selection is None else self.selection.whole

    def results(self) -> dict[str, Any]:
        """The part of the state that is for the user."""
        results = {name: value for name, value in self.state.items() if name.endswith("_")}
        return results if self.originals is None else for_every_copy(results, self.originals)

    def match(self, X: Any, split: Any, model: str, align_features: bool) -> Views:
        """New data in the fitted views and columns, with its warnings given: once, however often it comes back."""
        if isinstance(X, Views) and X.matched_to is self.schema and len(X):
            return X
        if self.selection is not None:
            X, split = self.selection.match(X, split, model), None
        views = self.schema.match(X, split, model, self.stand_ins() if align_features else None)
        views = screened_as_new(self.preprocessor, views)
        views.matched_to = self.schema
        return views

    def stand_ins(self) -> list[Array]:
        """For each view, the values that take the place of features that new data lacks."""
        by_view = zip(self.preprocessor.by_view, self.schema.widths, strict=True)
        return [own.repair.typical if own else np.zeros(width) for own, width in by_view]

    def as_plain(self) -> dict[str, Any]:
        """Dicts in place of our records. Parts stay as they are."""
        by_view = [own and own.as_plain() for own in self.preprocessor.by_view]
        across = attrs.asdict(self.preprocessor.across)
        return _fields(
            self,
            schema=_fields(self.schema),
            selection=self.selection and _fields(self.selection, whole=_fields(self.selection.whole)),
            preprocessor=_fields(self.preprocessor, by_view=by_view, across=across),
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fitted:
        by_view = [own and ViewPreprocessor.from_plain(own) for own in plain["preprocessor"]["by_view"]]
        across = AcrossSteps.from_plain(**plain["preprocessor"].get("across", {}))
        preprocessor = Preprocessor(**plain["preprocessor"] | {"by_view": by_view, "across": across})
        selection = plain.get("selection")
        return attrs.evolve(
            cls(**plain),
            schema=Schema(**plain["schema"]),
            preprocessor=preprocessor,
            selection=selection and Selection(**selection | {"whole": Schema(**selection["whole"])}),
        )


def _fields(record: Any, **changes: Any) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False) | changes
