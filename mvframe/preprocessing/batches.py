"""Which batch each sample is in, and whether the batches can be removed."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.compute.rows import Rows
from mvframe.parts.spelling import mention
from mvframe.preprocessing.batch_effects import BatchEffects

_MOST_BATCHES = 2000
_LEAST_SAMPLES = 3  # in a typical batch of a fit
_LEAST_NEW_SAMPLES = 5
_ONE_WITH_Y, _CLOSE_TO_Y = 0.95, 0.7  # Cramer's V


@attrs.frozen(kw_only=True, eq=False)
class Batches:
    """The batches of a fit, as [column, value] pairs, and their effects on each view."""

    columns: list[str]
    names: list[list[str]]
    effects: list[BatchEffects]

    @classmethod
    def fit(cls, views: Sequence[Rows], present: Array, obs: pd.DataFrame, columns: list[str]) -> Batches:
        codes, names = _coded(obs, columns, [])
        effects = [
            BatchEffects.fit(rows, has, codes, len(names)) for rows, has in zip(views, present.T, strict=True)
        ]
        return cls(columns=columns, names=names, effects=effects)

    def are_given(self, obs: pd.DataFrame) -> bool:
        return all(column in obs and obs[column].notna().all() for column in self.columns)

    def codes(self, obs: pd.DataFrame) -> Array:
        return _coded(obs, self.columns, self.names)[0]

    def apply(self, views: Sequence[Rows], present: Array, obs: pd.DataFrame) -> list[Rows]:
        """Remove the batches' effects. Those of a new batch are estimated from the rows that it has here."""
        codes, names = _coded(obs, self.columns, self.names)
        corrected, too_small = [], np.zeros(len(names), bool)
        for rows, has, effects in zip(views, present.T, self.effects, strict=True):
            sizes = np.bincount(codes[has].ravel(), minlength=len(names))
            effects = effects.extended(rows, has, codes, sizes >= _LEAST_NEW_SAMPLES)
            too_small |= (sizes > 0) & ~effects.known
            corrected.append(rows.map(effects.removed, has, codes))
        if too_small.any():
            listed = ", ".join(
                f"{names[batch][0]} {names[batch][1]!r}" for batch in np.flatnonzero(too_small)[:5]
            )
            warnings.warn(
                f"{np.sum(too_small)} batch(es) that the fit did not see are left uncorrected: {listed}. Give at "
                f"least {_LEAST_NEW_SAMPLES} samples of a new batch together.",
                stacklevel=2,
            )
        return corrected


def batch_columns(batch: Any, obs: pd.DataFrame, y: Array | None) -> list[str]:
    """The columns that ``batch=`` names, once it is clear that their effects can be told from the rest."""
    columns = [] if batch is None else [batch] if isinstance(batch, str) else batch
    if not isinstance(columns, list | tuple) or not all(isinstance(column, str) for column in columns):
        raise TypeError(
            f"{mention('batch')} takes the name of a column of obs, or a list of names. Give each sample's batch "
            "as Views(..., obs={'site': values}), and then batch='site'."
        )
    for column in columns:
        values = _values(obs, column)
        _check_is_grouping(values, column)
        if y is not None and y.ndim == 1:
            _check_apart_from_y(values, pd.Series(y, values.index), column)
    return list(dict.fromkeys(columns))


def _values(obs: pd.DataFrame, column: str) -> pd.Series:
    if column not in obs:
        found = (
            f"which has {list(obs)[:20]}" if len(obs.columns) else f"but none was given with {mention('obs')}"
        )
        raise ValueError(
            f"{mention('batch', column)} needs the column {column!r} in the samples' obs, {found}."
        )
    values = obs[column]
    if (lacking := values.isna()).any():
        raise ValueError(
            f"The batch column {column!r} is empty for {lacking.sum():,} samples, such as "
            f"{values.index[lacking].tolist()[0]!r}. Give them a batch, such as 'unknown', or leave them out."
        )
    return values


def _check_is_grouping(values: pd.Series, column: str) -> None:
    codes, batches = pd.factorize(values)
    sizes = np.bincount(codes)
    is_measurement = pd.api.types.is_float_dtype(values) and len(batches) > 10 and (values % 1 != 0).any()
    if is_measurement or np.median(sizes[codes]) < min(_LEAST_SAMPLES, len(values)):
        raise ValueError(
            f"{mention('batch', column)} has {len(batches):,} different values for {len(values):,} samples, so it "
            "looks like a measurement or an id. A batch is a group, such as a site or a plate."
        )
    if len(batches) > _MOST_BATCHES:
        raise ValueError(
            f"{mention('batch', column)} has {len(batches):,} batches; the limit is {_MOST_BATCHES:,}."
        )


def _check_apart_from_y(values: pd.Series, y: pd.Series, column: str) -> None:
    """Cramer's V, less its bias, is 1 if each batch has one class or each class is in one batch."""
    labelled = y.notna().to_numpy()
    if not 1 < y.nunique() <= labelled.sum() / 2:  # no classes
        return
    cells = pd.DataFrame({"batch": pd.factorize(values[labelled])[0], "y": pd.factorize(y[labelled])[0]})
    counts = cells.value_counts()
    by_batch, by_class = (counts.groupby(level=name).transform("sum") for name in cells)
    fewer, more = sorted(cells.nunique() - 1)
    by_chance = fewer * more / (len(cells) - 1)
    if fewer <= by_chance:
        return
    squared_v = ((counts**2 / by_batch / by_class).sum() - 1 - by_chance) / (fewer - by_chance)
    if squared_v > _ONE_WITH_Y**2:
        raise ValueError(
            f"{mention('batch', column)} is one with y: the batches divide the samples as the classes do, so "
            "removing their effect would remove the difference between the classes."
        )
    if squared_v > _CLOSE_TO_Y**2:
        warnings.warn(
            f"{mention('batch', column)} goes closely with y (Cramer's V {squared_v**0.5:.2f}), so removing its "
            "effect may remove some of the difference between the classes.",
            stacklevel=2,
        )


def _coded(obs: pd.DataFrame, columns: list[str], known: list[list[str]]) -> tuple[Array, list[list[str]]]:
    """Each sample's batch in each column, as a position among the ``known`` batches and then the new ones."""
    positions = {tuple(name): position for position, name in enumerate(known)}
    codes = []
    for column in columns:
        own, values = pd.factorize(_values(obs, column))
        names = [(column, _as_text(value)) for value in values]
        for name in sorted(names):
            positions.setdefault(name, len(positions))
        codes.append(np.array([positions[name] for name in names], np.int32)[own])
    return np.column_stack(codes), [list(name) for name in positions]


def _as_text(value: object) -> str:
    """One spelling for 1, 1.0 and "1", which is how one batch may come from three files."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
