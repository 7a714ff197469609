"""How messages word things: an option as Python or the command line wants it typed, counts and lists."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

Speller = Callable[[str, object], str]


def _as_keyword(name: str, value: object) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


# Not a context variable: messages are also written on the pool's threads.
_spellers: list[Speller] = [_as_keyword]


def mention(name: str, value: object = None) -> str:
    """Name an option in a message: ``impute='mean'`` in Python, and ``--impute mean`` under a command."""
    return _spellers[-1](name, value)


@contextmanager
def spelled_by(speller: Speller) -> Iterator[None]:
    """Let a front end spell the options that messages mention."""
    _spellers.append(speller)
    try:
        yield
    finally:
        _spellers.remove(speller)


def counted(count: int, noun: str) -> str:
    """As in "1 sample" and "2,000 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], limit: int = 8) -> str:
    """As in "a, b and c"."""
    shown = list(names) if len(names) <= limit + 1 else [*names[:limit], f"{len(names) - limit} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join the first few items for a message, without counting the rest.

    Examples
    --------
    >>> listing(range(9), 3)
    '0, 1, 2, ...'
    """
    shown = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def first_few(names: list[str]) -> str:
    """Five names in quotes, and how many more there are."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more if names else "none"
