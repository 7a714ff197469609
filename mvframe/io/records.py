"""What the readers are asked for, and what each of them hands back."""

import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from attrs.validators import in_, instance_of, optional
from numpy.typing import NDArray


def option(name: str) -> str:
    """Spell an option for both Python and command-line users."""
    return f"{name}= (--{name.replace('_', '-')})"


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item in islice(items, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


@attrs.frozen(kw_only=True)
class Request:
    """The options of one `read_views` call, and the notes that the readers leave on it."""

    labels: str | None = None  # a variable or column; a file of labels is read on its own
    variables: tuple[str, ...] = ()
    orientation: str | None = attrs.field(default=None, validator=in_((None, "rows", "columns")))
    id_column: str | int | None = attrs.field(default=None, validator=optional(instance_of((str, int))))
    sep: str | None = attrs.field(default=None)
    decimal: str | None = attrs.field(default=None, validator=in_((None, ".", ",")))
    header: bool | None = attrs.field(default=None, validator=optional(instance_of(bool)))
    encoding: str | None = None
    notes: list[str] = attrs.field(factory=list)

    @sep.validator
    def _check_sep(self, _: object, sep: str | None) -> None:
        if sep is not None and len(sep) != 1:
            raise ValueError(f"{option('sep')} must be one character, 'tab' or 'space', not {sep!r}.")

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
    # What is known of the orientation. "settled": the rows are samples for certain. "samples" and
    # "features": the heading of the ids says what the rows are. "either": the format has no custom.
    rows_are: Literal["settled", "samples", "features", "either"] | None = None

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
