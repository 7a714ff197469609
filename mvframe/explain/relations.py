"""Whether a result goes with what else is known about the samples, and so closely that it may show a batch."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import get_tags

from mvframe.compute.arrays import Array, pad_rows
from mvframe.estimator import Fit, Model
from mvframe.explain.coordinates import leading_scores, tamed
from mvframe.explain.inputs import as_text, component_names, is_amount, sampled_rows, seen_by_model
from mvframe.numerics import sample_rows
from mvframe.parts.spelling import mention
from mvframe.views import Views

_TESTED_ROWS = 100_000
_FEWEST_SAMPLES = 4
_RANDOM_TABLES = 9999
_MOST_RANDOMISED_CELLS = 1000  # with more, chi-square's approximation is good even for small counts
_COLUMNS = {"column": object, "target": object, "test": object, "effect": float, "p": float, "n": int}

Outcome = tuple[str, float, float]  # the test, the effect and p
_READ_ROWS = 5000
_LEADING = 10  # components
_CLOSELY = 0.6  # an effect, on the scale of a correlation
_BEYOND_CHANCE = 0.01
_MOST_NAMED = 4


def associations(model: Model, X: Any) -> pd.DataFrame:
    """Test the clusters and each component against each column of ``obs``.

    Two sets of groups get the chi-square test and Cramér's V; if counts are small, p comes from Fisher's exact
    test or from random tables. Groups and numbers get the Kruskal-Wallis test and the root of epsilon squared.
    Two sets of numbers get Spearman's correlation. Text, categories, columns of two values and the codes
    1, 2, 3, ... are groups. Constant columns and ids are left out.

    Parameters
    ----------
    model : fitted method
        One that gives clusters or components.
    X : Views or MuData
        Samples with ``obs``. Above 100,000, a fixed random choice is used.

    Returns
    -------
    pandas.DataFrame
        Columns ``column``, ``target`` ("cluster", or a component as the output names it), ``test``, ``effect``
        (0 for none; 1 or -1 at most), ``p``, ``q`` (the Benjamini-Hochberg false discovery rate over the whole
        table) and ``n``, smallest p first. A column that is also a feature of a view helped to make the result,
        so its ``p`` and ``q`` are NaN.
    """
    fit = Fit.of(model)
    views = fit.match(X)
    if views.obs.shape[1] == 0:
        raise ValueError(
            f"These samples have no obs to test against. Give the facts about them with {mention('obs')}."
        )
    rows, targets = sample_rows(len(views), _TESTED_ROWS), {}
    if fit.clusters or fit.classifies:
        targets["cluster" if fit.clusters else "class"] = pd.Categorical(fit.labels(views)[rows])
    if fit.has_embedding(views) or not targets:
        embedding = fit.embedding(views, None if len(rows) == len(views) else rows)
        targets |= dict(zip(component_names(fit, embedding.shape[1]), embedding.T, strict=True))
    warn_if_supervised(fit, views)
    return tested(views.obs.iloc[rows], pd.DataFrame(targets), seen_by_model(fit, views))


def learned_these_labels(fit: Fit, views: Views) -> bool:
    return get_tags(fit.model).target_tags.required and fit.is_training(views)


def warn_if_supervised(fit: Fit, views: Views) -> None:
    if learned_these_labels(fit, views):
        warnings.warn(
            f"This {fit.name} learned from the labels of these samples, so its result follows them and all that "
            "goes with them, whatever the views hold. Only p-values from other samples count.",
            stacklevel=3,
        )


def tested(obs: pd.DataFrame, targets: pd.DataFrame, seen: Collection[str] = ()) -> pd.DataFrame:
    """`associations`, with rows matched by position. A target is categorical, or else numbers."""
    table = pd.DataFrame(list(_tests(obs, targets)), columns=list(_COLUMNS)).astype(_COLUMNS)
    table.loc[table["column"].isin(seen), ["test", "p"]] = "none: it is a feature", np.nan
    table.insert(5, "q", np.nan)
    has_p = table["p"].notna()
    table.loc[has_p, "q"] = stats.false_discovery_control(table["p"][has_p])
    return table.iloc[np.lexsort((-table["effect"].abs(), table["p"]))].reset_index(drop=True)


def _tests(obs: pd.DataFrame, targets: pd.DataFrame) -> Iterator[tuple[object, ...]]:
    for column, values in obs.items():
        fact_is_amount = is_amount(values)
        if not fact_is_amount and 2 * values.nunique() > values.count():  # ids, or free text
            continue
        # Every test of numbers goes by their ranks.
        fact = (
            values.infer_objects().rank().to_numpy(float, na_value=np.nan)
            if fact_is_amount
            else _codes(values)
        )
        for name, own in targets.items():
            target_is_amount = own.dtype != "category"
            target = own.to_numpy(float) if target_is_amount else _codes(own)
            known = ~np.isnan(fact + target)
            a, b = fact[known], target[known]
            if len(a) >= _FEWEST_SAMPLES and np.ptp(a) and np.ptp(b):
                yield column, name, *_test(a, fact_is_amount, b, target_is_amount), len(a)


def _codes(values: pd.Series) -> Array:
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, np.nan, codes)


def _test(a: Array, a_is_amount: bool, b: Array, b_is_amount: bool) -> Outcome:
    if a_is_amount and b_is_amount:
        correlation, p = stats.spearmanr(a, b)
        return "Spearman", correlation, p
    if a_is_amount or b_is_amount:
        numbers, groups = (a, b) if a_is_amount else (b, a)
        statistic, p = stats.kruskal(*(own.to_numpy() for _, own in pd.Series(numbers).groupby(groups)))
        return "Kruskal-Wallis", np.sqrt(max(statistic, 0) / (len(numbers) - 1)), p
    return _test_of_counts(contingency_matrix(a, b))


def _test_of_counts(counts: Array) -> Outcome:
    plain = stats.chi2_contingency(counts, correction=False)
    effect = stats.contingency.association(counts)
    meets_cochrans_rule = np.mean(plain.expected_freq >= 5) >= 0.8 and plain.expected_freq.min() >= 1
    if meets_cochrans_rule or counts.size > _MOST_RANDOMISED_CELLS:
        return "chi-square", effect, plain.pvalue
    if counts.shape == (2, 2):
        return "Fisher", effect, stats.fisher_exact(counts).pvalue
    method = stats.MonteCarloMethod(n_resamples=_RANDOM_TABLES, batch=1000, rng=np.random.default_rng(0))
    return "chi-square, random tables", effect, stats.chi2_contingency(counts, False, method=method).pvalue


def followed_by_result(fit: Fit, views: Views, labels: Array | None = None) -> list[str]:
    """Sentences on the columns that the clusters, or else the leading components, follow. None if there are none.

    Columns that were corrected for, that are features, or that are the known ``labels`` are no news.
    """
    if views.obs.shape[1] == 0 or not (fit.clusters or fit.has_embedding(views)):
        return []
    rows = sampled_rows(views, _READ_ROWS)
    batches = fit.fitted.preprocessor.across.batches
    corrected = batches.columns if batches else []
    obs = _without(views.obs, {*corrected, *seen_by_model(fit, views)}, labels).iloc[rows]
    if fit.clusters:
        found = _by_clusters(obs, fit.labels(views)[rows])
    else:
        points = fit.embedding(views, None if len(rows) == len(views) else rows)[:, :_LEADING]
        found = _by_components(obs, pd.DataFrame(points, columns=component_names(fit, points.shape[1])))
    return _with_advice(found, obs)


def followed_by_views(fit: Fit, views: Views, labels: Array | None = None) -> list[str]:
    """The same for the leading principal components of each view, before any method has worked on them."""
    if views.obs.shape[1] == 0:
        return []
    rows, components = sampled_rows(views, _READ_ROWS), {}
    sample, obs = views[rows], _without(views.obs, seen_by_model(fit, views), labels).iloc[rows]
    for view, prepared in fit.scaled(sample).items():
        has = sample.present[:, view]
        scores = leading_scores(tamed(prepared.where(has)), _LEADING)
        for rank, own in enumerate(np.where(has[:, None], pad_rows(scores, has), np.nan).T, start=1):
            components[f"{rank} of {views.names[view]!r}"] = own
    return _with_advice(_by_components(obs, pd.DataFrame(components), "Principal component"), obs)


def _without(obs: pd.DataFrame, columns: Collection[str], labels: Array | None) -> pd.DataFrame:
    def is_labels(values: pd.Series) -> bool:
        return labels is not None and np.array_equal(pd.factorize(values)[0], pd.factorize(labels)[0])

    return obs[[name for name, values in obs.items() if name not in columns and not is_labels(values)]]


def _close_effects(obs: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    """The strongest test of each column that is followed closely, strongest first."""
    table = tested(obs, targets)
    table["effect"] = table["effect"].abs()
    # Many small groups explain much by chance alone.
    by_chance = (
        table["column"].map(lambda name: 1 if is_amount(obs[name]) else obs[name].nunique() - 1) / table["n"]
    )
    close = table[(table["q"] < _BEYOND_CHANCE) & (table["effect"] ** 2 - by_chance > _CLOSELY**2)]
    return close.sort_values("effect", ascending=False, kind="stable").drop_duplicates("column")


def _by_components(obs: pd.DataFrame, components: pd.DataFrame, noun: str = "Component") -> dict[str, str]:
    close = _close_effects(obs, components)
    return {
        column: f"{noun} {target} follows {column!r} (strength {effect:.2f}, where 1 is fully)."
        for column, target, effect in close[["column", "target", "effect"]].itertuples(index=False)
    }


def _by_clusters(obs: pd.DataFrame, clusters: Array) -> dict[str, str]:
    close = _close_effects(obs, pd.DataFrame({"cluster": pd.Categorical(clusters)}))
    found = {
        column: f"The clusters follow {column!r} (strength {effect:.2f}, where 1 is fully)."
        for column, effect in zip(close["column"], close["effect"], strict=True)
    }
    for column, values in obs.items():  # one site of many may have a cluster to itself
        if (
            not is_amount(values)
            and 2 * values.nunique() <= values.count()
            and (match := _match(values, clusters))
        ):
            found[column] = f"{found.get(column, f'A cluster follows {column!r}.')} {match}"
    return found


def _match(values: pd.Series, clusters: Array) -> str:
    """A sentence on the cluster and the value that go together best, if they do so closely."""
    counts = pd.crosstab(clusters, values.to_numpy(object))
    if min(counts.shape) < 2:
        return ""
    both = counts.to_numpy(float)
    n, sizes, totals = both.sum(), both.sum(axis=1, keepdims=True), both.sum(axis=0)
    correlations = (n * both - sizes * totals) / np.sqrt(sizes * (n - sizes) * totals * (n - totals))
    row, column = np.unravel_index(correlations.argmax(), both.shape)
    shared, size = both[row, column], sizes[row, 0]
    p = both.size * stats.hypergeom.sf(shared - 1, n, totals[column], size)
    if correlations[row, column] < _CLOSELY or p > _BEYOND_CHANCE:
        return ""
    elsewhere = (totals[column] - shared) / (n - size)
    return (
        f"In cluster {counts.index[row]}, {shared / size:.0%} of the samples are "
        f"{as_text(counts.columns[column])!r}; elsewhere, {elsewhere:.0%}."
    )


def _with_advice(found: dict[str, str], obs: pd.DataFrame) -> list[str]:
    if not found:
        return []
    sentences = list(found.values())[:_MOST_NAMED]
    if rest := list(found)[_MOST_NAMED:]:
        sentences.append(f"Also followed: {', '.join(map(repr, rest))}.")
    which = "that column" if len(found) == 1 else "such a column"
    advice = (
        f"If {which} describes the samples themselves, this is a finding. If it records how they were handled"
    )
    groups = [column for column in found if not is_amount(obs[column])]
    if not groups:
        return [*sentences, f"{advice}, the result may be an artefact."]
    option = mention("batch", groups[0] if len(found) == 1 else None)
    return [*sentences, f"{advice}, such as a site or a run, remove its effect with {option}."]
