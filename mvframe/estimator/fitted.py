"""What a fit leaves behind, and its plain form in a model file."""

from __future__ import annotations

from typing import Any

import attrs

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import State
from mvframe.preprocessing.across import AcrossSteps
from mvframe.preprocessing.preprocessor import Preprocessor
from mvframe.preprocessing.view_preprocessor import Cleaner, ViewPreprocessor
from mvframe.views.schema import Schema


@attrs.frozen(kw_only=True, eq=False)
class Fitted:
    schema: Schema
    preprocessor: Preprocessor
    state: State
    code_widths: list[int]  # one for each used view; none if the method has no `encode`
    output_shape: list[int]  # of one sample
    n_samples: int
    fingerprint: list[int] | None
    across_fingerprint: list[int] = attrs.Factory(list)  # of the batches and links
    sampled_fingerprint: Array | None = None  # all that a format-1 file has

    def as_plain(self) -> dict[str, Any]:
        """Dicts in place of our records. Parts stay as they are."""
        by_view = [own and _fields(own, cleaner=_fields(own.cleaner)) for own in self.preprocessor.by_view]
        across = attrs.asdict(self.preprocessor.across)
        return _fields(
            self,
            schema=_fields(self.schema),
            preprocessor=_fields(self.preprocessor, by_view=by_view, across=across),
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fitted:
        by_view = [
            own and ViewPreprocessor(**own | {"cleaner": Cleaner(**own["cleaner"])})
            for own in plain["preprocessor"]["by_view"]
        ]
        across = AcrossSteps.from_plain(**plain["preprocessor"].get("across", {}))
        preprocessor = Preprocessor(**plain["preprocessor"] | {"by_view": by_view, "across": across})
        return attrs.evolve(cls(**plain), schema=Schema(**plain["schema"]), preprocessor=preprocessor)


def _fields(record: Any, **changes: Any) -> dict[str, Any]:
    return attrs.asdict(record, recurse=False) | changes
