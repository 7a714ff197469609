"""How a message names an option: as a Python keyword, or as the command line wants it typed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
