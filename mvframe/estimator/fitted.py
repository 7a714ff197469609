"""What a fit leaves behind, and its plain form in a model file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import attrs
import numpy as np

from mvframe.checks import Finding, Tell, ignore
from mvframe.checks.survey import Inspection, Survey, fingerprint
from mvframe.compute.arrays import Array
from mvframe.compute.rows import is_dask
from mvframe.numerics.sampling import evenly_spaced
from mvframe.parts.interfaces import State
from mvframe.preprocessing.preprocessor import AcrossSteps, Preprocessor
from mvframe.preprocessing.view_preprocessor import Repair, ViewPreprocessor
from mvframe.views.container import Views, flat_ids
from mvframe.views.links import with_links_from
from mvframe.views.schema import Schema
from mvframe.views.selection import Selection

_PROBED_RUNS, _RUN_ROWS = 8, 64  # show the scale of a Dask array, from only a few of its chunks
#: The results that have a row for each sample in any method. The view weights do if they have two dimensions.
PER_SAMPLE = (
    "labels_",
    "confidence_",
    "embedding_",
    "affinity_",
    "sample_weights_",
    "nested_labels_",
    "view_weights_",
)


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
    revealing: list[str] | None = None  # the keys that give samples away; unknown for formats 1 and 2
    reading: dict[str, Any] = attrs.Factory(dict)  # the options with which a command read the training files
    findings: list[Finding] = attrs.Factory(list)  # of the checks; they name samples, and are never saved

    @property
    def given_schema(self) -> Schema:
        """All the views and columns that the fit was given."""
        return self.schema if self.selection is None else self.selection.whole

    def results(self, per_sample: Collection[str]) -> dict[str, Any]:
        """The part of the state that is for the user. A copy that was left out gets its original's row."""
        results = {name: value for name, value in self.state.items() if name.endswith("_")}
        if self.originals is None:
            return results
        distinct, rows = np.unique(self.originals, return_inverse=True)
        for name in results.keys() & {*PER_SAMPLE, *per_sample}:
            shape = np.shape(value := results[name])
            if shape[:1] == distinct.shape and (name != "view_weights_" or len(shape) == 2):
                results[name] = value[rows][:, rows] if name == "affinity_" else value[rows]
        return results

    def match(self, X: Any, options: Mapping[str, Any], model: str, tell: Tell) -> Views:
        """New data in the fitted views and columns, and checked: once, however often it comes back."""
        if isinstance(X, Views) and X.matched_to is self.schema and len(X):
            return X
        split = options["views"]
        stand_ins = self.stand_ins() if options["align_features"] else None
        if self.selection is None:
            views = self.schema.match(X, split, model, stand_ins)
        else:
            part = self.selection.match(X, split, model)
            views = self.schema.arrange(
                part, list(map(self.schema.names.index, part.names)), model, stand_ins
            )
        views = with_links_from(views, self.preprocessor.networks)
        views.presence_is_given |= options["zeros"] == "real"
        # Results on Dask are lazy, so only a few rows are read, unless failed ones are likely and must be found.
        is_wanted = tell is not ignore and (options["align_scale"] or not any(map(is_dask, views.arrays)))
        if is_wanted or any(own.repair.saw_failures for own in self.preprocessor.used.values()):
            views = self._checked(views, options, tell)
        elif tell is not ignore and options["align_scale"] is None:
            findings, starts = list[Finding](), evenly_spaced(len(views), _PROBED_RUNS)
            rows = np.unique(np.minimum(np.add.outer(starts, np.arange(_RUN_ROWS)), len(views) - 1))
            self._checked(views[rows], options, findings.append)
            for finding in (own for own in findings if own.kind == "scale"):
                tell(finding)
        views.matched_to = self.schema
        return views

    def _checked(self, views: Views, options: Mapping[str, Any], tell: Tell) -> Views:
        """Judged by the fit's standards, unless it is the training data, which has been."""
        preprocessor, inspections = self.preprocessor, {}
        may_be_training = len(views) == self.n_samples and self.fingerprint is not None
        for v in np.flatnonzero(views.unmasked.any(axis=0)).tolist():
            own = preprocessor.by_view[v]
            repair = own.repair if own else Repair(typical=np.zeros(0))
            inspections[v] = Inspection(
                survey=Survey.of(views.arrays[v], views.unmasked[:, v], repair.ruler, may_be_training),
                ruler=repair.ruler,
                limit=repair.limit or np.inf,
                zero_is_failure=repair.zero_is_failure and not views.presence_is_given,
            )
        views = preprocessor.without_failures(views, inspections)
        sums = {v: own.survey.checksums for v, own in inspections.items()} if may_be_training else {}
        is_training = bool(sums) and all(
            fingerprint(sums[v], views.present[:, v]) == (self.fingerprint or [])[v] for v in sums
        )
        if tell is ignore or is_training:
            return views
        batches, views.arrays = preprocessor.across.batches, list(views.arrays)
        for v, own in preprocessor.used.items():
            if v in inspections and options["align_scale"] and views.present[:, v].any():
                views.arrays[v] = own.aligned(views.arrays[v], views.present[:, v], flat_ids(views))
                inspections[v] = attrs.evolve(inspections[v], limit=np.inf)
            elif v in inspections and options["align_scale"] is None:
                for finding in own.other_scale(
                    inspections[v].survey.sample,
                    may_be_shifted=bool(batches or preprocessor.across.covariates),
                ):
                    tell(finding)
        too_small = batches.too_small(views.present[:, list(preprocessor.used)], views.obs) if batches else ()
        for finding in (*preprocessor.findings(views, inspections, options["zeros"]), *too_small):
            tell(finding)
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
            findings=[],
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
