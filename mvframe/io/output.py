"""What a command hands to the writer of its results."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import attrs
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.io.cells import to_text
from mvframe.io.orientation import cut_ids
from mvframe.views import Views


@attrs.frozen(kw_only=True, eq=False)
class Output:
    """A command's results: a row for each sample of ``views``, under the names ``columns``.

    The first column is ``cluster`` or ``class``, or else the rows are an embedding or, if ``predicted_view`` names
    one, a view. ``embedding`` is the one behind the clusters, ``files`` says where each view came from, and
    ``settings`` what made the results. A format that keeps several results stores these under ``key``.
    """

    views: Views
    columns: list[str]
    chunks: Iterable[Array | pd.DataFrame]  # consecutive rows, computed as they are asked for
    embedding: Array | None = None
    predicted_view: str | None = None
    files: Mapping[str, Path] = attrs.Factory(dict)
    settings: Mapping[str, str | float] = attrs.Factory(dict)
    key: str = "mvframe"
    loadings: Mapping[str, pd.DataFrame] = attrs.Factory(dict)  # for each view, features by components

    def frames(self) -> Iterator[pd.DataFrame]:
        """Compute the results a chunk at a time, indexed by id. This can be done once."""
        start = 0
        for chunk in self.chunks:
            ids = self.views.index[start : start + len(chunk)]
            yield pd.DataFrame(chunk).set_axis(ids).set_axis(self.columns, axis="columns")
            start += len(chunk)

    def rows_of(self, ids: Iterable[object]) -> Array:
        """The row of results for each id as an input file spells it, or -1."""
        read = to_text(list(ids))
        return to_text(self.views.index).get_indexer(
            cut_ids(read, self.views.id_parts) if self.views.id_parts else read
        )

    @property
    def has_groups(self) -> bool:
        """Whether the first column is each sample's cluster or class."""
        return self.predicted_view is None and list(self.columns[:1]) in (["cluster"], ["class"])
