"""Whether the clusters differ in the time until an event."""

import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import stats

from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import is_amount, obs_column, seen_by_model
from mvframe.explain.relations import warn_if_supervised
from mvframe.parts.extras import require_extra
from mvframe.views import Views
from mvframe.views.schema import first_few

_Z = stats.norm.ppf(0.975)


@attrs.frozen(kw_only=True, eq=False)
class Survival:
    """What `survival` found. Intervals are 95%.

    Attributes
    ----------
    p : float
        The log-rank test of whether any cluster differs.
    curves : pandas.DataFrame
        Kaplan-Meier curves from time 0, with a row for each time at which a sample's follow-up ends: ``cluster``,
        ``time``, ``survival``, ``lower``, ``upper``, ``at_risk``, ``events`` and ``censored``.
    hazard_ratios : pandas.DataFrame
        By cluster: ``size``, ``events``, ``median`` (NaN if most are still free of the event), and from Cox
        regression ``hazard_ratio`` against the reference, ``lower``, ``upper`` and ``p``. A cluster with no event
        has no ratio.
    reference : int or str
        The cluster whose hazard ratio is 1.
    time : str
        The name of the column of times.
    """

    p: float
    curves: pd.DataFrame = attrs.field(repr=False)
    hazard_ratios: pd.DataFrame = attrs.field(repr=False)
    reference: Any
    time: str


def survival(
    model: Model, X: Any, *, time: str, event: str, adjust: str | Sequence[str] = (), reference: Any = None
) -> Survival:
    """Compare the survival of the clusters. It needs the ``survival`` extra.

    Samples that lack the time or the event are left out. If either is also a feature of a view, it helped to make
    the clusters, and every p-value is NaN.

    Parameters
    ----------
    model : fitted method
        One that clusters or classifies.
    X : Views or MuData
        Samples with ``obs``.
    time : str
        The column of ``obs`` with the time until the event, or until the sample was last seen without it.
    event : str
        The column that is 1 or True if the event happened, and 0 or False if not.
    adjust : str or list of str
        Columns, such as age, to hold fixed in the hazard ratios. Samples that lack one are left out of those.
    reference : int or str, optional
        The cluster to compare the others with. None takes the first that has an event.
    """
    duration = require_extra("statsmodels.duration.api", "survival")
    fit = Fit.of(model)
    views = fit.match(X)
    cases = follow_up(views, time, event).assign(cluster=fit.labels(views)).dropna()
    if cases["cluster"].nunique() < 2:
        raise ValueError(
            f"There is nothing to compare: all samples with {time!r} and {event!r} are in one cluster."
        )
    curves = pd.concat(
        [_curve(duration, own).assign(cluster=cluster) for cluster, own in cases.groupby("cluster")],
        ignore_index=True,
    )
    table = cases.groupby("cluster")["event"].agg(size="size", events="sum").astype(int)
    table["median"] = curves[curves["survival"] <= 0.5 + 1e-12].groupby("cluster")["time"].min()

    eventful = table.index[table["events"] > 0].tolist()
    reference = eventful[0] if reference is None else reference
    if reference not in eventful:
        raise ValueError(
            f"reference must be a cluster that has an event, one of {eventful}; got {reference!r}."
        )
    covariates = _covariates(views, [adjust] if isinstance(adjust, str) else adjust)
    table = table.join(_cox(duration, cases[cases["cluster"].isin(eventful)], reference, covariates))
    p = _log_rank(duration, cases)

    warn_if_supervised(fit, views)
    if seen := sorted(seen_by_model(fit, views) & {time, event}):
        warnings.warn(
            f"{seen[0]!r} is a feature that helped to make the clusters, so it gets no p-value.",
            stacklevel=2,
        )
        p = table["p"] = np.nan
    curves.insert(0, "cluster", curves.pop("cluster"))
    return Survival(p=float(p), curves=curves, hazard_ratios=table, reference=reference, time=time)


def follow_up(views: Views, time: str, event: str) -> pd.DataFrame:
    """The columns ``time`` and ``event`` as checked numbers, by position, with NaN where unknown."""
    given = pd.DataFrame({"time": obs_column(views, time), "event": obs_column(views, event)}).reset_index(
        drop=True
    )
    numbers = given.astype(object).apply(pd.to_numeric, errors="coerce").astype(float)
    stray = given["time"][given["time"].notna() & ~np.isfinite(numbers["time"])]
    if len(stray):
        raise ValueError(f"The times in {time!r} must be numbers, but one is {stray.tolist()[0]!r}.")
    stray = given["event"][given["event"].notna() & ~numbers["event"].isin([0, 1])]
    if len(stray):
        raise ValueError(
            f"{event!r} must be 1 or True where the event happened and 0 or False where it did not, but it holds "
            f"{stray.tolist()[0]!r}."
        )
    if (negative := numbers["time"] < 0).any():  # registries hold a few, from dates that were entered wrongly
        ids = first_few([str(id_) for id_ in views.index[negative]])
        warnings.warn(
            f"Samples with a negative {time!r} are left out of the survival analysis: {ids}.", stacklevel=3
        )
        numbers["time"] = numbers["time"].mask(negative)
    if not numbers.dropna()["event"].any():
        raise ValueError(f"No sample has both a time in {time!r} and an event in {event!r}.")
    return numbers


def _curve(duration: Any, cases: pd.DataFrame) -> pd.DataFrame:
    """One cluster's curve, with intervals by Greenwood's formula on the log-log scale."""
    ends = cases.groupby("time")["event"].agg(events="sum", leaving="size").astype(int)
    ends = ends.reindex(ends.index.union([0.0]), fill_value=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # where the curve is at 0 or 1
        fitted = duration.SurvfuncRight(cases["time"].to_numpy(), cases["event"].to_numpy())
        steps = pd.DataFrame({"share": fitted.surv_prob, "error": fitted.surv_prob_se}, fitted.surv_times)
        steps = steps.reindex(ends.index, method="ffill")
        share = steps["share"].fillna(1)
        power = np.exp(_Z * steps["error"] / (share * -np.log(share))).fillna(1)
    curve = {
        "survival": share,
        "lower": share**power,
        "upper": share ** (1 / power),
        "at_risk": ends["leaving"].iloc[::-1].cumsum(),
        "events": ends["events"],
        "censored": ends["leaving"] - ends["events"],
    }
    return pd.DataFrame(curve).sort_index().reset_index(names="time")


def _log_rank(duration: Any, cases: pd.DataFrame) -> float:
    """A cluster that has left the study before the first event adds nothing to the test."""
    first_event = cases["time"][cases["event"] == 1].min()
    cases = cases[cases.groupby("cluster")["time"].transform("max") >= first_event]
    if cases["cluster"].nunique() < 2:
        return np.nan
    statistic, _ = duration.survdiff(cases["time"], cases["event"], pd.factorize(cases["cluster"])[0])
    # statsmodels' own p rounds to 0 below 1e-16.
    return stats.chi2.sf(statistic, cases["cluster"].nunique() - 1)


def _covariates(views: Views, names: Sequence[str]) -> pd.DataFrame:
    """Numbers in standard units and groups as indicators, by position. Samples with a gap are left out."""
    given = pd.DataFrame({name: obs_column(views, name).array for name in names}, range(len(views))).dropna()
    parts = [
        stats.zscore(pd.to_numeric(own).to_numpy(float))[:, None]
        if is_amount(own)
        else pd.get_dummies(own.astype(str), drop_first=True).to_numpy(float)
        for _, own in given.items()
    ]
    return pd.DataFrame(np.hstack([np.zeros((len(given), 0)), *parts]), given.index)


def _cox(duration: Any, cases: pd.DataFrame, reference: Any, covariates: pd.DataFrame) -> pd.DataFrame:
    cases = cases.loc[cases.index.intersection(covariates.index)]
    members = pd.get_dummies(cases["cluster"], dtype=float).drop(columns=reference, errors="ignore")
    ratios = pd.DataFrame(np.nan, [reference, *members], ["hazard_ratio", "lower", "upper", "p"])
    ratios.loc[reference, "hazard_ratio"] = 1.0
    if members.shape[1] == 0:
        return ratios
    others = covariates.loc[cases.index]
    design = np.hstack([members, others.loc[:, others.nunique() > 1]])
    if np.linalg.matrix_rank(design - design.mean(axis=0)) < design.shape[1]:
        raise ValueError(
            "The columns to adjust for determine the clusters or each other. Leave one of them out."
        )
    with np.errstate(over="ignore"):  # an interval may reach to infinity
        fitted = duration.PHReg(
            cases["time"].to_numpy(), design, cases["event"].to_numpy(), ties="efron"
        ).fit()
        found = np.column_stack([np.exp(fitted.params), np.exp(fitted.conf_int()), fitted.pvalues])
    ratios.iloc[1:] = found[: members.shape[1]]
    return ratios
