"""The doubtful rows and other findings, as `mvframe check` and the report both show them."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import pandas as pd

from mvframe.checks import Finding
from mvframe.estimator import Fit
from mvframe.explain.ownership import too_little_shared, traced_rows
from mvframe.parts.spelling import counted
from mvframe.report.markup import Section, bullets, long_table, paragraph
from mvframe.views import Views

_MOST_LISTED = 500  # rows on a page; the exported table has all


@attrs.frozen(kw_only=True, eq=False)
class Checkup:
    findings: Sequence[Finding]
    mixups: pd.DataFrame | None  # None if no sample has two views

    @classmethod
    def of(cls, fit: Fit, views: Views, findings: Sequence[Finding]) -> Checkup:
        has_pairs = (views.present[:, fit.usable_views(views)].sum(axis=1) > 1).any()
        return cls(findings=findings, mixups=traced_rows(fit, views) if has_pairs else None)

    def doubtful_rows(self) -> pd.DataFrame:
        rows = [(id_, own.view, own.kind, None, None) for own in self.findings for id_ in own.ids]
        for id_, view, owner, evidence in () if self.mixups is None else self.mixups.itertuples(index=False):
            rows.append((id_, view, "mix-up", owner, evidence))
        return pd.DataFrame(rows, columns=["id", "view", "fault", "belongs_to", "evidence"], dtype=object)

    def listed_mixups(self) -> pd.DataFrame:
        found = pd.DataFrame(columns=range(4)) if self.mixups is None else self.mixups.round({"evidence": 1})
        return found.set_axis(["filed under", "view", "belongs to", "evidence"], axis=1)

    def on_mixups(self) -> list[str]:
        """How to read them, and how many the check would miss."""
        if (found := self.mixups) is None:
            return ["Not checked: that takes samples with two views."]
        caveat, least = too_little_shared(found), min(found.attrs["noticed"].values())
        reach = (
            caveat or f"In every view, the check notices {least:.0%} or more of swaps between random samples."
        )
        if found.empty:
            return [reach] if caveat else ["None found.", reach]
        lines = ["Evidence of 3 means 1,000 times likelier there. Confirm it from your records."]
        if found.duplicated(["id", "belongs_to"]).any():
            lines.append(
                "Where one move is listed in two views, the data cannot tell which of them is wrong."
            )
        return [*lines, reach]

    def as_section(self, sampling: str) -> Section:
        doubtful, mixups = self.doubtful_rows(), self.listed_mixups()
        found = (
            bullets(self.findings)
            if self.findings
            else paragraph("No outliers, failed assays or duplicates.")
        )
        parts = [
            found.exporting("doubtful-rows", doubtful),
            paragraph(f"Mixed-up rows: {' '.join(self.on_mixups())}{sampling}"),
        ]
        if len(mixups):
            parts.append(
                long_table(
                    mixups.head(_MOST_LISTED).astype({"filed under": str, "belongs to": str}),
                    "mixups",
                    mixups,
                )
            )
        guide = "What `mvframe check` finds. A row is one sample's values in one view."
        finding = f"The checks doubt {counted(len(doubtful), 'row')}." if len(doubtful) else ""
        return Section("Checks", guide, parts, finding)
