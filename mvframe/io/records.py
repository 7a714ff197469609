"""What the readers are asked for, and what each of them hands back."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mvframe.io.cells import to_labels, to_text
from mvframe.parts.spelling import listing, mention

# What is known of a table's orientation. "settled": its rows are samples for certain. "samples" and
# "features": its names say so. None: custom says samples. "either": nothing says.
RowsAre = Literal["settled", "samples", "features", "either"] | None


class Caution(str):
    """A note that is also given as a warning, once the reading has succeeded."""


@attrs.frozen(kw_only=True)
class Request:
    """The options of one `read_views` call, and the notes that the readers leave on it."""

    labels: str | None = None  # a variable or column; a file of labels is read on its own
    obs: str | None = None  # the name of its file
    obs_sheet: str | None = None
    variables: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    reader: str | None = None
    orientation: str | None = None
    id_column: str | int | None = None
    id_parts: int | None = None
    sep: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    wanted: Literal["views", "labels", "obs"] = "views"
    views: Sequence[Table] = ()  # those that a file of labels or obs is about
    notes: list[str] = attrs.field(factory=list)

    def __attrs_post_init__(self) -> None:
        for name, value, one, other in (
            ("orientation", self.orientation, "rows", "columns"),
            ("decimal", self.decimal, ".", ","),
            ("header", self.header, True, False),
        ):
            # pandas users write header=0 for a header in the first line, which must not pass for False.
            if value is not None and (type(value) is int or value not in (one, other)):
                raise ValueError(f"{mention(name)} must be {one!r} or {other!r}, not {value!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"{mention('encoding', self.encoding)} is unknown. Try cp1252 or utf-16."
            ) from None
        if self.id_parts is not None and not (isinstance(self.id_parts, Integral) and self.id_parts > 0):
            raise ValueError(f"{mention('id_parts')} must be a whole number from 1, not {self.id_parts!r}.")
        if self.sep is not None and len(self.sep) != 1:
            raise ValueError(f"{mention('sep')} must be one character, 'tab' or 'space', not {self.sep!r}.")

    def note(self, sentence: str) -> None:
        """Tell the user of a guess."""
        self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        """Note a guess that users should see even if they never read the notes."""
        self.note(Caution(sentence))

    def choose(self, available: Iterable[str], source: str) -> list[str]:
        """Return the names in `variables`, or all that are available when none was given."""
        names = list(available)
        if unknown := [name for name in self.variables if name not in names]:
            raise ValueError(
                f"{source} has no {unknown[0]!r}. {mention('variables')} can name: {listing(names, 40)}."
            )
        return list(self.variables) or names


def _as_ids(ids: Any) -> pd.Index | None:
    return None if ids is None else to_text(ids)


def _as_names(names: Any) -> list[str] | None:
    return None if names is None else list(map(str, names))


@attrs.frozen(kw_only=True, eq=False)
class Table:
    """One view as a reader found it: a ``name``, and ``values`` with a row for each sample.

    The values are an array, a sparse matrix, or a data frame of numbers and categories.
    ``ids`` name the rows and ``columns`` the features, if the file
    does, and ``feature_ids`` give each feature a second, stable name. The other fields carry mvframe's own
    guesses: leave them as they are.
    """

    name: str
    values: Any
    ids: pd.Index | None = attrs.field(default=None, converter=_as_ids)
    columns: list[str] | None = attrs.field(default=None, converter=_as_names)
    feature_ids: list[str] | None = attrs.field(default=None, converter=_as_names)
    labels: NDArray[Any] | None = None
    obs: pd.DataFrame | None = None
    present: NDArray[np.bool_] | None = None
    blank: NDArray[np.bool_] | None = None  # rows of bare separators, in a table without ids
    rows_are: RowsAre = "settled"
    is_turned: bool = False

    @classmethod
    def of_long(cls, name: str, samples: Any, features: Any, values: Any, absent: float = np.nan) -> Table:
        """Make a table from a sample, a feature and a value for each cell. The other cells are ``absent``."""
        (rows, ids), (columns, names) = pd.factorize(pd.Series(samples)), pd.factorize(pd.Series(features))
        wide = np.full((len(ids), len(names)), absent, float)
        wide[rows, columns] = values
        return cls(name=name, values=wide, ids=ids, columns=names)

    @classmethod
    def of_labels(cls, name: str, labels: NDArray[Any], ids: pd.Index | None = None) -> Table:
        return cls(name=name, values=np.empty((len(labels), 0)), ids=ids, labels=labels)

    @classmethod
    def of_obs(cls, name: str, obs: pd.DataFrame) -> Table:
        ids = None if isinstance(obs.index, pd.RangeIndex) else obs.index
        return cls(name=name, values=np.empty((len(obs), 0)), ids=ids, obs=obs.rename(columns=str))

    def take(self, rows: NDArray[np.intp]) -> Table:
        return attrs.evolve(
            self,
            values=self.values.take(rows, axis=0),
            ids=None if self.ids is None else self.ids[rows],
            labels=None if self.labels is None else to_labels(pd.Categorical(self.labels[rows])),
            obs=None if self.obs is None else self.obs.take(rows),
            blank=None,
        )

    def turned(self, request: Request) -> Table:
        """Transpose a table of features by samples."""
        if not (isinstance(self.values, np.ndarray) or sparse.issparse(self.values)):
            raise ValueError(f"{self} has samples in columns, but a zarr array must have them in rows.")
        request.note(f"{self.name}: the samples are in the columns, so it was transposed.")
        return Table(name=self.name, values=self.values.T, ids=self.columns, columns=self.ids, is_turned=True)

    @property
    def sides(self) -> list[list[str]]:
        """The lists of names that could be the samples'."""
        sides = [[] if self.ids is None else self.ids.tolist(), self.rows_are != "settled" and self.columns]
        return [side for side in sides if side]

    @property
    def is_view(self) -> bool:
        return self.values.shape[1] > 0

    def __len__(self) -> int:
        return self.values.shape[0]

    def __str__(self) -> str:
        what = "rows" if self.labels is None else "labels"
        size = "{} x {}".format(*self.values.shape) if self.is_view else f"{len(self)} {what}"
        ids = "" if self.ids is None else f", ids {listing(self.ids, 2)}"
        return f"{self.name} ({size}{ids})"


@attrs.frozen(kw_only=True, eq=False)
class Contents:
    """What a reader found in a file.

    ``tables`` are the views. ``obs`` holds facts about the samples, indexed by id, and ``labels`` may name its
    column of classes. ``notes`` are sentences for the user, such as what was left out.
    """

    tables: Sequence[Table] = ()
    obs: pd.DataFrame | None = None
    labels: str | None = None
    notes: Sequence[str] = ()
