"""The columns of obs whose effects are removed from the views: covariates, and batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd

from mvframe.checks import Finding
from mvframe.compute.arrays import Array, Matrix, dense, scale_rows
from mvframe.compute.rows import Rows
from mvframe.parts.spelling import mention
from mvframe.preprocessing.batch_effects import BatchEffects
from mvframe.views.obs import as_text, design_levels, design_matrix, obs_column

_MOST_BATCHES = 2000  # each has an offset for every feature
_LEAST_SAMPLES = 3  # in a typical batch of a fit
_LEAST_NEW_SAMPLES = 5  # fewer do not show where their batch lies


@attrs.frozen(kw_only=True, eq=False)
class Covariates:
    """The linear effects of some columns of obs on each view. Every sample is moved to their training mean."""

    levels: dict[str, list[str] | None]
    centre: Array
    slopes: list[Array]  # for each view, covariates by features

    @classmethod
    def fit(
        cls, views: Sequence[Rows], present: Array, obs: pd.DataFrame, columns: list[str], batch: list[str]
    ) -> Covariates:
        """Slopes are measured within the batches, so that a site with older patients is not taken for age."""
        blank = cls(levels=design_levels(obs, columns), centre=np.zeros(1), slopes=[])
        design, slopes = blank.design(obs), []
        strata = obs.groupby(batch, observed=True).ngroup().to_numpy() if batch else np.zeros(len(obs))
        for rows, has in zip(views, present.T, strict=True):
            own = pd.DataFrame(design[has])
            within = (own - own.groupby(strata[has]).transform("mean")).to_numpy()
            if len(np.unique(strata[has])) + np.linalg.matrix_rank(within) > len(within) / 2:
                raise ValueError(
                    f"{mention('adjust')} has {design.shape[1]} effects to estimate from {len(within):,} samples, "
                    f"which would remove most of their variation. Is one of {columns} an id?"
                )
            sums = rows.where(has).map(
                lambda block, weights: weights.T @ block, np.linalg.pinv(within, 1e-9).T
            )
            slopes.append(sums.sum())
        return attrs.evolve(blank, centre=design.mean(axis=0), slopes=slopes)

    def design(self, obs: pd.DataFrame) -> Array:
        for column in self.levels:
            _values(obs, column, "adjust")
        design = design_matrix(obs, list(self.levels), self.levels).to_numpy()
        if np.isinf(design).any():
            raise ValueError(
                f"The columns {list(self.levels)} of obs, to adjust for, have an infinite value."
            )
        return design

    def apply(self, views: Sequence[Rows], present: Array, obs: pd.DataFrame) -> list[Rows]:
        design = self.design(obs) - self.centre
        return [
            rows.map(partial(_adjusted, slopes), design, has)
            for rows, slopes, has in zip(views, self.slopes, present.T, strict=True)
        ]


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
        corrected = []
        for rows, has, effects in zip(views, present.T, self.effects, strict=True):
            sizes = np.bincount(codes[has].ravel(), minlength=len(names))
            effects = effects.extended(rows, has, codes, sizes >= _LEAST_NEW_SAMPLES)
            corrected.append(rows.map(effects.removed, has, codes))
        return corrected

    def too_small(self, present: Array, obs: pd.DataFrame) -> Iterator[Finding]:
        """The new batches whose effects cannot be estimated."""
        codes, names = _coded(obs, self.columns, self.names)
        small = np.zeros(len(names), bool)
        for has, effects in zip(present.T, self.effects, strict=True):
            sizes = np.bincount(codes[has].ravel(), minlength=len(names))
            sizes[np.flatnonzero(effects.known)] = 0
            small |= (sizes > 0) & (sizes < _LEAST_NEW_SAMPLES)
        if small.any():
            listed = ", ".join(
                f"{names[batch][0]} {names[batch][1]!r}" for batch in np.flatnonzero(small)[:5]
            )
            text = (
                f"{small.sum()} batch(es) that the fit did not see are left uncorrected: {listed}. Give at least "
                f"{_LEAST_NEW_SAMPLES} samples of a new batch together."
            )
            yield Finding("batch", text)


def named_columns(option: str, value: Any, obs: pd.DataFrame) -> list[str]:
    """The columns that ``adjust=`` or ``batch=`` names."""
    columns = [value] if isinstance(value, str) else value
    if not isinstance(columns, list | tuple) or not all(isinstance(column, str) for column in columns):
        raise TypeError(
            f"{mention(option)} takes the name of a column of obs, or a list of names. Give each sample's value "
            f"as Views(..., obs={{'site': values}}), and then {option}='site'."
        )
    for column in columns:
        values = _values(obs, column, option)
        if option == "batch":
            _check_is_grouping(values, column)
    return list(dict.fromkeys(columns))


def _adjusted(slopes: Array, block: Matrix, design: Array, present: Array) -> Array:
    return scale_rows(dense(block) - (design @ slopes).astype(block.dtype), present)


def _values(obs: pd.DataFrame, column: str, option: str = "batch") -> pd.Series:
    values = obs_column(obs, column, option)
    if (lacking := values.isna()).any():
        raise ValueError(
            f"The {option} column {column!r} is empty for {lacking.sum():,} samples, such as "
            f"{values.index[lacking].tolist()[0]!r}. Give them a value, such as 'unknown', or leave them out."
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


def _coded(obs: pd.DataFrame, columns: list[str], known: list[list[str]]) -> tuple[Array, list[list[str]]]:
    """Each sample's batch in each column, as a position among the ``known`` batches and then the new ones."""
    positions = {tuple(name): position for position, name in enumerate(known)}
    codes = []
    for column in columns:
        own, values = pd.factorize(_values(obs, column))
        names = [(column, as_text(value)) for value in values]
        for name in sorted(names):
            positions.setdefault(name, len(positions))
        codes.append(np.array([positions[name] for name in names], np.int32)[own])
    return np.column_stack(codes), [list(name) for name in positions]
