"""What all explanations start from: the rows to read, each view in a few columns, ``obs``, and the result's names."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.checks import Finding, ignore
from mvframe.compute.arrays import (
    Array,
    dense,
    is_sparse,
    pad_rows,
    rows_at_once,
    scale_rows,
    squared_norms,
    unit_rows,
)
from mvframe.compute.rows import Rows
from mvframe.estimator import Fit, Method
from mvframe.numerics import sample_rows
from mvframe.numerics.axes import compact_coordinates, top_eigenpairs
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.plugin import Resampling, resampling_of
from mvframe.views import Views
from mvframe.views.obs import design_matrix, obs_column
from mvframe.views.schema import Schema

_COMPARED_ROWS = 200  # enough to recognise a copy of a column
_STAND_IN_WIDTH = 30  # as wide as the methods' own embeddings


@attrs.frozen(eq=False)
class Study:
    """What a test must allow for: the samples that belong together, and the columns to hold fixed."""

    views: Views
    resampling: Resampling
    adjust: list[str]
    covariates: Array
    known: Array  # the samples that have every column that the test needs
    notes: list[str]

    @classmethod
    def of(
        cls, views: Views, groups: Any, adjust: Any = None, y: Any = None, fit: Fit | None = None
    ) -> Study:
        """``y`` are labels, or the name of a column to be tested. The model's ``groups`` stand in for None."""
        if not isinstance(adjust, str | Sequence | None):
            raise TypeError(f"adjust takes names of columns of obs, not {type(adjust).__name__}.")
        adjust = [adjust] if isinstance(adjust, str) else list(adjust or ())
        names, y = ([*adjust, y], obs_column(views.obs, y).to_numpy()) if isinstance(y, str) else (adjust, y)
        covariates = design_matrix(views.obs, adjust).to_numpy()
        known = ~(views.obs[names].isna() | views.obs[names].isin([np.inf, -np.inf])).any(axis=1).to_numpy()
        if not known.any():
            raise ValueError(f"No sample has a value in {' and '.join(map(repr, names))}.")
        if groups is None and fit and isinstance(own := fit.model.groups, str):
            groups = own if own == "none" or own in views.obs else None  # new samples may lack the column
        resampling = groups if isinstance(groups, Resampling) else resampling_of(views, groups, y)
        notes = [resampling.note] if resampling.note else []
        if not known.all():
            notes.append(f"Left out {np.sum(~known):,} samples that lack {' or '.join(map(repr, names))}.")
        return cls(views, resampling, adjust, covariates, known, notes)

    @property
    def groups(self) -> Array:
        return self.resampling.groups

    @property
    def unit(self) -> str:
        return "subject" if self.resampling.is_grouped else "sample"

    @property
    def grouping(self) -> str:
        """A sentence to add to an error that the groups may have caused."""
        return f" {self.resampling.note}".rstrip()

    @property
    def adjusting(self) -> str:
        """A clause for a paragraph on methods."""
        return f", adjusted for {' and '.join(self.adjust)}," if self.adjust else ""


def sampled_rows(views: Views, limit: int) -> Array:
    """Up to ``limit`` rows, and fewer of views so wide that a copy would be large."""
    width = sum(x.shape[1] for x in views.arrays if not is_sparse(x))
    return sample_rows(len(views), min(limit, rows_at_once(width / 4, least=500)))


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1; got {value!r}.")


def component_names(fit: Fit, count: int) -> list[str]:
    """As ``get_feature_names_out`` and the output files have them."""
    return [f"{fit.name.lower()}{column}" for column in range(count)]


def components(fit: Fit, views: Views, rows: Array) -> pd.DataFrame:
    """The embedding of some ascending rows, under its names."""
    embedding = fit.embedding(views, None if len(rows) == len(views) else rows)
    return pd.DataFrame(embedding, columns=component_names(fit, embedding.shape[1]), dtype=float)


def clearest_first(table: pd.DataFrame, strength: str, **notes: Any) -> pd.DataFrame:
    """Tests by their p-value, and by ``strength`` where that is too small to tell, with ``notes`` as their attrs."""
    table = table.iloc[np.lexsort((-table[strength].abs(), table["p"]))].reset_index(drop=True)
    table.attrs = dict(notes)
    return table


def named_for_plots(table: pd.DataFrame, fit: Fit, n_components: int = 0) -> pd.DataFrame:
    """Note all the model's views, whose order gives their colours, and the name of each component's number."""
    table.attrs["views"] = list(fit.view_names)
    table.attrs["components"] = dict(enumerate(component_names(fit, n_components), start=1))
    return table


def label_name(fit: Fit) -> str | None:
    """What the model's labels are called, if it gives any."""
    return "cluster" if fit.clusters else "class" if fit.classifies else None


def is_amount(values: pd.Series) -> bool:
    """Whether values are numbers or dates. With two values, an amount and a category are the same thing."""
    return values.dropna().infer_objects().dtype.kind in "iufmM" and values.nunique() > 2


def may_be_codes(values: pd.Series) -> bool:
    """Whether numbers run 1, 2, 3, ..., as the codes of sites do. It is for colours and hints, never for a result."""
    levels = sorted(values.dropna().unique()) if is_amount(values) else [None]
    counts_up = any(levels == [*range(start, start + len(levels))] for start in (0, 1))
    return counts_up and 2 * len(levels) <= values.count()


def seen_by_model(fit: Fit, views: Views) -> set[str]:
    """The columns of obs that are also features: by name, as ``name=value``, or in other units."""
    used = fit.usable_views(views)
    features = {name for view in used for name in views.columns[view] or ()}
    names = {name.casefold() for name in features} | {name.partition("=")[0].casefold() for name in features}
    seen = {column for column in views.obs if column.casefold() in names} | set(fit.model.obs_columns)
    rows = sampled_rows(views, _COMPARED_ROWS)
    facts = views.obs.iloc[rows].select_dtypes(["number", "bool"]).astype(float)
    facts = facts.replace([np.inf, -np.inf], np.nan)
    for view in used if facts.shape[1] else ():
        own = facts[has := views.present[rows, view]]
        # A column that is nearly constant would match a feature by chance.
        own = own.loc[:, [fact.value_counts().iloc[1:].sum() >= 10 for _, fact in own.items()]]
        values = pd.DataFrame(dense(views.arrays[view][rows[has], :]), dtype=float)
        seen |= set(own.columns[_are_copies(own, values)])
    return seen


def _are_copies(facts: pd.DataFrame, features: pd.DataFrame) -> Array:
    """Whether each fact correlates fully with some feature, over most of its samples."""
    (x, has_x), (y, has_y) = (
        (np.nan_to_num(own - own.mean()), own.notna().to_numpy(float)) for own in (facts, features)
    )
    n, x_sums, y_sums = has_x.T @ has_y, x.T @ has_y, has_x.T @ y
    spreads = (n * (x.T**2 @ has_y) - x_sums**2) * (n * (has_x.T @ y**2) - y_sums**2)
    is_full = ((n * (x.T @ y) - x_sums * y_sums) ** 2 > 0.99998 * spreads) & (spreads > 0)
    return np.any(is_full & (n > has_x.sum(axis=0)[:, None] / 2), axis=1)


class Unlearned(Method):
    """What every method does to the views before it learns, and no more."""

    allows_missing: ClassVar[bool] = True
    accepts_sparse: ClassVar[bool] = True

    impute: str | None = "mean"

    def learn(self, data: Data, /) -> State:
        return {}


def without_a_model(X: Any, y: Array | None = None) -> tuple[Fit, Views]:
    """The default preparation of these samples, with its findings untold, and their views without links."""
    views, findings = X[:] if isinstance(X, Views) else Views(X), list[Finding]()
    views.links, model = {}, Unlearned(random_state=0)
    fitted = model._fit(views, Schema.of(views), y, findings.append)
    return Fit.of(model._adopt(attrs.evolve(fitted, findings=findings))), model._match(views, ignore)


def leading_scores(rows: Rows, has: Array, width: int) -> Array:
    """The rows in ``has`` along their leading principal directions, strongest first, and zeros for the others.

    Rows are cut to three times the usual length, so that no extreme sample takes a direction for itself.
    """
    lengths = np.sqrt((rows := rows.where(has)).map(squared_norms).take())
    longest = 3 * np.median(lengths) or lengths.max(initial=1)
    x = compact_coordinates(rows.map(scale_rows, longest / np.maximum(lengths, longest)), width).astype(float)
    return pad_rows(x @ top_eigenpairs(x.T @ x, width)[1], has)


def view_codes(fit: Fit, views: Views) -> dict[int, Array]:
    """Each usable view's codes, with zeros in absent rows. If they are no places in a space, principal components."""
    if fit.model.has_codes and (fit.clusters or fit.embeds_new_samples):
        codes = fit.codes(views)
        return {view: np.nan_to_num(codes[view]) for view in fit.usable_views(views)}
    prepared = fit.prepared(views).items()
    return {view: leading_scores(x, views.present[:, view], _STAND_IN_WIDTH) for view, x in prepared}


def sample_points(fit: Fit, views: Views, rows: Array | None = None) -> Array:
    """The embedding of ``views[rows]``; from a method that gives none, the principal components of all views."""
    if fit.has_embedding(views):
        return fit.embedding(views, rows)
    codes = view_codes(fit, views if rows is None else views[rows])
    joined = unit_rows(np.hstack([unit_rows(own) for own in codes.values()]))
    scores = leading_scores(Rows.of(joined), np.ones(len(joined), bool), _STAND_IN_WIDTH)
    return scores if scores.shape[1] else np.zeros((len(joined), 1))  # one sample has no directions
