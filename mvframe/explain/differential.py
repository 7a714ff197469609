"""Which features differ between groups of samples, or follow a number."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mvframe.compute.arrays import Array
from mvframe.explain.inputs import Study, clearest_first
from mvframe.explain.linear import Regression, false_discovery_rates, gap_patterns, moderated
from mvframe.explain.measurements import SCALES, Measurements, means, scale_and_rows
from mvframe.parts.spelling import mention
from mvframe.views.obs import as_text, design_levels, design_matrix
from mvframe.views.schema import as_views


def differences(
    views: Any,
    by: str,
    *,
    adjust: str | Sequence[str] | None = None,
    groups: Any = None,
    reference: Any = None,
    scaling: Any = "auto",
) -> pd.DataFrame:
    """Test which features of each view differ between kinds of sample, or follow a number.

    These are limma's moderated t-tests. A subject's samples with the same value of ``by`` are averaged first, and a
    subject with several values is compared with itself. Gaps and missing views are left out, feature by feature.

    Parameters
    ----------
    views : Views or MuData
        Samples with ``obs``.
    by : str
        A column of ``obs``. Numbers give a slope. Other values are each compared with the reference.
    adjust : str or list of str, optional
        Columns, such as age or site, to hold fixed.
    groups : str, optional
        The column that names each sample's subject. None looks for one, and "none" takes all as independent.
    reference : optional
        The value to compare the others with. None takes the first category, or the first in the alphabet.
    scaling : {"auto", "counts", "log", "none"}, or a dict of these by view
        "counts" corrects for each sample's depth and takes log2, and "log" only takes log2.

    Returns
    -------
    pandas.DataFrame
        Columns ``view``, ``feature``, ``contrast``, ``effect`` (a log2 fold change, or else in the view's units),
        ``t``, ``p`` and ``q`` (the false discovery rate within its view and contrast), smallest p first. Features
        that are constant, or not zero in one sample only, are left out. ``attrs["notes"]`` says what was done.

    Examples
    --------
    >>> from mvframe import Views
    >>> table = pd.DataFrame({"glucose": [5.1, 4.9, 5.0, 7.2, 6.8, 7.0], "urea": [4.0, 5.1, 4.4, 4.9, 4.1, 4.6]})
    >>> found = differences(Views({"blood": table}, obs={"diet": ["chow"] * 3 + ["fat"] * 3}), by="diet")
    >>> print(*found.round(1).loc[0, ["feature", "contrast", "effect"]])
    glucose fat vs chow 2.0
    """
    options = {"by": by, "adjust": adjust, "groups": groups, "reference": reference, "scaling": scaling}
    comparison, tables, scales = Comparison(views, **options), list[pd.DataFrame](), {}
    study = comparison.study
    notes = dict.fromkeys(study.views.names, "is not tested: too few values")
    for name, values, regression, n_subjects in comparison.by_view():
        if own := list(_tests(values, regression, comparison.contrasts)):
            tables, scales[name] = tables + [table.assign(view=name) for table in own], values.scale
            tested = (
                f"{max(map(len, own)):,} of {len(values.names):,} features and {n_subjects:,} {study.unit}s"
            )
            notes[name] = f"is tested in {tested}, on {SCALES[values.scale]}"
    if not tables:
        raise ValueError(f"No view has a feature that varies, in enough samples for each value of {by!r}.")
    if not isinstance(groups, str | None):
        options["groups"] = study.groups.tolist()  # pandas compares the attrs of frames that it joins
    return clearest_first(
        pd.concat(tables)[["view", "feature", "contrast", "effect", "t", "p", "q"]],
        "t",
        scales=scales,
        options=options,
        notes=[*study.notes, *(f"View {name!r} {note}." for name, note in notes.items())],
        methods=_methods(study, by, scales),
    )


class Comparison:
    """What `differences` was asked, checked."""

    def __init__(self, X: Any, *, by: str, adjust: Any, groups: Any, reference: Any, scaling: Any) -> None:
        if not isinstance(by, str):
            raise TypeError(f"by takes the name of one column of obs, not {type(by).__name__}.")
        study = Study.of(as_views(X)[0], groups, adjust, by)
        if by in study.adjust:
            raise ValueError(f"The effect of {by!r} cannot be tested while it is also held fixed.")
        obs, known = study.views.obs, study.known
        levels, contrasts = design_levels(obs[known], by)[by], [by]
        if obs[by][known].nunique() < 2:
            raise ValueError(f"There is nothing to compare: {by!r} has only one value.")
        if reference is not None and as_text(reference) not in (levels or ()):
            choice = f"one of {levels}" if levels else f"left out, as {by!r} holds numbers"
            raise ValueError(f"{mention('reference')} must be {choice}; got {reference!r}.")
        if levels:
            levels.sort(key=lambda level: level != as_text(reference))
            contrasts = [f"{level} vs {levels[0]}" for level in levels[1:]]
        sizes = pd.Series(study.groups[known]).groupby(obs[by][known].to_numpy()).nunique()
        if sizes.min() < 2 and (levels or len(sizes) == 2):
            raise ValueError(
                f"{as_text(sizes.idxmin())!r} in {by!r} is a group of one {study.unit}, whose scatter is unknown. "
                f"Leave it out, or join it with another.{study.grouping}"
            )
        self.study, self.contrasts, self.scaling = study, contrasts, scaling
        self.keys = np.column_stack([study.groups[known], design_matrix(obs[known], by, {by: levels})])
        if np.isnan(dof := _regression(*self._design(known)[1:], slice(None)).dof).any():
            contrast = contrasts[np.isnan(dof).argmax()]
            raise ValueError(
                f"The effect of {contrast!r} cannot be told from that of {' and '.join(map(repr, study.adjust))}: "
                f"they coincide, or leave too few {study.unit}s to compare."
                if study.adjust
                else f"There are too few {study.unit}s to test {contrast!r}."
            )

    def by_view(self) -> Iterator[tuple[str, Measurements, Callable[[Any], Regression], int]]:
        """Each view's name and values, the regression for any of their rows, and the number of subjects."""
        views = self.study.views
        for view, name in enumerate(views.names):
            scale, has = scale_and_rows(views, view, self.scaling)
            if (rows := has & self.study.known).any():
                units, keys, others = self._design(rows)
                values = Measurements.of(views, view, rows, scale, units)
                regression = partial(_regression, keys, np.hstack([others, values.covariates]))
                yield name, values, regression, len(set(keys[:, 0]))

    def _design(self, rows: Array) -> tuple[Array, Array, Array]:
        """Each marked sample's unit; and by unit, the subject with the tested columns, and the covariates."""
        keys = pd.DataFrame(self.keys[rows[self.study.known]])
        units = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        return units, keys.drop_duplicates().to_numpy(), means(self.study.covariates[rows], units)


def _regression(keys: Array, others: Array, rows: Any) -> Regression:
    return Regression.of(keys[rows, 1:], others[rows], keys[rows, 0])


def _tests(
    values: Measurements, regression: Callable[[Any], Regression], contrasts: list[str]
) -> Iterator[pd.DataFrame]:
    """A table for each contrast that can be tested."""
    effects, variances, floors, unscaled, dof = np.full((5, len(contrasts), len(values.names)), np.nan)
    levels, is_rare = np.zeros(len(values.names)), values.detected < values.x.shape[0] / 2
    whole = regression(slice(None))
    for positions, chunk in values.chunks():
        for rows, columns in gap_patterns(chunk):
            fit = whole if rows.all() else regression(rows)
            own, at = chunk[:, columns][rows], positions[columns]
            effects[:, at], variances[:, at], levels[at] = fit.weights @ own, fit.variances(own), own.mean(0)
            unscaled[:, at], dof[:, at], floors[:, at] = fit.unscaled[:, None], fit.dof[:, None], 0
            # One stray count in a small group would pass for a finding. Gaussian values seldom reach a third.
            floors[:, at[is_rare[at]]] = fit.variances(own[:, is_rare[at]], robust=True) / 3
    for k, contrast in enumerate(contrasts):
        if (has := ~np.isnan(dof[k])).any():
            trend = None if values.scale == "none" else levels[has]
            variance, freedom = moderated(variances[k, has], dof[k, has], trend)
            errors = np.sqrt(np.maximum(variance, floors[k, has]) * unscaled[k, has])
            t = effects[k, has] / np.maximum(errors, np.finfo(float).tiny ** 0.5)
            p = 2 * stats.t.sf(np.abs(t), freedom)
            tests = {"effect": effects[k, has], "t": t, "p": p, "q": false_discovery_rates(p)}
            yield pd.DataFrame({"feature": values.names[has], "contrast": contrast, **tests})


def _methods(study: Study, by: str, scales: dict[str, str]) -> str:
    sentences = [
        f"Each feature was regressed on {by}{study.adjusting} and tested by an empirical Bayes moderated t-test "
        "(Smyth 2004).",
        *(f"For {name}, the test used {SCALES[scale]}." for name, scale in scales.items()),
    ]
    if set(scales.values()) != {"none"}:
        sentences.append("For logarithms, the prior variance followed the mean (Law et al. 2014).")
    if study.resampling.is_grouped:
        sentences.append(
            f"Samples of one subject with the same {by} were averaged. Where several averages remained, errors were "
            "cluster-robust (Bell and McCaffrey 2002)."
        )
    sentences.append("False discovery rates (Benjamini and Hochberg 1995) are within each view and contrast.")
    return " ".join(sentences)
