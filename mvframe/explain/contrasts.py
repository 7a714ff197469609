"""How a marker differs between its cluster and the other samples, on the values as they were given."""

import numpy as np
import pandas as pd
from scipy import stats

from mvframe.compute.arrays import Array, dense
from mvframe.compute.rows import Rows
from mvframe.explain.sampling import some_rows
from mvframe.views import Views

_COLUMNS = ["mean_in", "mean_out", "effect_size", "auc", "nonzero_in", "nonzero_out"]
_GATHERED_CELLS = 2**24
_FEWEST_ROWS = 10_000


def contrasts(views: Views, labels: Array, markers: pd.DataFrame) -> pd.DataFrame:
    """A row for each row of ``markers``, which names a ``cluster``, a ``view`` and a ``position`` in it."""
    found = {}
    for name, own in markers.groupby("view"):
        view = views.names.index(name)
        columns, places = np.unique(own["position"], return_inverse=True)
        rows = np.flatnonzero(views.present[:, view])
        rows = rows[some_rows(len(rows), max(_GATHERED_CELLS // len(columns), _FEWEST_ROWS))]
        values = gathered(Rows.of(views.arrays[view]), rows, columns)
        for marker, cluster, place in zip(own.index, own["cluster"], places, strict=True):
            found[marker] = _contrast(values[:, place], labels[rows] == cluster)
    return pd.DataFrame.from_dict(found, orient="index", columns=_COLUMNS, dtype=float)


def gathered(blocks: Rows, rows: Array, columns: Array) -> Array:
    """Some rows of some columns, dense."""
    return blocks.map(lambda block: dense(block[:, columns]).astype(np.float64)).take(rows)


def _contrast(values: Array, members: Array) -> list[float]:
    known = ~np.isnan(values)
    values, members = values[known], members[known]
    inside, outside = values[members], values[~members]
    if min(len(inside), len(outside)) == 0:
        return [np.nan] * len(_COLUMNS)
    squares = len(inside) * inside.var() + len(outside) * outside.var()
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect marker has no spread within the groups
        effect = (inside.mean() - outside.mean()) / np.sqrt(squares / (len(values) - 2))
    auc = (stats.rankdata(values)[members].mean() - (len(inside) + 1) / 2) / len(outside)
    return [inside.mean(), outside.mean(), effect, auc, np.mean(inside != 0), np.mean(outside != 0)]
