"""What all explanations ask of their input: which rows to read, the columns of ``obs``, and names for the result."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array, dense, is_sparse
from mvframe.estimator import Fit
from mvframe.numerics import sample_rows
from mvframe.parts.spelling import mention
from mvframe.views import Views
from mvframe.views.schema import first_few

_SAMPLED_CELLS = 2**25
_FEWEST_ROWS = 500
_COMPARED_ROWS = 200
_SAME = 0.99999  # a correlation


def sampled_rows(views: Views, limit: int) -> Array:
    """Up to ``limit`` rows, and fewer of views so wide that a copy would be large."""
    width = sum(x.shape[1] for x in views.arrays if not is_sparse(x))
    return sample_rows(len(views), min(limit, max(_SAMPLED_CELLS // max(width, 1), _FEWEST_ROWS)))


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


def obs_column(views: Views, name: str) -> pd.Series:
    if name not in views.obs:
        has = (
            f"It has {first_few(list(views.obs))}" if views.obs.shape[1] else f"Give it with {mention('obs')}"
        )
        raise ValueError(f"obs has no column {name!r}. {has}.")
    return views.obs[name]


def is_amount(values: pd.Series) -> bool:
    """Whether values are measurements or dates. Two values, or the codes 1, 2, 3, ... of groups, are not."""
    known = values.dropna().infer_objects()
    if known.dtype.kind not in "iufmM" or known.nunique() <= 2:
        return False
    if known.dtype.kind in "mM":
        return True
    levels = np.sort(known.unique().astype(float))
    counts_up = levels[0] in (0, 1) and np.all(np.diff(levels) == 1)
    return not (counts_up and 2 * len(levels) <= len(known))


def as_text(value: object) -> str:
    """A group's name. Gaps turn a column of whole numbers into floats, which should not show."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def seen_by_model(fit: Fit, views: Views) -> set[str]:
    """The columns of obs that are also features: by name, as ``name=value``, or in other units."""
    used = fit.usable_views(views)
    features = {name for view in used for name in views.columns[view] or ()}
    names = {name.casefold() for name in features} | {name.partition("=")[0].casefold() for name in features}
    seen = {column for column in views.obs if column.casefold() in names}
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
        np.ma.filled((np.abs(correlations) > _SAME) & (features.count(axis=0) > len(fact) / 2), False).any()
    )
