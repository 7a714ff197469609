"""Columns of ``obs`` in a prediction: the clinical ones that join the views, and those taken out of the views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe.plugin import Array, Data, Predictor, State, design_levels, design_matrix, mention


class WithClinical(Predictor):
    """The base of methods that take ``clinical`` columns of ``obs`` beside the views, and say what the views add."""

    allows_missing: ClassVar[bool] = True
    allows_unlabelled: ClassVar[bool] = True

    clinical: Any = None

    @property
    def obs_columns(self) -> Sequence[str]:
        return [*super().obs_columns, *_names(self.clinical)]

    def encode_obs(self, state: State, obs: pd.DataFrame, /) -> Array | None:
        return Clinical(**state["clinical"])(obs) if "clinical" in state else None

    def clinical_part(self, data: Data) -> tuple[Array | None, dict[str, Any]]:
        """The training samples' clinical z-scores, and what a state needs to give those of new samples."""
        state = (
            {"clinical": attrs.asdict(Clinical.of(data, names))} if (names := _names(self.clinical)) else {}
        )
        return self.encode_obs(state, data.obs), state


@attrs.frozen(kw_only=True, eq=False)
class Clinical:
    """Turns columns of ``obs`` into z-scores. A gap gets the mean, and a sample with nothing but gaps gets NaN."""

    levels: dict[str, list[str] | None]
    centre: Array
    spread: Array

    @classmethod
    def of(cls, data: Data, columns: Any) -> Clinical:
        levels = design_levels(data.obs, columns)
        for name in levels:
            values = data.obs[name]
            if values.nunique() < 2 or values.isin([np.inf, -np.inf]).any():
                raise ValueError(f"The clinical column {name!r} must hold at least two values, all finite.")
            if levels[name] is not None and values.nunique() > max(values.count() / 2, 2):
                raise ValueError(
                    f"The clinical column {name!r} is text with {values.nunique():,} different values, such as "
                    f"{values.dropna().iloc[0]!r}. Give numbers, or a few categories."
                )
            if _repeats_outcome(values, np.asarray(data.y)):
                raise ValueError(f"{name!r} only repeats the outcome. Leave it out of {mention('clinical')}.")
        design = design_matrix(data.obs, columns, levels)
        return cls(levels=levels, centre=design.mean().to_numpy(), spread=design.std(ddof=0).to_numpy())

    def __call__(self, obs: pd.DataFrame) -> Array:
        design = design_matrix(self._without_rare_levels(obs), list(self.levels), self.levels)
        scores = (design - self.centre) / self.spread
        for name in (name for name, levels in self.levels.items() if levels is None):
            # Two standard deviations can be another population; a few samples can be further out by chance.
            if np.isinf(scores[name]).any() or (
                scores[name].count() and abs(scores[name].median()) > 2 + 8 / scores[name].count() ** 0.5
            ):
                raise ValueError(
                    f"The clinical column {name!r} is not on the scale of the fit: it runs from {design[name].min():g} "
                    f"to {design[name].max():g}, and its mean was {self.centre[design.columns.get_loc(name)]:g}."
                )
        return np.where(scores.isna().all(axis=1).to_numpy()[:, None], np.nan, scores.fillna(0))

    def _without_rare_levels(self, obs: pd.DataFrame) -> pd.DataFrame:
        """A level that the fit did not see is a gap, unless it is so common that it may be another spelling."""
        for name, known in self.levels.items():
            if known is not None and name in obs:
                text = obs[name].astype(object).map(lambda value: str(value).removesuffix(".0"))
                is_new = obs[name].notna() & ~text.isin([level.removesuffix(".0") for level in known])
                obs = obs.assign(**{name: obs[name].mask(is_new)}) if is_new.mean() <= 0.25 else obs
        return obs


def removed_columns(data: Data, batch: Any, adjust: Any) -> Array:
    """A constant, and the columns of ``batch`` and ``adjust``.

    Taking their effect out makes the samples of a batch sum to zero, so the others would give a left-out one away.
    A regression that is free to fit these columns learns nothing from that.
    """
    batches = [pd.get_dummies(data.obs[name].astype(str), dtype=float) for name in _names(batch)]
    design = pd.concat([*batches, design_matrix(data.obs, _names(adjust))], axis=1)
    scores = ((design - design.mean()) / design.std()).fillna(0)
    return np.column_stack([np.ones(data.n), scores])


def _names(option: Any) -> list[str]:
    return [] if option is None else [option] if isinstance(option, str) else list(option)


def _repeats_outcome(values: pd.Series, y: Array) -> bool:
    for outcome in y.reshape(len(y), -1).T:
        pairs = pd.DataFrame({"value": values.to_numpy(), "outcome": outcome}).dropna()
        counts = {len(pairs.drop_duplicates()), *pairs.nunique()}
        is_numeric = all(dtype.kind in "iuf" for dtype in pairs.dtypes)
        if (
            len(counts) == 1
            and len(pairs) > 5
            and (not is_numeric or abs(pairs.corr("spearman").iat[0, 1]) > 0.999)
        ):
            return True
    return False
