"""What all explanations ask of their input: which rows to read, the columns of ``obs``, and names for the result."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, dense, is_sparse, rows_at_once
from mvframe.estimator import Fit
from mvframe.numerics import sample_rows
from mvframe.plugin import Resampling, resampling_of
from mvframe.views import Views
from mvframe.views.follow_up import obs_column
from mvframe.views.obs import design_matrix

_COMPARED_ROWS = 200  # enough to recognise a copy of a column


@attrs.frozen(kw_only=True, eq=False)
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
        cls,
        views: Views,
        groups: Any,
        adjust: Any = None,
        by: str | None = None,
        fit: Fit | None = None,
        y: Any = None,
    ) -> Study:
        """``by`` is a column to be tested, or ``y`` are labels. The model's ``groups`` stand in if none are given."""
        if not isinstance(adjust, str | Sequence | None):
            raise TypeError(f"adjust takes names of columns of obs, not {type(adjust).__name__}.")
        adjust = [adjust] if isinstance(adjust, str) else list(adjust or ())
        if by in adjust:
            raise ValueError(f"The effect of {by!r} cannot be tested while it is also held fixed.")
        names, known = [*adjust, *([] if by is None else [by])], np.ones(len(views), bool)
        for name in names:
            known &= ~(
                obs_column(views.obs, name).isna() | views.obs[name].isin([np.inf, -np.inf])
            ).to_numpy()
        if not known.any():
            raise ValueError(f"No sample has a value in {' and '.join(map(repr, names))}.")
        if groups is None and fit and isinstance(own := fit.model.groups, str):
            groups = own if own == "none" or own in views.obs else None  # new samples may lack the column
        y = y if by is None else views.obs[by].to_numpy()
        resampling = groups if isinstance(groups, Resampling) else resampling_of(views, groups, y)
        lacking = f"Left out {np.sum(~known):,} of {len(views):,} samples that lack {' or '.join(map(repr, names))}."
        return cls(
            views=views,
            resampling=resampling,
            adjust=adjust,
            covariates=design_matrix(views.obs, adjust).to_numpy(),
            known=known,
            notes=[note for note in (resampling.note, "" if known.all() else lacking) if note],
        )

    @property
    def groups(self) -> Array:
        return self.resampling.groups

    @property
    def unit(self) -> str:
        return "subject" if self.resampling.is_grouped else "sample"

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
    return 2 * len(levels) <= values.count() and levels in (
        [*range(len(levels))],
        [*range(1, len(levels) + 1)],
    )


def as_text(value: object) -> str:
    """A group's name. Gaps turn a column of whole numbers into floats, which should not show."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def seen_by_model(fit: Fit, views: Views) -> set[str]:
    """The columns of obs that are also features: by name, as ``name=value``, or in other units."""
    used = fit.usable_views(views)
    features = {name for view in used for name in views.columns[view] or ()}
    names = {name.casefold() for name in features} | {name.partition("=")[0].casefold() for name in features}
    seen = {column for column in views.obs if column.casefold() in names} | set(fit.model.obs_columns)
    rows = sampled_rows(views, _COMPARED_ROWS)
    facts = views.obs.iloc[rows].select_dtypes(["number", "bool"]).astype(float)
    for view in used if facts.shape[1] else ():
        has = views.present[rows, view]
        values = dense(views.arrays[view][rows[has], :])
        seen |= {column for column, own in facts[has].items() if _is_among(own.to_numpy(), values)}
    return seen


def _is_among(fact: Array, features: Array) -> bool:
    known = np.isfinite(fact)
    fact, features = fact[known], features[known]
    if len(fact) - np.unique(fact, return_counts=True)[1].max(initial=0) < 10:  # could agree by chance
        return False
    features = np.ma.masked_invalid(features.astype(float))
    facts = np.ma.array(np.broadcast_to(fact[:, None], features.shape), mask=features.mask)
    a, b = features.anom(axis=0), facts.anom(axis=0)
    correlations = (a * b).sum(axis=0) / np.ma.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return bool(
        np.ma.filled((np.abs(correlations) > 0.99999) & (features.count(axis=0) > len(fact) / 2), False).any()
    )
