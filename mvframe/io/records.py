"""What the readers are asked for, and what each of them hands back."""

import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mvframe.parts.spelling import mention

# What is known of a table's orientation. "settled": its rows are samples for certain. "samples" and
# "features": the heading of the ids suggests so. "either": the format has no custom.
RowsAre = Literal["settled", "samples", "features", "either"] | None


option = mention


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


@attrs.frozen(kw_only=True)
class Request:
    """The options of one `read_views` call, and the notes that the readers leave on it."""

    labels: str | None = None  # a variable or column; a file of labels is read on its own
    variables: tuple[str, ...] = ()
    orientation: str | None = None
    id_column: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    notes: list[str] = attrs.field(factory=list)

    def __attrs_post_init__(self) -> None:
        choices = {"orientation": ("rows", "columns"), "decimal": (".", ","), "header": (True, False)}
        for name, (one, other) in choices.items():
            value = getattr(self, name)
            # pandas users write header=0 for a header in the first line, which must not pass for False.
            if value is not None and (type(value) is int or value not in (one, other)):
                raise ValueError(f"{option(name)} must be {one!r} or {other!r}, not {value!r}.")
        if self.sep is not None and len(self.sep) != 1:
            raise ValueError(f"{option('sep')} must be one character, 'tab' or 'space', not {self.sep!r}.")

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        """Note a guess that users should see even if they never read the notes."""
        self.note(sentence)
        warnings.warn(sentence, UserWarning, stacklevel=2)

    def choose(self, available: Iterable[str], source: str) -> list[str]:
        """Return the names in `variables`, or all that are available when none was given."""
        names = list(available)
        if unknown := [name for name in self.variables if name not in names]:
            raise ValueError(
                f"{source} has no {unknown[0]!r}. {option('variables')} can name: {listing(names, 40)}."
            )
        return list(self.variables) or names


@attrs.frozen(kw_only=True, eq=False)
class Table:
    """One matrix as a file holds it. A table of labels alone has no columns."""

    name: str
    values: Any
    ids: pd.Index | None = None
    columns: list[str] | None = None
    labels: NDArray[Any] | None = None
    present: NDArray[np.bool_] | None = None
    blank: NDArray[np.bool_] | None = None  # rows of bare separators, in a table without ids
    rows_are: RowsAre = None

    @classmethod
    def of_labels(cls, name: str, labels: NDArray[Any], ids: pd.Index | None = None) -> "Table":
        return cls(name=name, values=np.empty((len(labels), 0)), ids=ids, labels=labels, rows_are="settled")

    @property
    def is_view(self) -> bool:
        return self.values.shape[1] > 0

    def __len__(self) -> int:
        return self.values.shape[0]

    def __str__(self) -> str:
        size = "{} x {}".format(*self.values.shape) if self.is_view else f"{len(self)} labels"
        ids = "" if self.ids is None else f", ids {listing(self.ids, 2)}"
        return f"{self.name} ({size}{ids})"
