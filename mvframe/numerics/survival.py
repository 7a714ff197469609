"""The share of samples that are still without an event, over time."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mvframe.compute.arrays import Array


def kaplan_meier(time: Array, event: Array) -> pd.DataFrame:
    """The curve from time 0, with a row for each time at which a follow-up ends.

    Columns ``time``, ``survival``, ``lower``, ``upper``, ``at_risk``, ``events`` and ``censored``. The 95% intervals
    are Greenwood's, on the log-log scale.
    """
    times, place = np.unique(np.append(time, 0.0), return_inverse=True)
    leaving = np.bincount(place[:-1], minlength=len(times))
    events = np.bincount(place[:-1], event, len(times)).astype(int)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    share = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):  # where the curve is at 0 or 1
        error = np.sqrt(np.cumsum(events / at_risk / (at_risk - events)))
        power = np.nan_to_num(np.exp(ndtri(0.975) * error / -np.log(share)), nan=1)
    curve = {"time": times, "survival": share, "lower": share**power, "upper": share ** (1 / power)}
    return pd.DataFrame(curve | {"at_risk": at_risk, "events": events, "censored": leaving - events})


def curves_by_group(time: pd.Series, event: pd.Series, groups: pd.Series) -> pd.DataFrame:
    """The groups' curves below each other, after a column ``cluster`` that names the group."""
    curves = {
        name: kaplan_meier(times.to_numpy(), event[times.index].to_numpy())
        for name, times in time.groupby(groups, observed=True)
    }
    return pd.concat(curves, names=["cluster"]).reset_index("cluster").reset_index(drop=True)


def thirds(values: pd.Series) -> pd.Series:
    """Whether each value is "low", "middle" or "high". Equal values stay together."""
    return pd.cut(values.rank(pct=True), [0, 1 / 3, 2 / 3, 1], labels=["low", "middle", "high"])
