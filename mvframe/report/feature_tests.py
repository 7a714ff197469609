"""The sections on tests of features: their differences, their sets and their pairs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from mvframe import plots
from mvframe.parts.spelling import listed
from mvframe.report.markup import Section, bullets, figure, long_table, side_by_side

_LISTED, _DRAWN = 50, 12  # rows and pictures on a page; the exported table has all


def differences(table: pd.DataFrame) -> Section:
    """The result of `mvframe.explain.differences`."""
    guide = (
        "Each dot is a feature: the further to the side, the larger its effect, and the higher, the surer."
    )
    return _section("Differences", guide, table, ["view", "contrast"], plots.volcano)


def gene_sets(table: pd.DataFrame) -> Section:
    """The result of `mvframe.explain.enrichment`."""
    guide = "A positive score means that a set's members rise with the target more than the view's other features."
    return _section("Gene sets", guide, table, ["view", "target"], plots.enrichment, skips_blanks=True)


def pairs(table: pd.DataFrame) -> Section:
    """The result of `mvframe.explain.feature_pairs`."""
    guide = (
        "Red features rise together, and blue ones against each other. A third cause may lie behind either."
    )
    return _section("Pairs", guide, table, [], plots.feature_pairs, inches=(8, 6.5))


def _section(
    title: str,
    guide: str,
    table: pd.DataFrame,
    keys: list[str],
    draw: Callable[..., Any],
    inches: tuple[float, float] = (5.4, 3.8),
    skips_blanks: bool = False,
) -> Section:
    """Each value of the ``keys`` gets a picture. With ``skips_blanks``, only the first and those with a finding do."""
    name, found = title.lower().replace(" ", "-"), table[table["q"] < 0.05]
    drawn = (found if len(found) else table.head(1)) if skips_blanks else table
    choices = drawn[keys].drop_duplicates().head(_DRAWN).to_dict("records") or [{}]
    figures = [
        figure(partial(draw, table, **own), f"{name}-{number}", ": ".join(own.values()) or title, *inches)
        for number, own in enumerate(choices, start=1)
    ]
    counts = found.groupby(keys).size().sort_values(ascending=False, kind="stable") if keys else {}
    each = [f"{count:,} in {view} for {target}" for (view, target), count in counts.items()]
    finding = f"{title}: {len(found):,} with q < 0.05{f' ({listed(each, 6)})' if each else ''}."
    clearest = table.head(_LISTED).map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell)
    parts = [bullets(table.attrs["notes"]), side_by_side(*figures), long_table(clearest, name, table)]
    guide += " Of the rows with q under 0.05, expect at most 5% to be chance."
    return Section(
        title, guide, parts, finding, [*table.attrs["notes"], clearest.head(10)], table.attrs["methods"]
    )
