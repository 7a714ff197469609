"""What `mvframe check` finds, as text and as a table."""

from __future__ import annotations

import attrs
import pandas as pd

from mvframe.cli.console import aligned, one_line
from mvframe.estimator import Fit
from mvframe.explain.coordinates import without_a_model
from mvframe.explain.ownership import too_little_shared, traced_rows
from mvframe.explain.relations import followed_by_views
from mvframe.explain.suspects import judged_rows
from mvframe.io.reading import Dataset
from mvframe.parts.spelling import mention
from mvframe.preprocessing.spoiling import Spoiled, spoiling_rows
from mvframe.preprocessing.survey import Survey
from mvframe.views import Views

_MOST_SHOWN = 30
_FAULTS = {"far": "outlier", "zeros": "failed assay", "copies": "duplicate"}


@attrs.frozen(kw_only=True, eq=False)
class Checkup:
    fit: Fit
    views: Views
    spoiled: list[Spoiled]
    mixups: pd.DataFrame | None  # None if no sample has two views
    batches: list[str]

    @classmethod
    def of(cls, dataset: Dataset) -> Checkup:
        fit, views = without_a_model(dataset.views)
        return cls(
            fit=fit,
            views=views,
            spoiled=spoiling_rows(dataset.views, every_copy=True),
            mixups=traced_rows(fit, views) if judged_rows(fit, views).any() else None,
            batches=followed_by_views(fit, views, dataset.labels),
        )

    def doubtful_rows(self) -> pd.DataFrame:
        rows = [(id_, own.view, _FAULTS[own.fault], None, None) for own in self.spoiled for id_ in own.ids]
        for id_, view, owner, evidence in () if self.mixups is None else self.mixups.itertuples(index=False):
            rows.append((id_, view, "mix-up", owner, evidence))
        return pd.DataFrame(rows, columns=["id", "view", "fault", "belongs_to", "evidence"], dtype=object)

    def as_text(self) -> str:
        no_batches = "No view follows a column of obs closely."
        if self.views.obs.shape[1] == 0:
            no_batches = f"Not checked. Give the site or run of each sample with {mention('obs')}."
        sections = {
            "Views": self._views(),
            "Outliers, failed assays and duplicates": [one_line(str(own)) for own in self.spoiled]
            or ["None found."],
            "Mixed-up rows": self._mixups(),
            "Batches": [one_line(sentence) for sentence in self.batches] or [no_batches],
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())

    def _views(self) -> list[str]:
        views, lines = self.views, []
        for view, own in enumerate(self.fit.fitted.preprocessor.by_view):
            if own is None:
                lines.append(f"{views.names[view]}: constant, so no fit uses it.")
                continue
            gaps = Survey.of(views.arrays[view], views.present[:, view], None).gaps.sum()
            empty = f" Empty cells: {gaps:,}; a fit needs {mention('impute')}." if gaps else ""
            lines.append(f"{views.names[view]}: scaling {own.description}.{empty} {own.depth_warning or ''}")
        return [one_line(line) for line in lines]

    def _mixups(self) -> list[str]:
        if (found := self.mixups) is None:
            return ["Not checked: that takes samples with two views."]
        if caveat := too_little_shared(found):
            closing = [one_line(caveat)]
        else:
            least = min(found.attrs["noticed"].values())
            closing = [
                f"In every view, the check notices {least:.0%} or more of swaps between random samples."
            ]
        if found.empty:
            return closing if caveat else ["None found.", *closing]
        shown = found.head(_MOST_SHOWN).round({"evidence": 1}).itertuples(index=False)
        lines = aligned([("filed under", "view", "belongs to", "evidence"), *shown]).splitlines()
        if len(found) > _MOST_SHOWN:
            lines.append(f"And {len(found) - _MOST_SHOWN:,} more; {mention('output')} lists them all.")
        lines.append("Evidence of 3 means 1,000 times likelier there. Confirm it from your records.")
        if found.duplicated(["id", "belongs_to"]).any():
            lines.append(
                "Where one move is listed in two views, the data cannot tell which of them is wrong."
            )
        return lines + closing
