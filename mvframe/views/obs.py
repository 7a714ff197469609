"""Facts about the samples, such as site, age or survival, lined up with the views."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mvframe.exceptions import OverlapWarning
from mvframe.parts.spelling import mention
from mvframe.views.conversion import is_default_index
from mvframe.views.joining import respelled


def aligned_obs(obs: Any, index: pd.Index, has_ids: bool, what: str = "obs") -> pd.DataFrame:
    """One row of ``obs`` for each sample: by id where both sides have ids, and otherwise by position."""
    if not isinstance(obs, pd.DataFrame | pd.Series | Mapping):
        raise TypeError(f"{what} takes a data frame or a dict of columns, not {type(obs).__name__}.")
    frame = pd.DataFrame(obs).rename(columns=str)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{what} has the column {frame.columns[frame.columns.duplicated()][0]!r} more than once."
        )
    if frame.index.equals(index):
        return frame
    if has_ids and not is_default_index(frame.index):
        return _by_id(frame, index, what)
    if has_ids and (holding := [name for name in frame if _lists_ids(frame[name], index)]):
        return _by_id(frame.set_index(holding[0]), index, what)
    if len(frame) != len(index):
        raise ValueError(
            f"{what} has {len(frame)} rows for {len(index)} samples. To match them by id, index both the views and "
            f"{what} by id."
        )
    return frame.set_axis(index)


def merged_obs(by_view: Mapping[str, pd.DataFrame], shared: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The columns that each view's source brought, after the ``shared`` ones of their container.

    Views that agree on a column give one. Where they differ, each keeps its own as ``view:column``.
    """
    columns = {str(name): values.reindex(index) for name, values in shared.items()}
    namesakes: dict[str, dict[str, pd.Series]] = {}
    for view, frame in by_view.items():
        for name, values in frame.items():
            namesakes.setdefault(str(name), {})[view] = values.reindex(index)
    for name, versions in namesakes.items():
        side_by_side = pd.DataFrame(versions, dtype=object)
        if name in columns or (side_by_side.nunique(axis=1) > 1).any():
            columns |= {
                f"{view}:{name}": own
                for view, own in versions.items()
                if not (name in columns and _repeats(own, columns[name]))
            }
        else:
            columns[name] = _filled_from_all(list(versions.values()))
    return pd.DataFrame(columns, index=index)


def design_levels(obs: pd.DataFrame, columns: str | Sequence[str]) -> dict[str, list[str] | None]:
    """For each covariate, the levels that occur, as text, or None if it holds numbers.

    The order is that of a categorical column's own categories, and otherwise alphabetical, so it does not depend on the
    order of the rows. The result is plain data that a model can save.

    Examples
    --------
    >>> design_levels(pd.DataFrame({"age": [61, 47], "sex": ["m", "f"]}), ["age", "sex"])
    {'age': None, 'sex': ['f', 'm']}
    """
    levels: dict[str, list[str] | None] = {}
    for name in [columns] if isinstance(columns, str) else columns:
        values = obs_column(obs, name)
        if values.dtype.kind in "iuf":
            levels[name] = None
        elif values.dtype.kind in "mM":
            raise TypeError(
                f"The column {name!r} of obs holds dates or durations. Turn it into numbers first."
            )
        elif isinstance(values.dtype, pd.CategoricalDtype):
            levels[name] = [as_text(level) for level in values.cat.remove_unused_categories().cat.categories]
        else:
            levels[name] = sorted({as_text(level) for level in values.dropna().unique()})
    return levels


def design_matrix(
    obs: pd.DataFrame, columns: str | Sequence[str], levels: Mapping[str, Sequence[str] | None] | None = None
) -> pd.DataFrame:
    """Covariates as numbers, without an intercept. A column's type comes from its dtype alone.

    Numbers stay numbers. Text, categories and booleans become indicators, named ``column=level``, against the first
    level. A gap is NaN. To encode new samples as those of a fit were, pass the fit's :func:`design_levels`.

    Examples
    --------
    >>> design_matrix(pd.DataFrame({"nodes": [0, 3], "sex": ["m", "f"]}), ["nodes", "sex"])
       nodes  sex=m
    0    0.0    1.0
    1    3.0    0.0
    """
    encoded = {}
    for name, known in (design_levels(obs, columns) if levels is None else levels).items():
        values = obs_column(obs, name)
        if known is None:
            if values.dtype.kind not in "iuf" and values.notna().any():
                raise ValueError(f"The column {name!r} of obs held numbers in the fit, but here it does not.")
            encoded[name] = values.astype("Float64").to_numpy(float, na_value=float("nan"))
            continue
        text = values.astype(object).map(as_text, na_action="ignore")
        if unseen := sorted(set(text.dropna()) - set(known)):
            raise ValueError(
                f"The column {name!r} of obs has {unseen[0]!r}, which the fit did not see. It saw {list(known)}."
            )
        for level in known[1:]:
            encoded[f"{name}={level}"] = (text == level).astype(float).where(values.notna()).to_numpy()
    return pd.DataFrame(encoded, index=obs.index, dtype=float)


def obs_column(obs: pd.DataFrame, name: str, option: str = "") -> pd.Series:
    """A column, or the error that says what there is instead. ``option`` is the one that names it."""
    if name in obs:
        return obs[name]
    lack = (
        f"{mention(option, name)} needs the column {name!r} in obs"
        if option
        else f"obs has no column {name!r}"
    )
    if obs.shape[1] == 0:
        raise ValueError(f"{lack}, but none was given with {mention('obs')}.")
    raise ValueError(f"{lack}{', which' if option else '. It'} has {list(obs)[:20]}.")


def as_text(value: object) -> str:
    """Return one spelling for 1, 1.0 and "1": a single gap turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _repeats(values: pd.Series, other: pd.Series) -> bool:
    known = values.notna()
    return values[known].tolist() == other[known].tolist()


def _filled_from_all(versions: list[pd.Series]) -> pd.Series:
    if all(_repeats(own, versions[0]) for own in versions[1:]):
        return versions[0]
    known = pd.concat([own.dropna() for own in versions])
    return known[~known.index.duplicated()].reindex(versions[0].index)


def _lists_ids(column: pd.Series, index: pd.Index) -> bool:
    """Whether a frame that was read without ``index_col`` has the samples' ids in this column."""
    return column.is_unique and index.isin(column).mean() > 0.5


def _by_id(frame: pd.DataFrame, index: pd.Index, what: str) -> pd.DataFrame:
    frame = frame[frame.index.isin(index)] if index.isin(frame.index).any() else frame
    if frame.index.has_duplicates:
        raise ValueError(
            f"{what} has the id {frame.index[frame.index.duplicated()].tolist()[0]!r} more than once."
        )
    lacking = index[~index.isin(frame.index)]
    if len(lacking) == len(index):
        ours, theirs = next(iter(respelled(index, frame.index)), (index[0], next(iter(frame.index), None)))
        raise ValueError(f"{what} shares no id with the views: it has {theirs!r} where they have {ours!r}.")
    if len(lacking):
        warnings.warn(
            f"{what} has no row for {len(lacking)} of the {len(index)} samples, such as {lacking.tolist()[0]!r}.",
            OverlapWarning,
            stacklevel=4,
        )
    return frame.reindex(index)
