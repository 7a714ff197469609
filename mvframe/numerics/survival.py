"""Times to an event that not every sample has had yet: curves, hazards and concordance."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mvframe.compute.arrays import Array


def kaplan_meier(time: Array, event: Array) -> pd.DataFrame:
    """Return the curve from time 0, with a row for each time at which a follow-up ends.

    Columns ``time``, ``survival``, ``lower``, ``upper``, ``at_risk``, ``events`` and ``censored``. The 95% intervals
    are Greenwood's, on the log-log scale.

    Examples
    --------
    >>> kaplan_meier(np.array([5.0, 9.0]), np.array([1, 0]))["survival"].tolist()
    [1.0, 0.5, 0.5]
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


def baseline_hazard(time: Array, event: Array, log_hazard: Array) -> tuple[Array, Array]:
    """Return the times of the events, and Breslow's cumulative hazard at them for a log hazard ratio of 0.

    Examples
    --------
    >>> baseline_hazard(np.array([1.0, 2.0]), np.array([1, 1]), np.zeros(2))
    (array([1., 2.]), array([0.5, 1.5]))
    """
    times, place = np.unique(time, return_inverse=True)
    events, at_risk = np.bincount(place, event), np.cumsum(np.bincount(place, np.exp(log_hazard))[::-1])[::-1]
    return times[events > 0], np.cumsum(events / at_risk)[events > 0]


def hazard_at(times: Array, baseline: tuple[Array, Array]) -> Array:
    """Return the value of a `baseline_hazard` at these times.

    Examples
    --------
    >>> hazard_at(np.array([0.5, 1.0, 7.0]), (np.array([1.0, 2.0]), np.array([0.5, 1.5])))
    array([0. , 0.5, 1.5])
    """
    return np.append(0.0, baseline[1])[np.searchsorted(baseline[0], times, side="right")]


def concordant_pairs(time: Array, event: Array, risk: Array) -> tuple[Array, Array]:
    """Return how many of each sample's pairs the risk puts in the right order, and in how many the order is known.

    The ratio of their sums is Harrell's concordance. A tie in risk counts half.

    Examples
    --------
    >>> right, known = concordant_pairs(np.array([1, 2, 3]), np.array([1, 1, 0]), np.array([0.5, 0.9, 0.1]))
    >>> float(right.sum() / known.sum())
    0.6666666666666666
    """
    # A sample that was last seen on the day of another's event has outlived it.
    turn = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    rank, has_event = np.unique(risk, return_inverse=True)[1], event == 1
    as_earlier = _later_and_lower(turn, rank, np.ones(len(turn), bool)) * has_event
    right, known = as_earlier + _later_and_lower(turn.max() - turn, rank.max() - rank, has_event)
    return right, known


def _later_and_lower(turn: Array, rank: Array, among: Array) -> Array:
    """For each sample, how many ``among`` those with a later turn have a lower rank, and how many they are."""
    span = turn.max() + 1

    def later(kinds: Array, wanted: Array) -> Array:
        keys = np.sort((kinds * span + turn)[among])
        return np.searchsorted(keys, (wanted + 1) * span) - np.searchsorted(
            keys, wanted * span + turn, "right"
        )

    lower = later(rank, rank) / 2
    for bit in range(int(rank.max()).bit_length()):  # a lower rank first differs in a bit that it lacks
        lower += later(rank >> bit, (rank >> bit) - 1) * (rank >> bit & 1)
    return np.array([lower, later(0 * rank, 0 * rank)])
