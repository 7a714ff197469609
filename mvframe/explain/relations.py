"""Whether a result goes with what else is known about the samples, and so closely that it may show a batch."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import get_tags

from mvframe.checks.survey import FEWEST_TO_JUDGE
from mvframe.compute.arrays import Array, rows_at_once
from mvframe.estimator import Fit, Model
from mvframe.exceptions import ResultWarning
from mvframe.explain.inputs import (
    Study,
    clearest_first,
    components,
    is_amount,
    label_name,
    leading_scores,
    may_be_codes,
    sampled_rows,
    seen_by_model,
)
from mvframe.explain.linear import (
    Dependence,
    correlation_test,
    false_discovery_rates,
    gap_patterns,
    score_test,
)
from mvframe.numerics import sample_rows
from mvframe.parts.spelling import mention
from mvframe.views import Views
from mvframe.views.obs import as_text

_TESTED_ROWS = 100_000  # with more, any effect worth knowing is found already
_COLUMNS = {"column": object, "target": object, "test": object, "effect": float, "p": float, "n": int}

# A notice of a possible batch is unasked for, so it must be quick, and be given only for what cannot be missed.
_READ_ROWS, _LEADING_COMPONENTS = 5000, 10
_CLOSELY, _BEYOND_CHANCE = 0.6, 0.01  # an effect on the scale of a correlation, and its q
_MOST_NAMED = 4


def associations(
    model: Model, X: Any, *, groups: Any = None, adjust: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Test the clusters and each component against each column of ``obs``.

    Two sets of categories get the chi-square test and Cramér's V; if counts are small, p comes from Fisher's exact
    test or from random tables. Categories and numbers get the Kruskal-Wallis test and the root of epsilon squared.
    Two sets of numbers get Spearman's correlation. Text, categories and columns of two values are
    categories. Constant columns and ids are left out.

    Parameters
    ----------
    model : fitted method
        One that gives clusters or components.
    X : Views or MuData
        Samples with ``obs``. Above 100,000, a fixed random choice is used.
    groups : str, optional
        The column that names each sample's subject. Samples then count for less, the more alike a subject's are.
        None takes the model's or else looks for one, and "none" takes all as independent.
    adjust : str or list of str, optional
        Columns to hold fixed. Their effect is removed from both sides of each test.

    Returns
    -------
    pandas.DataFrame
        Columns ``column``, ``target`` ("cluster", or a component as the output names it), ``test``, ``effect``
        (0 for none; 1 or -1 at most), ``p``, ``q`` (the Benjamini-Hochberg false discovery rate over the whole
        table) and ``n``, smallest p first. What helped to make the result has NaN for ``p`` and ``q``: a column that
        is also a feature, and all columns of the samples whose labels the model learned from.

    Examples
    --------
    >>> associations(model, views, groups="patient").query("q < 0.05")  # doctest: +SKIP
    """
    fit = Fit.of(model)
    views = fit.match(X)
    if views.obs.shape[1] == 0:
        raise ValueError(f"These samples have no obs to test against. Give facts with {mention('obs')}.")
    study = Study.of(views, groups, adjust, fit=fit)
    rows, targets = sample_rows(study.known, _TESTED_ROWS), {}
    if kind := label_name(fit):
        targets[kind] = pd.Categorical(fit.labels(views)[rows])
    if fit.has_embedding(views) or not targets:
        targets |= dict(components(fit, views, rows))
    return tested(study, rows, pd.DataFrame(targets), made_the_result(fit, views))


def learned_these_labels(fit: Fit, views: Views) -> bool:
    return get_tags(fit.model).target_tags.required and fit.is_training(views)


def made_the_result(fit: Fit, views: Views) -> set[str]:
    """The columns of obs that can have no p-value, because the result would follow them whatever the views hold."""
    if not learned_these_labels(fit, views):
        return seen_by_model(fit, views)
    message = f"This {fit.name} learned from the labels of these samples, so only other samples get p-values."
    warnings.warn(message, ResultWarning, stacklevel=3)
    return set(views.obs)


def tested(study: Study, rows: Array, targets: pd.DataFrame, seen: Collection[str] = ()) -> pd.DataFrame:
    """`associations`, for targets that belong to these ``rows``. A target is categorical, or else numbers."""
    obs = study.views.obs.iloc[rows].drop(columns=study.adjust)
    found = [
        (column, *test)
        for column, values in obs.items()
        if is_amount(values) or 2 * values.nunique() <= values.count()  # not ids, or free text
        for test in _tests(values, targets, study.groups[rows], study.covariates[rows])
    ]
    table = pd.DataFrame(found, columns=list(_COLUMNS)).astype(_COLUMNS)
    table.loc[table["column"].isin(seen), ["test", "p"]] = "none: it helped to make the result", np.nan
    table.insert(5, "q", false_discovery_rates(table["p"]))
    return clearest_first(table, "effect", notes=study.notes)


def _tests(
    values: pd.Series, targets: pd.DataFrame, groups: Array, covariates: Array
) -> Iterator[tuple[Any, ...]]:
    """One column against each target: the target, the test, the effect, p and n."""
    if not is_amount(values) and np.array_equal(pd.factorize(values)[0], pd.factorize(groups)[0]):
        groups = np.arange(len(groups))  # whether the subjects differ is a question about their samples
    ranked, levels = is_amount(values), 1 if is_amount(values) else values.nunique()
    for has, columns in gap_patterns(np.where(targets.isna(), np.nan, 0)):
        rows = sample_rows(has & values.notna().to_numpy(), rows_at_once(levels / 4, least=1000))
        if len(rows) < 4 or values.iloc[rows].nunique() < 2:
            continue
        dependence, fact = Dependence.of(covariates[rows], groups[rows]), values.iloc[rows]
        x, is_adjusted = dependence.axes(_as_columns(fact, ranked)), dependence.basis.shape[1] > 1
        allowing = ", by group" if dependence.groups.max() + 1 < len(rows) else ""
        allowing += ", adjusted" if is_adjusted else ""
        for name, target in targets.iloc[rows, columns].items():
            kinds = ranked + (target.dtype != "category")
            y = dependence.axes(_as_columns(target, target.dtype != "category"))
            if not (r := x.T @ y).size:
                continue
            test, dof = ["chi-square", "Kruskal-Wallis", "Spearman"][kinds], dependence.dof(x, y)
            p = correlation_test(r, dof).item() if kinds == 2 else score_test(r, dof)
            if kinds == 0 and not is_adjusted:
                exact, plain = _test_of_counts(contingency_matrix(pd.factorize(fact)[0], target.cat.codes))
                test, p = (test, p if exact == test else max(p, plain)) if allowing else (exact, plain)
            effect = r.item() if kinds == 2 else np.sqrt(np.sum(r**2) / min(r.shape))
            yield name, test + allowing, np.clip(effect, -1, 1), p, len(rows)


def _as_columns(values: pd.Series, ranked: bool) -> Array:
    """Ranks for numbers, and an indicator for each category."""
    if ranked:
        return values.infer_objects().rank(pct=True).to_numpy(float)[:, None]
    return pd.get_dummies(pd.factorize(values)[0]).to_numpy(float)


def _test_of_counts(counts: Array) -> tuple[str, float]:
    plain = stats.chi2_contingency(counts, correction=False)
    meets_cochrans_rule = np.mean(plain.expected_freq >= 5) >= 0.8 and plain.expected_freq.min() >= 1
    if meets_cochrans_rule or counts.size > 1000:  # with so many cells, small counts do no harm
        return "chi-square", plain.pvalue
    if counts.shape == (2, 2):
        return "Fisher", stats.fisher_exact(counts).pvalue
    method = stats.MonteCarloMethod(n_resamples=9999, batch=1000, rng=np.random.default_rng(0))
    return "chi-square, random tables", stats.chi2_contingency(counts, False, method=method).pvalue


def followed_by_result(
    fit: Fit, views: Views, labels: Array | None, groups: Any, skipped: Collection[str]
) -> list[str]:
    """Sentences on the columns that the clusters, or else the leading components, follow. None if there are none.

    Columns that were corrected for, that are features or the known ``labels``, and the ``skipped`` are no news.
    """
    if views.obs.shape[1] == 0 or not (fit.clusters or fit.has_embedding(views)):
        return []
    rows = sampled_rows(views, _READ_ROWS)
    if fit.clusters:
        targets = pd.DataFrame({"The clusters follow": pd.Categorical(fit.labels(views)[rows])})
    else:
        leading = components(fit, views, rows).iloc[:, :_LEADING_COMPONENTS]
        targets = leading.rename(columns="Component {} follows".format)
    return _notices(fit, views, rows, targets, labels, groups, skipped)


def followed_by_views(fit: Fit, views: Views, labels: Array | None = None) -> list[str]:
    """The same for the leading principal components of each view, before any method has worked on them."""
    if views.obs.shape[1] == 0:
        return []
    rows, targets = sampled_rows(views, _READ_ROWS), {}
    for view, prepared in fit.scaled(sample := views[rows]).items():
        has = sample.present[:, view]
        scores = leading_scores(prepared, has, _LEADING_COMPONENTS)
        for rank, own in enumerate(np.where(has[:, None], scores, np.nan).T, start=1):
            targets[f"Principal component {rank} of {views.names[view]!r} follows"] = own
    return _notices(fit, views, rows, pd.DataFrame(targets), labels, None)


def _notices(
    fit: Fit,
    views: Views,
    rows: Array,
    targets: pd.DataFrame,
    labels: Array | None,
    groups: Any,
    skipped: Collection[str] = (),
) -> list[str]:
    """Each target is named by the opening of its sentence."""
    batches, views = fit.fitted.preprocessor.across.batches, copy(views)
    known = {*(batches.columns if batches else ()), *seen_by_model(fit, views), *skipped}
    codes = [name for name, values in views.obs.items() if may_be_codes(values)]
    obs = views.obs = views.obs.astype(dict.fromkeys(codes, "category"))
    if labels is not None:
        known |= {name for name in obs if np.array_equal(obs[name].factorize()[0], pd.factorize(labels)[0])}
    study, found = Study.of(views, groups, fit=fit), dict[str, str]()
    # To remove so many subjects would be to remove the biology.
    if study.resampling.n_groups >= FEWEST_TO_JUDGE:
        known.add(study.resampling.column or "")
    table = tested(study, rows, targets, known)
    table = table[table["q"] < _BEYOND_CHANCE].sort_values("effect", key=abs, ascending=False, kind="stable")
    for column, target, _, effect, *_, n in table.drop_duplicates("column").to_numpy():
        values, is_kind = obs[column].iloc[rows], not is_amount(obs[column])
        by_chance = (values.nunique() - 1 if is_kind else 1) / n  # many small groups explain much
        if effect**2 - by_chance > _CLOSELY**2:
            found[column] = f"{target} {column!r} (strength {abs(effect):.2f}, where 1 is fully)."
        if is_kind and targets[target].dtype == "category" and (match := _match(values, targets[target])):
            found[column] = f"{found.get(column, f'A cluster follows {column!r}.')} {match}"
    if not found:
        return []
    sentences = list(found.values())[:_MOST_NAMED]
    kinds = [name for name in found if not is_amount(obs[name])]
    if rest := list(found)[_MOST_NAMED:]:
        sentences.append(f"Also followed: {', '.join(map(repr, rest))}.")
    which, remedy = "that column" if len(found) == 1 else "such a column", "the result may be an artefact"
    if kinds:
        option = mention("batch", kinds[0] if len(found) == 1 else None)
        remedy = f"such as a site or a run, remove its effect with {option}"
    advice = f"If {which} describes the samples themselves, this is a finding."
    return [*sentences, f"{advice} If it records how they were handled, {remedy}."]


def _match(values: pd.Series, clusters: pd.Series) -> str:
    """A sentence on a cluster that one value nearly has to itself, as one site of many may."""
    counts = pd.crosstab(clusters.to_numpy(), values.to_numpy(object))
    both = counts.to_numpy(float)
    n, sizes, totals = both.sum(), both.sum(axis=1, keepdims=True), both.sum(axis=0)
    correlations = (n * both - sizes * totals) / np.sqrt(sizes * (n - sizes) * totals * (n - totals))
    row, column = np.unravel_index(correlations.argmax(), both.shape)
    shared, size = both[row, column], sizes[row, 0]
    if correlations[row, column] < _CLOSELY:
        return ""
    return (
        f"In cluster {counts.index[row]}, {shared / size:.0%} of the samples are "
        f"{as_text(counts.columns[column])!r}; elsewhere, {(totals[column] - shared) / (n - size):.0%}."
    )
