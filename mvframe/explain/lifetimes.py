"""Whether the clusters or the components go with the time until an event."""

import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import optimize, stats

from mvframe.compute.arrays import Array
from mvframe.estimator import Fit, Model
from mvframe.exceptions import ResultWarning
from mvframe.explain.inputs import Study, components
from mvframe.explain.linear import Dependence, false_discovery_rates, score_test, span
from mvframe.explain.relations import learned_these_labels, made_the_result
from mvframe.numerics.survival import curves_by_group
from mvframe.parts.extras import require_extra
from mvframe.views.follow_up import follow_up
from mvframe.views.obs import design_levels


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
        has no ratio, and one whose events all come before or after the others' has infinity or 0.
    reference : int or str
        The cluster whose hazard ratio is 1.
    time : str
        The name of the column of times.
    notes : list of str
        How the columns were read, and which samples were taken together or left out.
    """

    p: float
    curves: pd.DataFrame = attrs.field(repr=False)
    hazard_ratios: pd.DataFrame = attrs.field(repr=False)
    reference: Any
    time: str
    notes: list[str] = attrs.field(factory=list, repr=False)


def survival(
    model: Model,
    X: Any,
    *,
    time: str | Sequence[str],
    event: str,
    adjust: str | Sequence[str] | None = (),
    reference: Any = None,
    groups: Any = None,
) -> Survival:
    """Compare the survival of the clusters. It needs the ``survival`` extra.

    Samples that lack the time or the event are left out. If either is also a feature of a view, or the model learned
    from these samples' labels, every p-value is NaN.

    Parameters
    ----------
    model : fitted method
        One that clusters or classifies.
    X : Views or MuData
        Samples with ``obs``.
    time : str, or two of them
        The column of ``obs`` with the time until the event, or until the sample was last seen without it; or a
        column for each of these.
    event : str
        The column that says if the event happened: 1 or 0, 2 or 1, True or False, or words such as Dead and Alive.
    adjust : str or list of str
        Columns, such as age, to hold fixed in the hazard ratios. Samples that lack one are left out of those.
    reference : int or str, optional
        The cluster to compare the others with. None takes the first that has an event.
    groups : str, optional
        As in `associations`. A subject's samples with one follow-up count once in each cluster.

    Examples
    --------
    >>> survival(model, views, time="days", event="died", adjust="age").hazard_ratios  # doctest: +SKIP
    """
    fit = Fit.of(model)
    cases, study = _cases(fit, X, time, event, adjust, groups)
    cases = cases.assign(cluster=fit.labels(study.views)[cases.index]).drop_duplicates()
    if cases["cluster"].nunique() < 2:
        raise ValueError(
            f"There is nothing to compare: all samples with {time!r} and {event!r} are in one cluster."
        )
    curves = _curves(cases)
    table = cases.groupby("cluster")["event"].agg(size="size", events="sum").astype(int)
    table["median"] = curves[curves["survival"] <= 0.5 + 1e-12].groupby("cluster")["time"].min()

    eventful = table.index[table["events"] > 0].tolist()
    reference = eventful[0] if reference is None else reference
    if reference not in eventful:
        raise ValueError(f"reference must be a cluster with an event, one of {eventful}; got {reference!r}.")
    # A cluster without an event has a hazard of zero, which no fit reaches.
    compared = _adjustable(cases[cases["cluster"].isin(eventful)], study)
    members = pd.get_dummies(compared["cluster"], dtype=float)
    if reference not in members:
        raise ValueError(
            f"Choose another reference: no sample of {reference!r} has the columns to adjust for."
        )
    table, p = table.join(_cox(compared, members.drop(columns=reference), study)), float(_log_rank(cases))
    table.loc[reference, "hazard_ratio"] = 1.0
    if _is_circular(fit, study, time, event):
        p = table["p"] = np.nan
    name = " / ".join(np.atleast_1d(time))
    return Survival(
        p=p, curves=curves, hazard_ratios=table, reference=reference, time=name, notes=study.notes
    )


def component_survival(
    model: Model, X: Any, *, time: str | Sequence[str], event: str, adjust: Any = None, groups: Any = None
) -> pd.DataFrame:
    """Test each component against survival, in a Cox regression of its own. The parameters are those of `survival`.

    Returns
    -------
    pandas.DataFrame
        By ``component``, as the output names it: the ``hazard_ratio`` for one standard deviation, the ``lower`` and
        ``upper`` end of its 95% interval, ``p`` and ``q``, smallest p first. Constant components are left out.

    Examples
    --------
    >>> component_survival(factors, views, time="days", event="died", adjust="age")  # doctest: +SKIP
    """
    fit = Fit.of(model)
    cases, study = _cases(fit, X, time, event, adjust, groups)
    points = components(fit, study.views, cases.index.to_numpy()).set_axis(cases.index)
    points = points.groupby([cases[name] for name in cases]).transform("mean")  # over a subject's samples
    cases = _adjustable(cases.drop_duplicates(), study)
    points = points.loc[cases.index, points.loc[cases.index].nunique() > 1]
    ratios = [_cox(cases, points[[name]] / points[name].std(), study) for name in points]
    table = pd.concat(ratios or [_cox(cases, points, study)]).sort_values("p").rename_axis("component")
    table["p"] = np.nan if _is_circular(fit, study, time, event) else table["p"]
    table["q"], table.attrs["notes"] = false_discovery_rates(table["p"]), study.notes
    return table


def _cases(fit: Fit, X: Any, time: Any, event: str, adjust: Any, groups: Any) -> tuple[pd.DataFrame, Study]:
    """The ``time``, ``event`` and ``group`` of the samples that were followed, by position."""
    views = fit.match(X)
    followed, study = follow_up(views.obs, time, event), Study.of(views, groups, adjust, fit=fit)
    cases = pd.DataFrame({"time": followed.time, "event": followed.event, "group": study.groups})
    fixed = [f"The hazard ratios hold {' and '.join(study.adjust)} fixed."] if study.adjust else []
    return cases.dropna(), attrs.evolve(study, notes=[*followed.notes, *fixed, *study.notes])


def _is_circular(fit: Fit, study: Study, time: Any, event: str) -> bool:
    seen = sorted(made_the_result(fit, study.views) & {*np.atleast_1d(time).tolist(), event})
    if seen and not learned_these_labels(fit, study.views):
        message = f"{seen[0]!r} is a feature that helped to make the result, so it gets no p-value."
        warnings.warn(message, ResultWarning, stacklevel=3)
    return bool(seen)


def _residuals(cases: pd.DataFrame) -> Array:
    """Each case's event, less the events to be expected in its time: the scores of the log-rank test."""
    ends = cases.groupby("time")["event"].agg(["sum", "size"])
    hazard = (ends["sum"] / ends["size"].iloc[::-1].cumsum()).sort_index().cumsum()
    return (cases["event"] - cases["time"].map(hazard)).to_numpy()[:, None]


def _correlations(cases: pd.DataFrame, columns: Array, fixed: Array) -> tuple[Array, Array]:
    """Of the residuals with what is left of the columns, and what each is worth in independent samples."""
    dependence = Dependence.of(fixed, cases["group"].to_numpy())
    x, y = dependence.axes(columns), dependence.axes(_residuals(cases))
    return x.T @ y, dependence.dof(x, y)


def _inflation(cases: pd.DataFrame, column: Array, fixed: Array) -> float:
    """By how much the likeness of a subject's cases widens the error of a column's effect."""
    if cases["group"].is_unique:
        return 1.0
    _, dof = _correlations(cases, column[:, None], fixed)
    return np.sqrt(max((len(cases) - span(fixed).shape[1]) / dof.min(initial=np.inf), 1))


def _curves(cases: pd.DataFrame) -> pd.DataFrame:
    curves = curves_by_group(cases["time"], cases["event"], cases["cluster"])
    for cluster, own in cases.groupby("cluster"):
        # The likeness of a subject's cases widens the band, on the log-log scale.
        if not own["group"].is_unique and (scores := _residuals(own)[:, 0]).any():
            widening = np.sqrt(max(np.sum(np.bincount(own["group"], scores) ** 2) / (scores @ scores), 1))
            inside = curves[(curves["cluster"] == cluster) & curves["survival"].between(0, 1, "neither")]
            power = (np.log(inside["lower"]) / np.log(inside["survival"])) ** widening
            curves.loc[inside.index, "lower"] = inside["survival"] ** power
            curves.loc[inside.index, "upper"] = inside["survival"] ** (1 / power)
    return curves


def _log_rank(cases: pd.DataFrame) -> float:
    """A cluster that has left the study before the first event adds nothing to the test."""
    first_event = cases["time"][cases["event"] == 1].min()
    cases = cases[cases.groupby("cluster")["time"].transform("max") >= first_event]
    if cases["cluster"].nunique() < 2:
        return np.nan
    if not cases["group"].is_unique:
        members = pd.get_dummies(cases["cluster"]).to_numpy(float)
        return score_test(*_correlations(cases, members, members[:, :0]))
    duration = require_extra("statsmodels.duration.api", "survival")
    statistic, _ = duration.survdiff(cases["time"], cases["event"], pd.factorize(cases["cluster"])[0])
    return stats.chi2.sf(statistic, cases["cluster"].nunique() - 1)  # statsmodels' p rounds to 0 below 1e-16


def _adjustable(cases: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The cases that have the covariates. A site without an event adds nothing to a fit that holds the site fixed."""
    cases, obs = cases[study.known[cases.index]], study.views.obs.reset_index(drop=True)
    for name in (name for name, levels in design_levels(obs, study.adjust).items() if levels):
        cases = cases[cases["event"].groupby(obs[name], observed=True).transform("any")]
    if not cases["event"].any():
        raise ValueError(f"No sample with an event has the columns to adjust for, {study.adjust}.")
    return cases


def _cox(cases: pd.DataFrame, tested: pd.DataFrame, study: Study) -> pd.DataFrame:
    ratios = pd.DataFrame(np.nan, tested.columns, ["hazard_ratio", "lower", "upper", "p"])
    if ratios.empty:
        return ratios
    others = span(study.covariates[cases.index])  # and without its constant, which a Cox model lacks:
    others = np.linalg.svd(others - others.mean(axis=0), full_matrices=False)[0][:, :-1] * np.sqrt(len(cases))
    design = np.hstack([tested, others])
    if span(design).shape[1] <= design.shape[1]:
        raise ValueError(f"The result's effect cannot be told from that of {study.adjust}: they coincide.")
    duration, ridge = require_extra("statsmodels.duration.api", "survival"), 1e-8 * np.eye(design.shape[1])
    cox = duration.PHReg(cases["time"].to_numpy(), design, cases["event"].to_numpy(), ties="efron")
    # If one side's events all come first, the best ratio is infinite. The faint ridge keeps that search in bounds.
    best = optimize.minimize(
        lambda effects: effects @ ridge @ effects / 2 - cox.loglike(effects),
        np.zeros(len(ridge)),
        method="trust-exact",
        jac=lambda effects: ridge @ effects - cox.score(effects),
        hess=lambda effects: ridge - cox.hessian(effects),
        options={"gtol": 1e-7},
    )
    null = stats.norm if cases["group"].is_unique else stats.t(max(cases["group"].nunique() - 2, 1))
    for k, error in enumerate(np.sqrt(np.linalg.inv(best.hess).diagonal()[: len(ratios)])):
        error *= _inflation(cases, design[:, k], np.delete(design, k, axis=1))
        if error < 50:
            ratio_and_ends = np.exp(best.x[k] + error * null.ppf([0.5, 0.025, 0.975]))
            ratios.iloc[k] = [*ratio_and_ends, 2 * null.sf(abs(best.x[k]) / error)]
        elif abs(best.x[k]) > 5:
            ratios.iloc[k, 0] = np.inf if best.x[k] > 0 else 0.0
    return ratios
