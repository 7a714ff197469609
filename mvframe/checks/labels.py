"""What would make the labels look predictable when they are not: a site that goes with them, or their own copy."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from mvframe.checks import Finding
from mvframe.checks.survey import Survey
from mvframe.compute.arrays import Array, dense
from mvframe.parts.spelling import first_few, mention
from mvframe.views.container import Views

_ONE_WITH_Y, _CLOSE_TO_Y = 0.95, 0.7  # Cramer's V
_VALUES_PER_CLASS = 4  # a column with more is a subject, which `groups` deals with
_BEYOND_CHANCE = 1e-3  # over all the features of a view
_HANDLING = re.compile(
    "site|batch|plate|run|cent(re|er)|lab$|hospital|clinic|cohort|study|date|lane|platform|scanner"
)


def removed_with_labels(obs: pd.DataFrame, y: Array, removed: Mapping[str, str]) -> Iterator[Finding]:
    """The columns whose effect cannot be removed without that of the classes, each given with its option."""
    for column, option in removed.items():
        closeness = _cramers_v(obs[column], pd.Series(y, obs.index))
        if closeness > _ONE_WITH_Y:
            text = (
                f"{mention(option, column)} is one with y: it divides the samples as the classes do, so the two "
                "cannot be told apart, and removing its effect would remove the difference between the classes."
            )
            yield Finding("confounder", text, refuses=True)
        elif closeness > _CLOSE_TO_Y:
            text = (
                f"{mention(option, column)} goes closely with y (Cramer's V {closeness:.2f}), so removing its effect "
                "may remove some of the difference between the classes."
            )
            yield Finding("confounder", text)


def confounders(obs: pd.DataFrame, y: Array, ignored: Collection[object]) -> Iterator[Finding]:
    """The columns, other than the labels themselves, that divide the samples as the classes do."""
    labels = pd.Series(y, obs.index)
    for column, values in obs.items():
        if column in ignored or values.nunique() > _VALUES_PER_CLASS * labels.nunique():
            continue
        is_label = (values.astype(str) == labels.astype(str)) | (
            values.astype(object) == labels.astype(object)
        )
        if not is_label[labels.notna()].all() and _cramers_v(values, labels, one_way=True) > _ONE_WITH_Y:
            text = (
                f"{column!r} coincides with the classes, so the two cannot be told apart. Unless it is only another "
                "name for them, any accuracy may show its effect and not theirs."
            )
            # Any other column may well be the label under another name.
            yield Finding("confounder", text, is_note=not _HANDLING.search(str(column).casefold()))


def repeats_of_label(views: Views, v: int, survey: Survey, y: Array) -> Iterator[Finding]:
    """The features that have one value in each class, or that are a numeric target in other units."""
    labels = y[survey.is_drawn]
    rows, labels = survey.sample[pd.notna(labels)], labels[pd.notna(labels)]
    codes = pd.factorize(labels)[0]
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        return
    columns = np.flatnonzero((rows != 0).sum(axis=0) >= sizes.min()) if sparse.issparse(rows) else slice(None)
    values, firsts = dense(rows[:, columns]), np.unique(codes, return_index=True)[1]
    is_copy = np.all((values == values[firsts[codes]]) | np.isnan(values), axis=0)
    candidates = np.arange(rows.shape[1])[columns][is_copy & (values[firsts] != values[0]).any(axis=0)]
    if np.mean(sizes == 1) > 0.5:  # a measurement: many a column has one value for each of its values
        candidates = _linear_in(labels, dense(rows[:, candidates]), candidates)
    else:
        candidates = [
            j
            for j in candidates
            if _log_chance(dense(rows[:, [j]])[:, 0]) < np.log(_BEYOND_CHANCE / rows.shape[1])
        ]
    if len(candidates):
        header = views.columns[v]
        names = first_few([header[j] if header else str(j) for j in candidates])
        text = (
            f"View {views.names[v]!r}: the feature {names} only repeats the label, so any accuracy would be perfect "
            f"and mean nothing. Take it out of the view; facts about the samples go in {mention('obs')}."
        )
        yield Finding("label", text, views.names[v], refuses=True)


def _linear_in(labels: Array, values: Array, columns: Array) -> Array:
    if labels.dtype.kind not in "iuf" or len(labels) <= 10:
        return columns[:0]
    target, centred = labels - labels.mean(), values - values.mean(axis=0)
    return columns[(target @ centred) ** 2 > (1 - 1e-9) * (target @ target) * np.sum(centred**2, axis=0)]


def _log_chance(values: Array) -> float:
    """Of these values falling on exactly these samples."""
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return float(gammaln(counts + 1).sum() + gammaln(len(counts) + 1) - gammaln(counts.sum() + 1))


def _cramers_v(values: pd.Series, labels: pd.Series, one_way: bool = False) -> float:
    """Less its bias. It is 1 if each value has one class or, unless ``one_way``, if each class has one value."""
    if max(values.nunique(), labels.nunique()) > labels.count() / 2:  # a measurement
        return 0.0
    known = (labels.notna() & values.notna()).to_numpy()
    if known.sum() <= labels.count() / 2:
        return 0.0
    cells = pd.DataFrame({"value": pd.factorize(values[known])[0], "y": pd.factorize(labels[known])[0]})
    counts = cells.value_counts()
    by_value, by_class = (counts.groupby(level=name).transform("sum") for name in cells)
    fewer, more = sorted(cells.nunique() - 1)
    by_chance = fewer * more / max(len(cells) - 1, 1)
    most = cells["y"].nunique() - 1 if one_way else fewer
    if most <= by_chance:
        return 0.0
    return float(
        np.sqrt(max((counts**2 / by_value / by_class).sum() - 1 - by_chance, 0) / (most - by_chance))
    )
