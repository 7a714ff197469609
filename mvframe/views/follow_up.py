"""The columns of ``obs`` that hold outcomes: a number, or a time of follow-up and whether an event ended it."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.parts.spelling import first_few
from mvframe.views.obs import obs_column

_EVENT_WORDS = "dead|deceased|died|death|event|progressed|recurred|relapsed|true|yes"
_CENSORED_WORDS = "alive|living|censored|false|no"
_GAP = r"'?-*|\[.*\]|n/?a|nan|none|unknown|not (reported|available)"


@attrs.frozen(kw_only=True, eq=False)
class FollowUp:
    """Each sample's time, and 1 if the event happened then or 0 if it was last seen then. Both are NaN if one is.

    ``notes`` are sentences on how the columns were read.
    """

    time: Array
    event: Array
    notes: list[str]

    @property
    def known(self) -> Array:
        return ~np.isnan(self.time)


def follow_up(obs: pd.DataFrame, time: str | Sequence[str], event: str, strict: bool = False) -> FollowUp:
    """Read the follow-up from ``obs``. ``time`` may be two columns: until the event, and until the last visit.

    Negative times are left out or, if ``strict``, refused.

    Examples
    --------
    >>> follow_up(pd.DataFrame({"days": [300, 90], "status": ["Alive", "Dead"]}), "days", "status").event
    array([0., 1.])
    """
    names = [time] if isinstance(time, str) else list(time)
    if len(names) not in (1, 2):
        raise ValueError(f"The time is one column of obs, or two; got {names}.")
    columns = [numbers_in(obs_column(obs, name), f"The times in {name!r}") for name in names]
    events, notes = _events(obs_column(obs, event))
    # Of two columns, the time of the event is the one that the censored samples lack.
    order = np.argsort([np.sum(~np.isnan(times[events == 0])) for times in columns], kind="stable")
    times = np.where(events == 1, columns[order[0]], columns[order[-1]])
    if len(names) == 2:
        notes.append(f"Events are timed by {names[order[0]]!r}, the other samples by {names[order[1]]!r}.")
    _refuse_one_sided_gaps(np.isnan(times), events, names)
    # Registries give -1 to a patient last seen on the day before the diagnosis, who has no follow-up either way.
    if strict and (negative := np.isfinite(times) & (times < np.where(events == 0, -1, 0))).any():
        raise ValueError(
            f"The times in {first_few(names)} must not be negative, but {obs.index[negative].tolist()[0]!r} has "
            f"{times[negative][0]:g}. Correct it, or leave it empty."
        )

    known = np.isfinite(times) & (times >= 0) & ~np.isnan(events)
    if not np.any(events[known] == 1):
        raise ValueError(
            f"There are no events: no sample has a time in {first_few(names)} and one in {event!r}."
        )
    if not known.all():
        ids = first_few([str(id_) for id_ in obs.index[~known]])
        notes.append(
            f"{np.sum(~known):,} of {len(obs):,} samples lack a usable time or event and are left out: {ids}."
        )
    return FollowUp(time=np.where(known, times, np.nan), event=np.where(known, events, np.nan), notes=notes)


def obs_numbers(obs: pd.DataFrame, name: str) -> Array:
    """Return a column of ``obs`` as floats, with NaN for each way of writing a gap. Other text is refused.

    Examples
    --------
    >>> obs_numbers(pd.DataFrame({"age": ["61", "[Not Available]"]}), "age")
    array([61., nan])
    """
    return numbers_in(obs_column(obs, name), f"The values of {name!r}")


def _texts(values: pd.Series) -> pd.Series:
    """The values in lower case, with NaN for each way of writing a gap."""
    texts = values.astype(object).map(str).str.strip().str.casefold()
    return texts.mask(values.isna() | texts.str.fullmatch(_GAP))


def numbers_in(values: pd.Series, what: str) -> Array:
    if values.dtype.kind == "m":
        values = values / pd.Timedelta(days=1)
    if values.dtype.kind in "biuf":
        return values.to_numpy(float, na_value=np.nan)
    texts = _texts(values)
    numbers = pd.to_numeric(texts, errors="coerce")
    if len(stray := values[texts.notna() & numbers.isna()]):
        raise ValueError(f"{what} must be numbers, but one is {stray.tolist()[0]!r}.")
    return numbers.to_numpy(float)


def _events(values: pd.Series) -> tuple[Array, list[str]]:
    texts = _texts(values).astype(object)
    words = texts.map(
        dict.fromkeys(_EVENT_WORDS.split("|"), 1) | dict.fromkeys(_CENSORED_WORDS.split("|"), 0)
    )
    numbers = pd.to_numeric(texts.str.split(":").str[0], errors="coerce")  # as in 1:DECEASED
    if set(numbers.dropna()) == {1, 2} and words.isna().all():  # as R's Surv reads them
        numbers -= 1
    events = numbers.fillna(words)
    if (texts.notna() & ~events.isin([0, 1])).any():
        raise ValueError(
            f"Cannot tell which values of {values.name!r} are the event: it holds "
            f"{first_few(list(map(str, values.dropna().unique())))}. Code it 1 if the event happened, and 0 if not."
        )
    named = [str(value).removesuffix(".0") for value in values[events == 1].unique()]
    is_plain = set(named) <= {"1", "True"}
    notes = [] if is_plain else [f"In {values.name!r}, the event is {first_few(named)}."]
    return events.to_numpy(float), notes


def _refuse_one_sided_gaps(lacks_time: Array, events: Array, names: list[str]) -> None:
    """To leave out most of the censored samples, or of the events, would bias every estimate."""
    shares = pd.Series(lacks_time).groupby(events).mean()
    if shares.max() - shares.min() > 0.5:
        status = events == shares.idxmax()
        raise ValueError(
            f"{np.sum(lacks_time & status):,} of the {np.sum(status):,} samples "
            f"{'with' if shares.idxmax() else 'without'} the event have no time in {first_few(names)}, so it must be "
            "in another column. Give two columns for the time: until the event, and until the last follow-up."
        )
