"""Columns of ``obs`` that a result follows so closely that it may show a batch and not the samples."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import stats

from mvframe.compute.arrays import Array, pad_rows
from mvframe.estimator import Fit
from mvframe.explain.coordinates import leading_scores, tamed
from mvframe.explain.facts import as_text, is_amount, seen_by_model
from mvframe.explain.naming import component_names
from mvframe.explain.relations import tested
from mvframe.explain.sampling import sampled_rows
from mvframe.parts.spelling import mention
from mvframe.views import Views

_READ_ROWS = 5000
_LEADING = 10  # components
_CLOSELY = 0.6  # an effect, on the scale of a correlation
_BEYOND_CHANCE = 0.01
_MOST_NAMED = 4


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
