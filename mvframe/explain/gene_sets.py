"""Which sets of features, such as pathways, lie behind a component, a cluster or a difference."""

import gzip
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from mvframe.compute.arrays import Array, Matrix, reciprocal
from mvframe.estimator import Fit
from mvframe.exceptions import OverlapWarning
from mvframe.explain.differential import Comparison
from mvframe.explain.inputs import Study, check_count, clearest_first, components, label_name, sampled_rows
from mvframe.explain.linear import Regression, false_discovery_rates
from mvframe.explain.measurements import Measurements, feature_names
from mvframe.views import Views
from mvframe.views.schema import as_views

_READ_ROWS = 5000  # with more, the scatter among the features outweighs that among the samples
_PROBES = 200  # random weightings of the features, which give a typical feature's error to a tenth

Targets = list[tuple[list[str], Regression]]  # each regression with the names of its effects


def read_gene_sets(path: str | PathLike[str]) -> dict[str, list[str]]:
    """Read a GMT file, which may be gzipped: on each line a set's name, a description and its members, between tabs."""
    content, sets = Path(path).expanduser().read_bytes(), dict[str, list[str]]()
    try:
        content = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged: {error}.") from error
    for number, raw in enumerate(content.splitlines(), start=1):
        line = raw.decode("utf-8-sig", "replace")
        name, *rest = map(str.strip, line.split("\t"))
        members = [member for member in rest[1:] if member]
        if line.strip() and not (name and members and "\0" not in line):
            raise ValueError(
                f"{path} is no GMT file: line {number} must hold a name, a description and members, between tabs."
            )
        if name in sets:
            raise ValueError(f"{path} has the set {name!r} more than once; the second is on line {number}.")
        sets |= {name: members} if members else {}
    if not sets:
        raise ValueError(f"{path} holds no gene sets.")
    return sets


def enrichment(
    model: Any,
    views: Any,
    gene_sets: str | PathLike[str] | Mapping[str, Iterable[str]],
    *,
    groups: Any = None,
    min_size: int = 5,
) -> pd.DataFrame:
    """Test whether a set's features rise or fall with a target more than the view's other features do.

    The members of a set are seldom independent. So the set's mean is followed from sample to sample, and its
    error holds their correlation, as in limma's camera.

    Parameters
    ----------
    model : fitted method, or the result of `differences`
        The targets are its clusters or classes, or else its components; or the contrasts.
    views : views
        The samples. For a model, up to 5,000 are read.
    gene_sets : path or dict
        A GMT file, or the members of each set by its name. They are matched with the features in any case.
    groups : str, optional
        The column of ``obs`` that names each sample's subject. None takes that of the model or the differences.
    min_size : int
        The fewest features that a view must have in a set, and outside it.

    Returns
    -------
    pandas.DataFrame
        Columns ``target``, ``view``, ``set``, ``size`` (its features in the view), ``score`` (a t statistic, positive
        if the set rises), ``p`` and ``q`` (the false discovery rate over the whole table), smallest p first.

    Examples
    --------
    >>> enrichment(model, views, gene_sets="hallmark.gmt").query("q < 0.05")  # doctest: +SKIP
    """
    check_count("min_size", min_size)
    is_table = isinstance(model, pd.DataFrame)
    views = as_views(views)[0] if is_table else Fit.of(model).match(views)
    (members, note), tables = matched_sets(gene_sets, views, min_size), []
    names = members["set"].cat.categories.to_numpy()
    for view, values, targets in (_contrasts if is_table else _results)(model, views, groups):
        found = members.merge(pd.DataFrame({"key": _keys(values.names)}).reset_index())
        places = found["index"], found["set"].cat.codes
        membership = sparse.csr_array((np.ones(len(found)), places), (len(values.names), len(names)))
        if len(found) >= min_size:
            tables += [own.assign(view=view) for own in _tests(values, membership, names, targets, min_size)]
    if not tables:
        raise ValueError(f"No gene set has {min_size} varying features in it, and as many outside. {note}")
    table = pd.concat(tables)[["target", "view", "set", "size", "score", "p"]]
    # One rate for each target would show chance findings behind every few of a model's thirty components.
    table["q"] = false_discovery_rates(table["p"])
    methods = (
        f"Gene sets with at least {min_size} measured members were compared with the other features of their view "
        "by a competitive test that allows for correlation between genes, after Wu and Smyth (2012), with one "
        "false discovery rate over all tests (Benjamini and Hochberg 1995)."
    )
    notes = [f"{note} Tested {table['set'].nunique():,} of {len(names):,} sets."]
    return clearest_first(table, "score", notes=notes, methods=methods)


def matched_sets(gene_sets: Any, views: Views, min_size: int = 5) -> tuple[pd.DataFrame, str]:
    """A row for each ``set`` and member's ``key``, and a sentence on how many of them the best view has."""
    if not isinstance(gene_sets, Mapping | str | PathLike):
        raise TypeError(f"gene_sets takes a GMT file or a dict of lists, not {type(gene_sets).__name__}.")
    sets = gene_sets if isinstance(gene_sets, Mapping) else read_gene_sets(gene_sets)
    pairs = [(name, str(member)) for name, own in sets.items() for member in own]
    if not pairs or any(isinstance(own, str) for own in sets.values()):
        raise ValueError("gene_sets must give a list of members for each set's name.")
    members = pd.DataFrame(pairs, columns=["set", "name"]).astype({"set": "category"})
    members = members.assign(key=_keys(members["name"])).drop_duplicates(["set", "key"])
    theirs = dict(zip(members["key"], members["name"], strict=True))
    features = {name: feature_names(views, view) for view, name in enumerate(views.names)}
    view = max(features, key=lambda name: len(theirs.keys() & _keys(features[name])))
    ours = dict(zip(_keys(features[view]), features[view], strict=True))
    count = len(theirs.keys() & ours.keys())
    note = f"{count:,} of the {len(theirs):,} names in the gene sets are features of view {view!r}."
    one, other = (
        own[max(own, key=lambda key: key not in theirs or key not in ours)] for own in (theirs, ours)
    )
    message = f"Few names match. {note} The sets have {one!r}, and the view has {other!r}."
    if members["set"][members["key"].isin(ours)].value_counts().max() < min_size:
        raise ValueError(f"No gene set has {min_size} members among the features. {message}")
    if count < 0.2 * min(len(ours), len(theirs)):
        warnings.warn(message, OverlapWarning, stacklevel=3)
    return members, note


def _keys(names: Any) -> list[str]:
    return [str(name).strip().casefold() for name in names]


def _contrasts(table: pd.DataFrame, views: Views, groups: Any) -> Iterator[tuple[str, Measurements, Targets]]:
    if "options" not in table.attrs:
        raise ValueError("This table does not say how it was made. Give it as `differences` returned it.")
    comparison = Comparison(views, **table.attrs["options"] | ({} if groups is None else {"groups": groups}))
    for name, values, regression, _ in comparison.by_view():
        yield name, values, [(comparison.contrasts, regression(slice(None)))]


def _results(model: Any, views: Views, groups: Any) -> Iterator[tuple[str, Measurements, Targets]]:
    fit = Fit.of(model)
    rows, subjects = sampled_rows(views, _READ_ROWS), Study.of(views, groups, fit=fit).groups
    if kind := label_name(fit):
        targets = pd.get_dummies(fit.labels(views)[rows], dtype=float)
        targets.columns = [f"{kind} {label}" for label in targets]
    else:
        targets = components(fit, views, rows)
    if not np.any(targets.nunique() > 1):
        raise ValueError(f"This {fit.name} gives all samples the same result, so no gene set lies behind it.")
    for view, scaled in fit.scaled(views).items():
        if (has := views.present[rows, view]).any():
            x, none = scaled.take(rows[has]), np.zeros((has.sum(), 0))
            values = Measurements(x=x.tocsc() if sparse.issparse(x) else x, names=feature_names(views, view))
            tested, own = targets[has], subjects[rows[has]]
            fits = [([name], Regression.of(tested[[name]].to_numpy(), none, own)) for name in tested]
            yield views.names[view], values, fits


def _tests(
    values: Measurements, membership: Matrix, names: Array, targets: Targets, min_size: int
) -> Iterator[pd.DataFrame]:
    """A table for each target. ``membership`` is features by sets."""
    weights, rng = np.vstack([fit.weights for _, fit in targets]), np.random.default_rng(0)
    sums, sizes = np.zeros(1), np.zeros(1)  # over each set, over all features, and for each probe
    columns, effects = [], []
    for positions, chunk in values.chunks():
        z = np.nan_to_num(chunk - np.nanmean(chunk, axis=0))
        z *= reciprocal(np.linalg.norm(z, axis=0))
        signs = np.column_stack([np.ones(len(positions)), rng.choice([-1, 1], (len(positions), _PROBES))])
        sums, sizes = sums + np.hstack([z @ membership[positions], z @ signs]), sizes + signs.sum(axis=0)
        columns += positions.tolist()
        effects += [weights @ z]
    membership, width = membership[columns], len(columns)
    counts = membership.sum(axis=0).astype(int)
    if not (kept := np.flatnonzero((counts >= min_size) & (width - counts >= min_size))).size:
        return
    sets, total, probes = np.hsplit(sums, [len(names), len(names) + 1])
    counts, factors = counts[kept], width / counts[kept] / (width - counts[kept])
    profiles = (sets[:, kept] - total * counts / width) * factors  # the mean inside, less the mean outside
    probes = (probes - total * sizes[1:] / width) / np.sqrt(width - 1)
    scores = map(_tamed, np.hstack(effects))
    for labels, fit in targets:
        errors, typical = (fit.variances(own) * fit.unscaled[:, None] for own in (profiles, probes))
        for label, error, noise, dof, score in zip(labels, errors, typical, fit.dof, scores, strict=False):
            # Features differ in their true effects too, so a set of any few has some effect.
            variance = np.maximum(error + (score.var(ddof=1) - noise.mean()) * factors, error / 2)
            t = (score @ membership)[kept] * factors * reciprocal(np.sqrt(variance))
            freedom = np.minimum(dof / np.clip(error * reciprocal(variance), 1e-6, 1) ** 2, width - 2)
            p = 2 * stats.t.sf(np.abs(t), freedom)
            if not np.isnan(dof):
                yield pd.DataFrame({"target": label, "set": names[kept], "size": counts, "score": t, "p": p})


def _tamed(effects: Array) -> Array:
    """Centred, with the extremes cut back: one outstanding gene is no enrichment of every set that holds it."""
    cut = np.clip(effects - effects.mean(), -3 * effects.std(), 3 * effects.std())
    return cut - cut.mean()
